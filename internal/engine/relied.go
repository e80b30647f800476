package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/slots"
)

// relied returns the attributes that must be as read for the change to stand,
// and whether they are all that it depends on.
func (c *change) relied() ([]string, bool) {
	form := c.at.Form
	if c.If.Operator == Always && (c.puts() || c.Kind == Delete) {
		names := slots.KeyInputs(form)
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

// compared returns the attributes that tell whether an item of the form has
// changed: those that it has, and those that it could be given. If one condition
// cannot hold them all, it returns those that matter most, and false.
func (b *binding) compared(form *codec.Form, item design.Item, first []string) ([]string, bool) {
	if item == nil {
		return nil, true
	}
	all := slices.Concat([]string{b.attribute(b.version)}, slots.KeyInputs(form), form.Attributes(b.pathFields), first, form.Derived(), b.known)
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

// checkWhole refuses to write an updated record out whole if another client
// could have changed it unnoticed.
func (c *change) checkWhole() error {
	if _, complete := c.relied(); complete || c.puts() || c.version != "" {
		return nil
	}
	return fmt.Errorf("%w: the update moves or rewrites an item with more attributes than one condition can compare: give %s a version field", ErrTooLarge, c.ID)
}
