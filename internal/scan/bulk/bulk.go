// Package bulk scans a table in parallel, in bounded memory, and carries out the
// writes that each page calls for.
//
// Scan order is partition order, so writing in it would heat one partition after
// another. A run reads many segments at once, in shuffled order, and deals their
// writes into batches across partition keys.
package bulk

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

// ErrStopped says that a run ended early because [Job.Stop] was closed.
var ErrStopped = errors.New("stopped before the end of the scan")

// Job describes a consistent scan of a table. Its functions are called
// concurrently, but never for two pages of one segment at once. An error from
// any of them ends the run.
type Job struct {
	Pacer *pace.Pacer
	// Table is the physical name of the table to scan.
	Table string
	// Segments is the number of segments, from [Segments]. Cursors are valid only
	// for the number that they were made under.
	Segments int
	// Only, if not nil, lists the segments to scan.
	Only []int
	// Cursors says where segments resume. One that is absent starts afresh.
	Cursors map[int]Cursor
	// Options apply to every request that the run itself makes.
	Options []func(*dynamodb.Options)
	// Stop, once closed, lets no new page begin. Pages under way are finished and
	// checkpointed, unless the pacer is paused or that takes over ten seconds.
	Stop <-chan struct{}

	// Page handles the items of a page, a few dozen at a call. A page that was not
	// checkpointed is handled again by the next run.
	Page func(ctx context.Context, page *Page) error
	// Borrows promises that Page keeps no item's map once it returns, so that the
	// maps can be used again. Their names and values may be kept.
	Borrows bool
	// Progress, if not nil, counts the items that were read and whose work is done.
	Progress *atomic.Int64
	// Checkpoint, if not nil, is called when all of a page's writes are done, and
	// returns before the segment's next page is read.
	Checkpoint func(ctx context.Context, segment int, cursor Cursor) error
	// Rejected is told of a write that DynamoDB refuses as invalid, which then
	// counts as done. If it is nil, such a write ends the run.
	Rejected func(table Table, key design.Item, cause error) error
}

// Table is a table to write to.
type Table struct {
	// Name is the physical name.
	Name string
	// Design gives the table's key.
	Design *design.Table
}

// Cursor is a segment's progress. The zero value is its start.
type Cursor struct {
	// Key is the last key read.
	Key  wire.Item `json:"key,omitempty"`
	Done bool      `json:"done,omitempty"`
	// Pages and Items count what was read since the segment's start.
	Pages int64 `json:"pages"`
	Items int64 `json:"items"`
}

func (c Cursor) after(page scanned) Cursor {
	c.Key, c.Done = page.next, len(page.next) == 0
	c.Pages++
	c.Items += int64(len(page.items))
	return c
}
