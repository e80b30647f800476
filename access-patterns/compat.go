package accesspatterns

import (
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// EntityInfo is giving way to decl.Entity.
type EntityInfo struct {
	*decl.Entity
	Fields []design.StructField
}

// Field is giving way to GoField.
func (i *EntityInfo) Field(name string) *design.StructField { return i.GoField(name) }

// Slot is giving way to decl.Slot.
type Slot = decl.Slot

// KindFeed is giving way to decl.Feed.
const KindFeed = decl.Feed

// Entities is giving way to decl.Of.
func (m *Model) Entities() (all []*EntityInfo) {
	for _, e := range m.resolved().Entities {
		all = append(all, &EntityInfo{e, e.GoFields})
	}
	return all
}

// Info is giving way to decl.Of.
func (e *Entity[T, K]) Info() *EntityInfo {
	own := &e.Model().resolved().entityOf[e.note].Entity
	return &EntityInfo{own, own.GoFields}
}

// Under is giving way to decl.Of.
func (m *Model) Under(d *design.Design) *Model {
	if !m.dependsOn(d) {
		return m
	}
	under := *m
	under.resolved = sync.OnceValue(func() *resolution { return m.resolve(d) })
	return &under
}

// PatternInfo describes a declared pattern.
type PatternInfo struct{ *decl.Pattern }

func infoOf(p *decl.Pattern) *PatternInfo { return &PatternInfo{p} }

// FormatTemplate is giving way to decl.FormatTemplate.
func FormatTemplate(parts []design.Part) string { return decl.FormatTemplate(parts) }
