package terraform

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// isOverride reports whether Terraform merges the blocks of a file into those of the others.
func isOverride(path string) bool {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return name == "override" || strings.HasSuffix(name, "_override")
}

// override returns the blocks as some override files leave them.
func override(blocks, overrides hcl.Blocks) hcl.Blocks {
	blocks = slices.Clone(blocks)
	for _, over := range overrides {
		if over.Type == "locals" { // The last definition of a local counts.
			blocks = append(blocks, over)
			continue
		}
		for i, b := range blocks {
			if b.Type == over.Type && slices.Equal(b.Labels, over.Labels) {
				blocks[i] = new(*b)
				blocks[i].Body = overridden{b.Body, over.Body}
			}
		}
	}
	return blocks
}

// overridden is a body in which another's arguments replace those of the same names, and its nested
// blocks all those of the same types.
type overridden struct {
	hcl.Body
	over hcl.Body
}

func (o overridden) PartialContent(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	content, rest, faults := o.Body.PartialContent(schema)
	over, overRest, more := o.over.PartialContent(schema)
	typeOf := func(b *hcl.Block) string {
		if b.Type == "dynamic" {
			return b.Labels[0]
		}
		return b.Type
	}
	maps.Copy(content.Attributes, over.Attributes)
	content.Blocks = append(slices.DeleteFunc(content.Blocks, func(b *hcl.Block) bool {
		return slices.ContainsFunc(over.Blocks, func(other *hcl.Block) bool { return typeOf(other) == typeOf(b) })
	}), over.Blocks...)
	return content, overridden{rest, overRest}, append(faults, more...)
}

func (o overridden) JustAttributes() (hcl.Attributes, hcl.Diagnostics) {
	all := hcl.Attributes{}
	own, faults := o.Body.JustAttributes()
	over, more := o.over.JustAttributes()
	maps.Copy(all, own)
	maps.Copy(all, over)
	return all, append(faults, more...)
}
