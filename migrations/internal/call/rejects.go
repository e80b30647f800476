package call

import (
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/rejects"
)

// MaxFindings is how many findings about items are kept in memory.
const MaxFindings = 10000

// Rejects collects findings about items: the first in memory, and all in a file.
type Rejects struct {
	mu     sync.Mutex
	listed map[string]design.Finding // by code and first key
	count  int64
	counts map[string]int64 // by code
	file   rejects.File
}

// NewRejects returns an empty collection, whose file goes in workDir.
func NewRejects(workDir string) *Rejects {
	return &Rejects{listed: map[string]design.Finding{}, counts: map[string]int64{}, file: rejects.File{WorkDir: workDir}}
}

// Add keeps a finding, unless its item has one with the same code.
func (r *Rejects) Add(f design.Finding) {
	id := f.Code + " " + f.Keys[0].String()
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, again := r.listed[id]; again {
		return
	}
	r.counts[f.Code]++
	if r.count++; len(r.listed) < MaxFindings {
		r.listed[id] = f
	}
	r.file.Add(f)
}

// Findings returns those in memory, in order of code and key.
func (r *Rejects) Findings() design.Findings {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all design.Findings
	for _, id := range slices.Sorted(maps.Keys(r.listed)) {
		all = append(all, r.listed[id])
	}
	return all
}

// Except counts the findings that have none of these codes.
func (r *Rejects) Except(codes ...string) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.count
	for _, code := range codes {
		n -= r.counts[code]
	}
	return n
}

// Discard forgets the findings so far, which have turned out to refuse nothing.
func (r *Rejects) Discard() {
	if path, _ := r.file.Close(); path != "" {
		_ = os.Remove(path) // If it stays, no result names it.
	}
	clear(r.listed)
	clear(r.counts)
	r.count, r.file = 0, rejects.File{WorkDir: r.file.WorkDir}
}

// Close returns the number of findings, and the file that holds them, if there are any.
func (r *Rejects) Close() (count int64, file string, err error) {
	file, err = r.file.Close()
	return r.count, file, err
}
