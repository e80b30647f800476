package engine

import (
	"maps"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// This file keeps the evidence of foreign writers during a rename or a conversion, as
// bypass.go does during a move. Stores write a field under its old and new names together,
// so the two differ only if another writer has changed one.

// renames returns the fields that are read under their new name, and still written under
// the old. It returns none for a write that replaces the record whatever it held.
func (c *change) renames() (fields []design.Field) {
	for _, f := range c.Fields {
		if f.Alias != "" && !f.Pending && !c.repeatable() {
			fields = append(fields, f)
		}
	}
	return fields
}

// converted is [change.renames] for conversions, each as a field whose Alias is the old one.
func (c *change) converted() (fields []design.Field) {
	for _, f := range c.Fills {
		if f.Kind == design.Converted && !f.Pending && !c.repeatable() {
			fields = append(fields, design.Field{Name: c.Current(f.Outputs[0]), Alias: c.Current(f.Inputs[0])})
		}
	}
	return fields
}

// sparingAliases returns the new item, with the stored value of each old name that differs
// from its new name. If the write removes the new name, the old one goes too: a contract step
// would blame an old name that stands alone on a foreign writer.
func (c *change) sparingAliases(p codec.Placed) codec.Placed {
	if p.Form != c.Forms[0] || c.old == nil || c.expired {
		return p
	}
	for _, f := range c.renames() {
		if stored := c.item; !ddb.Equal(stored[f.Alias], stored[f.Name]) && (p.Item[f.Name] != nil || stored[f.Name] == nil) {
			p.Item = maps.Clone(p.Item)
			set(p.Item, f.Alias, stored[f.Alias])
		}
	}
	for _, f := range c.converted() {
		// Reading the record has made its old field from the new one, if they differed.
		if stored := c.item[f.Alias]; !ddb.Absent(stored) && !ddb.Equal(stored, c.old[f.Alias]) && (p.Item[f.Name] != nil || ddb.Absent(c.item[f.Name])) {
			p.Item = maps.Clone(p.Item)
			p.Item[f.Alias] = stored
		}
	}
	return p
}

// aliasesAgree tests that a read-free put overwrites no old name that differs from its new name.
func (c *change) aliasesAgree(x *expr.Builder) (tests []expr.Expr) {
	for _, f := range c.renames() {
		tests = append(tests, expr.Or(expr.Raw(x.Name(f.Alias)+" = "+x.Name(f.Name)), expr.And(x.Absent(f.Alias), x.Absent(f.Name))))
	}
	for _, f := range c.converted() {
		tests = append(tests, x.Absent(f.Alias)) // Only a read can compare it with its new field.
	}
	return tests
}

// sparingNewNames returns the new item, with the stored value of each new name that is not
// read yet, unless the write changes that field. Under a mirror, a foreign writer may have
// set the new name, and the runner has yet to copy that value to the old one.
func (c *change) sparingNewNames(p codec.Placed) codec.Placed {
	if p.Form != c.Forms[0] || c.old == nil || c.expired || c.puts() {
		return p
	}
	for _, f := range c.Fields {
		converting := slices.ContainsFunc(c.Fills, func(fill design.Fill) bool { return fill.Pending && c.among(fill.Outputs, f.Name) })
		if stored := c.item[f.Name]; (f.Pending || converting) && stored != nil && ddb.Equal(c.old[f.Name], c.now[f.Name]) {
			p.Item = maps.Clone(p.Item)
			p.Item[f.Name] = stored
		}
	}
	return p
}
