package load

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/rejects"
)

// tally collects a load's result. It is safe for concurrent use.
type tally struct {
	mu       sync.Mutex
	result   Result
	progress func(written int64)
	file     rejects.File
	listed   []*noted
	// common holds, by message, the findings that are reported once for all the items that have them.
	common map[string]*noted
}

type noted struct {
	design.Finding
	// ordinal is the position of its first item in the input, and items how many have a common finding.
	ordinal int64
	items   int
}

func newTally(c Config) *tally {
	return &tally{
		result: Result{Entities: map[string]int64{}}, progress: c.Progress,
		file: rejects.File{WorkDir: c.WorkDir}, common: map[string]*noted{},
	}
}

// read counts an item, and returns its position in the input. Only the goroutine that reads the input calls it.
func (t *tally) read() int64 {
	t.result.Read++
	return t.result.Read
}

// add counts an item that is refused or skipped, and keeps its findings.
func (t *tally) add(it *item, o outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range o.warnings {
		t.noteCommon(it, f)
	}
	switch {
	case o.refusal != nil && o.common:
		t.result.Refused++
		t.noteCommon(it, *o.refusal)
	case o.refusal != nil:
		t.result.Refused++
		t.note(about(it, *o.refusal))
	case o.entries == nil:
		t.result.Skipped++
	}
}

func (t *tally) refuse(it *item, f design.Finding) { t.add(it, refused(f)) }

func (t *tally) copy() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.result.Copies++
}

func (t *tally) wrote(entries ...*entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range entries {
		t.result.Written++
		t.result.Entities[e.entity.id]++
	}
	if t.progress != nil {
		t.progress(t.result.Written)
	}
}

func about(it *item, f design.Finding) *noted {
	f.Place = it.Place.String()
	return &noted{Finding: f, ordinal: it.ordinal}
}

func (t *tally) note(n *noted) {
	if !n.Warning {
		t.result.Rejects++
		t.file.Add(n.Finding)
	}
	if len(t.listed) < rejects.MaxListed || n.items > 0 {
		t.listed = append(t.listed, n)
	}
}

func (t *tally) noteCommon(it *item, f design.Finding) {
	n := t.common[f.Message]
	switch {
	case n != nil:
		n.items++
	case len(t.common) < rejects.MaxListed:
		n = about(it, f)
		n.items, t.common[f.Message] = 1, n
	default: // The messages hold names from the input, of which there may be any number.
		t.note(about(it, f))
	}
}

func (t *tally) close() (_ *Result, err error) {
	byOrdinal := func(a, b *noted) int {
		return cmp.Or(cmp.Compare(a.ordinal, b.ordinal), cmp.Compare(a.Message, b.Message))
	}
	for _, n := range slices.SortedFunc(maps.Values(t.common), byOrdinal) {
		if n.items > 1 {
			n.Message += fmt.Sprintf(" (this item and %d more)", n.items-1)
		}
		t.note(n)
	}
	slices.SortFunc(t.listed, byOrdinal)
	for _, n := range t.listed {
		t.result.Findings = append(t.result.Findings, n.Finding)
	}
	t.result.RejectsFile, err = t.file.Close()
	return &t.result, err
}
