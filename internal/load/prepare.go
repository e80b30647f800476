package load

import (
	"context"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// entry is a record that is ready to be written.
type entry struct {
	from   *item
	entity *entity
	record design.Item
	// key is equal for two records with one primary key, and nil if the record lacks a key field.
	key []byte
	// shape is the layout and copy that the item came in: see [version].
	shape int
	// retried says that it was refused once already: see [later].
	retried bool
}

// outcome is what becomes of one item of the input: records to write, a refusal, or neither if it is skipped.
type outcome struct {
	entries  []*entry
	warnings design.Findings
	refusal  *design.Finding
	// common says that many items will have the same refusal, so it is reported once for all of them.
	common bool
}

func refused(f design.Finding) outcome    { return outcome{refusal: &f} }
func allRefused(f design.Finding) outcome { return outcome{refusal: &f, common: true} }

// prepare turns an item into records of the stage's step. It makes no request, unless a rewrite's function does.
func (l *loader) prepare(ctx context.Context, it *item) outcome {
	switch {
	case it.fault != nil:
		return refused(unreadable(it.fault))
	case it.Entity != "" && l.Entity != "" && it.Entity != l.Entity && !l.numbers(it.Entity):
		return outcome{}
	case it.Dump != nil:
		return l.prepareDumped(ctx, it)
	}
	table, known := l.catalog.scope(it.Table)
	if !known {
		return allRefused(foreignTable(it.Table, l.catalog.tableNames()))
	}
	delete(it.Item, codec.OwnerAttribute) // A reshape adds it, and any write drops it.
	r := l.catalog.read(table, it.Record)
	if r.entity != nil && r.derived == 0 && it.Entity == "" {
		if err := r.entity.mistakenFor(l.catalog.within(table), it.Item); err != nil {
			r = reading{err: err}
		}
	}
	if r.err != nil {
		return refused(l.refusal(r.entity, it.Item, r.err))
	}
	return l.finish(it, r.shape, []design.Record{{Entity: r.entity.id, Item: r.record}}, r.warnings)
}

// mistakenFor refuses a bare record that has the key of e, and looks more like one of the others.
// An order with an empty cell for its number would otherwise replace its customer.
func (e *entity) mistakenFor(others []*entity, item design.Item) error {
	for _, other := range others {
		if other.routed != nil && other != e && other.explainsMore(e, item) {
			return &design.ItemError{
				Code:    codec.CodeItemUnknown,
				Message: fmt.Sprintf("the item has attributes of %s, but not its whole key %q", other.id, other.routed.Layout.Key),
				Fix:     fmt.Sprintf("correct the item; or, if it is a record of %s, pass --entity", e.id),
			}
		}
	}
	return nil
}

// numbers reports whether an entity holds the counters of the one that the user named.
func (l *loader) numbers(entity string) bool {
	e := l.design.Entity(entity)
	return e != nil && codec.IsCounter(e) && e.Keep.Owner == l.Entity
}

// prepareDumped takes a record of a dump through the steps between the dump and the stage.
func (l *loader) prepareDumped(ctx context.Context, it *item) outcome {
	checked, ok := l.dumps.Load(it.Dump)
	if !ok {
		checked = CheckDump(it.Dump, l.History, l.route)
		l.dumps.Store(it.Dump, checked)
	}
	if found := checked.(design.Findings); found != nil {
		return allRefused(found[0])
	}
	if it.Dump.Step < l.route.Step && l.History.Step(it.Dump.Step).Design.Entity(it.Entity) == nil {
		return allRefused(unknownEntity(it.Entity, l.catalog.entities).Finding())
	}
	carried, err := l.replay.Carry(ctx, it.Dump.Step, l.route.Step, design.Record{Entity: it.Entity, Item: it.Item})
	if err != nil {
		return refused(l.refusalBeforeMask(it.Entity, it.Item, err))
	}
	return l.carried(it, carried)
}

// CheckDump returns why the records of a dump cannot go into a stage that has this route, or nil.
func CheckDump(d *itemfile.Header, h design.History, route ledger.Route) design.Findings {
	var message, fix string
	switch {
	case d.Step > route.Step:
		message = fmt.Sprintf("the records are from step %d, and the stage that they are going to is at step %d", d.Step, route.Step)
		fix = "run `migrate up` on that stage first"
	case !d.From(h):
		message = fmt.Sprintf("the records are from step %d of the model %q, and this history has another step %[1]d", d.Step, d.Model)
		fix = "use the program that has their history; or dump them with --format json, which records no step"
	case route.Open != nil && h.Step(route.Open.Step) != nil && h.Step(route.Open.Step).Data != nil:
		message = fmt.Sprintf("the stage that the records are going to is in the middle of step %d, which would change only some of them", route.Open.Step)
		fix = "finish that step with `migrate up`, or abort it"
	default:
		return nil
	}
	return design.Findings{{Code: "dump-step", Message: message, Fix: fix}}
}

// finish gives records the attributes that they have in the stage, masks them, and checks
// that the application could read them. If one fails, the whole item is refused.
func (l *loader) finish(it *item, shape int, records []design.Record, warnings design.Findings) outcome {
	o := outcome{warnings: warnings}
	for _, r := range records {
		e := l.catalog.byID[r.Entity]
		if e == nil || e.routed == nil {
			return allRefused(notServed(r.Entity))
		}
		if e.sentinel && codec.MayOwn(l.design, r) {
			// If it were stored first, its owner would find the value taken.
			o.warnings = append(o.warnings, design.Finding{
				Code: "sentinel-skipped", Warning: true, Message: "sentinels of " + r.Entity + " were skipped: loading their owners makes them again",
				Fix: "see that the input has their owners",
			})
			continue
		}
		// An export of a table holds these. In a file that a person wrote they are a mistake, which the write reports.
		if e.routed.Keep != nil && !codec.IsCounter(e.routed.Entity) && it.Syntax == itemfile.DynamoDBJSON && l.Entity == "" {
			o.warnings = append(o.warnings, design.Finding{
				Code: "kept-skipped", Warning: true, Message: "records of " + r.Entity + " were skipped: loading their owners makes them again",
				Fix: "see that the input has the records of " + e.routed.Keep.Owner,
			})
			continue
		}
		warnings, err := l.replay.Conform(e.routed.Entity, r.Item)
		if o.warnings = append(o.warnings, warnings...); err == nil && l.Mask != nil {
			warnings, err = l.Mask(r)
			o.warnings = append(o.warnings, warnings...)
		}
		if err != nil {
			return refused(l.refusalBeforeMask(r.Entity, r.Item, err))
		}
		key := e.key(r.Item, l.Transforms)
		if key != nil {
			if err := codec.CheckRecord(l.Transforms, e.routed, r.Item); err != nil {
				return refused(l.refusal(e, r.Item, err))
			}
		}
		o.entries = append(o.entries, &entry{from: it, entity: e, record: r.Item, key: key, shape: shape})
	}
	return o
}

// refusalBeforeMask is [loader.refusal] for a record that is not masked yet. In a copy it leaves
// out the record's key, and the text of an error that may quote a value.
func (l *loader) refusalBeforeMask(entity string, record design.Item, err error) design.Finding {
	if l.Mask == nil {
		return l.refusal(l.catalog.byID[entity], record, err)
	}
	f := l.refusal(nil, record, err)
	if !slices.Contains([]string{"transform-missing", "entity-not-live", "mask-unknown"}, f.Code) {
		f.Message = fmt.Sprintf("a record of %s cannot go through the later steps; the reason is not shown, since it may quote a sensitive value", entity)
		f.Fix = "`migrate plan --rehearse` on the source names the record and the reason"
	}
	return f
}

// key returns bytes that are equal for two records with one primary key, or nil if the record has none.
func (e *entity) key(record design.Item, fills design.Transforms) []byte {
	form := e.routed.Forms[0]
	// A computed key field may be stale or missing in the file.
	if filled, _, err := fills.Write(e.routed.Entity, record, nil); err == nil {
		record = filled
	}
	key, err := form.Key(record)
	if err != nil {
		return nil
	}
	return form.Table.AppendKey(append(append(make([]byte, 0, 96), form.Table.Name...), 0), key)
}
