package gateway_test

import (
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

// libraryRequests are the kinds of request that object mappers and older SDKs make, in order. TABLE and KEY stand for an order's.
var libraryRequests = []struct{ op, body string }{
	{"PutItem", `TABLE,"Item":{` + key + `,` + fields + `,` + index + `,"log":{"L":[]},"meta":{"M":{"a":{"M":{}},"":{"NULL":true}}},"raw":{"B":""},"text":{"S":""}},"Expected":{"pk":{"Exists":false}}`},
	{"UpdateItem", `TABLE,KEY,"ReturnValues":"UPDATED_NEW","UpdateExpression":"SET #l = list_append(if_not_exists(#l, :none), :l), meta.a.b = :1, shop = :shop ADD labels :s, hits :1",
		"ExpressionAttributeNames":{"#l":"log"},"ExpressionAttributeValues":{":none":{"L":[]},":l":{"L":[{"S":"é"},{"N":"1.50"}]},":1":{"N":"1e0"},":s":{"SS":["b","a"]},":shop":{"S":"a"}}`},
	{"UpdateItem", `TABLE,KEY,"ReturnValues":"UPDATED_OLD","UpdateExpression":"DELETE labels :s SET #s = (if_not_exists(#s, :1) + :1) REMOVE #l[0], meta.a.b",
		"ConditionExpression":"(attribute_exists(pk) AND #n IN (:pen)) AND contains(labels, :a)","ExpressionAttributeNames":{"#s":"size","#l":"log","#n":"name"},
		"ExpressionAttributeValues":{":s":{"SS":["a","b"]},":1":{"N":"1"},":pen":{"S":"Pen"},":a":{"S":"a"}}`},
	{"UpdateItem", `TABLE,KEY,"ReturnValues":"ALL_NEW","AttributeUpdates":{"hits":{"Action":"ADD","Value":{"N":"0.1"}},"name":{"Value":{"S":"Ink"}},"raw":{"Action":"DELETE"}}`},
	{"UpdateItem", `TABLE,KEY,"ReturnValues":"ALL_OLD"`},
	{"UpdateItem", `TABLE,KEY,"UpdateExpression":"SET #dot = :v, #space = :v","ExpressionAttributeNames":{"#dot":"a.b","#space":"keyshift: x"},"ExpressionAttributeValues":{":v":{"NS":["10","9"]}}`},
	// Out of the index by one key, another write meanwhile, and back by the same key.
	{"UpdateItem", `TABLE,KEY,"ReturnValues":"ALL_NEW","UpdateExpression":"REMOVE city, gsi1pk"`},
	{"UpdateItem", `TABLE,KEY,"ReturnValues":"ALL_NEW","UpdateExpression":"REMOVE #t","ExpressionAttributeNames":{"#t":"text"}`},
	{"TransactGetItems", `"TransactItems":[{"Get":{TABLE,KEY}}]`},
	{"verify", ""},
	{"UpdateItem", `TABLE,KEY,"UpdateExpression":"SET city = :c, gsi1pk = :k","ExpressionAttributeValues":{":c":{"S":"Lima"},":k":{"S":"order#Lima#"}}`},
	{"Query", `TABLE,"IndexName":"INDEX","KeyConditions":{"gsi1pk":{"ComparisonOperator":"EQ","AttributeValueList":[{"S":"order#Lima#"}]}},"AttributesToGet":["a.b","name"]`},
	{"Query", `TABLE,"KeyConditionExpression":"(pk = :p) and (sk BETWEEN :a AND :z)","ProjectionExpression":"meta.a, #l[0]","ExpressionAttributeNames":{"#l":"log"},
		"ExpressionAttributeValues":{":p":{"S":"shop#a#"},":a":{"S":"order#"},":z":{"S":"order#~"}},"Limit":1`},
	{"Scan", `TABLE,"ScanFilter":{"hits":{"ComparisonOperator":"NOT_NULL"},"title":{"ComparisonOperator":"NOT_NULL"}},"ConditionalOperator":"OR"`},
	{"BatchGetItem", `"RequestItems":{"shops":{"Keys":[{` + key + `}],"AttributesToGet":["hits"],"ConsistentRead":true}}`},
	{"DeleteItem", `TABLE,KEY,"Expected":{"name":{"Value":{"S":"Pen"}}}`},
	{"DeleteItem", `TABLE,KEY,"ReturnValues":"ALL_OLD"`},
	{"DeleteItem", `TABLE,KEY,"ReturnValues":"ALL_OLD"`},
	// DynamoDB refuses these.
	{"PutItem", `TABLE,"Item":` + item + `,"ReturnValues":"ALL_NEW"`},
	{"PutItem", `TABLE,"Item":` + item + `,"ExpressionAttributeValues":{":unused":{"N":"1"}}`},
	{"PutItem", `TABLE,"Item":{"pk":{"S":"shop#a#"}}`},
	{"UpdateItem", `TABLE,KEY,"UpdateExpression":"REMOVE sk"`},
	{"GetItem", `TABLE,"Key":{"pk":{"N":"1"}}`},
	{"Query", `TABLE,"IndexName":"INDEX","ConsistentRead":true,"KeyConditionExpression":"gsi1pk = :p","ExpressionAttributeValues":{":p":{"S":"a"}}`},
	{"Query", `TABLE,"KeyConditionExpression":"sk = :p","ExpressionAttributeValues":{":p":{"S":"a"}}`},
	{"BatchGetItem", `"RequestItems":{"shops":{"Keys":[{` + key + `},{` + key + `}]}}`},
	{"TransactWriteItems", `"TransactItems":[{"Delete":{TABLE,KEY}},{"Delete":{"TableName":"missing","Key":{"id":{"S":"a"}}}}]`},
	{"TransactWriteItems", `"TransactItems":[{"Delete":{TABLE,KEY}},{"Delete":{"TableName":"audit","Key":{"id":{"N":"1"}}}}]`},
	{"TransactWriteItems", `"TransactItems":[{"Put":{TABLE,"Item":` + item + `}},{"Update":{"TableName":"audit","Key":{"id":{"S":"a"}},"UpdateExpression":"SET n = n + n"}}]`},
	{"Scan", `TABLE`},
}

func TestWhatLibrariesSendGetsAPlainTablesReply(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"new table", "new index", "copies", "rename", "fills"} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				w, plain := newWorld(t, changes()[name], 1), newWorld(t, changes()[name], 1)
				w.hold()
				g, index := w.gateway(1), w.config.History.Step(1).Design.Table("shops").Indexes[0].Name
				spell := strings.NewReplacer("TABLE", `"TableName":"shops"`, "KEY", `"Key":{`+key+`}`, "INDEX", index)
				for _, when := range []string{"ready", "cut over"} {
					for _, r := range libraryRequests {
						if r.op == "verify" {
							testkit.Must(w.Verify(t.Context(), migrations.VerifyOptions{}))(t)
						} else {
							sameReply(t, when, r.op, "{"+spell.Replace(r.body)+"}", g, plain.direct)
						}
					}
					testkit.Must(w.Up(t.Context(), migrations.UpOptions{To: 2, Released: true}))(t)
					time.Sleep(2 * time.Second)
				}
			})
		})
	}
}

func TestTheNewSideOfAMoveMakesALoneIndexKeyAgain(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := newWorld(t, changes()["new table"], 1)
		w.ok(send(w.direct, "PutItem", put))
		w.hold()
		g, update := w.gateway(2), `{"TableName":"shops2","Key":{`+key+`},"ReturnValues":"ALL_NEW","UpdateExpression":`
		w.ok(send(g, "UpdateItem", update+`"REMOVE city, gsi1pk"}`))
		testkit.Must(w.Verify(t.Context(), migrations.VerifyOptions{}))(t)
		expect(t, send(g, "UpdateItem", update+`"SET city = :c, gsi1pk = :k","ExpressionAttributeValues":{":c":{"S":"Oslo"},":k":{"S":"order#Oslo#"}}}`), index)
	})
}

func TestALibraryKeepsItsOwnSentinels(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		type claim struct {
			Claim string `dynamodbav:"claim"`
		}
		sentinel := func(field string) ap.EntityOption { return ap.Sentinel("unique", ap.Template("claim", "n{"+field+"}")) }
		c := change{
			from: model(nil, []ap.EntityOption{sentinel("name")}, func(t *ap.Table, _ *ap.Entity[order, orderKey]) { ap.NewEntity[claim, claim](t, "unique") }),
			to: model(nil, []ap.EntityOption{sentinel("title"), ap.Renamed("name", "title")}, func(t *ap.Table, _ *ap.Entity[renamedOrder, orderKey]) {
				ap.NewEntity[claim, claim](t, "unique")
			}),
		}
		w, plain := newWorld(t, c, 1), newWorld(t, c, 1)
		w.hold()
		const claimKey = `"pk":{"S":"claim#nPen#"},"sk":{"S":"unique#"}`
		const take = `{"TableName":"shops","Item":{` + claimKey + `,"claim":{"S":"nPen"}},"ConditionExpression":"attribute_not_exists(pk)"}`
		const both = `{"TransactItems":[{"Put":` + take + `},{"Put":` + put + `}]}`
		g := w.gateway(1)
		for _, r := range [][2]string{
			{"TransactWriteItems", both},
			{"TransactWriteItems", both},
			{"DeleteItem", get},
			{"DeleteItem", `{"TableName":"shops","Key":{` + claimKey + `},"ConditionExpression":"attribute_exists(pk)"}`},
			{"PutItem", take},
			{"PutItem", put},
			{"Scan", `{"TableName":"shops"}`},
		} {
			sameReply(t, "ready", r[0], r[1], g, plain.direct)
		}
		testkit.Must(w.Verify(t.Context(), migrations.VerifyOptions{}))(t)
	})
}
