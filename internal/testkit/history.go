package testkit

import (
	"testing"
	"testing/fstest"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

// Next returns the history with the model's next steps, as `migrate new` freezes them.
func Next(t testing.TB, m *ap.Model, h design.History, o ap.NextOptions) design.History {
	t.Helper()
	return Must(m.Next(h, "step", o))(t)
}

// Folder returns a history's files in memory, as a project embeds them.
func Folder(h design.History) (fstest.MapFS, error) {
	files, err := h.Files()
	folder := fstest.MapFS{}
	for name, text := range files {
		folder[name] = &fstest.MapFile{Data: text}
	}
	return folder, err
}
