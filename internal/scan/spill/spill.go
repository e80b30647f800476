// Package spill compares the items that a table should hold with those that it does hold, in memory
// that does not grow with the table. Read spill.go first.
//
// A [Comparison] scans tables, and writes a short entry to its working files for each item that is wanted
// and each that is found (scan.go, entry.go). It then joins the entries by key, one hash partition
// at a time, and yields the keys at which they differ (join.go).
//
// A scan's cursors are stored in the same files as its entries (object.go), so a cursor can never
// be ahead of them, and whatever a crash loses is scanned again. An entry that is recorded twice
// counts once, so workers may overlap.
package spill

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
)

// Partitions is the number of hash partitions that the entries are joined in.
const Partitions = 64

const (
	objectBytes = 8 << 20          // entries are stored once they take this much memory
	joinBytes   = 12 << 20         // for all the partitions being joined; a larger one is split first
	flushEvery  = 30 * time.Second // bounds what a kill loses
	readers     = 8                // objects that are read at once
)

// Comparison is one comparison. It is safe for concurrent use, and several processes may scan for it at
// once. Each process sees what was stored when it opened the comparison, and what it has added
// itself.
type Comparison struct {
	storage Storage
	folder  string
	tables  []design.Table

	objectBytes, joinBytes int
	joining                *semaphore.Weighted // of the bytes of the partitions that are in memory

	mu      sync.Mutex
	objects []*object
	scans   map[string]*progress
	buffer  buffer
	marks   map[markKey]mark // of the entries in the buffer
	flushed time.Time
	err     error // a failed flush, after which nothing may be stored
}

type markKey struct {
	scan    string
	segment int
}

// progress is how far one scan has come.
type progress struct {
	segments int
	cursors  map[int]bulk.Cursor
}

// Open begins or resumes the comparison with this name, which becomes a folder of the storage. Each
// comparison needs a name of its own. Its entries can name only the given tables.
func Open(ctx context.Context, storage Storage, name string, tables []design.Table) (*Comparison, error) {
	if !fs.ValidPath(name) || name == "." {
		return nil, fmt.Errorf("%q cannot name a folder of working files", name)
	}
	p := &Comparison{
		storage: storage, folder: name, objectBytes: objectBytes, joinBytes: joinBytes, joining: semaphore.NewWeighted(joinBytes),
		tables: slices.SortedFunc(slices.Values(tables), func(a, b design.Table) int { return strings.Compare(a.Name, b.Name) }),
		scans:  map[string]*progress{}, marks: map[markKey]mark{}, flushed: time.Now(),
	}
	names, err := storage.List(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", name, err)
	}
	// A mark applies only after the marks of its segment's earlier pages. Names begin with their
	// time, so the marks come nearly in order, and few have to wait in early.
	slices.Sort(names)
	var early []mark
	for chunk := range slices.Chunk(names, readers) {
		marks, err := p.load(ctx, chunk)
		if err != nil {
			return nil, err
		}
		early = append(early, marks...)
		slices.SortFunc(early, func(a, b mark) int { return cmp.Compare(a.From, b.From) })
		early = slices.DeleteFunc(early, p.advance)
	}
	return p, nil
}

// load reads the headers of some objects, and returns their marks.
func (p *Comparison) load(ctx context.Context, names []string) ([]mark, error) {
	var marks []mark
	var group errgroup.Group
	for _, name := range names {
		group.Go(func() error {
			o, h, err := readHeader(ctx, p.storage, path.Join(p.folder, name))
			if err != nil {
				return err
			}
			if !slices.Equal(h.Tables, p.tableNames()) {
				return fmt.Errorf("%s is about the tables %v: %w", o.name, h.Tables, ErrDamaged)
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			p.objects, marks = append(p.objects, o), append(marks, h.Marks...)
			return nil
		})
	}
	err := group.Wait()
	return marks, err
}

// advance moves a segment's cursor to the mark. It reports false, and does nothing, if pages before
// the mark's are missing.
func (p *Comparison) advance(m mark) bool {
	s := p.progress(m.Scan, m.Segments)
	at := s.cursors[m.Segment]
	if m.From > at.Pages || m.Segments != s.segments {
		return false
	}
	if !at.Done && (m.To.Done || m.To.Pages > at.Pages) {
		s.cursors[m.Segment] = m.To
	}
	return true
}

func (p *Comparison) progress(scan string, segments int) *progress {
	if p.scans[scan] == nil {
		p.scans[scan] = &progress{segments, map[int]bulk.Cursor{}}
	}
	return p.scans[scan]
}

func (p *Comparison) tableNames() []string {
	names := make([]string, len(p.tables))
	for i := range p.tables {
		names[i] = p.tables[i].Name
	}
	return names
}

// Scanned returns the number of items that the named scan has read, in this run
// and earlier ones, and whether it is complete.
func (p *Comparison) Scanned(scan string) (items int64, complete bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, done := p.scans[scan], 0
	if s == nil {
		return 0, false
	}
	for _, c := range s.cursors {
		if items += c.Items; c.Done {
			done++
		}
	}
	return items, done == s.segments
}

// Unscanned returns the segments, out of the given number, that the named scan has not finished.
func (p *Comparison) Unscanned(scan string, segments int) []int {
	p.mu.Lock()
	defer p.mu.Unlock()
	var left []int
	for segment := range segments {
		if s := p.scans[scan]; s == nil || !s.cursors[segment].Done {
			left = append(left, segment)
		}
	}
	return left
}

// ID identifies the working files. It changes if the comparison is begun again under its name.
func (p *Comparison) ID() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	names := []string{"~"} // This sorts after every real name.
	for _, o := range p.objects {
		names = append(names, o.name[len(p.folder):])
	}
	return slices.Min(names)
}

// Remove deletes the working files.
func (p *Comparison) Remove(ctx context.Context) error { return p.storage.Remove(ctx, p.folder) }
