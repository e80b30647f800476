package datastep

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/jitter"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

// round is one visit to every chunk that has work left.
type round struct {
	undo bool
	// name is [firstRound], or random.
	name string
	// givesUp says that an undo leaves for good the records that it cannot put back.
	givesUp bool
}

// firstRound begins both the step and its undo.
const firstRound = "first"

// mark is what a chunk's Round is once this round has finished with it.
func (r round) mark() string {
	if r.undo {
		return undoMark + r.name
	}
	return r.name
}

const undoMark = "undo-"

// wants reports whether the round has yet to visit a chunk. An undo rewrites even a chunk that
// has nothing to put back, since that keeps a late transaction of the step from landing.
func (r round) wants(c *chunk) bool {
	undoing := strings.HasPrefix(c.Round, undoMark)
	switch {
	case c.Round == r.mark():
		return false
	case r.undo && r.name == firstRound:
		return !undoing && len(c.Entries) > 0
	case r.undo:
		return c.indexes(changed) != nil
	}
	return !undoing && c.indexes(pending) != nil && (r.name != firstRound || c.Round == "")
}

const (
	// concurrency is how many chunks are visited at once, if none is larger than usual.
	concurrency = 64
	// maxAttempts is how often several records are tried together while the application keeps
	// writing one of them, and maxRereads how often a chunk is read again with no progress.
	maxAttempts = 2
	maxRereads  = 20
)

// each calls do for many segments or partitions at once, which spreads the requests over partitions.
func each[T any](ctx context.Context, segments []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for _, i := range jitter.Perm(len(segments)) {
		group.Go(func() error { return do(ctx, segments[i]) })
	}
	return group.Wait()
}

// visitAll takes the chunks of some segments through a round.
func (r *Run) visitAll(ctx context.Context, h *header, round round, segments []int) error {
	room := int64(r.concurrency()) * chunkBytes / 2
	memory := semaphore.NewWeighted(room)
	return each(pace.Until(ctx, r.Stop), segments, func(ctx context.Context, segment int) error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(max(2, concurrency/len(segments)))
		for c, err := range r.chunks(ctx, segment, nil) {
			if err != nil {
				return cmp.Or(group.Wait(), err)
			}
			if !round.wants(c) {
				continue
			}
			group.Go(func() error {
				weight := min(int64(max(c.Bytes, chunkBytes/2)), room)
				if err := memory.Acquire(ctx, weight); err != nil {
					return err
				}
				defer memory.Release(weight)
				return r.visit(ctx, h, round, c)
			})
		}
		return group.Wait()
	})
}

// visit takes a chunk through a round. After a transaction whose outcome is unknown, the chunk
// shows whether it has landed; and once the chunk is written again, it no longer can.
func (r *Run) visit(ctx context.Context, h *header, round round, c *chunk) (err error) {
	for rereads := 0; round.wants(c); rereads++ {
		v := &visit{Run: r, kind: h.Kind, round: round, chunk: c}
		err = v.run(ctx)
		if rereads == maxRereads || !errors.Is(err, engine.ErrUnknownOutcome) && !errors.Is(err, engine.ErrExtraFailed) {
			return err
		}
		commits := c.Commits
		if c, err = r.reread(ctx, c); err != nil {
			return err
		}
		if c.Commits > commits {
			rereads = 0
		}
	}
	return nil
}

// visit is one attempt to take a chunk through a round.
type visit struct {
	*Run
	kind  design.DataKind
	round round
	// chunk is as the ledger holds it, but for the problems that the next commit will add.
	chunk *chunk
	// queue holds the entries that are left, in groups that are tried together.
	queue [][]int
	// earlier holds the earlier values of the entries, in an undo.
	earlier map[int]earlier
}

var errCrowded = errors.New("the application keeps writing one of the records")

// run tries all the chunk's records in one transaction. It leaves out a record that is refused,
// and halves a group that is too large or keeps losing races.
func (v *visit) run(ctx context.Context) (err error) {
	if v.round.undo {
		v.earlier, err = v.earlierValues(ctx, v.chunk)
		v.queue = [][]int{v.chunk.indexes(changed)}
	} else {
		v.queue = [][]int{v.chunk.indexes(pending)}
	}
	for err == nil && len(v.queue) > 0 {
		group := v.queue[0]
		v.queue = v.queue[1:]
		err = v.commit(ctx, group)
		for tries := 0; errors.Is(err, errFirstMove) || errors.Is(err, engine.ErrMoved) && len(group) == 1 && tries < maxRereads; tries++ {
			err = v.commit(ctx, group)
		}
		index, cause := engine.Blamed(err)
		ownFault := index >= 0 || errors.Is(err, engine.ErrMoved) || errors.Is(err, errCrowded) || errors.Is(err, engine.ErrBusy) || errors.Is(err, engine.ErrTooLarge) || engine.Refused(err)
		switch {
		case err == nil:
			continue
		case !ownFault || len(group) == 0 || ctx.Err() != nil || errors.Is(err, bulk.ErrStopped) || errors.Is(err, engine.ErrUnknownOutcome):
			return err
		case index >= 0 || len(group) == 1:
			index = max(index, 0)
			v.chunk.Entries[group[index]].Problem = problemOf(cause)
			v.queue = slices.Insert(v.queue, 0, slices.Delete(group, index, index+1))
		default:
			v.queue = slices.Insert(v.queue, 0, slices.Clone(group[:len(group)/2]), group[len(group)/2:])
		}
		err = nil
	}
	return err
}

// commit changes or restores some of the chunk's records, and records that in the chunk.
func (v *visit) commit(ctx context.Context, group []int) error {
	writeOf, record := v.change, v.recordChanges
	if v.round.undo {
		writeOf, record = v.restore, v.recordRestores
	}
	found, err := v.follow(ctx, group)
	if err != nil {
		return err
	}
	var writes []engine.Write
	for i, at := range group {
		if found == nil || found[i].Key != nil {
			writes = append(writes, writeOf(ctx, at))
		}
	}
	var next *chunk
	attempts, written := 0, 0
	err = v.engine.TransactWith(ctx, writes, func(outcomes []engine.Outcome) ([]engine.Extra, error) {
		if attempts++; attempts > maxAttempts && len(group) > 1 {
			return nil, errCrowded
		}
		if err := v.checkOpen(ctx); err != nil {
			return nil, err
		}
		if found == nil && len(group) > 0 {
			if err := v.checkUnmoved(ctx); err != nil {
				return nil, err
			}
		}
		next = v.chunk.clone()
		if next.Commits++; len(v.queue) == 0 {
			next.Round = v.round.mark()
		}
		written = 0
		for _, o := range outcomes {
			if o.Writes {
				written++
			}
		}
		outcomes, tests := withReplaced(outcomes, found)
		extras, err := record(next, group, outcomes)
		return append(extras, tests...), err
	})
	if err == nil {
		v.chunk = next
		v.Counts.Written.Add(int64(written))
		if len(v.queue) == 0 {
			v.Counts.Read.Add(int64(len(next.Entries)))
		}
	}
	return err
}

// The codes of findings about records, beside those of the codec.
const (
	codeTaken   = "key-taken"
	codeRefused = "item-refused"
)

// problemOf says why a record could not be written, in few enough words for a chunk to hold.
func problemOf(err error) *problem {
	p := &problem{codeRefused, err.Error(), "correct the record or the function, and run the command again"}
	if bad, ok := errors.AsType[*design.ItemError](err); ok {
		p = &problem{bad.Code, bad.Message, bad.Fix}
	} else if errors.Is(err, engine.ErrTaken) {
		p.Code, p.Fix = codeTaken, "change or delete one of the two records, and run the command again"
	}
	const most = 1000
	p.Message = strings.ToValidUTF8(p.Message[:min(len(p.Message), most)], "")
	return p
}
