package testkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/values"
)

const upkeepWrites = 120

// Upkeep stores, replaces and deletes generated records of each entity that has unique fields or
// kept entities. It returns the ways in which the design differs from what the declarations mean.
func Upkeep(t testing.TB, declared *ap.Model, d *design.Design) error {
	t.Helper()
	var faults []error
	model := decl.Of(declared, d)
	for _, e := range model.Entities {
		kept := slices.DeleteFunc(slices.Clone(model.Entities), func(k *decl.Entity) bool { return k.Keep == nil || k.Keep.Owner != e.ID })
		if len(kept) == 0 && e.Uniques == nil || e.Keep != nil || sentinel(d, e.ID) {
			continue
		}
		r, _ := emptyTrial(t, declared, d)
		u := &upkeep{Trial: r, owner: e, kept: kept, counters: map[string]record{}, onlyUniques: onlyUniques(model, e, kept)}
		if err := u.write(t.Context(), u.generator(model)); err != nil {
			faults = append(faults, fmt.Errorf("%s: entity %s: %w", e.Place, e.ID, err))
			continue
		}
		for _, k := range kept {
			if err := u.checkKept(t.Context(), k); err != nil {
				faults = append(faults, fmt.Errorf("%s: entity %s: %w", k.Place, k.ID, err))
			}
		}
	}
	return errors.Join(faults...)
}

// upkeep follows the writes of one entity. Its oracle holds only that entity's records.
type upkeep struct {
	*Trial
	owner *decl.Entity
	kept  []*decl.Entity
	// counters holds, by name, each record that numbers owners, since it outlasts them.
	counters map[string]record
	// onlyUniques says that nothing but its unique fields can make two owners clash.
	onlyUniques bool
}

func onlyUniques(model *decl.Model, owner *decl.Entity, kept []*decl.Entity) bool {
	return !slices.ContainsFunc(model.Patterns, func(p *decl.Pattern) bool { return p.Unique }) &&
		!slices.ContainsFunc(append([]*decl.Entity{owner}, kept...), func(e *decl.Entity) bool {
			return model.Table(e.Table).Key != nil || e.Sentinels != nil || e != owner && e.Uniques != nil
		})
}

// generator returns one whose records often share a key, a unique value or a kept record.
func (u *upkeep) generator(model *decl.Model) *generator {
	g := newGenerator(model, u.owner)
	g.selected = append(g.selected, u.owner.Key...)
	for _, name := range slices.Concat(u.owner.Uniques...) {
		g.selected = append(g.selected, meaningOf(u.owner, name).field)
	}
	for _, k := range u.kept {
		g.want(k.Keep.When...)
		for _, name := range k.Key {
			from := source(k, name)
			if g.selected = append(g.selected, name, from); from == k.Keep.Each {
				g.elements[from] = *k.GoField(name)
			}
		}
	}
	return g
}

// source returns the owner's field that a kept entity's field is copied from.
func source(k *decl.Entity, field string) string { return cmp.Or(k.Keep.Fields[field], field) }

func (u *upkeep) write(ctx context.Context, g *generator) error {
	for range upkeepWrites {
		w := engine.Write{Entity: u.stored[u.owner.ID], Kind: engine.Restore, Item: g.record()}
		if names := slices.Sorted(maps.Keys(u.records)); len(names) > 0 && g.random.IntN(2) == 0 {
			maps.Copy(w.Item, w.Entity.Key(u.records[names[g.random.IntN(len(names))]].item))
			w.Kind = []engine.Kind{engine.Restore, engine.Delete}[g.random.IntN(2)]
		} else if g.random.IntN(2) == 0 {
			w.Kind, w.If = engine.Put, engine.Condition{Operator: engine.Not, Parts: []engine.Condition{{Operator: engine.Exists}}}
			delete(w.Item, u.owner.Version)
			for _, k := range u.kept {
				delete(w.Item, k.Keep.Number)
			}
		}
		stored, err := u.engine.Write(ctx, w)
		if err := u.judgeWrite(w, record{u.owner.ID, stored}, err); err != nil {
			return err
		}
	}
	return nil
}

// judgeWrite checks the outcome of a write, and notes its effect.
func (u *upkeep) judgeWrite(w engine.Write, stored record, err error) error {
	given := record{u.owner.ID, w.Item}
	switch {
	case errors.Is(err, engine.ErrTaken):
		// A field that the store fills or numbers may have been the one that clashed.
		whole := !slices.ContainsFunc(slices.Concat(slices.Concat(u.owner.Uniques...), u.owner.Key), func(name string) bool {
			field := meaningOf(u.owner, name).field
			return u.owner.Filled(field) || w.Kind == engine.Put && w.Item[field] == nil
		})
		if u.onlyUniques && whole && u.rival(given) == "" {
			return fmt.Errorf("%s was refused, although no record has its unique values: %w", u.name(given), err)
		}
	case errors.Is(err, engine.ErrInvalid), errors.Is(err, engine.ErrConditionFailed):
	case err != nil:
		return err
	case w.Kind == engine.Delete:
		delete(u.records, u.name(given))
	case u.rival(stored) != "":
		return fmt.Errorf("%s was stored, although %s has its unique values", u.name(stored), u.rival(stored))
	default:
		u.records[u.name(stored)] = stored
		return u.noteNumbers(stored, w.Kind == engine.Put)
	}
	return nil
}

// rival names another record that has the same values in some unique fields, or returns "".
func (u *upkeep) rival(r record) string {
	for _, name := range slices.Sorted(maps.Keys(u.records)) {
		differs := func(field string) bool {
			m := meaningOf(u.owner, field)
			return !m.same(m.of(r.item), m.of(u.records[name].item))
		}
		if name != u.name(r) && slices.ContainsFunc(u.owner.Uniques, func(fields []string) bool { return !slices.ContainsFunc(fields, differs) }) {
			return name
		}
	}
	return ""
}

// noteNumbers raises each counter to a stored owner's number, which must be the next if it came with none.
func (u *upkeep) noteNumbers(owner record, numbered bool) error {
	for _, k := range u.kept {
		for name, counter := range u.shares(k, owner) {
			if k.Keep.Last == "" {
				break
			}
			last, got := amount(u.counters[name].item[k.Keep.Last]), amount(owner.item[k.Keep.Number])
			if next := new(big.Rat).Add(last, big.NewRat(1, 1)); numbered && got.Cmp(next) != 0 {
				return fmt.Errorf("%s got the number %s, and the next is %s", u.name(owner), got.RatString(), next.RatString())
			}
			if got.Cmp(last) > 0 {
				counter.item[k.Keep.Last] = owner.item[k.Keep.Number]
				u.counters[name] = counter
			}
		}
	}
	return nil
}

// shares returns, by name, the copied fields of each kept record that an owner has a part in.
func (u *upkeep) shares(k *decl.Entity, owner record) map[string]record {
	all, elements := map[string]record{}, []types.AttributeValue{nil}
	if k.Keep.Each != "" {
		elements = values.Members(owner.item[k.Keep.Each])
	}
	for _, element := range elements {
		r := record{k.ID, design.Item{}}
		for _, name := range copied(k) {
			if r.item[name] = owner.item[source(k, name)]; source(k, name) == k.Keep.Each {
				r.item[name] = element
			}
		}
		if !slices.ContainsFunc(k.Key, func(name string) bool { return r.item[name] == nil }) &&
			!slices.ContainsFunc(k.Keep.When, func(c design.Condition) bool { return !c.Holds(owner.item) }) {
			all[u.name(r)] = r
		}
	}
	return all
}

func totals(k *decl.Entity) []string {
	return slices.DeleteFunc(slices.AppendSeq([]string{k.Keep.Count, k.Keep.Last}, maps.Keys(k.Keep.Sums)), func(name string) bool { return name == "" })
}

func copied(k *decl.Entity) (names []string) {
	own := append(totals(k), k.Version, k.Created, k.Updated)
	for _, f := range k.GoFields {
		if !slices.Contains(own, f.Name) && !k.Filled(f.Name) {
			names = append(names, f.Name)
		}
	}
	return names
}

// amount returns a number, and zero for an absent one.
func amount(v types.AttributeValue) *big.Rat {
	text, _ := design.ValueOf(v)
	n, _ := new(big.Rat).SetString(cmp.Or(text.Text, "0"))
	return n
}

// wanted returns, by name, the records that a kept entity must have.
func (u *upkeep) wanted(k *decl.Entity) map[string]record {
	all := map[string]record{}
	for name, r := range u.counters {
		if r.entity == k.ID {
			all[name] = record{k.ID, maps.Clone(r.item)}
		}
	}
	for _, owner := range u.records {
		for name, r := range u.shares(k, owner) {
			if all[name].item == nil {
				all[name] = r
			}
			add := func(field string, n *big.Rat) {
				all[name].item[field] = &types.AttributeValueMemberN{Value: n.Add(n, amount(all[name].item[field])).FloatString(2)}
			}
			if k.Keep.Count != "" {
				add(k.Keep.Count, big.NewRat(1, 1))
			}
			for field, from := range k.Keep.Sums {
				add(field, amount(owner.item[from]))
			}
		}
	}
	return all
}

// checkKept compares a kept entity's records with those that the owners give.
func (u *upkeep) checkKept(ctx context.Context, k *decl.Entity) error {
	want := u.wanted(k)
	// Unless it only counts, a record whose totals are all zero may be there or not.
	blank := func(r record) bool {
		return k.Keep.Totals() && (k.Keep.Count == "" || k.Keep.Last != "") &&
			!slices.ContainsFunc(totals(k), func(name string) bool { return amount(r.item[name]).Sign() != 0 })
	}
	maps.DeleteFunc(want, func(_ string, r record) bool { return blank(r) })
	for reader := u.engine.Read(engine.Search{Pattern: engine.NewScan(u.stored[k.ID]), Consistent: true}, ""); reader.More(); {
		page, err := reader.Next(ctx, 0)
		if err != nil {
			return err
		}
		for _, one := range page {
			got := record{k.ID, one.Item}
			name := u.name(got)
			if want[name].item == nil && !blank(got) {
				return fmt.Errorf("%s is kept, and no %s gives it", name, u.owner.ID)
			} else if field := keptDiffers(k, got, want[name]); field != "" && want[name].item != nil {
				return fmt.Errorf("%s has another %q than the records of %s give", name, field, u.owner.ID)
			}
			delete(want, name)
		}
	}
	if len(want) > 0 {
		return fmt.Errorf("%s is not kept", slices.Min(slices.Collect(maps.Keys(want))))
	}
	return nil
}

func keptDiffers(k *decl.Entity, got, want record) string {
	for _, name := range totals(k) {
		if amount(got.item[name]).Cmp(amount(want.item[name])) != 0 {
			return name
		}
	}
	for _, name := range copied(k) {
		if !ddb.Equal(got.item[name], want.item[name]) {
			return name
		}
	}
	return ""
}
