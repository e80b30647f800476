package formats_test

import (
	"io/fs"
	"os"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

// Commit 35952a4 froze testdata/format1/history from clubModel, without its queries
// and then with them. A checksum is of a step as today's structs encode it, so a
// field that is moved, or added without omitempty, makes every history look edited.
func TestAReleasedHistoryIsWrittenBackUnchanged(t *testing.T) {
	t.Parallel()
	folder := os.DirFS("testdata/format1/history")
	h, err := design.ReadHistory(folder)
	must(t, err)
	same(t, 2, len(h))
	files, err := h.Files()
	must(t, err)
	for name, got := range files {
		want, err := fs.ReadFile(folder, name)
		must(t, err)
		same(t, string(want), string(got))
	}
	needsNoStep(t, clubModel(false), h[:1])
	needsNoStep(t, clubModel(true), h)
}

// These histories have moves, a rename, a fill, a reshape and a superseded step.
func TestReleasedChangesNeedNoNewStep(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"move", "second_move", "in_place", "reshape"} {
		h, model := readSnapshots(t, "format1/"+name+".txtar.gz")[0].history(t), scenarios[name].app().Model
		t.Run(name+" before its contract step", func(t *testing.T) { needsNoStep(t, model, h[:len(h)-1]) })
		t.Run(name+" after it", func(t *testing.T) { needsNoStep(t, model, h) })
	}
}

// needsNoStep checks that `check` passes, and that `new` has nothing to freeze.
func needsNoStep(t *testing.T, m *ap.Model, h design.History) {
	t.Helper()
	must(t, m.Check(h).Err())
	next, err := m.Next(h, "again", ap.NextOptions{})
	must(t, err)
	for _, step := range next[len(h):] {
		t.Errorf("the unchanged model needs a new step: %q", step.Changes)
	}
}
