package datastep_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

type product struct {
	Shelf  string `dynamodbav:"shelf"`
	Place  int    `dynamodbav:"place"`
	Name   string `dynamodbav:"name"`
	Lower  string `dynamodbav:"lower"`
	Price  int    `dynamodbav:"price"`
	Stock  int    `dynamodbav:"stock"`
	Note   []byte `dynamodbav:"note,omitempty"`
	Secret string `dynamodbav:"secret,omitempty"`
}

type productKey struct {
	Shelf string `dynamodbav:"shelf"`
	Place int    `dynamodbav:"place"`
}

func (p product) key() productKey { return productKey{p.Shelf, p.Place} }

type products = *ap.Entity[product, productKey]

func nth(i int) product {
	name := fmt.Sprintf("P%04d", i)
	return product{Shelf: fmt.Sprint("s", i%7), Place: i / 7, Name: name, Lower: strings.ToLower(name), Price: i + 1}
}

func inCents(_ context.Context, p *product) error {
	p.Price *= 100
	return nil
}

// world is a stage at step 1 with some products. Each has copies that are keyed by its name, which makes that unique.
type world struct {
	*testing.T
	model    *ap.Model
	entity   products
	config   migrations.Config
	client   *dynamodb.Client
	proxy    *faults.Proxy
	products store.Records[product, productKey]
}

// simulate runs a test in a world of so many products, whose history ends with the steps that declare adds.
func simulate(t *testing.T, count int, declare func(products), test func(*world)) {
	t.Helper()
	emulatortest.Simulate(t, func(t *testing.T) {
		w := &world{T: t, model: ap.NewModel("shop"), client: emulatortest.Client(t), proxy: emulatortest.Proxy(t, faults.Options{})}
		w.entity = ap.NewEntity[product, productKey](w.model.Table("shop"), "product", ap.Computed(design.Lower("name", "lower")), ap.Sensitive("secret"))
		ap.NewQuery[struct {
			Label string `dynamodbav:"label"`
		}, struct{}](w.entity, "by_label", ap.AnyOf("label", "name", "lower"), ap.OneRequest(), ap.Unique())
		declare(w.entity)
		w.config = migrations.Config{AWS: w.proxy.Config(), WorkDir: t.TempDir(), Stage: testkit.LocalStage(t)}
		w.freeze(ap.NextOptions{})
		testkit.Must(w.runner().Up(t.Context(), migrations.UpOptions{To: 1}))(t)
		w.products = store.Of(testkit.Must(store.Open(t.Context(), w.client, w.model, w.config.Stage))(t), w.entity).Consistent()
		for i := range count {
			testkit.OK(t, w.products.Put(t.Context(), nth(i)))
		}
		test(w)
	})
}

func (w *world) freeze(o ap.NextOptions) {
	w.config.History, w.config.Transforms = testkit.Next(w, w.model, w.config.History, o), w.model.Transforms()
}

func (w *world) runner() *migrations.Runner { return testkit.Must(migrations.New(w.config))(w) }

func (w *world) up() (*migrations.Result, error) {
	return w.runner().Up(w.Context(), migrations.UpOptions{})
}

func (w *world) mustUp() *migrations.Result {
	w.Helper()
	return testkit.Must(w.up())(w)
}

func (w *world) abort() *migrations.Result {
	w.Helper()
	return testkit.Must(w.runner().Abort(w.Context(), migrations.AbortOptions{}))(w)
}

func (w *world) table() string {
	return w.config.Stage.TableName(&w.config.History[0].Design.Tables[0])
}

// stored reads the products with the plain SDK, by name. It fails unless each has all its copies, and they are equal.
func (w *world) stored() map[string]product {
	w.Helper()
	all, copies := map[string]product{}, map[string]int{}
	for _, item := range testkit.Items(w, w.client, w.table()) {
		var p product
		testkit.OK(w, attributevalue.UnmarshalMap(item, &p))
		if other, ok := all[p.Name]; ok && !reflect.DeepEqual(other, p) {
			w.Fatalf("the copies of %s differ", p.Name)
		}
		all[p.Name], copies[p.Name] = p, copies[p.Name]+1
	}
	for name, n := range copies {
		if n != len(w.config.History[0].Design.Entities[0].Layout.Copies) || n < 2 {
			w.Fatalf("%s has %d items", name, n)
		}
	}
	return all
}

// want fails unless the table holds what edit makes of the first count products. It leaves out those
// for which edit returns false.
func (w *world) want(count int, edit func(i int, p *product) bool) {
	w.Helper()
	got := w.stored()
	for i := range count {
		p := nth(i)
		if edit != nil && !edit(i, &p) {
			continue
		}
		if !reflect.DeepEqual(got[p.Name], p) {
			w.Fatalf("product %d is %.200v, want %.200v", i, fmt.Sprint(got[p.Name]), fmt.Sprint(p))
		}
		delete(got, p.Name)
	}
	if len(got) > 0 {
		w.Fatalf("the table also has %v", slices.Sorted(maps.Keys(got)))
	}
}

func times100(_ int, p *product) bool {
	p.Price *= 100
	return true
}

// dataItems counts what data steps keep in the ledger.
func (w *world) dataItems() (n int) {
	for _, item := range testkit.Items(w, w.client, w.config.Stage.LedgerName("shop")) {
		if pk, _ := design.ValueOf(item["pk"]); strings.HasPrefix(pk.Text, "data") || strings.HasPrefix(pk.Text, "moves") {
			n++
		}
	}
	return n
}

// killed runs a command until it has sent so many writes, and then cuts it off, as SIGKILL would.
// It reports whether the command got to its end first.
func (w *world) killed(writes int64, command func(context.Context, *migrations.Runner) error) bool {
	w.Helper()
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	var sent atomic.Int64
	doomed, config := faults.Wrap(w.proxy.Service(), faults.Options{}), w.config
	defer doomed.Close()
	doomed.On(faults.Match{When: func(r faults.Request) bool {
		if r.Writes() && r.Contains(`"data`) {
			sent.Add(1)
		}
		return sent.Load() > writes
	}}, faults.Func(func(faults.Request, func(faults.Request) faults.Reply) faults.Reply {
		cancel()
		return faults.Reply{}
	}))
	config.AWS = doomed.Config()
	err := command(ctx, testkit.Must(migrations.New(config))(w))
	if sent.Load() <= writes {
		testkit.OK(w, err)
	}
	return sent.Load() <= writes
}

func up(ctx context.Context, r *migrations.Runner) error {
	_, err := r.Up(ctx, migrations.UpOptions{})
	return err
}

func abort(ctx context.Context, r *migrations.Runner) error {
	_, err := r.Abort(ctx, migrations.AbortOptions{})
	return err
}

// untilDone kills a command again and again, until it gets to its end.
func (w *world) untilDone(writes int64, command func(context.Context, *migrations.Runner) error) {
	w.Helper()
	kills := 0
	for !w.killed(writes+int64(kills), command) {
		kills++
	}
	if kills == 0 {
		w.Fatal("the command was never killed")
	}
}

// named returns the keys in the findings with a code.
func named(found design.Findings, code string) (keys []string) {
	for _, f := range found {
		if f.Code == code {
			keys = append(keys, f.Keys[0].String())
		}
	}
	return keys
}

func (w *world) refusal(err error) design.Findings {
	w.Helper()
	found, ok := errors.AsType[design.Findings](err)
	if !ok {
		w.Fatalf("got %v, want findings", err)
	}
	return found
}
