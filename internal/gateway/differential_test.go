package gateway_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/spoken"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

type object = map[string]any

func s(text string) types.AttributeValue { return &types.AttributeValueMemberS{Value: text} }
func n(number int) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: fmt.Sprint(number)}
}

// program makes random requests in one layout. It uses the codec only to spell the keys of its items.
type program struct {
	*rand.Rand
	codec  *codec.Codec
	tokens int
}

func (p *program) pick(options ...string) string { return options[p.IntN(len(options))] }

// item returns a random item, its key and its table. Few keys are possible, so requests meet each other's items.
func (p *program) item() (item, key wire.Item, table string) {
	form, id := cmp.Or(p.codec.Entity("order"), p.codec.Entity("purchase")).Forms[0], p.pick("1", "2", "3", "4")
	if p.IntN(6) == 0 {
		form = p.codec.Entity("shop").Forms[0]
	}
	all := design.Item{
		"shop": s(p.pick("a", "b")), "id": s(id), "city": s(p.pick("Oslo", "Lima")), "buyer": s(p.pick("x", "y")), "seller": s(p.pick("v", "w")),
		"name": s(p.pick("Pen", "Ink")), "title": s(p.pick("Pen", "Ink")), "size": n(p.IntN(4)), "grams": n(1000 * p.IntN(4)),
		"sizeText": s(p.pick("1", "2")), "tags": &types.AttributeValueMemberSS{Value: []string{p.pick("red", "blue"), p.pick("new", "used")}},
		"until": n(int(time.Now().Unix()) + 3600*(p.IntN(2)*20-1)), // Half of them have expired, and are not deleted yet.
	}
	// While both layouts are kept, two records cannot differ only in a field that one of the keys lacks.
	if slices.Contains(form.Layout.Key, "city") {
		in := p.pick("Oslo", "Lima")
		all["city"], all["id"] = s(in), s(in+id)
	}
	record := design.Item{"note": s(p.pick("m", "n"))}
	for _, f := range form.Entity.Fields {
		ddb.Assign(record, f.Name, cmp.Or(all[f.Name], record[f.Name]))
	}
	if form.Entity.Field("search") != nil {
		record["search"] = s(strings.ToLower(all["name"].(*types.AttributeValueMemberS).Value))
	}
	made, err := form.Encode(record)
	if err != nil {
		panic(err)
	}
	return made, form.Table.Key(made), form.Table.Name
}

// write returns the kind and the parameters of a random write.
func (p *program) write() (kind string, in object) {
	item, key, table := p.item()
	names, values := map[string]string{}, wire.Item{}
	in = object{"TableName": table, "Key": key}
	condition := p.pick("", "", "attribute_exists(pk)", "attribute_not_exists(pk)", "note = :c", "attribute_not_exists(lease)", "begins_with(gsi1pk, :c) OR hits > size(note)")
	switch kind = p.pick("Put", "Put", "Update", "Update", "Update", "Delete"); {
	case kind == "Put":
		in["Item"] = item
		delete(in, "Key")
	case kind == "Update" && p.IntN(2) == 0: // An upsert sets every field, and the keys of the index with them.
		var sets []string
		for i, name := range slices.Sorted(maps.Keys(item)) {
			if key[name] == nil {
				names[fmt.Sprint("#", i)], values[fmt.Sprint(":", i)] = name, item[name]
				sets = append(sets, fmt.Sprintf("#%d = :%[1]d", i))
			}
		}
		in["UpdateExpression"] = "SET " + strings.Join(sets, ", ")
	case kind == "Update":
		update := p.pick("ADD hits :1", "SET lease = :1", "REMOVE lease ADD hits :1", "SET hits = hits + :1", "SET note = if_not_exists(lease, :1)", "ADD note :1")
		in["UpdateExpression"], values[":1"] = update, n(1)
		condition = strings.TrimSuffix("attribute_exists(sk) AND ("+condition+")", " AND ()")
	}
	if strings.Contains(condition, ":c") {
		values[":c"] = s(p.pick("m", "order#O"))
	}
	if condition != "" {
		in["ConditionExpression"], in["ReturnValuesOnConditionCheckFailure"] = condition, p.pick("NONE", "ALL_OLD")
	}
	if len(names) > 0 {
		in["ExpressionAttributeNames"] = names
	}
	if len(values) > 0 {
		in["ExpressionAttributeValues"] = values
	}
	return kind, in
}

func (p *program) get() object {
	_, key, table := p.item()
	in := object{"TableName": table, "Key": key}
	if p.IntN(2) == 0 {
		in["ProjectionExpression"] = p.pick("note, hits", "title, grams, gsi2pk", "pk")
	}
	return in
}

func (p *program) search() (op string, in object) {
	item, _, table := p.item()
	op, in, values := p.pick("Query", "Scan"), object{"TableName": table}, wire.Item{}
	partition := "pk"
	if p.IntN(2) == 0 && item["gsi1pk"] != nil {
		in["IndexName"], partition = p.codec.Design.Table(table).Indexes[0].Name, "gsi1pk"
	}
	if op == "Query" {
		in["KeyConditionExpression"], values[":p"], in["ScanIndexForward"] = partition+" = :p", item[partition], p.IntN(2) == 0
	} else if p.IntN(2) == 0 {
		in["Segment"], in["TotalSegments"] = p.IntN(2), 2
	}
	switch p.IntN(5) {
	case 0:
		in["FilterExpression"], values[":n"] = "note = :n OR attribute_exists(title)", s("m")
	case 1:
		in["Select"] = "COUNT"
	case 2:
		in["ProjectionExpression"] = "note, search, sk"
	}
	if p.IntN(2) == 0 {
		in["Limit"] = 1 + p.IntN(3)
	}
	if len(values) > 0 {
		in["ExpressionAttributeValues"] = values
	}
	return op, in
}

func (p *program) transaction() object {
	var actions []object
	for range 1 + p.IntN(3) {
		kind, in := p.write()
		if kind == "Delete" && in["ConditionExpression"] != nil && p.IntN(2) == 0 {
			kind = "ConditionCheck"
		}
		actions = append(actions, object{kind: in})
	}
	if p.IntN(2) == 0 {
		actions = append(actions, object{"Update": object{
			"TableName": "audit", "Key": wire.Item{"id": s("count")}, "UpdateExpression": "ADD writes :1", "ExpressionAttributeValues": wire.Item{":1": n(1)},
		}})
	}
	p.tokens++
	return object{"TransactItems": actions, "ClientRequestToken": fmt.Sprint(p.tokens)}
}

func (p *program) request() (op string, in object) {
	switch roll := p.IntN(12); {
	case roll < 4:
		kind, in := p.write()
		if in["ReturnValues"] = p.pick("NONE", "ALL_OLD"); kind == "Update" {
			in["ReturnValues"] = p.pick("NONE", "ALL_OLD", "ALL_NEW", "UPDATED_OLD", "UPDATED_NEW")
		}
		return kind + "Item", in
	case roll < 6:
		return "TransactWriteItems", p.transaction()
	case roll < 8:
		return p.search()
	case roll == 8:
		return "GetItem", p.get()
	case roll == 9:
		return "TransactGetItems", object{"TransactItems": []object{{"Get": p.get()}, {"Get": p.get()}, {"Get": object{"TableName": "audit", "Key": wire.Item{"id": s("count")}}}}}
	}
	item, first, table := p.item()
	_, second, _ := p.item()
	if p.IntN(2) == 0 {
		return "BatchGetItem", object{"RequestItems": object{table: object{"Keys": []wire.Item{first, second}, "ProjectionExpression": "note, title"}}}
	}
	return "BatchWriteItem", object{"RequestItems": object{
		table:   []object{{"PutRequest": object{"Item": item}}, {"DeleteRequest": object{"Key": second}}},
		"audit": []object{{"PutRequest": object{"Item": wire.Item{"id": s("batch")}}}},
	}}
}

// sameReply sends a request through a gateway and to a plain table, and returns the reply.
func sameReply(t *testing.T, when, op, body string, through, plain wire.Service) (want object) {
	t.Helper()
	var got object
	testkit.OK(t, json.Unmarshal(send(through, op, body).Body, &got))
	testkit.OK(t, json.Unmarshal(send(plain, op, body).Body, &want))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: %s %s\n got %s\nwant %s", when, op, body, text(got), text(want))
	}
	return want
}

// compare sends the same requests through a gateway and to a plain table. It follows every page, and repeats some transactions.
func (p *program) compare(t *testing.T, when string, count int, through, plain wire.Service) {
	t.Helper()
	for range count {
		op, in := p.request()
		for again := true; again && !t.Failed(); {
			want := sameReply(t, when, op, text(in), through, plain)
			if again = op == "TransactWriteItems" && p.IntN(3) == 0; want["LastEvaluatedKey"] != nil {
				in["ExclusiveStartKey"], again = want["LastEvaluatedKey"], true
			}
		}
	}
}

func newProgram(t *testing.T, step *design.Step) *program {
	t.Helper()
	return &program{tokens: step.Number << 20, Rand: rand.New(rand.NewPCG(1, uint64(step.Number))), codec: testkit.Must(codec.Compile(&step.Design))(t)}
}

func TestRepliesAreThoseOfAPlainTableInEveryRoute(t *testing.T) {
	t.Parallel()
	for name, c := range changes() {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w := newWorld(t, c, 1)
				if cutOver := w.compareOldLayout(c); !c.keeps {
					// The new layout of a mirror, a split or a merge is served only from its cutover.
					w.compareNewLayout(c, cutOver && !c.mirror && w.config.History.Step(2).Design.Regroupings == nil)
				}
			})
		})
	}
}

// compareOldLayout takes a program of the first layout through each phase of a change: to its cutover, if it has one,
// through an abort, and then to its end. It reports whether there was a cutover.
func (w *world) compareOldLayout(c change) (cutOver bool) {
	t, ctx, h := w.t, w.t.Context(), w.config.History
	p, old, plain := newProgram(t, h.Step(1)), w.gateway(1), newWorld(t, c, 1).direct
	use := func(when string, served bool) {
		if served {
			p.compare(t, when, 40, old, plain)
		} else {
			expect(t, send(old, "PutItem", put), "ValidationException", "a later step's layout")
		}
	}
	use("at rest", true)
	config, phase := w.config, ""
	config.Events = func(e migrations.Event) {
		if now := fmt.Sprint(e.Step, e.Phase); now != phase && (!c.leaves || !cutOver) {
			phase = now
			p.compare(t, phase, 20, old, plain)
		}
	}
	watched, up := testkit.Must(migrations.New(config))(t), migrations.UpOptions{To: spoken.Step(h, len(h)), Released: true, Hold: true}
	if _, err := watched.Up(ctx, up); waits(err) {
		testkit.Must(watched.Abort(ctx, migrations.AbortOptions{}))(t)
		use("after an abort", true)
		w.hold()
		w.cutOverAndBack(c, use)
		cutOver = true
	}
	up.Hold = false
	testkit.Must(watched.Up(ctx, up))(t)
	use("after the step", !c.leaves)
	testkit.Must(w.Verify(ctx, migrations.VerifyOptions{}))(t)
	return cutOver
}

// compareNewLayout takes a program of the second layout from the end of a change through its contract step.
func (w *world) compareNewLayout(c change, goBack bool) {
	t, ctx, h := w.t, w.t.Context(), w.config.History
	c.mirror = false
	p, newer, later := newProgram(t, h.Head()), w.gateway(len(h)), newWorld(t, c, len(h))
	w.deleteExpired(newer, h.Head().Design.Entity("shop").Layout.Table) // A copy leaves them out.
	testkit.Must(later.Copy(ctx, w.Runner, migrations.CopyOptions{}))(t)
	w.ok(send(w.direct, "DeleteItem", `{"TableName":"audit","Key":{"id":{"S":"count"}}}`))
	p.compare(t, "the new layout", 60, newer, later.direct)
	if goBack {
		for _, back := range []bool{true, false} {
			w.cutover(migrations.CutoverOptions{Back: back})
			p.compare(t, fmt.Sprint("the new layout, back: ", back), 40, newer, later.direct)
		}
	}
	time.Sleep(time.Minute)
	testkit.Must(w.Up(ctx, migrations.UpOptions{Released: true}))(t)
	p.compare(t, "after the contract step", 40, newer, later.direct)
}

// cutover returns once every gateway has seen the new route. The way back from a mirror stops half way.
func (w *world) cutover(o migrations.CutoverOptions) {
	w.t.Helper()
	if _, err := w.Cutover(w.t.Context(), o); !waits(err) || !o.Back || o.WritersStopped {
		testkit.OK(w.t, err)
	}
	time.Sleep(2 * time.Second)
}

// cutOverAndBack takes a step that is ready through a cutover, the way back and a second cutover. It calls use in each route,
// and says whether that keeps the old layout.
func (w *world) cutOverAndBack(c change, use func(when string, served bool)) {
	w.t.Helper()
	moves := []migrations.CutoverOptions{{}, {Back: true}, {}}
	switch {
	case w.config.History.Step(2).Reshapes != nil:
		moves = []migrations.CutoverOptions{{Reads: true}, {Back: true}, {WritersStopped: true}} // It has no way back from there.
	case c.leaves:
		moves = []migrations.CutoverOptions{{Reads: true}, {Back: true}, {WritersStopped: true}, {Back: true}, {Back: true, WritersStopped: true}, {WritersStopped: true}}
	case c.mirror:
		moves = []migrations.CutoverOptions{{Reads: true}, {Back: true}, {WritersStopped: true}, {Back: true}, {WritersStopped: true}}
	}
	for i, o := range moves {
		if o.WritersStopped && !o.Back {
			w.hold()
		}
		w.cutover(o)
		use(fmt.Sprint("after cutover ", i), !c.leaves || i < 2 || i == 4)
	}
}

func (w *world) deleteExpired(through wire.Service, table string) {
	w.t.Helper()
	expired := object{"TableName": table, "ProjectionExpression": "pk, sk", "FilterExpression": "#u < :now",
		"ExpressionAttributeNames": object{"#u": "until"}, "ExpressionAttributeValues": wire.Item{":now": n(int(time.Now().Unix()))}}
	for _, key := range testkit.Must(wire.Decode[struct{ Items []wire.Item }](send(through, "Scan", text(expired)).Body))(w.t).Items {
		w.ok(send(through, "DeleteItem", text(object{"TableName": table, "Key": key})))
	}
}
