package derive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// This file chooses the fixed text in derived keys. It is the IDs and field names as declared,
// unless the table has ShortKeys.

// tag names the entity in its derived keys. If the table may hold items from an earlier layout of
// the entity, the tag gets a generation, as in "order@2", to keep the two apart.
func (g *grid) tag(id string) string {
	name, generation := id, g.run.past.generations[id]+1
	if e := g.entity(id); e != nil {
		generation = e.Layout.Generation
	}
	if g.declared.ShortKeys {
		name = g.shortNames().of("entity", id)
	}
	if slices.ContainsFunc(g.earlier[id], func(l *design.Layout) bool { return l.Generation != generation }) {
		return fmt.Sprintf("%s@%d", name, generation)
	}
	return name
}

// groupName names a pattern that several entities share.
func (g *grid) groupName(id string) string {
	if g.declared.ShortKeys {
		return g.shortNames().of("group", id)
	}
	return id
}

// label names a partition key by its fields, so that all entities with those fields share it. It
// reports false if they say too little about what the partition is, or cannot be written in a key.
func (g *grid) label(fields []string) (name key, ok bool) {
	label := g.labelText(fields)
	switch {
	case label == "":
		return nil, len(fields) > 0
	case strings.EqualFold(label, "id") || strings.ContainsAny(label, "#/"):
		return nil, false
	case g.declared.ShortKeys:
		label = g.shortNames().of("label", label)
	}
	return name.tag(label), true
}

func (g *grid) labelText(fields []string) string {
	return strings.Join(without(fields, g.declared.Tenant), "+")
}

// partitionKey returns a derived partition key: its name, and then its fields. A table's tenant
// comes before both, so that IAM can tell each tenant's items by how their keys begin.
func (g *grid) partitionKey(name key, fields []string, shards int) key {
	if tenant := g.declared.Tenant; tenant != "" {
		name, fields = append(key{}.fields(tenant), name...), without(fields, tenant)
	}
	return name.fields(fields...).shards(shards)
}

// abbreviations gives each entity, label and group of a table a short name of its own.
type abbreviations struct {
	names map[[2]string]string
	taken map[string]bool
}

// shortNames starts from the names in the table's frozen keys, which stay as they are.
func (g *grid) shortNames() *abbreviations {
	if g.short != nil {
		return g.short
	}
	g.short = &abbreviations{map[[2]string]string{}, map[string]bool{}}
	for _, id := range sortedKeys(g.earlier) {
		for _, l := range g.earlier[id] {
			g.short.learn(g.row[id], l, g.labelText(l.Copies[0].Paths[0].PartitionFields()))
		}
	}
	return g.short
}

// learn notes the tags in a layout's primary key: the last is the entity's, and another is a label.
func (a *abbreviations) learn(d *decl.Entity, l *design.Layout, label string) {
	var tags []string
	for _, t := range l.Copies[0].Paths[0].Templates() {
		for _, p := range t.Parts {
			if text, ok := strings.CutSuffix(p.Literal, "#"); ok {
				text, _, _ = strings.Cut(text[strings.LastIndexAny(text, "/#")+1:], "@")
				tags, a.taken[text] = append(tags, text), true
			}
		}
	}
	// A new copy must not take the name of another's partitions.
	for _, c := range l.Copies[1:] {
		for _, p := range c.Paths[0].Partition[0].Parts {
			for group := range strings.SplitAfterSeq(p.Literal, "/") {
				a.taken[group] = true
			}
		}
	}
	if n := len(tags); n > 0 && d != nil {
		if a.names[[2]string{"entity", d.ID}] = tags[n-1]; tags[0] != tags[n-1] {
			a.names[[2]string{"label", label}] = tags[0]
		}
	}
}

// of returns the first letter of the name or, if that is taken, the first letter and one of the others.
func (a *abbreviations) of(kind, name string) string {
	if short := a.names[[2]string{kind, name}]; short != "" {
		return short
	}
	// A group ends in "/" and the others in "#", so a group can have a tag's letters.
	suffix := map[string]string{"group": "/"}[kind]
	taken := func(short string) bool { return a.taken[short+suffix] }
	letters := []rune(strings.ToLower(name))
	short := string(letters[:1])
	for i := 1; i < len(letters) && taken(short); i++ {
		short = string([]rune{letters[0], letters[i]})
	}
	short = unused(short, taken)
	a.names[[2]string{kind, name}], a.taken[short+suffix] = short, true
	return short
}
