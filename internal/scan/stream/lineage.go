package stream

import (
	"fmt"
	"math"
	"time"
)

// A stray is a listed shard that descends from none that the reader knows. For a short time that
// can mean that its parent has yet to be listed. After strayPatience, it means that the parent was
// trimmed unread.
const strayPatience = time.Minute

// lineage decides which shards to read, from listings that may be incomplete. It makes no calls.
type lineage struct {
	cursors  map[string]cursor
	finished map[string]bool      // the listed shards that are ancestors of one with a cursor
	strays   map[string]time.Time // when each was first seen
}

// advance starts each listed shard whose parent is finished: it gives the shard a cursor, and drops
// the parent's. It returns the shards that it started.
func (g *lineage) advance(l listing) (begun []string, err error) {
	whole, earliest := true, hour(math.MaxInt64)
	for id, c := range g.cursors {
		sh, listed := l.shards[id]
		if !listed && c.Done && c.OpenAt.mayBeTrimmed(l.at) {
			return nil, fmt.Errorf("%w: shard %s is gone, and its children may be", ErrTrimmed, id)
		}
		if listed && !sh.closed && !c.Done {
			c.OpenAt = max(c.OpenAt, hourOf(l.at))
			g.cursors[id] = c
		}
		whole, earliest = whole && listed, min(earliest, c.Since)
	}
	g.findFinished(l)
	for id, sh := range l.shards {
		if _, has := g.cursors[id]; has || g.finished[id] {
			continue
		}
		switch parent, has := g.cursors[sh.parent]; {
		case has && parent.Done:
			g.cursors[id] = cursor{Since: parent.OpenAt, OpenAt: parent.OpenAt}
		case !has && whole && g.finished[sh.parent]:
			// This shard was listed later than its sibling, so the parent's cursor is gone. The
			// listing must show every shard that has a cursor, or this could be an ancestor of the
			// missing one.
			g.cursors[id] = cursor{Since: earliest, OpenAt: earliest}
		default:
			continue
		}
		begun = append(begun, id)
	}
	g.findFinished(l)
	for id, c := range g.cursors {
		if c.Done && g.finished[id] {
			delete(g.cursors, id)
		}
	}
	return begun, g.findStrays(l)
}

// findFinished notes the ancestors of the shards that have cursors. It also keeps those that it
// found before, because trimming can remove a shard from the middle of a lineage.
func (g *lineage) findFinished(l listing) {
	finished := map[string]bool{}
	for id := range g.cursors {
		for id = l.shards[id].parent; id != "" && !finished[id]; id = l.shards[id].parent {
			finished[id] = true
		}
	}
	for id := range g.finished {
		if _, listed := l.shards[id]; listed {
			finished[id] = true
		}
	}
	g.finished = finished
}

func (g *lineage) findStrays(l listing) error {
	strays := map[string]time.Time{}
	for id := range l.shards {
		if g.finished[id] || g.leadsTo(id, l) {
			continue
		}
		since, known := g.strays[id]
		if !known {
			since = l.at
		}
		if l.at.Sub(since) > strayPatience {
			return fmt.Errorf("%w: shard %s descends from none that was read", ErrTrimmed, id)
		}
		strays[id] = since
	}
	g.strays = strays
	return nil
}

// leadsTo reports whether the shard or one of its ancestors has a cursor.
func (g *lineage) leadsTo(id string, l listing) bool {
	for ; id != ""; id = l.shards[id].parent {
		if _, has := g.cursors[id]; has {
			return true
		}
	}
	return false
}

// waiting reports whether a finished shard's children are still to be listed.
func (g *lineage) waiting() bool {
	for _, c := range g.cursors {
		if c.Done {
			return true
		}
	}
	return len(g.strays) > 0
}

// exhausted reports whether every listed shard has been read to its end.
func (g *lineage) exhausted(l listing) bool {
	for id, c := range g.cursors {
		if _, listed := l.shards[id]; !listed || !c.Done {
			return false
		}
	}
	return len(g.strays) == 0
}
