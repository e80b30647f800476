package keyshifttest

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

// MigrationKeepsWrites takes one step of the history through start, kill, resume,
// cutover, back and cutover on the emulator, while stores keep writing and
// deleting the given records. After each of those, every record must read as it
// was last acknowledged, and the stage must verify.
//
// For a split or a merge, give records of the old entities, from a model that links the
// function. Verifying then shows that each is split and joined without loss.
//
// A contract step has no way back, so it is only started, killed and resumed,
// after the step before it. Every writer is a store, even in a mirror. Under
// testing/synctest the stage's waits cost nothing; otherwise they take about 15 seconds.
func MigrationKeepsWrites(t testing.TB, model *ap.Model, history fs.FS, step int, records ...Traffic) {
	t.Helper()
	h := read(t, history)
	if step < 2 || step > len(h) || len(records) == 0 {
		t.Fatalf("name a step from 2 to %d, and give it some Records", len(h))
	}
	d := &drill{step: h.Step(step), config: migrations.Config{
		History: h, Transforms: model.Transforms(), AWS: emulatortest.Config(t), WorkDir: t.TempDir(),
		Stage: testkit.LocalStage(t),
	}}
	d.proxy = emulatortest.Proxy(t, faults.Options{})
	if err := d.prepare(t.Context(), t, records); err != nil {
		t.Fatalf("before step %s: %v", d.step.ID(), err)
	}
	for _, a := range d.acts() {
		if err := d.perform(t.Context(), a); err != nil {
			t.Fatalf("step %s, %s: %v", d.step.ID(), a.name, err)
		}
	}
}

// drill is one run of a step under writes.
type drill struct {
	step    *design.Step
	config  migrations.Config
	runner  *migrations.Runner
	proxy   *faults.Proxy
	writers []writer
	// mirrored says that the latest cutover was that of a mirror.
	mirrored bool
}

// act is one thing that an operator does.
type act struct {
	name string
	do   func(context.Context) error
	// whole says that it leaves nothing half done, so the stage must verify afterwards.
	whole bool
}

func (d *drill) acts() []act {
	resume := act{"resume", func(ctx context.Context) error { return d.up(ctx, d.runner) }, true}
	acts := []act{{"start and kill", d.kill, false}, resume}
	if d.step.Contract {
		return acts
	}
	forward := act{"cutover", func(ctx context.Context) error { return d.cutover(ctx, false) }, true}
	back := act{"back", func(ctx context.Context) error {
		if err := d.cutover(ctx, true); err != nil {
			return err
		}
		return resume.do(ctx) // A mirror that went back is not ready until it has caught up.
	}, true}
	return append(acts, forward, back, forward)
}

// prepare brings a stage with records to the step before.
func (d *drill) prepare(ctx context.Context, t testing.TB, records []Traffic) (err error) {
	if d.runner, err = migrations.New(d.config); err != nil {
		return err
	}
	first := d.step.Number - 1
	if d.step.Contract {
		first = max(1, first-1) // so that there is something to remove
	}
	if _, err := d.runner.Up(ctx, migrations.UpOptions{To: first}); err != nil {
		return err
	}
	for i, r := range records {
		db, err := store.Open(ctx, emulatortest.Client(t), r.model, d.config.Stage)
		if err != nil {
			return err
		}
		w := r.open(db, rand.New(rand.NewPCG(uint64(i), 0)), d.roleOf)
		if err := w.fill(ctx); err != nil {
			return err
		}
		d.writers = append(d.writers, w)
	}
	if _, err = d.runner.Up(ctx, migrations.UpOptions{To: d.step.Number - 1, Released: true}); awaitsCutover(err) {
		return d.cutover(ctx, false)
	}
	return err
}

// roleOf says how the step limits the writes of an entity.
func (d *drill) roleOf(entity string) (r role) {
	for _, s := range []*design.Step{d.config.History.Step(d.step.Number - 1), d.step} {
		e, group := s.Design.Entity(entity), s.Design.Regrouping(entity)
		r.optional = r.optional || e == nil || e.Retired && group == nil
		r.part = r.part || group != nil && group.Whole != entity
	}
	return r
}

// perform does an act under writes, and then checks the records.
func (d *drill) perform(ctx context.Context, a act) error {
	group, running := errgroup.WithContext(ctx)
	var over atomic.Bool
	for _, w := range d.writers {
		group.Go(func() error {
			for !over.Load() {
				if err := w.write(running); err != nil {
					return err
				}
				time.Sleep(20 * time.Millisecond)
			}
			return nil
		})
	}
	group.Go(func() error {
		defer over.Store(true)
		err := a.do(running)
		time.Sleep(d.config.Stage.Waits().RouteLease) // so that the stores meet the new route
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	for _, w := range d.writers {
		if err := w.check(ctx); err != nil {
			return err
		}
	}
	if !a.whole {
		return nil
	}
	return d.verify(ctx)
}

// verify skips a mirror that nobody follows, which is behind by design.
func (d *drill) verify(ctx context.Context) error {
	status, err := d.runner.Status(ctx)
	if err == nil && (status.Migration == nil || status.Migration.Kind != migrations.KindMirror) {
		_, err = d.runner.Verify(ctx, migrations.VerifyOptions{})
	}
	return err
}

// kill cuts a runner off once its first write of items has landed. It saves no
// checkpoint and keeps its lease, as after SIGKILL.
func (d *drill) kill(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var dead atomic.Bool
	ledger := d.config.Stage.LedgerName(d.step.Design.Model)
	d.proxy.On(faults.Match{When: func(faults.Request) bool { return dead.Load() }}, faults.Fail("AccessDeniedException", "killed"))
	d.proxy.On(faults.Match{When: func(r faults.Request) bool { return r.Writes() && !slices.Equal(r.Tables, []string{ledger}) }},
		faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			next(r)
			dead.Store(true)
			cancel()
			return faults.Reply{}
		}))
	config := d.config
	config.AWS = d.proxy.Config()
	doomed, err := migrations.New(config)
	if err == nil {
		err = d.up(ctx, doomed)
	}
	if dead.Load() {
		return nil
	}
	return err // The step writes no item.
}

func (d *drill) up(ctx context.Context, r *migrations.Runner) error {
	_, err := r.Up(ctx, migrations.UpOptions{To: d.step.Number, Hold: !d.step.Contract, Released: true})
	if awaitsCutover(err) {
		return nil
	}
	return err
}

func awaitsCutover(err error) bool {
	waiting, ok := errors.AsType[*migrations.WaitingError](err)
	return ok && waiting.For == migrations.AwaitCutover
}

func (d *drill) cutover(ctx context.Context, back bool) error {
	status, err := d.runner.Status(ctx)
	if err != nil {
		return err
	}
	if status.Migration != nil {
		d.mirrored = status.Migration.Kind == migrations.KindMirror
	}
	_, err = d.runner.Cutover(ctx, migrations.CutoverOptions{Back: back, WritersStopped: d.mirrored})
	return err
}
