// Package spill compares what a table should hold with what it holds, in memory
// that does not grow with the table.
//
// A [Pass] scans tables and records, by key, the items that are wanted and the
// items that are found. It then joins the two, one hash partition at a time.
//
// A scan's cursors are stored in the same objects as its entries, so they cannot
// get ahead of them: whatever is lost is scanned again. Entries that are recorded
// twice count once, so workers may overlap.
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

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
)

// Partitions is the number of parts that a pass is joined in.
const Partitions = 64

const (
	objectBytes = 8 << 20
	joinBytes   = 12 << 20
	flushEvery  = 30 * time.Second // bounds what a kill loses
	readers     = 8
)

// Pass is one comparison. It is safe for concurrent use, and several processes
// may scan for it at once; each sees what was stored when it was opened, and
// what it has added.
type Pass struct {
	storage Storage
	folder  string
	tables  []design.Table

	objectBytes, joinBytes int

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

// Open begins or resumes the pass with this name, which is a folder of the
// storage. A name must not be used again for another pass. The tables are all
// that entries will name.
func Open(ctx context.Context, storage Storage, name string, tables []design.Table) (*Pass, error) {
	if !fs.ValidPath(name) || name == "." {
		return nil, fmt.Errorf("%q cannot name a pass", name)
	}
	p := &Pass{
		storage: storage, folder: name, objectBytes: objectBytes, joinBytes: joinBytes,
		tables: slices.SortedFunc(slices.Values(tables), func(a, b design.Table) int { return strings.Compare(a.Name, b.Name) }),
		scans:  map[string]*progress{}, marks: map[markKey]mark{}, flushed: time.Now(),
	}
	names, err := storage.List(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", name, err)
	}
	// Names begin with their time, so marks come nearly in order, and few wait here.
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
func (p *Pass) load(ctx context.Context, names []string) ([]mark, error) {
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

// advance moves a segment's cursor, unless pages before the mark's are missing.
func (p *Pass) advance(m mark) bool {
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

func (p *Pass) progress(scan string, segments int) *progress {
	if p.scans[scan] == nil {
		p.scans[scan] = &progress{segments, map[int]bulk.Cursor{}}
	}
	return p.scans[scan]
}

func (p *Pass) tableNames() []string {
	names := make([]string, len(p.tables))
	for i := range p.tables {
		names[i] = p.tables[i].Name
	}
	return names
}

// Scanned returns the number of items that the named scan has read, in this run
// and earlier ones, and whether it is complete.
func (p *Pass) Scanned(scan string) (items int64, complete bool) {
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

// Remove deletes all that the pass has stored.
func (p *Pass) Remove(ctx context.Context) error { return p.storage.Remove(ctx, p.folder) }
