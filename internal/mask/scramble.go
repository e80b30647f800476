package mask

import (
	"crypto/sha3"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// A scrambler maps a value to another of the same form, one to one, under a secret. A mask depends on the
// value alone and not on its field, so a reference matches even if it is a number in one place and text in another.
//
// Each method offers candidates to a function until that accepts one, and reports false if it accepts none.
type scrambler [32]byte

// scalar masks text, a number or bytes, with a value that the field can hold.
func (s *scrambler) scalar(value types.AttributeValue, f field) (masked types.AttributeValue, ok bool) {
	offer := func(v types.AttributeValue) bool {
		masked = v
		return f.accepts(v)
	}
	if f.isTime {
		if at, err := f.format.Parse(value); err == nil {
			ok = s.time(at, func(other time.Time) bool {
				v, _ := f.format.Spell(other, ddb.TypeOf(value) == "N")
				back, err := f.format.Parse(v)
				return err == nil && back.Equal(other) && offer(v)
			})
			return masked, ok
		}
	}
	switch v := value.(type) {
	case *types.AttributeValueMemberS:
		_, ok = s.text(v.Value, func(text string) bool { return offer(&types.AttributeValueMemberS{Value: text}) })
	case *types.AttributeValueMemberN:
		ok = s.number(v.Value, func(text string) bool { return offer(&types.AttributeValueMemberN{Value: text}) })
	case *types.AttributeValueMemberB:
		ok = s.next("bytes", v.Value, slices.Repeat([]int{256}, len(v.Value)), func(data []byte) bool {
			return offer(&types.AttributeValueMemberB{Value: slices.Clone(data)})
		})
	}
	return masked, ok
}

// number masks a number as the text of its digits.
func (s *scrambler) number(text string, accept func(string) bool) bool {
	n, err := ddb.ParseNumber(text)
	if err != nil {
		return false
	}
	if text = n.String(); len(text) <= ddb.MaxDigits {
		_, ok := s.characters(text, accept)
		return ok
	}
	// Masking the zeros of 1E+100 would give more significant digits than DynamoDB stores.
	digits := strings.Trim(text, "-0.")
	before, after, _ := strings.Cut(text, digits)
	_, ok := s.characters(digits, func(masked string) bool {
		return strings.Trim(masked, "0") == masked && accept(before+masked+after)
	})
	return ok
}

// text masks a date or an RFC 3339 time as one, and any other text character by character.
func (s *scrambler) text(text string, accept func(string) bool) (masked string, ok bool) {
	layout := time.DateOnly
	if _, err := time.Parse(time.RFC3339, text); err == nil {
		layout = "2006-01-02T15:04:05" // The fraction and the zone keep their spelling.
	}
	if len(text) == len(layout) || len(text) > len(layout) && layout != time.DateOnly {
		if at, err := time.Parse(layout, text[:len(layout)]); err == nil {
			ok = s.time(at, func(other time.Time) bool {
				masked = other.Format(layout) + text[len(layout):]
				return len(masked) == len(text) && accept(masked)
			})
			return masked, ok
		}
	}
	return s.characters(text, accept)
}

// time moves a time to another day in its block of 1,000 days. Unless it is at midnight, as a
// date is, it gets another time of day too. The zero time means that there is none, and stays.
func (s *scrambler) time(at time.Time, accept func(time.Time) bool) bool {
	if at.IsZero() {
		return accept(at)
	}
	const day = 24 * 60 * 60
	seconds := at.Unix() - time.Time{}.Unix()
	days, block := seconds/day%1000, seconds/day/1000
	digits, bases := []byte{byte(days / 100), byte(days / 10 % 10), byte(days % 10)}, []int{10, 10, 10}
	if h, m, sec := at.UTC().Clock(); seconds%day != 0 {
		digits, bases = append(digits, byte(h), byte(m), byte(sec)), append(bases, 24, 60, 60)
	}
	return s.next("time"+strconv.FormatInt(block, 10), digits, bases, func(masked []byte) bool {
		var offset int64
		for i, digit := range masked {
			offset = offset*int64(bases[i]) + int64(digit)
		}
		if len(masked) == 3 {
			offset *= day
		} else if offset%day == 0 {
			return false // Midnight is the mask of some date.
		}
		return accept(time.Unix(time.Time{}.Unix()+block*1000*day+offset, int64(at.Nanosecond())).UTC())
	})
}

// characters replaces letters with letters and digits with digits, and keeps punctuation and letter case.
// So the mask of an address looks like one, and text that differs only in case has masks that do too.
func (s *scrambler) characters(text string, accept func(string) bool) (masked string, ok bool) {
	out := toASCII(text)
	form := formOf(string(out))
	letters := 26
	if form.hex {
		letters = 6 // A UUID stays one.
	}
	pattern := []byte(strings.ToLower(string(out)))
	var digits []byte
	var bases, places []int
	for i, c := range pattern {
		switch {
		case c >= '0' && c <= '9':
			pattern[i], bases = '0', append(bases, 10)
		case c >= 'a' && c <= 'z':
			pattern[i], bases = 'a', append(bases, letters)
		default:
			continue
		}
		digits, places = append(digits, c-pattern[i]), append(places, i)
	}
	ok = s.next("text"+string(pattern), digits, bases, func(scrambled []byte) bool {
		for i, at := range places {
			first := pattern[at]
			if out[at] >= 'A' && out[at] <= 'Z' {
				first = 'A'
			}
			out[at] = first + scrambled[i]
		}
		masked = string(out)
		return formOf(masked) == form && accept(masked)
	})
	return masked, ok
}

// toASCII spells each other character as letters. Four letters keep short texts apart, since they may be keys.
// A long text gets one, so that it does not outgrow its item.
func toASCII(text string) []byte {
	width := 4
	if utf8.RuneCountInString(text) > 64 {
		width = 1
	}
	out := make([]byte, 0, len(text))
	for _, r := range text {
		if r < utf8.RuneSelf {
			out = append(out, byte(r))
			continue
		}
		first, code := byte('a'), unicode.ToLower(r)
		if code != r {
			first = 'A'
		}
		for range width {
			out, code = append(out, first+byte(code%26)), code/26
		}
	}
	return out
}

// form is what a text has in common with its mask, besides the places of its letters and digits.
type form struct {
	// hex says that it has no letter after f.
	hex bool
	// size is 0 unless the text is a number with no spare zero. Then it says which Go types can hold it.
	size int
}

var numberLimits = []float64{math.MaxInt8, math.MaxUint8, math.MaxInt16, math.MaxUint16, 1 << 24, math.MaxInt32, math.MaxUint32, 1 << 53, 1 << 63, 1 << 64}

func formOf(text string) form {
	f := form{hex: !strings.ContainsFunc(text, func(r rune) bool { return unicode.ToLower(r) > 'f' && unicode.IsLetter(r) })}
	if !f.hex || len(text) > ddb.MaxDigits {
		return f
	}
	if n, err := ddb.ParseNumber(text); err == nil && n.String() == text {
		value, _ := strconv.ParseFloat(text, 64) // It is a number.
		fits, _ := slices.BinarySearch(numberLimits, math.Abs(value))
		f.size = 1 + fits
	}
	return f
}

// maxTries bounds the search for a mask that a type accepts, which an enum never does.
const maxTries = 2000

// next offers the sequences of digits that follow the given one in a secret order of all those with
// the same bases. Taking the first acceptable one maps acceptable values one to one, and none to itself.
// Each kind of value has an order of its own.
func (s *scrambler) next(kind string, digits []byte, bases []int, accept func([]byte) bool) bool {
	if len(digits) == 0 {
		return accept(digits)
	}
	key := sha3.SumSHAKE128(append(s[:], kind...), 32)
	position, candidate := slices.Clone(digits), make([]byte, len(digits))
	shuffle(key, position, bases, false)
	for range maxTries {
		for i := range position { // Add one.
			if position[i] = byte((int(position[i]) + 1) % bases[i]); position[i] != 0 {
				break
			}
		}
		copy(candidate, position)
		if shuffle(key, candidate, bases, true); slices.Equal(candidate, digits) {
			return false
		}
		if accept(candidate) {
			return true
		}
	}
	return false
}

// shuffle is a Feistel network: each round adds a hash of one half of the digits to the other half.
// That can be undone, so it is a permutation.
func shuffle(key, digits []byte, bases []int, undo bool) {
	const rounds = 8
	half := len(digits) / 2
	input := make([]byte, 0, len(key)+2+half)
	for i := range rounds {
		round, sign := i, 1
		if undo {
			round, sign = rounds-1-i, -1
		}
		hashed, from, to := digits[:half], half, len(digits)
		if round%2 == 1 {
			hashed, from, to = digits[half:], 0, half
		}
		input = append(append(append(input[:0], key...), byte(round)), hashed...)
		noise := sha3.SumSHAKE128(input, 2*(to-from))
		for j := from; j < to; j++ {
			shift := int(binary.BigEndian.Uint16(noise[2*(j-from):])) % bases[j]
			digits[j] = byte((int(digits[j]) + bases[j] + sign*shift) % bases[j])
		}
	}
}
