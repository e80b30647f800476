package codec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Group is a split or a merge under one design. It turns a whole into its parts and
// back, and refuses any record that would not survive both ways.
//
// The two sides agree when the whole splits into exactly the parts that are stored,
// in their [Group.Shared] values. The errors of its methods are each an [*design.ItemError].
type Group struct {
	*design.Regrouping
	codec     *Codec
	functions *design.Regrouper // nil if the program does not link them
}

// CodeValueLost is the code of a record that a split or a merge cannot carry both ways.
const CodeValueLost = "value-lost"

// NewGroup returns the split or merge that an entity is in, or nil.
func NewGroup(c *Codec, entity string, ts design.Transforms) *Group {
	r := c.Design.Regrouping(entity)
	if r == nil {
		return nil
	}
	return &Group{r, c, ts.Regrouper(r, c.Design)}
}

// Linked reports whether the program has the functions. The methods that return an error need them.
func (g *Group) Linked() bool { return g.functions != nil }

// IsNew reports whether an entity of the group is on the side that the step adds.
func (g *Group) IsNew(entity string) bool { return (entity == g.Whole) == g.Merge }

// Pending reports whether the step is not cut over, so that the new side may be stale.
func (g *Group) Pending() bool {
	_, newer := g.Sides()
	return g.codec.Entity(newer[0]).Pending
}

// WholeKey returns the key fields of the whole that a part belongs to.
func (g *Group) WholeKey(part design.Record) design.Item {
	whole, own, key := g.codec.Entity(g.Whole), g.codec.Entity(part.Entity), design.Item{}
	for name, holder := range g.part(part.Entity).Key {
		key[whole.Current(name)] = part.Item[own.Current(holder)]
	}
	return key
}

func (g *Group) part(entity string) design.PartEntity {
	return g.Parts[slices.IndexFunc(g.Parts, func(p design.PartEntity) bool { return p.Entity == entity })]
}

// PartsQuery returns the consistent query for one entity's parts of a whole. Its parameters
// are the whole's key fields, in the order of their names.
func PartsQuery(p design.PartEntity) design.Query {
	q := design.Query{ID: p.Entity, Members: []design.Member{{Entity: p.Entity}}, Consistent: true}
	for _, name := range slices.Sorted(maps.Keys(p.Key)) {
		q.Equal = append(q.Equal, p.Key[name])
	}
	return q
}

// Identity returns text that is equal for two records with the same primary key.
func (g *Group) Identity(r design.Record) (string, error) {
	form := g.codec.Entity(r.Entity).Source
	key, err := form.Key(r.Item)
	return string(form.Table.AppendKey([]byte(r.Entity), key)), err
}

// Shared returns the values of a record that the other side holds too, or nil for no
// record. Versions and timestamps are each side's own, and so is a field of a new entity
// that the function's struct lacks. Such a field of an old entity is an error, since the
// contract step would delete its only copy.
func (g *Group) Shared(r design.Record) (design.Item, error) {
	if r.Item == nil {
		return nil, nil
	}
	e := g.codec.Entity(r.Entity)
	seen, err := g.functions.Seen(r)
	if err != nil {
		return nil, err
	}
	for name, v := range r.Item {
		if !g.IsNew(e.ID) && !Stamps(e.Entity, name) && !e.Computes(name) && !g.keeps(e, name, v, seen[name]) {
			return nil, &design.ItemError{
				Code: CodeValueLost, Field: name,
				Message: fmt.Sprintf("the function %q cannot read all of %q of this %s, so the value would be lost", g.Name, name, e.ID),
				Fix:     "add it to the function's structs and to a new entity, or remove it from the record",
			}
		}
	}
	maps.DeleteFunc(seen, func(name string, _ types.AttributeValue) bool { return Stamps(e.Entity, name) })
	return trim(seen), nil
}

// Stamps reports whether a field is the entity's version or one of its timestamps.
func Stamps(e *design.Entity, name string) bool {
	return name == e.Version || name == e.Created || name == e.Updated
}

// keeps reports whether the function's struct holds all of a stored attribute.
func (g *Group) keeps(e *EntityCodec, name string, stored, seen types.AttributeValue) bool {
	if seen == nil && !ddb.Absent(stored) && !slices.ContainsFunc(g.functions.Fields(e.ID), func(f design.StructField) bool { return e.Current(f.Name) == name }) {
		return false
	}
	return alike(stored, seen)
}

// Agree reports whether two records of an entity, or nils, have the same shared values.
// One that the function cannot read agrees with none.
func (g *Group) Agree(entity string, a, b design.Item) bool {
	x, errA := g.Shared(design.Record{Entity: entity, Item: a})
	y, errB := g.Shared(design.Record{Entity: entity, Item: b})
	return errA == nil && errB == nil && (a == nil) == (b == nil) && ddb.EqualItems(x, y)
}

// Changed returns a stored record, or nil, with the shared values of given, or nil.
func (g *Group) Changed(entity string, stored, given design.Item) (design.Item, error) {
	if stored == nil || given == nil {
		return given, nil
	}
	record, err := g.functions.Changed(design.Record{Entity: entity, Item: stored}, given)
	if e := g.codec.Entity(entity); err == nil {
		for _, name := range []string{e.Version, e.Created, e.Updated} {
			if delete(record, name); stored[name] != nil {
				record[name] = stored[name]
			}
		}
	}
	return record, err
}

// Split returns the parts of a whole, or none for nil.
func (g *Group) Split(whole design.Item) (*Parts, error) {
	if whole == nil {
		return g.Collect(nil)
	}
	shared, err := g.Shared(design.Record{Entity: g.Whole, Item: whole})
	if err != nil {
		return nil, err
	}
	parts, err := g.split(whole)
	if err != nil {
		return nil, err
	}
	if err := g.checkPure(whole, parts); err != nil {
		return nil, err
	}
	again, err := g.functions.Join(parts.Records())
	if err == nil {
		again, err = g.Shared(design.Record{Entity: g.Whole, Item: again})
	}
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(union(shared, again))) {
		if !ddb.Equal(shared[name], again[name]) {
			return nil, g.lossy(fmt.Sprintf("splitting this %s and joining its parts would change %q", g.Whole, name))
		}
	}
	return parts, nil
}

// split calls the function, and checks the keys of its results.
func (g *Group) split(whole design.Item) (*Parts, error) {
	records, err := g.functions.Split(whole)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, g.lossy("this " + g.Whole + " would have no parts")
	}
	own, err := g.Identity(design.Record{Entity: g.Whole, Item: whole})
	if err != nil {
		return nil, err
	}
	for _, part := range records {
		if owner, _ := g.Identity(design.Record{Entity: g.Whole, Item: g.WholeKey(part)}); owner != own {
			return nil, g.lossy(fmt.Sprintf("a %s of this %s would not have its key", part.Entity, g.Whole))
		}
	}
	return g.Collect(records)
}

// checkPure splits a whole again, without the stamps that any write changes.
func (g *Group) checkPure(whole design.Item, parts *Parts) error {
	e, bare := g.codec.Entity(g.Whole), maps.Clone(whole)
	delete(bare, e.Version)
	delete(bare, e.Updated)
	again, err := g.split(bare)
	if err == nil && parts.Differences(again) != nil {
		err = &design.ItemError{
			Code: "transform-impure", Message: fmt.Sprintf("the function %q gave two different results for this %s", g.Name, g.Whole),
			Fix: "make it depend on its input alone, and copy a version or an update time only to a field that is declared as one",
		}
	}
	return err
}

// Join returns the whole of some parts, or nil for none.
func (g *Group) Join(parts *Parts) (design.Item, error) {
	records := parts.Records()
	if len(records) == 0 {
		return nil, nil
	}
	for _, part := range records {
		if _, err := g.Shared(part); err != nil {
			return nil, err
		}
	}
	whole, err := g.functions.Join(records)
	if err != nil {
		return nil, err
	}
	again, err := g.Split(whole)
	if err != nil {
		return nil, err
	}
	for _, id := range parts.Differences(again) {
		switch was, now := parts.Get(id), again.Get(id); {
		case was.Item == nil:
			return nil, g.lossy(fmt.Sprintf("joining the parts of this %s and splitting it would add a %s", g.Whole, now.Entity))
		case now.Item == nil:
			return nil, g.lossy(fmt.Sprintf("joining the parts of this %s and splitting it would drop a %s", g.Whole, was.Entity))
		default:
			return nil, g.lossy(fmt.Sprintf("joining the parts of this %s and splitting it would change a %s", g.Whole, was.Entity))
		}
	}
	return whole, nil
}

func (g *Group) lossy(what string) error {
	return &design.ItemError{
		Code: CodeValueLost, Message: fmt.Sprintf("with the function %q, %s", g.Name, what),
		Fix: "correct the records, or make each of the two functions undo the other for them",
	}
}

// Parts is the parts of one whole, by [Group.Identity], in the order that they were added.
type Parts struct {
	group   *Group
	order   []string
	records map[string]design.Record
}

// Collect returns the records as parts. No two may have the same key.
func (g *Group) Collect(records []design.Record) (*Parts, error) {
	p := &Parts{group: g, records: make(map[string]design.Record, len(records))}
	for _, r := range records {
		id, err := g.Identity(r)
		if err != nil {
			return nil, err
		}
		if p.Get(id).Item != nil {
			return nil, &design.ItemError{
				Code: "outputs-collide", Message: fmt.Sprintf("the function %q gives two %s records of this %s the same key", g.Name, r.Entity, g.Whole),
				Fix: "correct the record, or give each part a key of its own",
			}
		}
		p.Set(id, r)
	}
	return p, nil
}

// Get returns a part. Its Item is nil if there is none.
func (p *Parts) Get(id string) design.Record { return p.records[id] }

// Set replaces a part, or removes it if r has no Item.
func (p *Parts) Set(id string, r design.Record) {
	if _, known := p.records[id]; !known {
		p.order = append(p.order, id)
	}
	p.records[id] = r
}

// Records returns the parts in order.
func (p *Parts) Records() (all []design.Record) {
	for _, id := range p.order {
		if r := p.records[id]; r.Item != nil {
			all = append(all, r)
		}
	}
	return all
}

// Differences returns the identities of the parts in which two sets do not agree.
func (p *Parts) Differences(q *Parts) (ids []string) {
	for _, id := range slices.Sorted(maps.Keys(union(p.records, q.records))) {
		a, b := p.Get(id), q.Get(id)
		if !ddb.EqualItems(a.Item, b.Item) && !p.group.Agree(cmp.Or(a.Entity, b.Entity), a.Item, b.Item) {
			ids = append(ids, id)
		}
	}
	return ids
}

func union[M ~map[string]V, V any](a, b M) M {
	all := make(M, len(a))
	maps.Copy(all, a)
	maps.Copy(all, b)
	return all
}

// trim returns an item without NULLs and empty lists, maps and byte strings, at any depth.
// Go code rarely keeps nil apart from empty.
func trim(item design.Item) design.Item {
	trimmed := make(design.Item, len(item))
	for name, v := range item {
		if v = trimValue(v); !ddb.Absent(v) {
			trimmed[name] = v
		}
	}
	return trimmed
}

func trimValue(v types.AttributeValue) types.AttributeValue {
	size := 1
	switch value := v.(type) {
	case *types.AttributeValueMemberB:
		size = len(value.Value)
	case *types.AttributeValueMemberM:
		v, size = &types.AttributeValueMemberM{Value: trim(value.Value)}, len(value.Value)
	case *types.AttributeValueMemberL:
		list := make([]types.AttributeValue, len(value.Value))
		for i := range list {
			list[i] = trimValue(value.Value[i])
		}
		v, size = &types.AttributeValueMemberL{Value: list}, len(list)
	}
	if size == 0 {
		return &types.AttributeValueMemberNULL{Value: true}
	}
	return v
}

// alike reports whether a Go struct reads two values as the same: an absent value is a
// zero, and a time is an instant, however it is spelled.
func alike(a, b types.AttributeValue) bool {
	switch {
	case ddb.Equal(a, b):
		return true
	case ddb.Absent(a) || ddb.Absent(b):
		return isZero(a) && isZero(b)
	}
	switch a := a.(type) {
	case *types.AttributeValueMemberM:
		b, ok := b.(*types.AttributeValueMemberM)
		return ok && !slices.ContainsFunc(slices.Collect(maps.Keys(union(a.Value, b.Value))), func(name string) bool { return !alike(a.Value[name], b.Value[name]) })
	case *types.AttributeValueMemberL:
		b, ok := b.(*types.AttributeValueMemberL)
		return ok && slices.EqualFunc(a.Value, b.Value, alike)
	}
	x, isTime := instant(a)
	y, alsoTime := instant(b)
	return isTime && alsoTime && x.Equal(y)
}

func isZero(v types.AttributeValue) bool {
	if m, ok := v.(*types.AttributeValueMemberM); ok {
		return alike(m, &types.AttributeValueMemberM{})
	}
	if at, ok := instant(v); ok {
		return at.IsZero()
	}
	zeros := []types.AttributeValue{&types.AttributeValueMemberS{}, &types.AttributeValueMemberN{Value: "0"}, &types.AttributeValueMemberBOOL{}}
	return ddb.Absent(trimValue(v)) || slices.ContainsFunc(zeros, func(zero types.AttributeValue) bool { return ddb.Equal(v, zero) })
}

func instant(v types.AttributeValue) (time.Time, bool) {
	text, ok := v.(*types.AttributeValueMemberS)
	if !ok {
		return time.Time{}, false
	}
	at, err := time.Parse(time.RFC3339Nano, text.Value)
	return at, err == nil
}
