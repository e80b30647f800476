package datastep_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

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

type ticket struct {
	ID      string `dynamodbav:"id"`
	Owner   string `dynamodbav:"owner"`
	Expires int64  `dynamodbav:"expires"`
}

type idKey struct {
	ID string `dynamodbav:"id"`
}

type tickets = *ap.Entity[ticket, idKey]

// bare returns a world with no stage yet.
func bare(t *testing.T, m *ap.Model) *world {
	w := &world{T: t, model: m, client: emulatortest.Client(t), proxy: emulatortest.Proxy(t, faults.Options{})}
	w.config = migrations.Config{AWS: w.proxy.Config(), WorkDir: t.TempDir(), Stage: testkit.LocalStage(t)}
	return w
}

// withTicket runs a test on a stage at step 1 with one ticket, which expires in an hour.
func withTicket(t *testing.T, declare func(tickets), test func(*world)) {
	t.Helper()
	emulatortest.Simulate(t, func(t *testing.T) {
		w := bare(t, ap.NewModel("shop"))
		e := ap.NewEntity[ticket, idKey](w.model.Table("shop"), "ticket", ap.Expiry("expires"))
		ap.NewQuery[struct {
			Owner string `dynamodbav:"owner"`
		}, struct{}](e, "by_owner")
		declare(e)
		w.freeze(ap.NextOptions{})
		testkit.Must(w.runner().Up(t.Context(), migrations.UpOptions{To: 1}))(t)
		db := testkit.Must(store.Open(t.Context(), w.client, w.model, w.config.Stage))(t)
		testkit.OK(t, store.Of(db, e).Put(t.Context(), ticket{"a", "ann", time.Now().Add(time.Hour).Unix()}))
		test(w)
	})
}

// ticket reads the table's only item with the plain SDK.
func (w *world) ticket() (got ticket) {
	w.Helper()
	items := testkit.Items(w, w.client, w.table())
	if len(items) != 1 {
		w.Fatalf("the table has %d items", len(items))
	}
	testkit.OK(w, attributevalue.UnmarshalMap(items[0], &got))
	return got
}

// spoil edits the table's only item with the plain SDK.
func (w *world) spoil(edit func(design.Item)) {
	item := testkit.Items(w, w.client, w.table())[0]
	edit(item)
	testkit.Must(w.client.PutItem(w.Context(), &dynamodb.PutItemInput{TableName: new(w.table()), Item: item}))(w)
}

func (w *world) setExpiry(at int64) {
	w.spoil(func(item design.Item) { item["expires"] = testkit.Must(attributevalue.Marshal(at))(w) })
}

func purgeTickets(e tickets) {
	ap.Purge("all", e, func(context.Context, ticket) (bool, error) { return true, nil })
}

func TestAPurgeCanBeAbortedAfterARecordExpiresBeforeItsVisit(t *testing.T) {
	withTicket(t, purgeTickets, func(w *world) {
		var once sync.Once
		w.proxy.On(faults.Match{Op: "GetItem", Table: w.table(), When: func(faults.Request) bool {
			once.Do(func() { w.setExpiry(time.Now().Unix() - 1) })
			return false
		}}, faults.DropRequest())
		up := w.mustUp()
		if r := w.abort(); r.Step != 1 || len(named(up.Findings, "record-skipped")) != 1 {
			w.Fatalf("got %+v and %+v", up, r)
		}
	})
}

func TestAnAbortPutsBackAnExpiryThatTheRewriteSetInThePast(t *testing.T) {
	declare := func(e tickets) {
		ap.Rewrite("shorten", e, func(_ context.Context, k *ticket) error {
			k.Expires -= 86400
			return nil
		})
	}
	withTicket(t, declare, func(w *world) {
		was := w.ticket()
		w.mustUp()
		if r := w.abort(); len(r.Findings) > 0 || w.ticket() != was {
			w.Fatalf("the ticket is %v, want %v: %v", w.ticket(), was, r.Findings)
		}
	})
}

func TestAnAbortPutsBackAnExpiryThatAStoreWouldRefuse(t *testing.T) {
	declare := func(e tickets) {
		ap.Rewrite("seconds", e, func(_ context.Context, k *ticket) error {
			k.Expires /= 1000
			return nil
		})
	}
	withTicket(t, declare, func(w *world) {
		w.setExpiry(time.Now().Add(time.Hour).UnixMilli())
		was := w.ticket()
		w.mustUp()
		if w.abort(); w.ticket() != was {
			w.Fatalf("the ticket is %v, want %v", w.ticket(), was)
		}
	})
}

func TestAnAbortNamesARecordThatItsTimeToLiveHasDeleted(t *testing.T) {
	declare := func(e tickets) {
		ap.Rewrite("shorten", e, func(_ context.Context, k *ticket) error {
			k.Expires -= 86400
			return nil
		})
	}
	withTicket(t, declare, func(w *world) {
		w.mustUp()
		key := w.config.History[0].Design.Tables[0].Key(testkit.Items(w, w.client, w.table())[0])
		testkit.Must(w.client.DeleteItem(w.Context(), &dynamodb.DeleteItemInput{TableName: new(w.table()), Key: key}))(w)
		if found := w.abort().Findings; len(named(found, "record-not-restored")) != 1 || !strings.Contains(found[0].Message, "time to live") {
			w.Fatalf("got %v", found)
		}
	})
}
