package load

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
)

// catalog knows every layout that the model has had, and finds the entity of an item.
type catalog struct {
	byID map[string]*entity
	// entities lists those that an item may be of, given the table and entity that the user named.
	entities []*entity
	// tables maps each name that a table has, in any stage, to its name in the history.
	tables map[string]string
	// table is the one that the user named, and told says that the user named a
	// table or an entity, which overrides what a file says.
	table string
	told  bool
}

func newCatalog(c Config, routed *codec.Codec) (*catalog, error) {
	codecs := []*codec.Codec{routed}
	for _, step := range slices.Backward(c.History) {
		compiled, err := codec.Compile(&step.Design)
		if err != nil {
			return nil, err
		}
		codecs = append(codecs, compiled)
	}
	k := &catalog{byID: map[string]*entity{}, tables: map[string]string{}, told: c.Table != "" || c.Entity != ""}
	for _, compiled := range codecs {
		for _, t := range compiled.Design.Tables {
			for _, stage := range slices.Concat(c.Stages, []design.Stage{c.Stage}) {
				k.tables[stage.TableName(&t)] = t.Name
			}
			k.tables[t.Name] = t.Name
		}
		for _, e := range compiled.Design.Entities {
			if k.byID[e.ID] == nil {
				k.byID[e.ID] = newEntity(e.ID, routed)
				k.entities = append(k.entities, k.byID[e.ID])
			}
			k.byID[e.ID].learn(compiled, c.Transforms)
		}
	}
	return k, k.narrow(c.Table, c.Entity)
}

// narrow keeps the entities that the user's --table and --entity allow.
func (k *catalog) narrow(table, id string) error {
	if k.table = k.tables[table]; table != "" && k.table == "" {
		return fmt.Errorf("%w: the history has no table %q, only %s", ErrUnknownName, table, strings.Join(k.tableNames(), ", "))
	}
	if id == "" {
		return nil
	}
	all := k.within(k.table)
	k.entities = slices.DeleteFunc(slices.Clone(all), func(e *entity) bool { return e.id != id })
	if len(k.entities) == 0 {
		return fmt.Errorf("%w: there is no entity %q, only %s", ErrUnknownName, id, names(all))
	}
	return nil
}

func (k *catalog) tableNames() []string { return slices.Compact(slices.Sorted(maps.Values(k.tables))) }

// scope returns the table that an item is from, given the name in its file. It returns ""
// if the item may be from any table.
func (k *catalog) scope(named string) (table string, known bool) {
	if k.told || named == "" {
		return k.table, true
	}
	table, known = k.tables[named]
	return table, known
}

// within returns the entities that have ever been in a table, or all for "".
func (k *catalog) within(table string) []*entity {
	if table == "" {
		return k.entities
	}
	return slices.DeleteFunc(slices.Clone(k.entities), func(e *entity) bool {
		return !slices.ContainsFunc(e.versions, func(v version) bool { return v.form.Table.Name == table })
	})
}

func names(entities []*entity) string {
	var ids []string
	for _, e := range entities {
		ids = append(ids, e.id)
	}
	slices.Sort(ids)
	return strings.Join(ids, ", ")
}

// read finds an item's entity and its record. It never guesses: of several entities
// that fit, one must declare all the attributes that the others do, and more.
func (k *catalog) read(table string, from itemfile.Record) reading {
	item, entities := from.Item, k.within(table)
	if from.Entity != "" {
		if k.byID[from.Entity] == nil {
			return reading{err: unknownEntity(from.Entity, entities)}
		}
		entities = []*entity{k.byID[from.Entity]}
	}
	var best []reading
	for _, e := range entities {
		r, fits := e.read(table, item, from.Syntax)
		switch {
		case !fits && len(entities) > 1:
		case len(best) == 0 || r.rank() > best[0].rank():
			best = []reading{r}
		case r.rank() == best[0].rank():
			best = append(best, r)
		}
	}
	var rivals []*entity
	for _, r := range best {
		if !slices.ContainsFunc(best, func(other reading) bool { return other.entity.explainsMore(r.entity, item) }) {
			rivals = append(rivals, r.entity)
		}
	}
	switch len(rivals) {
	case 0:
		return reading{err: &design.ItemError{
			Code: codec.CodeItemUnknown, Message: "the item has the keys of none of " + names(entities),
			Fix: "correct the item, or pass --entity to learn what it lacks",
		}}
	case 1:
		return best[slices.IndexFunc(best, func(r reading) bool { return r.entity == rivals[0] })]
	}
	return reading{err: &design.ItemError{
		Code: codec.CodeItemAmbiguous, Message: "the item could be any of " + names(rivals),
		Fix: "load each entity's items by themselves, with --entity or --table",
	}}
}
