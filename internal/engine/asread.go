package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// mustMatch returns the attributes that must still be as they were read when the write
// lands. It also reports whether those are all that the write depends on.
func (c *change) mustMatch() ([]string, bool) {
	form := c.at.Form
	if c.If.Operator == Always && c.related == nil && (c.puts() || c.Kind == Delete) {
		// The write replaces the record, so it depends only on where the copies are, and on its stamps.
		names := codec.KeyInputs(form)
		for _, name := range append([]string{c.version, c.created, c.expiry.Expiry}, c.key...) {
			if name = c.attribute(name); name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		return names, true
	}
	var decisive []string
	for _, name := range c.If.fields() {
		decisive = append(decisive, c.attribute(c.name(name)))
	}
	for _, record := range []design.Item{c.old, c.now} {
		for _, name := range slices.Sorted(maps.Keys(record)) {
			if c.now != nil && !ddb.Equal(c.old[name], c.now[name]) {
				decisive = append(decisive, c.attribute(name))
			}
		}
	}
	return c.compared(form, c.item, decisive)
}

// compared returns the attributes that show whether an item has changed: those that it
// has, and those that it could gain. If one condition cannot hold them all, it returns as
// many as fit, with the version, the keys' inputs and first ahead of the rest, and false.
func (b *binding) compared(form *codec.Form, item design.Item, first []string) ([]string, bool) {
	if item == nil {
		return nil, true
	}
	all := slices.Concat([]string{b.attribute(b.version)}, b.marks(), codec.KeyInputs(form), form.Attributes(b.pathFields), first, form.Derived(), b.known)
	for _, f := range b.Fields {
		all = append(all, f.Name)
	}
	all = append(all, slices.Sorted(maps.Keys(item))...)

	// The rest of the expression is for the tests of who owns the key.
	const reserved, present, absent = 12, len("#999 = :999 AND "), len("attribute_not_exists(#999) AND ")
	room := maxExpression - reserved*absent
	var names []string
	for _, name := range all {
		if name == "" || slices.Contains(names, name) {
			continue
		}
		if room -= present; item[name] == nil {
			room -= absent - present
		}
		if room < 0 || len(names) == expr.MaxCompared-reserved {
			return names, false
		}
		names = append(names, name)
	}
	return names, true
}

// checkWhole refuses to put an updated record whole if the condition cannot cover all of
// it, since the put could then undo another client's change.
func (c *change) checkWhole() error {
	if _, complete := c.mustMatch(); complete || c.puts() || c.version != "" {
		return nil
	}
	return fmt.Errorf("%w: the update moves or rewrites an item with more attributes than one condition can compare: give %s a version field", ErrTooLarge, c.ID)
}
