package spill

import (
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
)

// Commit 35952a4 wrote testdata/format1, as half a comparison. Its scan "old" is complete:
// sources 0 to 7 each want the target of their number with the value 0, source 50
// wants target 5 too, and source 9 is flagged. Its scan "new" stopped in the second
// of two segments, having found targets 0 and 20, and target 1 with another value.
//
// Entries match by their hashes, so those made today must have the same ones.
func TestAComparisonOfFormat1Resumes(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	must(os.CopyFS(dir, os.DirFS("testdata")))
	all, _, target := tables()
	p, err := Open(t.Context(), Dir(dir), "format1", all)
	must(err)
	if items, complete := p.Scanned("old"); items != 10 || !complete {
		t.Errorf("the old side has %d items scanned, and complete is %t", items, complete)
	}
	var job bulk.Job
	must(p.resume(t.Context(), "new", &job))
	at := job.Cursors[1]
	if job.Segments != 2 || !job.Cursors[0].Done || at.Done || at.Items != 3 || !reflect.DeepEqual(design.Item(at.Key), target.Key(targetItem(20, 0))) {
		t.Fatalf("the new side resumes with %d segments at %+v", job.Segments, job.Cursors)
	}

	rest := &Batch{tables: p.tables}
	for key := 2; key < 7; key++ {
		rest.Found(target, targetItem(key, 0))
	}
	must(p.commit(t.Context(), rest.data, mark{Scan: "new", Segments: 2, Segment: 1, From: 1, To: bulk.Cursor{Pages: 2, Items: 8, Done: true}}))
	must(p.flush(t.Context()))
	got, err := suspects(t.Context(), p, "old", "new")
	if want := []string{"1 [1] true", "20 [] true", "5 [5 50] true", "7 [7] false", "flagged 9"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
