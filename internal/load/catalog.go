package load

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// catalog knows every shape that an item of the model has had.
type catalog struct {
	entities []*entity
	// tables gives a table's name in the history, by each name that it goes by.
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
	k := &catalog{tables: map[string]string{}, told: c.Table != "" || c.Entity != ""}
	for _, compiled := range codecs {
		for _, t := range compiled.Design.Tables {
			for _, stage := range slices.Concat(c.Stages, []design.Stage{c.Stage}) {
				k.tables[stage.TableName(&t)] = t.Name
			}
			k.tables[t.Name] = t.Name
		}
		for _, e := range compiled.Design.Entities {
			k.entity(e.ID, routed).learn(compiled)
		}
	}
	return k, k.narrow(c.Table, c.Entity)
}

func (k *catalog) entity(id string, routed *codec.Codec) *entity {
	if i := slices.IndexFunc(k.entities, func(e *entity) bool { return e.id == id }); i >= 0 {
		return k.entities[i]
	}
	k.entities = append(k.entities, newEntity(id, routed))
	return k.entities[len(k.entities)-1]
}

func (k *catalog) narrow(table, id string) error {
	if k.table = k.tables[table]; table != "" && k.table == "" {
		return fmt.Errorf("%w: the history has no table %q, only %s", ErrScope, table, strings.Join(k.tableNames(), ", "))
	}
	if id == "" {
		return nil
	}
	all := k.within(k.table)
	k.entities = slices.DeleteFunc(slices.Clone(all), func(e *entity) bool { return e.id != id })
	if len(k.entities) == 0 {
		return fmt.Errorf("%w: there is no entity %q, only %s", ErrScope, id, names(all))
	}
	return nil
}

func (k *catalog) tableNames() []string { return slices.Compact(slices.Sorted(maps.Values(k.tables))) }

// scope returns the table to read an item as one of, or "" for any, given the
// table that its file names.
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

// read works out which entity an item is of, and its record. It never guesses:
// one entity must explain all that any other does, and more.
func (k *catalog) read(table string, item design.Item) reading {
	entities := k.within(table)
	var best []reading
	for _, e := range entities {
		r, fits := e.read(table, item)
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
		return reading{err: &codec.ItemError{
			Code: codec.CodeItemUnknown, Message: "the item has the keys of none of " + names(entities),
			Fix: "correct the item, or pass --entity to learn what it lacks",
		}}
	case 1:
		return best[slices.IndexFunc(best, func(r reading) bool { return r.entity == rivals[0] })].served()
	}
	return reading{err: &codec.ItemError{
		Code: codec.CodeItemAmbiguous, Message: "the item could be any of " + names(rivals),
		Fix: "load each entity's items by themselves, with --entity or --table",
	}}
}
