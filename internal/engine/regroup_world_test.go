package engine_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/google/go-cmp/cmp"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

// An order with a list of items, and the same as a head with lines. One pair of functions
// serves a split of the order, and a merge of the head and the lines.

type (
	item struct {
		SKU   string `dynamodbav:"sku"`
		Count int    `dynamodbav:"count"`
	}
	// bareOrder, bareHead and bareLine are the functions' structs.
	bareOrder struct {
		ID    string `dynamodbav:"id"`
		Note  string `dynamodbav:"note"`
		Items []item `dynamodbav:"items"`
	}
	bareHead struct {
		ID   string `dynamodbav:"id"`
		Note string `dynamodbav:"note"`
	}
	bareLine struct {
		Order string `dynamodbav:"order"`
		item
	}
	parts struct {
		Head  bareHead   `keyshift:"head"`
		Lines []bareLine `keyshift:"line,id=order"`
	}

	order struct {
		bareOrder
		Version int `dynamodbav:"version"`
	}
	line struct {
		bareLine
		Version int       `dynamodbav:"version"`
		Updated time.Time `dynamodbav:"updated"`
	}
	idKey struct {
		ID string `dynamodbav:"id"`
	}
	orderRef struct {
		Order string `dynamodbav:"order"`
	}
	skuRef struct {
		SKU string `dynamodbav:"sku"`
	}
	lineKey struct {
		Order string `dynamodbav:"order"`
		SKU   string `dynamodbav:"sku"`
	}
)

func split(o bareOrder) (parts, error) {
	p := parts{Head: bareHead{o.ID, o.Note}}
	for _, one := range o.Items {
		p.Lines = append(p.Lines, bareLine{o.ID, one})
	}
	return p, nil
}

func join(p parts) (bareOrder, error) {
	o := bareOrder{ID: p.Head.ID, Note: p.Head.Note}
	for _, one := range p.Lines {
		o.Items = append(o.Items, one.item)
	}
	return o, nil
}

var orderParts = design.NewParts("order_parts", split, join)

// wholeApp and partsApp are the releases on the two sides.
type wholeApp struct {
	model  *ap.Model
	orders *ap.Entity[order, idKey]
}

func newWholeApp(options ...ap.ModelOption) wholeApp {
	m := ap.NewModel("shop", options...)
	return wholeApp{m, ap.NewEntity[order, idKey](m.Table("shop", ap.Key(ap.S("pk"), ap.S("sk"))), "order", ap.Version("version"))}
}

type partsApp struct {
	model *ap.Model
	heads *ap.Entity[bareHead, idKey]
	lines *ap.Entity[line, lineKey]
	// bySKU reads the second copy of each line.
	bySKU *ap.Query[line, skuRef, string]
}

func newPartsApp(options ...ap.ModelOption) partsApp {
	a := partsApp{model: ap.NewModel("shop", options...)}
	table := a.model.Table("shop", ap.Key(ap.S("pk"), ap.S("sk")))
	a.heads = ap.NewEntity[bareHead, idKey](table, "head")
	a.lines = ap.NewEntity[line, lineKey](table, "line", ap.Version("version"), ap.Updated("updated"),
		ap.Copy("", ap.Template("pk", "O#{order}"), ap.Template("sk", "L#{sku}")), ap.Copy("by_sku", ap.Template("pk", "S#{sku}"), ap.Template("sk", "O#{order}")))
	ap.NewQuery[orderRef, string](a.lines, "order_lines", ap.OrderBy("sku"), ap.Consistent())
	a.bySKU = ap.NewQuery[skuRef, string](a.lines, "sku_lines", ap.OrderBy("order"))
	return a
}

// world is a stage at step 1. Step 2 splits or merges, and step 3 contracts.
type world struct {
	t      *testing.T
	merge  bool
	config migrations.Config
	runner *migrations.Runner
	proxy  *faults.Proxy
	wholeApp
	partsApp
	wholeDB, partsDB *store.DB
}

func newWorld(t *testing.T, merge bool, seed uint64) *world {
	t.Helper()
	w := &world{t: t, merge: merge, proxy: emulatortest.Proxy(t, faults.Options{Seed: seed})}
	w.wholeApp, w.partsApp = newWholeApp(ap.Link(orderParts)), newPartsApp(ap.Split(orderParts, "order"))
	older, newer := w.wholeApp.model, w.partsApp.model
	if merge {
		w.wholeApp, w.partsApp = newWholeApp(ap.Merge(orderParts, "order")), newPartsApp(ap.Link(orderParts))
		older, newer = w.partsApp.model, w.wholeApp.model
	}
	h := testkit.Next(t, newer, testkit.Next(t, older, nil, ap.NextOptions{}), ap.NextOptions{})
	w.config = migrations.Config{
		History: testkit.Next(t, newer, h, ap.NextOptions{Contract: true}), Transforms: newer.Transforms(),
		Stage: testkit.LocalStage(t), AWS: w.proxy.Config(), WorkDir: t.TempDir(),
	}
	w.runner = testkit.Must(migrations.New(w.config))(t)
	testkit.OK(t, w.up(1, false))
	w.wholeDB, w.partsDB = w.open(w.wholeApp.model), w.open(w.partsApp.model)
	return w
}

// bothWays runs a test as a split and as a merge.
func bothWays(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	for name, merge := range map[string]bool{"split": false, "merge": true} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) { test(t, newWorld(t, merge, 1)) })
		})
	}
}

func (w *world) open(m *ap.Model) *store.DB {
	client := dynamodb.NewFromConfig(w.proxy.Config(), func(o *dynamodb.Options) {
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter, o.MaxBackoff = 20, ratelimit.None, 10*time.Millisecond
		})
	})
	return testkit.Must(store.Open(w.t.Context(), client, m, w.config.Stage))(w.t)
}

// up returns nil if it stops only because it holds the cutover.
func (w *world) up(to int, hold bool) error {
	_, err := w.runner.Up(w.t.Context(), migrations.UpOptions{To: to, Hold: hold, Released: true})
	if waiting, ok := errors.AsType[*migrations.WaitingError](err); ok && waiting.For == migrations.AwaitCutover {
		return nil
	}
	return w.followed(err)
}

func (w *world) cutover(back bool) error {
	_, err := w.runner.Cutover(w.t.Context(), migrations.CutoverOptions{Back: back})
	return w.followed(err)
}

func (w *world) abort() error {
	_, err := w.runner.Abort(w.t.Context(), migrations.AbortOptions{})
	return w.followed(err)
}

func (w *world) verify() error {
	_, err := w.runner.Verify(w.t.Context(), migrations.VerifyOptions{})
	return err
}

// followed returns err once the stores have met the new route.
func (w *world) followed(err error) error {
	time.Sleep(2 * w.config.Stage.Waits().RouteLease)
	return err
}

// create stores a new order through one of the releases.
func (w *world) create(ctx context.Context, asWhole bool, o bareOrder) error {
	if asWhole {
		return store.Of(w.wholeDB, w.orders).Put(ctx, order{bareOrder: o})
	}
	ops := []store.Op{store.Put(w.heads, bareHead{o.ID, o.Note}, store.IfAbsent())}
	for _, one := range o.Items {
		ops = append(ops, store.Put(w.lines, line{bareLine: bareLine{o.ID, one}}))
	}
	return w.partsDB.Transact(ctx, ops...)
}

// seed stores orders through the old release.
func (w *world) seed(orders ...bareOrder) {
	w.t.Helper()
	for _, o := range orders {
		testkit.OK(w.t, w.create(w.t.Context(), !w.merge, o))
	}
}

func (w *world) table() string { return w.config.Stage.Prefix + "shop" }

// facts has the note of each order under its ID, and the count of each item under "ID/SKU".
type facts map[string]string

func factsOf(orders ...bareOrder) facts {
	all := facts{}
	for _, o := range orders {
		all[o.ID] = o.Note
		for _, one := range o.Items {
			all[o.ID+"/"+one.SKU] = strconv.Itoa(one.Count)
		}
	}
	return all
}

// stored reads what each side says from the table itself, with no part of Keyshift. It knows
// the kinds of item by their attributes, and fails unless each line has two equal copies.
func (w *world) stored() (wholes, parts facts) {
	w.t.Helper()
	wholes, parts = facts{}, facts{}
	copies := map[line]int{}
	for _, raw := range testkit.Items(w.t, emulatortest.Client(w.t), w.table()) {
		var o bareOrder
		var l line
		testkit.OK(w.t, errors.Join(attributevalue.UnmarshalMap(raw, &o), attributevalue.UnmarshalMap(raw, &l)))
		switch {
		case l.SKU != "":
			parts[l.Order+"/"+l.SKU] = strconv.Itoa(l.Count)
			copies[l]++
		case l.Version > 0:
			maps.Copy(wholes, factsOf(o))
		default:
			parts[o.ID] = o.Note
		}
	}
	for l, n := range copies {
		if n != 2 {
			w.t.Fatalf("%+v has %d copies", l, n)
		}
	}
	return wholes, parts
}

// holds checks the old side and the new side.
func (w *world) holds(older, newer facts) {
	w.t.Helper()
	gotOlder, gotNewer := w.stored()
	if w.merge {
		gotOlder, gotNewer = gotNewer, gotOlder
	}
	if diff := cmp.Diff([]facts{older, newer}, []facts{gotOlder, gotNewer}); diff != "" {
		w.t.Fatalf("the old and new sides (-want +got):\n%s", diff)
	}
}

// edit changes items as a foreign writer would. It deletes those for which change returns nil.
func (w *world) edit(change func(design.Item) design.Item) {
	client := emulatortest.Client(w.t)
	for _, raw := range testkit.Items(w.t, client, w.table()) {
		key := design.Item{"pk": raw["pk"], "sk": raw["sk"]}
		if next := change(raw); next != nil {
			testkit.Put(w.t, client, w.table(), next)
		} else {
			testkit.Must(client.DeleteItem(w.t.Context(), &dynamodb.DeleteItemInput{TableName: new(w.table()), Key: key}))(w.t)
		}
	}
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func is(t *testing.T, err, want error, words string) {
	t.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got the error %v, want %v with %q", err, want, words)
	}
}

func refused(t *testing.T, err error, code, words string) {
	t.Helper()
	found, _ := errors.AsType[design.Findings](err)
	if !slices.ContainsFunc(found, func(f design.Finding) bool { return f.Code == code && strings.Contains(f.Message, words) }) {
		t.Fatalf("got the error %v, want the finding %s with %q", err, code, words)
	}
}
