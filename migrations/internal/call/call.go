// Package call holds what every command brings to its work on a stage: the clients, the
// pacer, the signal to stop, and the places that progress, warnings and findings go to.
package call

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"golang.org/x/sync/errgroup"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// StopGrace is how long work may go on after a stop, to reach a checkpoint.
const StopGrace = 15 * time.Second

// Call is one call of a method of migrations.Runner.
type Call struct {
	*protocol.Protocol
	Setup
	// Stop is closed when the caller's context ends or the time limit passes. Requests that
	// are under way then finish, so that none has an unknown outcome. Cancel ends them too.
	Stop   <-chan struct{}
	Cancel context.CancelCauseFunc
	// Caller is the caller's own context, which has no time limit of the command's.
	Caller context.Context //nolint:containedctx // It is only watched.

	Pacer    *pace.Pacer
	Batches  *Batches
	Progress Progress
	Rejects  *Rejects
	Warnings design.Findings
}

// Setup is what all calls on a stage share.
type Setup struct {
	AWS   aws.Config
	Waits design.Timing
	// Client is for the ledger and for describing tables. Items go through the pacer.
	Client *dynamodb.Client
	Ledger *ledger.Ledger
	Spill  spill.Storage
	// RunDeploy and DescribeDeploy are migrations.Config's Deploy and DeployCommand, or nil.
	RunDeploy      func(context.Context, Deployment) error
	DescribeDeploy func(Deployment) string
}

// Deployment is migrations.Deployment.
type Deployment struct {
	Stage  string
	Step   int
	Import bool
	Live   string
}

// Progress is told what a call is doing.
type Progress interface {
	// Step makes later activities count for a step.
	Step(number int, name string, kind protocol.KindName)
	// Scan begins an activity that reads about total items.
	Scan(a protocol.Activity, counts *job.Counts, total int64)
	// Wait begins an activity that reads no items, or goes on with it. The reason may be
	// empty, and the time left zero.
	Wait(a protocol.Activity, reason string, left time.Duration)
	// Explain gives the current activity a reason for waiting.
	Explain(reason string)
	// Reach says that the step has come to a state in which no time is spent.
	Reach(protocol.Activity)
	// Left estimates how long the current scan will still take. It is 0 if that is not known.
	Left() time.Duration
	// JSON returns the latest event, for the ledger.
	JSON() string
}

// Sleep waits, unless the call must stop.
func (c *Call) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-c.Stop:
		return ErrOutOfTime
	default:
	}
	select {
	case <-time.After(d):
		return nil
	case <-c.Stop:
		return ErrOutOfTime
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// StreamPoll is the wait after an empty page of a stream.
func (s Setup) StreamPoll() time.Duration {
	return min(max(s.Waits.Margin/5, 50*time.Millisecond), time.Second)
}

// Warn adds warnings to the call's result, each only once.
func (c *Call) Warn(found ...design.Finding) {
	for _, f := range found {
		if !slices.ContainsFunc(c.Warnings, func(g design.Finding) bool { return g.Message == f.Message }) {
			c.Warnings = append(c.Warnings, f)
		}
	}
}

// Worker returns what the call brings to a job.
func (c *Call) Worker() job.Worker {
	return job.Worker{Pacer: c.Pacer, Transforms: c.Transforms, Spill: c.Spill, Stop: c.Stop, Report: c.Rejects.Add, Counts: new(job.Counts)}
}

// Scanning begins an activity that reads these tables.
func (c *Call) Scanning(ctx context.Context, a protocol.Activity, tables []string, counts *job.Counts) error {
	var total int64
	for _, name := range tables {
		live, err := schema.Describe(ctx, c.Client, name)
		if err != nil {
			return err
		}
		if !live.Exists() {
			return TableLost(name)
		}
		total += aws.ToInt64(live.ItemCount)
	}
	c.Progress.Scan(a, counts, total)
	return nil
}

// Consumed returns the capacity units that a pacer has let through.
func Consumed(p *pace.Pacer) (read, write float64) {
	for _, u := range p.Usage() {
		read, write = read+u.Read, write+u.Write
	}
	return read, write
}

// Together runs checks at once, and returns the error of the first in the list that has one.
// Every command makes several, even with nothing to do, so it should not wait for each in turn.
func Together(checks ...func() error) error {
	_, err := Each(checks, func(check func() error) (struct{}, error) { return struct{}{}, check() })
	return err
}

// Each reads something for each of a list, a few at once, and returns the error of the first that has one.
func Each[T, R any](list []T, read func(T) (R, error)) ([]R, error) {
	results, errs := make([]R, len(list)), make([]error, len(list))
	var all errgroup.Group
	all.SetLimit(4) // DynamoDB allows few requests that describe tables.
	for i, v := range list {
		all.Go(func() error {
			results[i], errs[i] = read(v)
			return nil
		})
	}
	return results, cmp.Or(all.Wait(), cmp.Or(errs...))
}
