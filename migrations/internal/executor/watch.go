package executor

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
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/watch"
)

func (e *Executor) newWatch(step protocol.Step, version int64) (*watch.Watch, error) {
	compiled, err := codec.Compile(step.Base)
	if err != nil {
		return nil, err
	}
	// By default a shard must be quiet for 100 pages, in 25 seconds; on `local` for 10.
	quiet := min(max(int(e.Waits.Margin/(50*time.Millisecond)), 10), 100)
	w := &watch.Watch{
		Codec: compiled, Target: step.Target, Transforms: e.Transforms, Tables: e.route.Open.Tables,
		Client: e.Pacer.Client(), Streams: dynamodbstreams.NewFromConfig(e.AWS), Options: stream.Options{Poll: e.StreamPoll() / 4, Quiet: quiet},
		Stop: e.Stop, Room: cmp.Or(e.WatchRoom, 128<<20), Ledger: e.Ledger, Lease: e.lease.Lease, Version: version,
	}
	for _, table := range w.Coverage().Streamless {
		e.Warn(protocol.Warning(protocol.CodeUnwatched, fmt.Sprintf("table %s is declared with no stream, so a write that bypasses the store during the step can go unnoticed", w.Tables[table]),
			"make sure that only stores may write; or, before a contract step, remove NoStream"))
	}
	return w, nil
}

func (e *Executor) markWatch(ctx context.Context, a protocol.MarkWatch, event *protocol.Event) error {
	w, err := e.newWatch(a.Step, e.route.Version)
	if err != nil {
		return err
	}
	if event.Skipped = len(w.Coverage().Old) == 0; event.Skipped {
		return nil
	}
	e.Progress.Wait(protocol.Watching, "marking the streams", 0)
	arns, err := e.watchedStreams(ctx, w)
	if err == nil {
		err = w.Mark(ctx, arns)
	}
	e.headway.unread = err != nil
	return e.unlessUnwatchable(err, event)
}

func (e *Executor) watchedStreams(ctx context.Context, w *watch.Watch) (map[string]string, error) {
	c, arns := w.Coverage(), map[string]string{}
	for _, table := range slices.Concat(c.Old, c.New) {
		live, err := e.describeLive(ctx, w.Tables[table])
		if err != nil {
			return nil, err
		}
		if !live.Streaming() {
			return nil, fmt.Errorf("table %s: %w", live.Name, stream.ErrClosed)
		}
		arns[table] = aws.ToString(live.LatestStreamArn)
	}
	return arns, nil
}

func (e *Executor) readWatch(ctx context.Context, a protocol.ReadWatch, event *protocol.Event) error {
	w, err := e.newWatch(a.Step, e.route.Open.Watched)
	if err != nil || w.Version <= 0 {
		return err
	}
	e.Progress.Wait(protocol.Watching, "reading the streams for writes that bypassed the store", 0)
	began := time.Now()
	look := map[protocol.Moment]watch.Look{protocol.AfterComparing: watch.Verified, protocol.AfterSettling: watch.Settled, protocol.AfterCleaning: watch.Cleaned}[a.At]
	err = w.Look(ctx, look, func(keys []design.ItemKey) error {
		f := design.Finding{
			Code: "late-write", Keys: keys[:min(len(keys), call.MaxFindings)],
			Message: fmt.Sprintf("during step %d, something other than the store wrote or deleted at least %d of the items that it gives up, such as %s, and the application has not seen that",
				a.Step.Number, len(keys), keys[0]),
			Fix: "run the command again, in case a stream lagged; if this stays, stop the writer, repeat what matters through the store, and " + protocol.AcceptAgain,
		}
		if !e.goal.AcceptLoss {
			return design.Findings{f}
		}
		e.Warn(protocol.Accepted(f))
		return nil
	})
	// The comparison before the first reading is not kept once it is done, and a reading this short has no checkpoint.
	wholeScan := a.At == protocol.AfterComparing && e.headway.scan != nil && e.headway.scan.Resumed.Load() == 0
	e.headway.unread = err != nil && wholeScan && time.Since(began) < time.Duration(w.Options.Quiet)*w.Options.Poll
	return e.unlessUnwatchable(err, event)
}

// unlessUnwatchable returns err, unless that says that a stream cannot tell. Then it gives the event a finding.
func (e *Executor) unlessUnwatchable(err error, event *protocol.Event) error {
	var fix string
	switch phase := e.route.Open.Phase; {
	case call.Denied(err):
		fix = "allow dynamodb:DescribeStream, GetShardIterator and GetRecords on the tables' streams; or "
	case !errors.Is(err, stream.ErrTrimmed) && !errors.Is(err, stream.ErrClosed) && !errors.Is(err, stream.ErrViewType):
		return err
	case phase == ledger.Audit, phase == ledger.Release:
		fix = "see that each table has a stream of NEW_AND_OLD_IMAGES, and run the command again, which begins the step anew and must end within a day; or "
	}
	event.Findings = protocol.Refusal(protocol.CodeUnwatched, "a stream cannot show whether a write bypassed the store during the step: "+err.Error(),
		fix+"make sure that only stores have written, and "+protocol.AcceptAgain)
	return nil
}
