package datastep

import (
	"crypto/sha256"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// header says what a run does. It is stored before the run's first chunk.
type header struct {
	Step int             `json:"step"`
	Kind design.DataKind `json:"kind"`
	ID   string          `json:"id"`
	// Table is the physical name of the table that is listed, in so many Segments.
	Table    string `json:"table"`
	Segments int    `json:"segments"`
}

func (h *header) segments() []int {
	all := make([]int, h.Segments)
	for i := range all {
		all[i] = i
	}
	return all
}

// A chunk is small enough for its records to fit in one transaction, with a few copies each.
// A larger one would save few requests, and meet more of the application's writes.
const (
	chunkRecords = 24
	chunkBytes   = 64 << 10
)

// chunk is a piece of the list: some keys of one entity, and what has become of each.
type chunk struct {
	// Segment and Number place the chunk in the list. The numbers of a segment have no gaps.
	Segment int     `json:"segment"`
	Number  int     `json:"number"`
	Entity  string  `json:"entity"`
	Entries []entry `json:"entries,omitempty"`
	// Bytes is the size that the records had when they were listed.
	Bytes int `json:"bytes,omitempty"`
	// Unreadable counts the items before Next that are no records which a store could get.
	Unreadable int `json:"unreadable,omitempty"`
	// Next is the table's key after which the listing goes on. Last says that it has ended.
	Next wire.Item `json:"next,omitempty"`
	Last bool      `json:"last,omitempty"`

	// Round names the latest round that has finished with the chunk.
	Round string `json:"round,omitempty"`
	// Commits counts the transactions that have rewritten the chunk.
	Commits int `json:"commits,omitempty"`

	// nonce is random, and changes with every write of the chunk. Each write after the first
	// is on condition that it is as read.
	nonce string
}

// entry is one key of the list.
type entry struct {
	// Key holds the fields of the record's key, as it was listed.
	Key   wire.Item `json:"key"`
	State state     `json:"state,omitempty"`
	// Origin is the place that the record began at, if it was moved before it was listed.
	Origin string `json:"origin,omitempty"`
	// Commit is the chunk's commit that changed the record, and stored its [earlier] values.
	Commit int `json:"commit,omitempty"`
	// MovedTo holds the record's key at its latest visit, if the step or a store has changed it.
	MovedTo wire.Item `json:"moved_to,omitempty"`
	// Problem says why the latest attempt to change or restore the record failed.
	Problem *problem `json:"problem,omitempty"`
}

// key returns the key that the record has after the step's visit.
func (e *entry) key() design.Item {
	if e.MovedTo != nil {
		return e.MovedTo
	}
	return e.Key
}

// state is what has become of an entry's record.
type state string

const (
	pending   state = ""
	changed   state = "changed"
	unchanged state = "unchanged"
	// gone says that the application deleted the record before its visit.
	gone state = "gone"
	// spared says that an aborted run of the same rewrite has changed the record already.
	spared state = "spared"
	// These follow changed in an undo. A kept record stays as it is, because the application
	// has written it since. A replaced one has gone, and another was moved to its key.
	restored state = "restored"
	kept     state = "kept"
	replaced state = "replaced"
)

type problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

func (c *chunk) clone() *chunk {
	clone := *c
	clone.Entries = slices.Clone(c.Entries)
	return &clone
}

// indexes returns the positions of the entries that are in a state.
func (c *chunk) indexes(s state) (found []int) {
	for i := range c.Entries {
		if c.Entries[i].State == s {
			found = append(found, i)
		}
	}
	return found
}

// earlier is what an undo needs in order to put one record back.
type earlier struct {
	// Values holds the attributes that the step changed or removed, and Added names those
	// that it added. For a purged record, that is the whole record.
	Values wire.Item `json:"values,omitempty"`
	Added  []string  `json:"added,omitempty"`
	// Hash is of the record as the step left it.
	Hash []byte `json:"hash,omitempty"`
}

// difference returns what turns after back into before. Either may be nil.
func difference(before, after design.Item) earlier {
	e := earlier{Values: wire.Item{}}
	for name, v := range before {
		if !ddb.Equal(v, after[name]) {
			e.Values[name] = v
		}
	}
	for name := range after {
		if before != nil && before[name] == nil {
			e.Added = append(e.Added, name)
		}
	}
	if after != nil {
		e.Hash = []byte(hash(after))
	}
	return e
}

// hash identifies a record. Hashes are stored, so it must never change.
func hash(item design.Item) string {
	sum := sha256.Sum256(ddb.AppendItem(make([]byte, 0, 512), item))
	return string(sum[:16])
}
