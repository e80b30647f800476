package keyshifttest

import (
	"context"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

// DataStepGives tests a rewrite, a purge or a seed on the emulator. It stores the given records
// in a stage at the step before, starts the step, kills it and resumes it. The entity must then
// have exactly the wanted records, and after an abort those that it had before.
//
// Order, versions and timestamps do not count, and computed fields may be left out. The stage
// also holds the records of earlier seeds, and any others that the step's function looks up.
func DataStepGives[T, K any](t testing.TB, step *ap.DataStep[T, K], history fs.FS, given, want []T, others ...Traffic) {
	t.Helper()
	h, entity := read(t, history), step.Entity()
	at := slices.IndexFunc(h, func(s *design.Step) bool { return s.Data != nil && s.Data.ID == step.ID() })
	if at < 0 {
		t.Fatalf("the history has no data step %q: run `new NAME`", step.ID())
	}
	d := &drill{step: h[at], proxy: emulatortest.Proxy(t, faults.Options{}), config: migrations.Config{
		History: h, Transforms: entity.Model().Transforms(), AWS: emulatortest.Config(t), WorkDir: t.TempDir(), Stage: testkit.LocalStage(t),
	}}
	if len(given) > 0 {
		others = append(slices.Clip(others), Records(entity, given...))
	}
	if err := d.prepare(t.Context(), t, others); err != nil {
		t.Fatalf("before step %s: %v", d.step.ID(), err)
	}
	db, err := store.Open(t.Context(), emulatortest.Client(t), entity.Model(), d.config.Stage)
	if err == nil {
		err = dataDrill[T, K]{d, store.Of(db, entity).Consistent(), decl.Of(entity.Model(), &d.step.Design).Entity(entity.ID())}.run(t.Context(), want)
	}
	if err != nil {
		t.Fatalf("step %s: %v", d.step.ID(), err)
	}
}

// dataDrill is one run of a data step, and of its abort.
type dataDrill[T, K any] struct {
	*drill
	records store.Records[T, K]
	entity  *decl.Entity
}

func (d dataDrill[T, K]) run(ctx context.Context, want []T) error {
	before, err := d.stored(ctx)
	if err != nil {
		return err
	}
	if err := d.kill(ctx); err != nil {
		return err
	}
	if err := d.up(ctx, d.runner); err != nil {
		return err
	}
	if err := d.expect(ctx, "afterwards", want); err != nil {
		return err
	}
	if _, err := d.runner.Abort(ctx, migrations.AbortOptions{}); err != nil {
		return err
	}
	return d.expect(ctx, "after its abort", before)
}

func (d dataDrill[T, K]) stored(ctx context.Context) (all []T, _ error) {
	for record, err := range d.records.Scan().All(ctx) {
		if err != nil {
			return nil, err
		}
		all = append(all, record)
	}
	return all, nil
}

// expect fails unless the stage verifies, and has exactly these records.
func (d dataDrill[T, K]) expect(ctx context.Context, when string, want []T) error {
	got, err := d.stored(ctx)
	if err != nil {
		return err
	}
	surplus := map[string]int{}
	for i, record := range slices.Concat(got, want) {
		text, err := d.show(record)
		if err != nil {
			return err
		}
		if i < len(got) {
			surplus[text]++
		} else {
			surplus[text]--
		}
	}
	var lines []string
	for text, n := range surplus {
		if n > 0 {
			lines = append(lines, "has   "+text)
		} else if n < 0 {
			lines = append(lines, "lacks "+text)
		}
	}
	if slices.Sort(lines); lines != nil {
		return fmt.Errorf("%s, %s\n%s", when, d.entity.ID, strings.Join(lines, "\n"))
	}
	return d.verify(ctx)
}

// show returns a record as DynamoDB JSON, with its fills applied, and without what every write changes.
func (d dataDrill[T, K]) show(record T) (string, error) {
	e := d.step.Design.Entity(d.entity.ID)
	item, err := d.entity.Encoding(d.entity.Type).Encode(reflect.ValueOf(&record).Elem())
	if err == nil {
		item, _, err = d.config.Transforms.Write(e, item, nil)
	}
	if err != nil {
		return "", err
	}
	for _, name := range []string{d.entity.Version, d.entity.Created, d.entity.Updated} {
		delete(item, name)
	}
	for name, v := range item {
		if members := ddb.Members(v); members != nil {
			item[name] = ddb.SetOf(members)
		}
	}
	text, err := wire.Marshal(item)
	return string(text), err
}
