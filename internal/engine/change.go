package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// change is a write, and what one attempt makes of it.
type change struct {
	Write
	index int
	// mustRead keeps the write from skipping the read, as when that was tried and its condition failed.
	mustRead bool
	// optional says that the transaction goes on without the write if that fails by itself.
	optional bool
	// mends is the part that [Engine.Mend] repairs. Its follow-ups copy timestamps, as keepsTimes says.
	mends      *design.Record
	keepsTimes bool
	// unnumbered is the record of a put as the program gave it, once Item has been given a number.
	unnumbered design.Item
	// numberedLast says that the put took its number after the others, since it is unlikely to use it.
	numberedLast bool
	effect
}

// effect is what one attempt found and decided. Its records have the design's field names.
type effect struct {
	*lookup
	group *codec.Group // nil unless the entity is in a split or a merge
	// readFree says that the write is sent without reading the record first.
	readFree bool
	patch    *patch // of a read-free patch
	// keptNumber says that a put left its new number unused, and kept that of the record it replaces.
	keptNumber bool
	// renumbered lists the kept entities that have numbered the record again, because it moves.
	renumbered []*design.Entity
	// fetched says that the read is done.
	fetched bool
	// writes is false if the record stays as it is.
	writes bool
	// old is the stored record, even an expired one, and now is the record that replaces it.
	old, now design.Item
	expired  bool           // old has expired
	items    []codec.Placed // of now
	result   design.Item    // for the caller
	skipped  error          // why an optional write is left out
	later    []*change      // follow-ups that other follow-ups turned out to need
}

// report returns the result of a change that was done by itself, and ended in err.
func (c *change) report(err error) (design.Item, error) {
	if _, cause := Blamed(err); cause != nil {
		return nil, cause
	}
	return c.result, nil
}

// fail returns the error, if any, that the change's failure means for its transaction.
func (c *change) fail(err error) error {
	// A design that does not serve the entity is no fault of one record.
	if c.optional && c.lookup != nil {
		c.skipped = err
		return nil
	}
	return blame(c.index, err)
}

// begin starts an attempt: it finds the record's key and, for a put, makes its items.
func (c *change) begin(a *attempt) error {
	c.effect = effect{}
	b, err := c.Entity.bind(a.view.Codec)
	if err != nil {
		return err
	}
	if b.unwritable != nil && c.Kind != Delete && c.Kind != Check {
		return b.unwritable
	}
	if err := c.checkComputed(b); err != nil {
		return err
	}
	if err := cmp.Or(c.checkKeep(b), c.findGroup(a, b)); err != nil {
		return err
	}
	c.lookup = &lookup{binding: b, want: b.routed(c.Item)}
	c.readFree, c.writes = !c.mustRead && c.canSkipRead(a), c.Kind != Check
	if !c.readFree || !c.puts() {
		err = c.locate()
	}
	if err == nil && c.puts() {
		err = c.setRecord(a, c.want, nil)
	}
	if err == nil && c.readFree && c.puts() {
		c.at = c.items[0]
	}
	return err
}

// apply tests the write's condition on the record that was read, and works out the new record.
func (c *change) apply(a *attempt) (err error) {
	if c.old, err = a.record(c.lookup); err != nil {
		return err
	}
	if err := c.checkNumbered(); err != nil {
		return err
	}
	// A fill that fails on the stored record is ignored, so that the write can correct it.
	if c.old != nil {
		if filled, _, err := a.options.Fills.Fill(c.lookup.Entity, c.old); err == nil {
			c.old = filled
		}
	}
	live := c.old
	if c.expired = !c.Reverts && a.expired(c.binding, live); c.expired {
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
		return c.setRecord(a, c.want, live)
	case Update, Patch, Add:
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

// revise applies an Update or a patch. seen is live under the program's names.
func (c *change) revise(a *attempt, live, seen design.Item) (err error) {
	var next design.Item
	switch {
	case c.Kind == Update:
		next, err = c.Change(maps.Clone(seen))
	case live != nil:
		next, err = edited(seen, c.Edits)
	case c.Blank != nil:
		next, err = edited(c.Blank, c.Edits)
	default:
		err = ErrNotFound
	}
	if err != nil {
		return err
	}
	switch {
	case next == nil:
		c.writes = c.old != nil
	case live != nil && c.Kind != Patch && ddb.EqualItems(seen, next): // DynamoDB stamps any patch, so this must too.
		c.writes, c.result = false, seen
	default:
		err = c.setRecord(a, c.routed(next), live)
	}
	return err
}

// setRecord stamps, fills and encodes the record that replaces live, which may be nil.
func (c *change) setRecord(a *attempt, record, live design.Item) error {
	record, err := c.markKept(record, live)
	if err != nil {
		return err
	}
	if c.Kind != Restore && !c.Quiet && cmp.Or(c.version, c.created, c.updated) != "" {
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
	if c.Kind != Restore && !c.Quiet && !c.Reverts {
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
	if c.Accepts != nil {
		if err := c.Accepts(c.result); err != nil {
			return err
		}
	}
	return c.checkReadable(live)
}

// checkAge gives [ErrTooOld] for a record that an index or a copy would leave out, because
// its key needs a field or a function that the program does not have.
func (c *change) checkAge(record, live design.Item, unlinked []design.Fill) error {
	for _, fill := range unlinked {
		for _, output := range fill.Outputs {
			if name := c.lookup.Field(output).Name; ddb.Absent(record[name]) && slices.Contains(c.pathFields, name) {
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
