package job

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
)

// findingsBytes is about the size of one object of findings.
const findingsBytes = 8 << 20

// joined is what a worker adds to the checkpoint of a partition. Files and Join identify the
// working files and the run. The findings are lines of JSON in Folder, in numbered objects of the
// given Sizes.
type joined struct {
	Files  string `json:"files"`
	Join   string `json:"join"`
	Folder string `json:"folder,omitempty"`
	Sizes  []int  `json:"sizes,omitempty"`
}

// isJoined reports whether a partition need not be joined again. One that had findings in an
// earlier run must be, because the user may have corrected those items since.
func (c checkpoint) isJoined(files, join string) bool {
	return c.Cursor.Done && c.Joined.Files == files && (c.Rejects == 0 || c.Joined.Join == join)
}

// replay reports the stored findings.
func (j joined) replay(ctx context.Context, storage spill.Storage, report func(design.Finding)) error {
	for i, size := range j.Sizes {
		name := fmt.Sprintf("%s/%d", j.Folder, i)
		data, err := spill.ReadRange(ctx, storage, name, 0, size)
		if err != nil {
			return err
		}
		for line := range bytes.Lines(data) {
			var f design.Finding
			if json.Unmarshal(line, &f) != nil || len(f.Keys) == 0 {
				return fmt.Errorf("read %s: %w", name, spill.ErrDamaged)
			}
			report(f)
		}
	}
	return nil
}

// findingsFile stores the findings of one attempt at a partition.
type findingsFile struct {
	storage spill.Storage
	folder  string

	mu     sync.Mutex
	buffer bytes.Buffer
	sizes  []int
	err    error
}

func (f *findingsFile) adder(ctx context.Context) func(design.Finding) {
	return func(finding design.Finding) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.err == nil {
			f.err = json.NewEncoder(&f.buffer).Encode(finding)
		}
		if f.buffer.Len() >= findingsBytes {
			f.flush(ctx)
		}
	}
}

func (f *findingsFile) flush(ctx context.Context) {
	if f.err == nil && f.buffer.Len() > 0 {
		f.err = f.storage.Put(ctx, fmt.Sprintf("%s/%d", f.folder, len(f.sizes)), f.buffer.Bytes())
		f.sizes = append(f.sizes, f.buffer.Len())
	}
	f.buffer.Reset()
}

func (f *findingsFile) close(ctx context.Context) (joined, error) {
	f.flush(ctx)
	return joined{Folder: f.folder, Sizes: f.sizes}, f.err
}
