package engine

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

func (c *change) checksVersion() bool { return c.Kind == Put && c.program.declared.Version != "" }

func (c *change) givenVersion() types.AttributeValue {
	return versionOf(c.Item[c.program.declared.Version])
}

// stamp sets the version and the timestamps.
func (c *change) stamp(a *attempt, record, live design.Item) (err error) {
	if c.version != "" {
		from := live[c.version]
		if c.checksVersion() {
			from = record[c.version]
		}
		record[c.version], err = plus(from, big.NewRat(1, 1))
	}
	if c.keepsTimes {
		return err
	}
	now := a.options.Now()
	if c.created != "" && c.unset(c.created, record[c.created]) {
		if record[c.created] = live[c.created]; c.unset(c.created, record[c.created]) {
			record[c.created] = c.timestamp(c.created, now)
		}
	}
	if c.updated != "" {
		record[c.updated] = c.timestamp(c.updated, now)
	}
	return err
}

// field returns a field as the design or else the program declares it.
func (c *change) field(name string) *design.Field {
	return cmp.Or(c.Field(name), c.program.declared.Field(name), new(design.Field))
}

// timestamp returns a time as the field spells it.
func (c *change) timestamp(name string, at time.Time) types.AttributeValue {
	f := c.field(name)
	format := f.Format
	if !format.OfTime() && f.Type != design.Number {
		// A key must be spelled as the struct spells it, or a get would miss it.
		if at = at.UTC().Truncate(time.Millisecond); f.Type != design.Time || !slices.Contains(c.key, name) {
			format = values.Millis
		}
	}
	v, _ := format.Spell(at, f.Type == design.Number) // Only a year past 9999 fails.
	return v
}

// unset reports whether a timestamp field is absent or holds its zero value.
func (c *change) unset(name string, v types.AttributeValue) bool {
	value, _ := design.ValueOf(v)
	at, err := c.field(name).Format.Parse(v)
	return value.Text == "" || value.Text == "0" || err == nil && at.IsZero()
}

func versionOf(v types.AttributeValue) types.AttributeValue {
	if ddb.Absent(v) {
		return number(0)
	}
	return v
}

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

// plus adds exactly, and takes an absent value for zero.
func plus(v types.AttributeValue, amount *big.Rat) (types.AttributeValue, error) {
	if n, ok := versionOf(v).(*types.AttributeValueMemberN); ok {
		if sum, ok := new(big.Rat).SetString(n.Value); ok {
			places, _ := sum.Add(sum, amount).FloatPrec()
			return &types.AttributeValueMemberN{Value: sum.FloatString(places)}, nil
		}
	}
	return nil, fmt.Errorf("%w: its counter or version is not a number", ErrBadItem)
}
