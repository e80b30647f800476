package accesspatterns

import (
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Entities is giving way to decl.Of.
func (m *Model) Entities() []*decl.Entity { return m.resolved().Entities }

// FormatTemplate is giving way to decl.FormatTemplate.
func FormatTemplate(parts []design.Part) string { return decl.FormatTemplate(parts) }
