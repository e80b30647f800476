package values

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Format says how a field's values are spelled, where its stored type does not.
// It is the option of the field's tag, and designs freeze it.
//
// The zero Format of a time is RFC 3339 in a string, and epoch seconds in a number.
type Format string

// The formats. One that begins with [Layout] goes on with a layout of package time.
const (
	// Millis is UTC with three digits of fraction, as JavaScript writes a time.
	Millis    Format = "millis"
	Layout    Format = "layout="
	UnixMilli Format = "unixmilli"
	UnixMicro Format = "unixmicro"
	UnixNano  Format = "unixnano"
	// Tagged is no option. It marks a field that a json tag or a MarshalText method,
	// at any depth, makes this package store otherwise than the SDK does.
	Tagged Format = "tagged"
)

// zeroNanos stands for the zero time, which 64 bits of nanoseconds cannot hold. It sorts first.
const zeroNanos = math.MinInt64

var (
	errYear = errors.New("is not a time in the years 0 to 9999")
	errTime = errors.New("is not a time in the spelling or unit that the tag gives")
)

func timeOf(v reflect.Value) time.Time {
	at, plain := reflect.TypeAssert[time.Time](v)
	if !plain {
		at, _ = reflect.TypeAssert[time.Time](v.Convert(timeType))
	}
	return at
}

// layout returns the layout of a format for text, or "" for any other.
func (f Format) layout() string {
	if f == Millis {
		return "2006-01-02T15:04:05.000Z"
	}
	if layout, ok := strings.CutPrefix(string(f), string(Layout)); ok {
		return layout
	}
	return ""
}

// perSecond returns how many units of a format for numbers make a second.
func (f Format) perSecond() int64 {
	switch f {
	case UnixMilli:
		return 1e3
	case UnixMicro:
		return 1e6
	case UnixNano:
		return 1e9
	default:
		return 1
	}
}

// Spell returns a time as a number, or else as text. It drops what is finer than
// the format holds.
func (f Format) Spell(at time.Time, number bool) (types.AttributeValue, error) {
	// RFC 3339 has no seconds in an offset, and dropping them would move the instant.
	if _, offset := at.Zone(); f.layout() != "" || number || offset%60 != 0 || max(offset, -offset) >= 24*60*60 {
		at = at.UTC()
	}
	if at.Year() < 0 || at.Year() > 9999 {
		return nil, errYear
	}
	if !number {
		return &types.AttributeValueMemberS{Value: at.Format(cmp.Or(f.layout(), time.RFC3339Nano))}, nil
	}
	n := at.Unix()*f.perSecond() + int64(at.Nanosecond())/(1e9/f.perSecond())
	if f == UnixNano && at.IsZero() {
		n = zeroNanos
	} else if f == UnixNano && (n == zeroNanos || !time.Unix(0, n).Equal(at)) {
		return nil, errors.New("is not a time in the years 1678 to 2262, which nanoseconds can hold")
	}
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}, nil
}

// Parse undoes [Format.Spell]. It also reads any RFC 3339 text.
func (f Format) Parse(v types.AttributeValue) (time.Time, error) {
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		at, err := time.Parse(cmp.Or(f.layout(), time.RFC3339Nano), v.Value)
		if err != nil {
			at, err = time.Parse(time.RFC3339Nano, v.Value)
		}
		if err == nil {
			return at, nil
		}
	case *types.AttributeValueMemberN:
		n, err := strconv.ParseInt(v.Value, 10, 64)
		if err == nil && n == zeroNanos && f == UnixNano {
			return time.Time{}, nil
		}
		// A number in a smaller unit than the format's is thousands of years ahead.
		at := time.Unix(n/f.perSecond(), n%f.perSecond()*(1e9/f.perSecond()))
		if year := at.UTC().Year(); err == nil && year >= 0 && year <= 9999 {
			return at, nil
		}
	}
	return time.Time{}, errTime
}

// holds reports whether the format can spell a time without dropping part of it.
func (f Format) holds(at time.Time, number bool) bool {
	spelled, _ := f.Spell(at, number)
	back, err := f.Parse(spelled)
	return err == nil && back.Equal(at)
}

// Coarser reports whether v looks like a time of this century in a coarser unit than the
// format's, such as seconds in a field of milliseconds. The format would read it as a time
// in early 1970. A real date in those weeks falls on a quarter of an hour, so it is
// allowed.
func (f Format) Coarser(v types.AttributeValue) bool {
	number, ok := v.(*types.AttributeValueMemberN)
	if !ok || f.perSecond() == 1 {
		return false
	}
	const year2001, year2100, quarter = 1_000_000_000, 4_102_444_800, 15 * 60
	n, _ := strconv.ParseInt(number.Value, 10, 64)
	for unit := int64(1); unit < f.perSecond(); unit *= 1000 {
		if n/unit >= year2001 && n/unit < year2100 {
			return n%(quarter*f.perSecond()) != 0
		}
	}
	return false
}

// OfTime reports whether the format is one of a time, and not the default.
func (f Format) OfTime() bool { return f.perSecond() > 1 || f.layout() != "" }

// Sorts reports whether the format writes times as text that sorts as they do.
func (f Format) Sorts() bool {
	layout := f.layout()
	for _, element := range []string{"2006", "01", "02", "15", "04", "05"} {
		if layout = strings.TrimLeft(layout, "-/:T_ "); !strings.HasPrefix(layout, element) {
			break
		}
		layout = layout[len(element):]
	}
	return f.layout() != "" && strings.Trim(strings.TrimSuffix(layout, "07:00"), ".0+-:Z") == ""
}
