// Package dump reads every record of a stage once, in parallel and in bounded memory.
//
// A stage may store a record several times: as copies for its queries, and in two layouts
// while it migrates. A dump takes only the item that stores read when it begins. It follows
// the route while it scans, and fails if that item stops being kept up to date.
package dump

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/load"
	"github.com/keyshift-dev/keyshift/internal/replay"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

// Config says what to read.
type Config struct {
	Ledger     *ledger.Ledger
	Pacer      *pace.Pacer
	Stage      design.Stage
	History    design.History
	Transforms design.Transforms
	// Entities lists the entities to read. If it is empty, all are read.
	Entities []string
	// TenantFields, if not nil, gives the tenant field of each entity that has one. Only the records of Tenant are then read.
	TenantFields map[string]string
	Tenant       string
	// Whole adds what a load cannot make again of the other records: their counters, and the
	// sentinels that no owner could make. Those are left out if Entities is not empty.
	Whole bool
}

// Source is a stage that is about to be read.
type Source struct {
	// Header names the step that the records are from.
	Header *itemfile.Header
	// Entities lists those that will be read, as the stage has them.
	Entities []*design.Entity
	// Design is the stage's design.
	Design *design.Design
	// Secret is a random value that only those who may read the stage's ledger know. It changes with the route.
	Secret string

	config   Config
	follower *ledger.Follower
	start    ledger.Route
	chosen   map[string]*chosen
}

// chosen is an entity that is being read.
type chosen struct {
	// generation is that of the layout which is scanned.
	generation int
	// tenant lists all the names of its tenant field, if only one tenant is read.
	tenant []string
	// upcoming lists the key attributes and marks that later steps add to its items.
	upcoming []string
	// sentinel says that its records are sentinels. strays is then how many more of them look as if an
	// owner had made them than the owners make.
	sentinel bool
	strays   atomic.Int64
}

// Open reads the stage's route, and chooses the items to read.
func Open(ctx context.Context, c Config) (*Source, error) {
	s := &Source{config: c, follower: c.Ledger.Follow(), chosen: map[string]*chosen{}}
	view, err := s.follower.View(ctx)
	if err != nil {
		return nil, err
	}
	s.start, s.Design, s.Secret = view.Route, view.Codec.Design, cmp.Or(view.Nonce, rand.Text())
	if open := s.start.Open; open != nil && s.step(open.Step).Data != nil {
		return nil, design.Findings{{
			Code: "dump-step", Fix: "finish that step with `migrate up`, or abort it",
			Message: fmt.Sprintf("stage %s is in the middle of step %d, so only some of its records are changed, and nothing shows which", c.Stage.Name, open.Step),
		}}
	}
	if s.start.Step == 0 {
		return nil, fmt.Errorf("stage %s: %w", c.Stage.Name, ledger.ErrNoRoute)
	}
	s.Header = itemfile.NewHeader(s.step(s.start.Step))
	if s.Entities, err = choose(view.Codec.Design, c); err != nil {
		return nil, err
	}
	past := replay.New(c.History, c.Transforms)
	for _, e := range s.Entities {
		s.chosen[e.ID] = &chosen{generation: e.Layout.Generation, tenant: past.Names(e.ID, c.TenantFields[e.ID]), sentinel: codec.IsSentinel(s.Design, e.ID)}
		if c.TenantFields != nil && !slices.ContainsFunc(s.chosen[e.ID].tenant, func(name string) bool { return e.Field(name) != nil }) {
			return nil, fmt.Errorf("%w: in stage %s, %s has no tenant field %q", load.ErrUnknownName, c.Stage.Name, e.ID, c.TenantFields[e.ID])
		}
	}
	return s, s.findUpcoming(view.Codec)
}

// step returns a step of the history. One that this program does not have does nothing that it knows of.
func (s *Source) step(number int) *design.Step {
	if step := s.config.History.Step(number); step != nil {
		return step
	}
	return &design.Step{Number: number}
}

// Served returns the entities whose records a stage with this design holds. That leaves out one side
// of a split or a merge, the new one until the cutover and then the old, and sentinels and kept records, which a write of their owner makes again.
func Served(d *design.Design) (served []*design.Entity) {
	for i := range d.Entities {
		e := &d.Entities[i]
		if !e.Pending && !e.Retired && !codec.IsSentinel(d, e.ID) && e.Keep == nil && !replay.Superseded(d, e.ID) {
			served = append(served, e)
		}
	}
	return served
}

func choose(d *design.Design, c Config) ([]*design.Entity, error) {
	served := Served(d)
	var ids []string
	for _, e := range served {
		ids = append(ids, e.ID)
	}
	for _, id := range c.Entities {
		if !slices.Contains(ids, id) {
			return nil, fmt.Errorf("%w: stage %s has no entity %q, only %s", load.ErrUnknownName, c.Stage.Name, id, strings.Join(ids, ", "))
		}
	}
	otherTenants := func(e *design.Entity) bool { return c.TenantFields != nil && c.TenantFields[e.ID] == "" }
	served = slices.DeleteFunc(served, func(e *design.Entity) bool {
		if len(c.Entities) > 0 {
			return !slices.Contains(c.Entities, e.ID)
		}
		return otherTenants(e)
	})
	for i := range d.Entities {
		e := &d.Entities[i]
		counts := codec.IsCounter(e) && slices.Contains(served, d.Entity(e.Keep.Owner))
		if c.Whole && !e.Pending && !e.Retired && !otherTenants(e) && (counts || len(c.Entities) == 0 && codec.IsSentinel(d, e.ID)) {
			served = append(served, e)
		}
	}
	return served, nil
}

func (s *Source) findUpcoming(routed *codec.Codec) error {
	for _, step := range s.config.History[min(s.start.Step, len(s.config.History)):] {
		later, err := codec.Compile(&step.Design)
		if err != nil {
			return err
		}
		for id, c := range s.chosen {
			if e := later.Entity(id); e != nil {
				c.upcoming = append(c.upcoming, slices.DeleteFunc(slices.Clone(e.Forms[0].Derived()), func(name string) bool {
					return routed.Entity(id).Field(name) != nil || slices.Contains(c.upcoming, name)
				})...)
			}
		}
	}
	return nil
}

// Scan calls take with the stage's records, a few dozen at a time, and reject with a finding for
// each item that is no record of any entity. It calls both concurrently. The records are not a
// snapshot: each is as it was when the scan reached it.
func (s *Source) Scan(ctx context.Context, take func(context.Context, []itemfile.Record) error, reject func(design.Finding)) error {
	var err error
	var scanned []string
	for _, e := range s.Entities {
		if slices.Contains(scanned, e.Layout.Table) {
			continue
		}
		scanned = append(scanned, e.Layout.Table)
		table := s.Design.Table(e.Layout.Table)
		job := bulk.Job{Pacer: s.config.Pacer, Table: s.config.Stage.TableName(table), Page: func(ctx context.Context, page *bulk.Page) error {
			records, err := s.records(ctx, table, page.Items, reject)
			if err != nil {
				return err
			}
			return take(ctx, records)
		}}
		if job.Segments, err = bulk.Segments(ctx, job.Pacer, job.Table); err != nil {
			return err
		}
		if err := bulk.Run(ctx, job); err != nil {
			return err
		}
	}
	_, err = s.checked(s.follower.Refresh(ctx))
	return err
}

// records returns the records among some items of a table.
func (s *Source) records(ctx context.Context, table *design.Table, items []design.Item, reject func(design.Finding)) ([]itemfile.Record, error) {
	view, err := s.checked(s.follower.View(ctx))
	if err != nil {
		return nil, err
	}
	records, refreshed := make([]itemfile.Record, 0, len(items)), false
	for _, item := range items {
		record, fault := s.record(view.Codec, table, item)
		// A store may have written the item under a route that is newer than this view.
		if !refreshed && (fault != nil || s.isAhead(record)) {
			if view, err = s.checked(s.follower.Refresh(ctx)); err != nil {
				return nil, err
			}
			record, fault = s.record(view.Codec, table, item)
			refreshed = true
		}
		if bad, ok := errors.AsType[*design.ItemError](fault); ok {
			reject(bad.Finding(design.NewItemKey(s.config.Stage.TableName(table), table.Key(item))))
		} else if fault != nil {
			return nil, fault
		} else if record.Item != nil && !s.madeAgain(record) {
			records = append(records, record)
		}
	}
	return records, nil
}

// madeAgain reports whether a record is a sentinel that a load of its owner makes again. It counts
// those, and the ones that each owner makes.
func (s *Source) madeAgain(r itemfile.Record) bool {
	owner := s.Design.Entity(r.Entity)
	for _, sentinel := range owner.Sentinels {
		if c := s.chosen[sentinel.Entity]; c != nil && codec.SentinelOf(sentinel, owner, r.Item) != nil {
			c.strays.Add(-1)
		}
	}
	c := s.chosen[r.Entity]
	if !c.sentinel || !codec.MayOwn(s.Design, design.Record{Entity: r.Entity, Item: r.Item}) {
		return false
	}
	c.strays.Add(1)
	return true
}

// Warnings says what a finished scan has left out that a load does not make again.
func (s *Source) Warnings() (found design.Findings) {
	for _, e := range s.Entities {
		if n := s.chosen[e.ID].strays.Load(); n > 0 {
			found = append(found, design.Finding{
				Code: "sentinel-skipped", Warning: true, Fix: "if they keep a field unique, give it an ap.Sentinel; if their owners have gone, the values are now free",
				Message: fmt.Sprintf("about %d sentinels of %s belong to no record, and were left out", n, e.ID),
			})
		}
	}
	return found
}

// record returns the record of an item, or the zero Record if the item is not one that the dump takes.
func (s *Source) record(c *codec.Codec, table *design.Table, item design.Item) (itemfile.Record, error) {
	form, err := c.Identify(table.Name, item)
	if err != nil || !s.takes(form) {
		return itemfile.Record{}, err
	}
	record, err := form.View(item)
	if err != nil {
		return itemfile.Record{}, err
	}
	for _, kept := range form.Entity.Kept {
		delete(record, kept.Keep.Mark) // A write sets it again.
	}
	// As a store's read does, this gives the record the values that a backfill has yet to write.
	// If a function refuses the record, it is dumped as it is stored.
	if filled, _, err := s.config.Transforms.Fill(form.Entity.Entity, record); err == nil {
		record = filled
	}
	for _, f := range form.Entity.Fills {
		if codec.IsDerived(f) {
			delete(record, f.Name) // Only keys need it, and a write makes it again.
		}
	}
	if names := s.chosen[form.Entity.ID].tenant; names != nil && !slices.ContainsFunc(names, func(name string) bool {
		text, ok := record[name].(*types.AttributeValueMemberS)
		return ok && text.Value == s.config.Tenant
	}) {
		return itemfile.Record{}, nil
	}
	return itemfile.Record{Entity: form.Entity.ID, Item: record, Dump: s.Header}, nil
}

// takes reports whether the dump takes the items of a form.
func (s *Source) takes(form *codec.Form) bool {
	c := s.chosen[form.Entity.ID]
	return c != nil && form.Primary && form.Layout.Generation == c.generation
}

// isAhead reports whether a record has an attribute that a later step makes.
func (s *Source) isAhead(r itemfile.Record) bool {
	return r.Item != nil && slices.ContainsFunc(s.chosen[r.Entity].upcoming, func(name string) bool { return r.Item[name] != nil })
}

// checked passes on a view of the route, unless what has happened since the dump began makes its records unreliable.
func (s *Source) checked(view *ledger.View, err error) (*ledger.View, error) {
	if err != nil || view.Version == s.start.Version {
		return view, err
	}
	sound := view.Switches == s.start.Switches && (view.Aborted == s.start.Aborted || view.Aborted == 0)
	for number := reached(s.start) + 1; number <= reached(view.Route); number++ {
		sound = sound && !s.step(number).Contract && s.step(number).Data == nil
	}
	for id := range s.chosen {
		e := view.Codec.Entity(id)
		sound = sound && e != nil && !e.Pending && !e.Retired &&
			slices.ContainsFunc(e.Forms, func(f *codec.Form) bool { return s.takes(f) && !f.Pending() })
	}
	if !sound {
		return nil, fmt.Errorf("a migration of stage %s began to change or remove the items while they were being read: run the command again", s.config.Stage.Name)
	}
	return view, nil
}

// reached returns the last step that has begun.
func reached(route ledger.Route) int {
	if route.Open != nil {
		return max(route.Step, route.Open.Step)
	}
	return route.Step
}
