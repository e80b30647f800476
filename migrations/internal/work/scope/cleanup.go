package scope

import (
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// Cleanup says which items and attributes must be removed from the tables that stay.
type Cleanup struct {
	Codec *codec.Codec
	// Transforms tell which converted values an abort can remove without loss.
	Transforms design.Transforms

	pairs map[*codec.Form][]Pair // only conversions
	drop  map[*codec.Form]bool
	strip map[*codec.Form][]string
}

func newCleanup(c *codec.Codec) *Cleanup {
	return &Cleanup{Codec: c, pairs: map[*codec.Form][]Pair{}, drop: map[*codec.Form]bool{}, strip: map[*codec.Form][]string{}}
}

// AfterContract returns what the contract step from base to target removes: the items of old
// layouts, those of entities that target lacks, and the attributes that it gives up. A table that
// target lacks is left as it is.
func AfterContract(base, target *design.Design) (*Cleanup, error) {
	compiled, err := codec.Compile(codec.Contract(base, target))
	if err != nil {
		return nil, err
	}
	c := newCleanup(compiled)
	for _, t := range target.Tables {
		for _, f := range c.Codec.Forms(t.Name) {
			was := base.Entity(f.Entity.ID)
			if f.Dormant || target.Entity(f.Entity.ID) == nil {
				c.drop[f] = true
			} else if was != nil {
				c.strip[f] = slices.DeleteFunc(slices.Clone(f.Entity.Removed), func(name string) bool {
					return slices.Contains(was.Removed, name) || inUse(f, name)
				})
			}
		}
	}
	return c, nil
}

// inUse reports whether the form's items need an attribute for a key or a mark.
func inUse(f *codec.Form, name string) bool {
	return slices.Contains(identifying(f), name) || slices.ContainsFunc(f.Copy.Paths, func(p design.Path) bool {
		return slices.ContainsFunc(p.Templates(), func(t design.Template) bool { return t.Attribute == name })
	})
}

// AfterAbort returns what the adding step from base to target may have put in the tables of base.
// Defaults and computed values stay, because they cannot be told from values that the application
// wrote. If stores never wrote both designs, the step added no attribute, so one with the same name
// is the application's and stays too.
func AfterAbort(base, target *design.Design, wroteBoth bool, reshapes ...design.Reshaping) (*Cleanup, error) {
	s, err := Adding(base, target, nil, reshapes...)
	if err != nil {
		return nil, err
	}
	c := newCleanup(s.Codec)
	for _, t := range base.Tables {
		for _, f := range s.Codec.Forms(t.Name) {
			if s.NewSide(f) {
				c.drop[f] = true
			} else if r := s.rewrites[f]; r != nil && wroteBoth {
				c.strip[f] = r.claims
				c.pairs[f] = slices.DeleteFunc(slices.Clone(r.pairs), func(p Pair) bool { return p.conversion == nil })
			}
		}
	}
	return c, nil
}

// Tables returns the tables that may need work.
func (c *Cleanup) Tables() []*design.Table {
	return tables(c.Codec, func(f *codec.Form) bool { return c.drop[f] || len(c.strip[f])+len(c.pairs[f]) > 0 })
}

// Drops reports whether the items of a form must go.
func (c *Cleanup) Drops(f *codec.Form) bool { return c.drop[f] }

// Strips returns the attributes that an item must lose.
func (c *Cleanup) Strips(f *codec.Form, item design.Item) []string {
	names := c.unconverted(f, item)
	for _, name := range c.strip[f] {
		if item[name] != nil {
			names = append(names, name)
		}
	}
	return names
}
