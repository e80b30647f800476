package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// Change is what happened to one record. Old is nil if it was created, and New
// if it was removed.
type Change struct{ Old, New design.Item }

// StreamRecord is one record of a table's stream.
type StreamRecord struct {
	// Table is the physical name.
	Table string
	// At is when DynamoDB made the record. The zero time stands for now.
	At       time.Time
	Old, New design.Item
}

// Changes returns what a stream record says about an entity. That is nil for another
// entity, a secondary copy, a migration's own write, or a write that left the declared
// fields as they were.
//
// A stream record does not say who wrote it, so it is decoded under the design that was
// in force when it was made. Under that design the runner writes only items that stores
// do not read, and attributes that change no field.
func (e *Engine) Changes(ctx context.Context, entity *Entity, r StreamRecord) (change *Change, err error) {
	err = e.run(ctx, func(a *attempt) (err error) {
		f := &feed{attempt: a, entity: entity, record: r, second: r.At.Unix()}
		if r.At.IsZero() {
			f.second = math.MaxInt64
		}
		// A frozen route can change within its lease, and a recent record may be from after that.
		if a.view.Frozen && (r.At.IsZero() || time.Since(r.At) < a.view.Lease+time.Minute) {
			if a.view, err = a.follower.Refresh(ctx); err != nil {
				return err
			}
		}
		f.periods = a.view.Periods.Ending(a.view.Design)
		change, err = f.change(ctx)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("decode a change of %s: %w", entity.ID(), err)
	}
	return change, nil
}

// feed decodes one stream record.
type feed struct {
	*attempt
	entity  *Entity
	record  StreamRecord
	second  int64
	periods ledger.Periods
}

var errNoSuchTable = fmt.Errorf("%w: name the physical table that the stream is of", ErrNotLive)

func (f *feed) change(ctx context.Context) (*Change, error) {
	i := f.periods.At(f.second)
	c, err := f.under(ctx, i)
	// Records are dated to the second. One from the second in which the design changed
	// may be the runner's last write under the earlier design, which the later design
	// would report as a change, or fail to recognise.
	for ; i > 0 && f.periods[i].Since == f.second; i-- {
		unknown := errors.Is(err, ErrUnknownItem) || errors.Is(err, errNoSuchTable)
		if !unknown && (err != nil || f.entity.same(c.Old, c.New)) {
			break
		}
		earlier, failure := f.under(ctx, i-1)
		if failure == nil && (unknown || earlier.New != nil && f.entity.same(earlier.Old, earlier.New)) {
			c, err = earlier, nil
		}
	}
	if err != nil || f.entity.same(c.Old, c.New) {
		return nil, err
	}
	return &c, nil
}

// under decodes the record's images by the design of one period.
func (f *feed) under(ctx context.Context, period int) (c Change, err error) {
	compiled, err := f.codecOf(ctx, period)
	if err != nil {
		return c, err
	}
	if !f.hasTable(compiled) && !f.hasTable(f.view.Codec) {
		return c, fmt.Errorf("the table %s is %w", f.record.Table, errNoSuchTable)
	}
	// Only the runner writes an entity that is not live. That is no fault of the
	// program's if the entity was made live later, or a mirror is still filling it.
	past := period < len(f.periods)-1
	if e := compiled.Entity(f.entity.ID()); past && (e == nil || e.Pending || e.Retired) || f.view.Mirror && e != nil && e.Pending {
		return c, nil
	}
	b, err := f.entity.bind(compiled)
	if err != nil {
		return c, err
	}
	form, err := f.reporter(ctx, b)
	if err == nil {
		c.Old, err = f.image(b, form, f.record.Old)
	}
	if err == nil {
		c.New, err = f.image(b, form, f.record.New)
	}
	return c, err
}

func (f *feed) codecOf(ctx context.Context, period int) (*codec.Codec, error) {
	if checksum := f.periods[period].Design; checksum != f.view.Design {
		return f.follower.PastCodec(ctx, checksum)
	}
	return f.view.Codec, nil
}

func (f *feed) hasTable(compiled *codec.Codec) bool {
	return slices.ContainsFunc(compiled.Design.Tables, func(t design.Table) bool { return f.stage.TableName(&t) == f.record.Table })
}

// reporter returns the form whose stream records count as the entity's changes in this
// table, or nil.
func (f *feed) reporter(ctx context.Context, b *binding) (*codec.Form, error) {
	var sides []*codec.Form
	for _, form := range b.Forms {
		if form.Primary && f.stage.TableName(form.Table) == f.record.Table {
			sides = append(sides, form)
		}
	}
	switch {
	case len(sides) == 2:
		return f.sharedReporter(ctx, b, sides)
	case len(sides) == 1 && !sides[0].Layout.Pending:
		return sides[0], nil
	}
	return nil, nil
}

// sharedReporter chooses between the two sides of a move within one table, where each
// write leaves a stream record for both. All consumers must choose the same side, whenever
// they last read the route, so it takes the side that stores read two leases earlier.
func (f *feed) sharedReporter(ctx context.Context, b *binding, sides []*codec.Form) (*codec.Form, error) {
	then := f.second - 1 - 2*int64(math.Ceil(f.view.Lease.Seconds()))
	// The records of one transaction may be dated a second apart. So both sides count in the
	// second in which the choice changes: a repeated change is better than a lost one.
	// A stage with a lease of a few seconds is for tests, and gets no such overlap.
	overlap := int64(0)
	if f.view.Lease > 5*time.Second {
		overlap = 1
	}
	chosen := b.Source
	for _, second := range []int64{then, then - overlap} {
		period := f.periods.At(second)
		compiled, err := f.codecOf(ctx, period)
		if err != nil {
			return nil, err
		}
		chosen = b.Source
		if e := compiled.Entity(b.ID); e != nil && f.periods[period].Since != 0 {
			if i := slices.IndexFunc(sides, func(side *codec.Form) bool { return side.Layout.Generation == e.Layout.Generation }); i >= 0 {
				chosen = sides[i]
			}
		}
		if chosen.Matches(f.record.Old) || chosen.Matches(f.record.New) {
			break
		}
	}
	return chosen, nil
}

func (a *attempt) image(b *binding, form *codec.Form, item design.Item) (design.Item, error) {
	if form == nil || len(item) == 0 {
		return nil, nil
	}
	if found, err := a.identify(b.codec, form.Table, item); found != form {
		return nil, err
	}
	record, err := form.Decode(item)
	if err == nil {
		record, _, err = a.options.Fills.Fill(b.Entity, record)
	}
	if err != nil {
		return nil, a.aboutItem(ErrBadItem, form.Table, item, err)
	}
	return b.own(record), nil
}
