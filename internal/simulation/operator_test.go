package simulation_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/migrations"
)

// command is a line of the migrate command, in its own words.
type command string

const (
	prepare    command = "up --to 2 --hold"
	apply      command = "up --to 2"
	contract   command = "up"
	follow     command = "up --to 2 --follow"
	cutover    command = "cutover"
	reads      command = "cutover --reads"
	switchOver command = "cutover --writers-stopped"
	back       command = "cutover --back"
	switchBack command = "cutover --back --writers-stopped"
	abort      command = "abort"
	verify     command = "verify"
	pause      command = "pause, resume"
)

// operator runs commands, each as a process of its own.
type operator struct {
	*world
	d        dice
	disk     *disk
	started  int
	running  sync.WaitGroup
	unending atomic.Int32
	// excused says that the last refusal was a documented one that --accept-loss answers.
	excused atomic.Bool
	// forward says that nothing will take the step back any more.
	forward bool
	// slowCopies says that a hurried operator caps the writes of its commands.
	slowCopies bool
	// leftUntil is when a runner that left during a wait said to come back.
	leftUntil atomic.Int64
	// gaveUp says that a refusal needs records to be corrected by hand, which ends the run.
	gaveUp atomic.Bool
}

func newOperator(w *world) *operator {
	return &operator{world: w, d: w.dice("operator"), disk: &disk{}, slowCopies: w.dice("slow copies").chance(0.6)}
}

func (o *operator) config(p *process) migrations.Config {
	return migrations.Config{
		History: o.steps, Stage: o.stage, AWS: p.config(), Transforms: o.new.model().Transforms(),
		Holder: p.name, Spill: mounted{o.disk, p}, WorkDir: o.workDir,
	}
}

func (o *operator) runner(c migrations.Config) *migrations.Runner {
	r, err := migrations.New(c)
	if err != nil {
		panic(err)
	}
	return r
}

// console is a runner whose requests meet no fault.
func (o *operator) console() *migrations.Runner {
	return o.runner(o.config(&process{w: o.world, name: "console", role: foreignRole}))
}

func (o *operator) create(ctx context.Context) bool {
	if _, err := o.console().Up(ctx, migrations.UpOptions{To: 1}); err != nil {
		o.failf("create the stage: %v", err)
	}
	return !o.failed()
}

// position is what `status` tells an operator.
type position struct {
	step              int
	open, ready, back bool
}

func (o *operator) look(ctx context.Context) (p position) {
	asked := o.now()
	s, err := o.console().Status(ctx)
	if err != nil {
		o.failf("status: %v", err)
		return p
	}
	if p.step = s.Step; s.Migration != nil {
		m := s.Migration
		p.open, p.ready = true, m.Phase == migrations.PhaseReady
		if m.Mirror != nil {
			p.ready, p.back = m.Mirror.Ready, m.Mirror.Back
		}
	}
	if p.step == 1 && !p.open {
		o.locked(func() { o.notBegun = asked })
	}
	return p
}

// toward returns the command that takes the stage nearer to an ending, or none if it is there.
func (o *operator) toward(end ending, p position) command {
	switch {
	case o.data != nil && end == aborted && (p.open || p.step == 2):
		return abort
	case o.data != nil && end != aborted && p.step == 1:
		return apply
	case end == aborted && p.back:
		return switchBack
	case end == aborted && p.open, p.back, end == cutOver && p.step == 2 && p.open:
		return abort
	case end == aborted && p.step == 2:
		return back
	case end == aborted:
		return ""
	case p.step == 1 && !p.ready:
		return prepare
	case p.step == 1 && o.mirrored():
		return switchOver
	case p.step == 1:
		return cutover
	case end == contracted && (p.open || p.step < len(o.steps)):
		return contract
	}
	return ""
}

// wander runs commands under faults. Most lead somewhere, and the rest come in any order.
func (o *operator) wander(ctx context.Context) {
	d := o.d
	goals := pick(d, []ending{contracted}, []ending{contracted}, []ending{cutOver, aborted}, []ending{cutOver, aborted, contracted}, []ending{cutOver})
	anything := []command{prepare, apply, contract, cutover, back, abort, abort, verify, pause}
	if o.mirrored() {
		anything = append(anything, follow, reads, switchOver, switchBack)
	}
	disorder, mishaps := pick(d, 0, 0.15, 0.4), pick(d, 0, 0.3, 0.6)
	for range 12 {
		p := o.look(ctx)
		for len(goals) > 0 && o.toward(goals[0], p) == "" {
			goals = goals[1:]
		}
		if len(goals) == 0 || o.failed() || o.gaveUp.Load() {
			return
		}
		if p.step == 3 {
			goals = []ending{contracted}
		}
		c := o.toward(goals[0], p)
		switch {
		case c == "":
			return
		case o.forward:
		case d.chance(disorder):
			c = pick(d, anything...)
		case c == switchOver && d.chance(0.5):
			c = pick(d, follow, follow, reads)
		case c == contract && o.unending.Load() == 0:
			o.forward = d.chance(0.7)
		}
		o.start(ctx, c, d.chance(mishaps))
		o.stayAway()
		time.Sleep(d.spread(10*time.Millisecond, pick(d, 10*time.Second, 10*time.Second, 20*time.Minute)))
	}
}

// finish checks that the step ends once faults have stopped, and returns how.
func (o *operator) finish(ctx context.Context) ending {
	o.running.Wait()
	p := o.look(ctx)
	end := pick(o.d, cutOver, contracted)
	switch {
	case o.data != nil && !o.contracting && (p.step == 1 || !p.open): // A data step can be aborted until the next step begins.
		end = pick(o.d, cutOver, aborted)
	case p.step == 3 || o.forward || o.data != nil || o.totals == addedTotals: // Totals that are being filled have no way back.
		end = contracted
	case p.step == 1 && (!p.open || o.d.chance(0.5)):
		end = aborted
	}
	// Requests that are still on their way may spoil a few commands.
	const mostCommands = 10
	for n := 0; !o.failed() && !o.gaveUp.Load(); n++ {
		c := o.toward(end, p)
		if c == "" {
			break
		}
		if n == mostCommands {
			o.failf("faults have stopped, and %d commands later the step is not %s", n, end)
		}
		o.start(ctx, c, false)
		time.Sleep(time.Second << n)
		p = o.look(ctx)
	}
	o.count("runs " + string(end))
	return end
}

func (o *operator) verify(ctx context.Context) {
	_, err := o.console().Verify(ctx, migrations.VerifyOptions{})
	if found, ok := errors.AsType[design.Findings](err); ok {
		o.judgeFindings("the last verify", found)
	} else if err != nil {
		o.failf("the last verify: %v", err)
	}
}

// longestCommand is far more than any command needs: its settles, the longest stall, and a
// capped copy of which a third of the requests time out.
const longestCommand = 8 * time.Hour

// start runs a command, and returns when it has ended, or when the operator gives up on it.
func (o *operator) start(ctx context.Context, c command, mishap bool) {
	o.started++
	d := o.dice("command")
	p := &process{w: o.world, name: fmt.Sprint("runner", o.started), role: runnerRole}
	if d.chance(0.3) {
		o.disk = &disk{}
		o.locked(func() { o.changedMachines = true })
	}
	if c == switchOver || c == switchBack {
		o.stopForeign()
		o.locked(func() { o.switched = true })
	}
	if c == contract && o.gateways { // Their programs use the layout that the contract step removes.
		o.stopForeign()
	}
	living, interrupt := context.WithTimeout(ctx, longestCommand)
	left := make(chan struct{})
	leave := sync.OnceFunc(func() { close(left) })
	strike := o.mishap(d, p, interrupt, leave)
	// A mishap follows one of the runner's requests, since most of its time is waiting.
	var countdown atomic.Int64
	if mishap {
		most := time.Duration(300)
		if o.data != nil {
			most = 100
		}
		countdown.Store(int64(d.spread(3, most)))
	}
	p.sent = func(r wire.Request) {
		if !onLedger(r) && r.Op == "Scan" || r.Op == "BatchWriteItem" {
			o.stir(ctx, p.name, 10*o.rates.Latency)
		}
		if o.data != nil && !onLedger(r) && strings.Contains(r.Op, "Get") {
			o.stir(ctx, p.name, 3*o.rates.Latency) // Between a data step's read and its write.
		}
		if !onLedger(r) && r.Op == "TransactWriteItems" {
			o.forestall(ctx, r.Body)
		}
		if (r.Op != "UpdateItem" || !onLedger(r)) && countdown.Add(-1) == 0 {
			strike()
		}
	}
	config := o.config(p)
	if !o.calm {
		// A runner's clock that runs fast, or a store's that runs slow, shortens the runner's waits.
		config.Stage.Timing.Margin -= pick(d, 0, d.between(0, 2500*time.Millisecond))
		config.Stage.Timing.Landing -= pick(d, 0, d.between(0, 30*time.Second))
	}
	if o.workers {
		config.Fleet = &fleet{o, p.name, o.disk}
	}
	config.Events = o.watch(ctx, p, o.forward)
	run := o.invocation(d, c, mishap)
	o.unending.Add(1)
	o.running.Go(func() {
		defer leave()
		defer interrupt()
		defer o.unending.Add(-1)
		o.stir(ctx, "start", 5*time.Second)
		err := run(living, o.runner(config), p.name)
		o.notef("%s ends: %v", p.name, err)
		if errors.Is(living.Err(), context.DeadlineExceeded) {
			o.failf("%s did not end", p.name)
		} else if p.alive() {
			o.judgeEnd(ctx, p.name, err)
		}
		o.stir(ctx, "end", 40*time.Second)
	})
	<-left
}

// mishap returns what befalls a runner. The operator may go on to the next command while it lives.
func (o *operator) mishap(d dice, p *process, interrupt, leave func()) func() {
	after, stall := d.spread(time.Millisecond, pick(d, time.Second, time.Second, 20*time.Minute)), d.stall()
	strike := pick(d,
		func() { p.kill(); interrupt(); leave() },
		func() { p.kill(); interrupt(); leave() },
		func() { p.stall(stall); leave() },
		func() { p.stall(stall) },
		func() { o.notef("%s is interrupted", p.name); interrupt() },
		leave,
	)
	return func() {
		o.running.Go(func() {
			time.Sleep(after)
			strike()
		})
	}
}

// watch stirs the clients at each change of phase, and shortly before a wait ends.
func (o *operator) watch(ctx context.Context, p *process, forward bool) func(migrations.Event) {
	var last migrations.Event
	warned := false
	return func(e migrations.Event) {
		if e.Phase == migrations.PhaseSettle && e.SecondsLeft > 0 && e.SecondsLeft < 3 && !warned {
			warned = true
			o.stir(ctx, "settled", 4*time.Second)
		}
		if e.Phase == last.Phase && e.Step == last.Step && e.Pass == last.Pass || !p.alive() {
			return
		}
		last, warned = e, false
		o.notef("%s: step %d, %s", p.name, e.Step, e.Phase)
		o.count("phase " + string(e.Phase))
		if o.hurried && o.mirrored() && e.Phase == migrations.PhaseVerify {
			// The cap is for the copy. Under it, a mirror could never catch up with the writers.
			o.running.Go(func() { _ = o.console().SetLimits(context.WithoutCancel(ctx), migrations.Limits{}) }) // The runner may have ended.
		}
		if e.Step == 3 {
			o.locked(func() { o.contracting = true })
		}
		if forward && e.Step == 3 && o.unique && !o.mirrored() {
			o.locked(func() { o.contested = true })
		}
		o.stir(ctx, "phase", 40*time.Second)
	}
}

// invocation gives a command its options.
func (o *operator) invocation(d dice, c command, mishap bool) func(context.Context, *migrations.Runner, string) error {
	var limit time.Duration
	if c == follow {
		limit = d.between(10*time.Second, 3*time.Minute)
	} else if mishap && d.chance(0.2) {
		limit = d.spread(time.Second, 30*time.Minute)
	}
	accept, quick, rest := o.excused.Swap(false), d.chance(0.5), d.spread(time.Second, 5*time.Minute)
	hurry := o.hurry()
	has := func(flag string) bool { return strings.Contains(string(c), flag) }
	return func(ctx context.Context, r *migrations.Runner, name string) (err error) {
		o.notef("%s: %s (for %s, accept loss %t, no verify or close stream %t)", name, c, limit, accept, quick)
		o.count("command " + string(c))
		switch c {
		case prepare, apply, contract, follow:
			options := migrations.UpOptions{Hold: has("--hold"), Follow: has("--follow"), For: limit, Released: true, AcceptLoss: accept, Leave: hurry.leave}
			options.MaxWCU = hurry.maxWCU
			if has("--to") {
				options.To = 2
			}
			_, err = r.Up(ctx, options)
		case abort:
			_, err = r.Abort(ctx, migrations.AbortOptions{For: limit, AcceptLoss: accept, Leave: hurry.leave})
		case verify:
			// What an open step has yet to do shows as differences, and so does a mirror's lag.
			unfinished := func() bool {
				p := o.look(context.WithoutCancel(ctx))
				return p.open && (!p.ready || o.mirrored())
			}
			before := unfinished()
			if _, err = r.Verify(ctx, migrations.VerifyOptions{}); before || unfinished() {
				return nil
			}
		case pause:
			ctx, console := context.WithoutCancel(ctx), o.console()
			err = console.Pause(ctx)
			time.Sleep(rest)
			err = errors.Join(err, console.Resume(ctx))
		default:
			stopped := has("--writers-stopped")
			if quick && stopped {
				o.locked(func() { o.unfinishedSwitches++ })
				defer o.locked(func() {
					if err == nil {
						o.unfinishedSwitches--
					}
				})
			}
			_, err = r.Cutover(ctx, migrations.CutoverOptions{
				Back: has("--back"), Reads: has("--reads"), WritersStopped: stopped, For: limit, AcceptLoss: accept,
				NoVerify: quick && c == cutover, CloseStream: quick && stopped,
			})
		}
		return err
	}
}

// judgeEnd fails the run for a refusal that nothing in it gives cause for.
func (o *operator) judgeEnd(ctx context.Context, name string, err error) {
	if found, ok := errors.AsType[design.Findings](err); ok {
		o.judgeFindings(name, found)
	}
	if waiting, ok := errors.AsType[*migrations.WaitingError](err); ok && waiting.For == migrations.AwaitOwner {
		o.enableStreams(ctx)
	} else if ok && waiting.For == migrations.AwaitTime {
		o.count("waits left")
		o.leftUntil.Store(int64(waiting.Until.Sub(o.began) - o.ahead))
	}
}

// enableStreams is what the operator is told to do if a table's stream is gone.
func (o *operator) enableStreams(ctx context.Context) {
	o.count("streams enabled by hand")
	for _, table := range []string{o.before.table, o.after.table} {
		// DynamoDB refuses this for the table that has a stream.
		_, _ = o.direct.UpdateTable(ctx, &dynamodb.UpdateTableInput{
			TableName: &table, StreamSpecification: &types.StreamSpecification{StreamEnabled: new(true), StreamViewType: types.StreamViewTypeNewAndOldImages},
		})
	}
}

// outOfTurn holds the findings that only say that a command does not fit where the stage is.
var outOfTurn = []string{"no-way-back", "step-cut-over", "no-mirror"}

func (o *operator) judgeFindings(name string, found design.Findings) {
	var late lateness
	var strays bool
	o.locked(func() { late, strays = o.lateness, o.hasStrays() })
	recent := func(at time.Duration) bool { return at > 0 && o.now()-at < 10*time.Minute }
	for _, f := range found {
		switch {
		case f.Warning || slices.Contains(outOfTurn, f.Code):
			continue
		case strays && slices.Contains([]string{"writer-bypass", "item-differs", "item-missing", "item-extra"}, f.Code):
			// On a quick stage, an unacknowledged write that lands late looks like one around the store.
			o.gaveUp.Store(true)
		case f.Code == "run-too-short":
			// Each command here has a time limit of its own, or none, so a later one finishes.
		case f.Code == "pass-lost" && late.changedMachines:
			// The same, for a runner that lacks the files of the one before it.
		case f.Code == "seal-missing" && late.unfinishedSwitches > 0:
			// Nothing can show a later write to the side that was left. The oracle still requires every acknowledged write to be there.
			o.excused.Store(true)
		case f.Code == "late-write" && late.switched && late.lastLateWrite > 0:
			// A store's request that is delayed past a switch lands on the side that stores have left.
			// The oracle still requires every acknowledged write to be there.
			o.excused.Store(true)
		case f.Code == "stream-unwatched" && late.closedLate:
			// DynamoDB takes no condition on UpdateTable, so a late request of --close-stream disables the next stream.
			o.excused.Store(true)
		case f.Code == "names-disagree" && late.movedDispute:
			// The store kept both values, and the new key's stream has no record of which came last. Here the old name is always right.
			o.excused.Store(true)
		case (f.Code == "names-disagree" || f.Code == "late-write") && recent(late.streamsLagUntil):
			// A stream holds back the record that explains a change. The finding must clear without --accept-loss.
		case f.Code == "writers-active" && recent(max(late.lastLateWrite, late.streamsLagUntil, late.lastEmptyPage)):
			// A late request, or a record that a stream held back, looks like a writer. The command is run again.
		default:
			o.failf("%s refused with %s: %s %v", name, f.Code, f.Message, f.Keys)
			continue
		}
		o.count("excused " + f.Code)
	}
}
