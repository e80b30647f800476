package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

// Fleet is migrations.Fleet.
type Fleet interface {
	Size() int
	Run(ctx context.Context, tasks []Task) error
}

// taskFormat numbers the layout and the meaning of a [Task].
const taskFormat = 1

// Task is one worker's share of a scan or a comparison. It holds no item's data,
// and travels as JSON.
type Task struct {
	Format int    `json:"format"`
	Ledger string `json:"ledger"`
	// Generation is that of the lease, Version that of the route, and Checksum
	// that of the step.
	Generation int64  `json:"generation"`
	Version    int64  `json:"version"`
	Checksum   string `json:"checksum"`
	// Round is random, and the same for the tasks of one [Fleet.Run].
	Round  string `json:"round"`
	Worker int    `json:"worker"`
	job.Part
}

// Trial returns a task that a worker accepts or refuses as it would t, and that has no work.
func (t Task) Trial() Task {
	t.Units = nil
	return t
}

// leastUnits is the smallest part of a cap that is worth a worker.
const leastUnits = 100

// lookEvery is how often workers and their runner look at each other's news.
func lookEvery(waits design.Timing) time.Duration {
	return max(time.Millisecond, min(waits.RunnerLease/16, 2*time.Second))
}

// deal divides a part among the workers that the fleet and the caps have room for.
func (e *Executor) deal(part job.Part, caps ledger.Caps) []Task {
	workers := min(e.Fleet.Size(), len(part.Units))
	for _, units := range []float64{caps.WCU, caps.RCU} {
		if units > 0 {
			workers = int(min(float64(workers), units/leastUnits))
		}
	}
	tasks, round := make([]Task, max(1, workers)), rand.Text()
	for i := range tasks {
		tasks[i] = Task{taskFormat, e.Ledger.Table, e.lease.Taken.Generation, e.route.Version, e.route.Open.Checksum, round, i, part}.Trial()
	}
	for i, unit := range part.Units {
		t := &tasks[i%len(tasks)]
		t.Units = append(t.Units, unit)
	}
	return tasks
}

// round is one run of the fleet, as its runner sees it.
type round struct {
	*Executor
	ledger.Round
	workers int
	counts  *job.Counts
	// counted is what has been added to the call's progress.
	counted ledger.Report
}

// dispatch is a [job.Crew].
func (e *Executor) dispatch(ctx context.Context, counts *job.Counts, part job.Part) (twins bool, err error) {
	runner, err := e.Ledger.Runner(ctx)
	if err != nil {
		return false, err
	}
	tasks := e.deal(part, runner.Caps)
	r := &round{Executor: e, Round: ledger.Round{ID: tasks[0].Round, Generation: tasks[0].Generation, Active: len(tasks)}, workers: len(tasks), counts: counts}
	if err := e.Ledger.SetRound(ctx, r.Round); err != nil {
		return false, err
	}
	ended := r.run(ctx, tasks)
	// A Lambda outlives its execution. If this fails, the lease's end stops it.
	_ = e.Ledger.SetRound(ctx, ledger.Round{Generation: r.Generation})
	reports, err := r.look(ctx)
	select {
	case <-e.Stop:
		return false, bulk.ErrStopped
	default:
	}
	return slices.ContainsFunc(reports, func(r ledger.Report) bool { return r.Collided }), cmp.Or(failures(reports), ended, err)
}

// dismiss withdraws the round of a copy, and gives its workers time to reach their checkpoints, which
// would otherwise overtake those of the next round.
func (e *Executor) dismiss(ctx context.Context, version int64) error {
	err := e.Ledger.SetRound(ctx, ledger.Round{Generation: e.lease.Taken.Generation})
	for end, closed := time.Now().Add(2*lookEvery(e.Waits)+call.StopGrace), false; err == nil && !closed && time.Now().Before(end); {
		if err = e.Sleep(ctx, lookEvery(e.Waits)); err == nil {
			closed, err = e.Ledger.ShiftsClosed(ctx, version)
		}
	}
	return err
}

func (r *round) run(ctx context.Context, tasks []Task) error {
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- r.Fleet.Run(running, tasks) }()
	for {
		select {
		case err := <-ended:
			return err
		case <-r.Stop:
			cancel()
			return <-ended
		case <-time.After(lookEvery(r.Waits)):
			r.rebalance(ctx)
		}
	}
}

// rebalance gives the capacity of finished workers to the others. Its failures
// can wait for the next look: the lease's heartbeat notices a ledger that is gone.
func (r *round) rebalance(ctx context.Context) {
	reports, err := r.look(ctx)
	next := r.Round
	next.Active = r.workers - len(slices.DeleteFunc(reports, func(r ledger.Report) bool { return !r.Finished }))
	if err == nil && next != r.Round && r.Ledger.SetRound(ctx, next) == nil {
		r.Round = next
	}
}

// look reads the workers' reports, and adds what is new to the call's progress.
func (r *round) look(ctx context.Context) ([]ledger.Report, error) {
	reports, err := r.Ledger.Reports(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	var sum ledger.Report
	for _, w := range reports {
		sum.Read, sum.Written, sum.Waiting = sum.Read+w.Read, sum.Written+w.Written, cmp.Or(sum.Waiting, w.Waiting)
		sum.ReadUnits, sum.WriteUnits = sum.ReadUnits+w.ReadUnits, sum.WriteUnits+w.WriteUnits
		if !w.Clean || w.Collided {
			r.counts.Rejected.Store(true)
		}
	}
	r.counts.Read.Add(sum.Read - r.counted.Read)
	r.counts.Written.Add(sum.Written - r.counted.Written)
	r.Pacer.AddUsage(sum.ReadUnits-r.counted.ReadUnits, sum.WriteUnits-r.counted.WriteUnits)
	r.Progress.Explain(sum.Waiting)
	r.counted = sum
	return reports, nil
}

// failures returns the first few reasons that workers gave, or nil.
func failures(reports []ledger.Report) error {
	const most = 3
	var reasons []string
	for _, r := range reports {
		if r.Damaged {
			return spill.ErrDamaged
		}
		if r.Failure != "" && len(reasons) < most && !slices.Contains(reasons, r.Failure) {
			reasons = append(reasons, r.Failure)
		}
	}
	if reasons == nil {
		return nil
	}
	return errors.New(strings.Join(reasons, "\n"))
}
