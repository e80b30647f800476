// Package bulk scans a table in parallel, in bounded memory, and makes the writes that each page
// calls for. Read bulk.go first, then run.go.
//
// A scan returns items in partition order, so writing them in that order would make one partition
// after another hot. A run therefore reads many segments at once, in shuffled order, and fills each
// BatchWriteItem from many partition keys (writer.go, lanes.go).
//
// Items stay as JSON text for as long as they can, both when read (scan.go, parse.go) and when
// written (write.go), which takes much less memory and CPU than the SDK's values.
package bulk

import (
	"context"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

// ErrStopped says that work ended early because [Job.Stop] was closed.
var ErrStopped = pace.ErrStopped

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

	// Page handles the items of a page, a few dozen in each call. If a run ends before a page's
	// checkpoint, the next run handles that page again.
	Page func(ctx context.Context, page *Page) error
	// Borrows promises that Page keeps no item's map after it returns, so that the run can reuse
	// the maps. Page may keep the names and values in them.
	Borrows bool
	// Progress, if not nil, counts the items that were read and whose work is done.
	Progress *atomic.Int64
	// Checkpoint, if not nil, is called when all of a page's writes are done, and
	// returns before the segment's next page is read.
	Checkpoint func(ctx context.Context, segment int, cursor Cursor) error
	// Rejected is called for a write that DynamoDB refuses as invalid, which then counts as done.
	// If Rejected is nil, such a write ends the run.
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
