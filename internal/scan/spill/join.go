package spill

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/design"
)

const (
	// maxEntries bounds what is kept of one key. A key with more is a collision.
	maxEntries = 1000
	// maxLevel ends the splitting of a partition that a few keys fill.
	maxLevel = 4
)

// Suspect is a key at which the scans did not see exactly one item wanted and that same item found.
// Scans are not snapshots, so it is a difference only if reading both sides again confirms it.
type Suspect struct {
	Target Key
	// Sources lists the items that want the key, up to a thousand.
	Sources []Key
	// Found says that the table had an item at the key.
	Found bool
	// Flagged says that Target was given to [Batch.Flag]. Nothing else is then set.
	Flagged bool
}

var errEnough = errors.New("the caller wants no more")

// Suspects yields the suspects of one of the [Partitions], or an error and then nothing. It fails
// unless all of the named scans are complete.
func (p *Comparison) Suspects(ctx context.Context, partition int, scans ...string) iter.Seq2[Suspect, error] {
	return func(yield func(Suspect, error) bool) {
		objects, err := p.complete(scans)
		if err == nil {
			err = p.join(ctx, objects, partition, 0, func(g *group) bool { return g.matches() || yield(g.suspect(p.tables), nil) })
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(Suspect{}, err)
		}
	}
}

// complete returns the objects to join. It fails unless all of the named scans are complete.
func (p *Comparison) complete(scans []string) ([]*object, error) {
	for _, name := range scans {
		if _, complete := p.Scanned(name); !complete {
			return nil, fmt.Errorf("the scan %q is not complete", name)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil && len(p.marks) > 0 {
		return nil, errors.New("a scan is still running")
	}
	p.buffer = buffer{}
	return slices.Clip(p.objects), p.err
}

// join yields the entries of one partition, grouped by key. It first splits a partition that is too
// large for memory.
func (p *Comparison) join(ctx context.Context, objects []*object, partition, level int, yield func(*group) bool) error {
	var extents []extent
	size := 0
	for _, o := range objects {
		if x := o.extent(partition); x.size > 0 {
			extents, size = append(extents, x), size+x.size
		}
	}
	if size > p.joinBytes && level < maxLevel {
		return p.split(ctx, extents, level+1, yield)
	}
	size = min(size, p.joinBytes)
	if err := p.joining.Acquire(ctx, int64(size)); err != nil {
		return context.Cause(ctx)
	}
	defer p.joining.Release(int64(size))
	t := newGrouping(size)
	err := p.read(ctx, extents, func(entries []byte) error {
		t.add(entries)
		return nil
	})
	if err != nil {
		return err
	}
	for i := range t.groups {
		if !yield(&t.groups[i]) {
			return errEnough
		}
	}
	return nil
}

// split partitions sections again, by another part of the hash, and joins each part.
func (p *Comparison) split(ctx context.Context, extents []extent, level int, yield func(*group) bool) (err error) {
	folder := path.Join(p.folder, "split", rand.Text())
	defer func() { err = errors.Join(err, p.storage.Remove(context.WithoutCancel(ctx), folder)) }()
	var objects []*object
	b := &buffer{level: level}
	flush := func() error {
		o, err := b.flush(ctx, p.storage, folder, header{})
		objects = append(objects, o)
		return err
	}
	err = p.read(ctx, extents, func(entries []byte) error {
		if b.add(entries); b.size < p.objectBytes {
			return nil
		}
		return flush()
	})
	if err == nil && b.size > 0 {
		err = flush()
	}
	*b = buffer{}
	for partition := 0; partition < Partitions && err == nil; partition++ {
		err = p.join(ctx, objects, partition, level, yield)
	}
	return err
}

// read fetches sections several at a time, and hands them over one by one.
func (p *Comparison) read(ctx context.Context, extents []extent, use func([]byte) error) error {
	for len(extents) > 0 {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		var group errgroup.Group
		sections := make([][]byte, readers)
		for i, size := 0, 0; i < readers && len(extents) > 0 && size < p.objectBytes; i++ {
			x := extents[0]
			extents, size = extents[1:], size+x.size
			group.Go(func() (err error) {
				sections[i], err = x.read(ctx, p.storage)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, entries := range sections {
			if err := use(entries); err != nil {
				return err
			}
		}
	}
	return nil
}

// grouping groups entries by key.
type grouping struct {
	index  map[[16]byte]int32
	groups []group
}

// group holds the distinct entries of one key. Most keys have two, which need no slice.
type group struct {
	first, second entry
	more          []entry
}

func newGrouping(bytes int) *grouping {
	keys := bytes / 160 // A key that matches has two entries, of about half this each.
	return &grouping{make(map[[16]byte]int32, keys), make([]group, 0, keys)}
}

func (t *grouping) add(entries []byte) {
	for len(entries) > 0 {
		var e entry
		e, entries = cutEntry(entries)
		if i, ok := t.index[e.hash()]; ok {
			t.groups[i].add(e)
		} else {
			t.index[e.hash()] = int32(len(t.groups))
			t.groups = append(t.groups, group{first: e})
		}
	}
}

func (g *group) add(e entry) {
	same := func(other entry) bool { return bytes.Equal(e, other) }
	switch {
	case same(g.first) || same(g.second):
	case g.second == nil:
		g.second = e
	case (len(g.more) < maxEntries-2 || e[kindAt] == found) && !slices.ContainsFunc(g.more, same):
		g.more = append(g.more, slices.Clone(e))
	}
}

func (g *group) matches() bool {
	return g.second != nil && g.more == nil && g.first[kindAt] != g.second[kindAt] && g.first.digest() == g.second.digest()
}

func (g *group) suspect(tables []design.Table) Suspect {
	var m Suspect
	seen := map[string]bool{}
	for _, e := range append([]entry{g.first, g.second}, g.more...) {
		if e == nil {
			continue
		}
		var source []byte
		m.Target, source = cutKey(e[keysAt:], tables)
		m.Found, m.Flagged = m.Found || e[kindAt] == found, e[kindAt] == flagged
		if e[kindAt] == wanted && !seen[string(source)] {
			key, _ := cutKey(source, tables)
			m.Sources, seen[string(source)] = append(m.Sources, key), true
		}
	}
	return m
}
