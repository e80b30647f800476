package migrations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/watch"
)

// No scan can see a write that lands behind it, so from before its scan until its
// deploy a contract step reads the streams of what it gives up.

const codeUnwatched = "stream-unwatched"

// onLoss says whether a loss is accepted and, if not, what its finding gives as the way on.
type onLoss struct {
	accept bool
	goOn   string
}

func (s *session) newWatch(m *move, version int64) (*watch.Watch, error) {
	compiled, err := codec.Compile(m.base)
	if err != nil {
		return nil, err
	}
	// By default a shard must be quiet for 100 pages, in 25 seconds; on `local` for 10.
	quiet := min(max(int(s.waits.Margin/(50*time.Millisecond)), 10), 100)
	w := &watch.Watch{
		Codec: compiled, Target: m.target, Transforms: s.config.Transforms, Tables: s.route.Open.Tables,
		Client: s.pacer.Client(), Streams: dynamodbstreams.NewFromConfig(s.config.AWS), Options: stream.Options{Poll: s.streamPoll() / 4, Quiet: quiet},
		Stop: s.stop, Room: cmp.Or(s.config.watchRoom, 128<<20), Ledger: s.ledger, Lease: s.lease, Version: version,
	}
	for _, table := range w.Coverage().Streamless {
		s.warn(warning(codeUnwatched, fmt.Sprintf("table %s is declared with no stream, so a write that bypasses the store during the step can go unnoticed", w.Tables[table]),
			"make sure that only stores may write; or, before a contract step, remove NoStream"))
	}
	return w, nil
}

// beginWatch marks the streams, unless that is done. Its commit gives the route a
// version under which no pass has begun.
func (s *session) beginWatch(ctx context.Context, m *move, acceptLoss bool) error {
	w, err := s.newWatch(m, s.route.Version)
	if err != nil || s.route.Open.Watched != 0 || len(w.Coverage().Old) == 0 {
		return err
	}
	s.progress.wait(PhaseWatch, "marking the streams", 0)
	if err := s.markWatched(ctx, w); err != nil {
		s.unread = true
		return s.unwatchable(ctx, err, onLoss{acceptLoss, acceptAgain})
	}
	return s.commit(ctx, change{edit: func(r *ledger.Route) { r.Open.Watched = w.Version }})
}

func (s *session) markWatched(ctx context.Context, w *watch.Watch) error {
	c, arns := w.Coverage(), map[string]string{}
	for _, table := range slices.Concat(c.Old, c.New) {
		live, err := s.describe(ctx, w.Tables[table])
		switch {
		case err != nil:
			return err
		case !live.Exists():
			return tableLost(live.Name)
		case !live.Streaming():
			return fmt.Errorf("table %s: %w", live.Name, stream.ErrClosed)
		}
		arns[table] = aws.ToString(live.LatestStreamArn)
	}
	return w.Mark(ctx, arns)
}

// look refuses if a writer has bypassed the store since the last look, unless that
// loss is accepted.
func (s *session) look(ctx context.Context, m *move, look watch.Look, loss onLoss) error {
	w, err := s.newWatch(m, s.route.Open.Watched)
	if err != nil || w.Version <= 0 {
		return err
	}
	s.progress.wait(PhaseWatch, "reading the streams for writes that bypassed the store", 0)
	began := time.Now()
	err = w.Look(ctx, look, func(keys []design.ItemKey) error {
		return s.unlessAccepted(loss.accept, design.Finding{
			Code: "late-write", Keys: keys[:min(len(keys), MaxFindings)],
			Message: fmt.Sprintf("during step %d, something other than the store wrote or deleted at least %d of the items that it gives up, such as %s, and the application has not seen that",
				s.route.Open.Step, len(keys), keys[0]),
			Fix: "run the command again, in case a stream lagged; if this stays, stop the writer, repeat what matters through the store, and " + loss.goOn,
		})
	})
	// The pass before the first look is not kept once it is done, and a look this short has no checkpoint.
	wholePass := look == watch.Verified && s.counts != nil && s.counts.Resumed.Load() == 0
	s.unread = err != nil && wholePass && time.Since(began) < time.Duration(w.Options.Quiet)*w.Options.Poll
	return s.unwatchable(ctx, err, loss)
}

// lookSettled looks once no store can write the old sides.
func (s *session) lookSettled(ctx context.Context, m *move, loss onLoss) error {
	if err := s.settle(ctx); err != nil {
		return err
	}
	return s.look(ctx, m, watch.Settled, loss)
}

// unwatchable turns an error which says that a stream cannot tell into a refusal or,
// if loss is accepted, into the end of the watch. It returns any other as it is.
func (s *session) unwatchable(ctx context.Context, err error, loss onLoss) error {
	var fix string
	switch {
	case denied(err):
		fix = "allow dynamodb:DescribeStream, GetShardIterator and GetRecords on the tables' streams; or "
	case !errors.Is(err, stream.ErrTrimmed) && !errors.Is(err, stream.ErrClosed) && !errors.Is(err, stream.ErrViewType):
		return err
	case s.route.Open.Phase == ledger.Audit, s.route.Open.Phase == ledger.Release:
		fix = "see that each table has a stream of NEW_AND_OLD_IMAGES, and run the command again, which begins the step anew and must end within a day; or "
	}
	err = s.unlessAccepted(loss.accept, design.Finding{
		Code: codeUnwatched, Message: "a stream cannot show whether a write bypassed the store during the step: " + err.Error(),
		Fix: fix + "make sure that only stores have written, and " + loss.goOn,
	})
	if err != nil {
		return err
	}
	return s.commit(ctx, change{edit: func(r *ledger.Route) { r.Open.Watched = ledger.Unwatched }})
}

func (s *session) unlessAccepted(acceptLoss bool, f design.Finding) error {
	if !acceptLoss {
		return design.Findings{f}
	}
	f.Warning, f.Fix = true, "nothing, since --accept-loss was given"
	s.warn(f)
	return nil
}
