package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// change is a write, and what one attempt makes of it.
type change struct {
	Write
	index int
	// mustRead says that sending the write without a read did not work.
	mustRead bool
	effect
}

// effect holds records under the design's names.
type effect struct {
	*lookup
	// blind says that the write goes without a read.
	blind bool
	// writes is false if the record stays as it is.
	writes bool
	// old is the stored record, even an expired one, and now is its successor.
	old, now design.Item
	lapsed   bool           // old has expired
	items    []codec.Placed // of now
	result   design.Item    // for the caller
}

func (w *Write) check() error {
	if w.Err != nil {
		return w.Err
	}
	if w.Kind == Add {
		if f := w.Entity.declared.Field(w.Field); f == nil || f.Name != w.Field || f.Type != design.Number {
			return fmt.Errorf("%w: %q is no stored name of a number field of %s", ErrInvalid, w.Field, w.Entity.ID())
		}
	}
	return w.If.check(w.Entity)
}

// begin does all that needs no read.
func (c *change) begin(a *attempt) error {
	b, err := c.Entity.bind(a.view.Codec)
	if err != nil {
		return err
	}
	if b.unwritable != nil && c.Kind != Delete && c.Kind != Check {
		return b.unwritable
	}
	if c.Kind == Add && b.Computes(b.name(c.Field)) {
		return fmt.Errorf("%w: %q is computed, so add to the field that it is made from", ErrInvalid, c.Field)
	}
	c.effect = effect{}
	c.lookup = &lookup{binding: b, want: b.routed(c.Item)}
	c.blind, c.writes = !c.mustRead && c.canGoBlind(), c.Kind != Check
	if !c.blind || !c.puts() {
		err = c.locate()
	}
	if err == nil && c.puts() {
		err = c.become(a, c.want, nil)
	}
	if err == nil && c.blind && c.puts() {
		c.at = c.items[0]
	}
	return err
}

// apply works out the effect from what was read.
func (c *change) apply(a *attempt) (err error) {
	if c.old, err = a.record(c.lookup); err != nil {
		return err
	}
	// A record that its fill turns down must still be open to correction.
	if c.old != nil {
		if filled, _, err := a.options.Fills.Fill(c.lookup.Entity, c.old); err == nil {
			c.old = filled
		}
	}
	live := c.old
	if c.lapsed = a.expired(c.binding, live); c.lapsed {
		live = nil
	}
	seen := c.own(maps.Clone(live))
	if holds, err := c.If.holds(c.Entity, seen); err != nil {
		return err
	} else if !holds {
		return ErrConditionFailed
	}
	switch c.Kind {
	case Put, Restore:
		if c.checksVersion() && !ddb.Equal(c.givenVersion(), versionOf(live[c.version])) {
			return ErrStaleVersion
		}
		return c.become(a, c.want, live)
	case Update, Add:
		return c.revise(a, live, seen)
	case Take:
		if c.result = seen; live == nil {
			return ErrNotFound
		}
	case Delete:
		c.writes = c.old != nil
	case Check:
	}
	return nil
}

func (c *change) revise(a *attempt, live, seen design.Item) (err error) {
	var next design.Item
	switch {
	case c.Kind == Update:
		next, err = c.Change(maps.Clone(seen))
	case live == nil:
		err = ErrNotFound
	default:
		next = maps.Clone(seen)
		next[c.Field], err = plus(seen[c.Field], c.Amount)
	}
	if err != nil {
		return err
	}
	if live != nil && ddb.EqualItems(seen, next) {
		c.writes, c.result = false, seen
		return nil
	}
	return c.become(a, c.routed(next), live)
}

// become makes a record the successor of live.
func (c *change) become(a *attempt, record, live design.Item) error {
	if c.Kind != Restore && cmp.Or(c.version, c.created, c.updated) != "" {
		record = maps.Clone(record)
		if err := c.stamp(a, record, live); err != nil {
			return err
		}
	}
	for _, name := range c.neverNull {
		if _, null := record[name].(*types.AttributeValueMemberNULL); null {
			record = maps.Clone(record)
			delete(record, name)
		}
	}
	record, stored, err := c.complete(a, record, live)
	if err != nil {
		return err
	}
	if c.Kind != Restore {
		if err := c.CheckChange(stored, live); err != nil {
			return invalid(err)
		}
	}
	if c.items, err = c.Encode(stored); err != nil {
		return invalid(err)
	}
	c.now, c.result = record, record
	if len(c.renamed) > 0 {
		c.result = c.own(maps.Clone(record))
	}
	return c.checkReadable(live)
}

// checkAge refuses a record that would be missing from a key because of
// something that the program does not know.
func (c *change) checkAge(record, live design.Item, unlinked []design.Fill) error {
	for _, fill := range unlinked {
		for _, output := range fill.Outputs {
			if name := c.lookup.Field(output).Name; codec.Absent(record[name]) && slices.Contains(c.pathFields, name) {
				return fmt.Errorf("%w, which keys %s by %q: deploy a release that links the fill %q", ErrTooOld, c.ID, name, fill.Name)
			}
		}
	}
	if !c.puts() && live != nil {
		return nil
	}
	for _, name := range c.pathFields {
		if record[name] == nil && !slices.Contains(c.known, name) && !c.lookup.Field(name).Optional && !c.filled(name) {
			return fmt.Errorf("%w, which keys %s by %q: deploy a release that has that field", ErrTooOld, c.ID, name)
		}
	}
	return nil
}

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
		record[c.version], err = plus(from, 1)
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
	return cmp.Or(c.lookup.Field(name), c.program.declared.Field(name), new(design.Field))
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

// unset reports whether v is what the zero value of a timestamp is stored as.
func (c *change) unset(name string, v types.AttributeValue) bool {
	value, _ := design.ValueOf(v)
	at, err := c.field(name).Format.Parse(v)
	return value.Text == "" || value.Text == "0" || err == nil && at.IsZero()
}

func versionOf(v types.AttributeValue) types.AttributeValue {
	if codec.Absent(v) {
		return number(0)
	}
	return v
}

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: fmt.Sprint(n)}
}

// plus adds exactly, and takes an absent value for zero.
func plus(v types.AttributeValue, amount int64) (types.AttributeValue, error) {
	if n, ok := versionOf(v).(*types.AttributeValueMemberN); ok {
		if sum, ok := new(big.Rat).SetString(n.Value); ok {
			places, _ := sum.Add(sum, big.NewRat(amount, 1)).FloatPrec()
			return &types.AttributeValueMemberN{Value: sum.FloatString(places)}, nil
		}
	}
	return nil, fmt.Errorf("%w: its counter or version is not a number", ErrBadItem)
}
