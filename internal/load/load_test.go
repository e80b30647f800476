package load_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/load"
	"github.com/keyshift-dev/keyshift/store/storetest"
)

type (
	id struct {
		ID string `dynamodbav:"id"`
	}
	city struct {
		City string `dynamodbav:"city"`
	}
	userV1 struct {
		id
		Name string `dynamodbav:"name"`
		City string `dynamodbav:"city"`
		Fax  string `dynamodbav:"fax"`
	}
	userV2 struct {
		id
		Name string `dynamodbav:"fullName"`
		City string `dynamodbav:"city"`
	}
	product struct {
		id
		Name  string `dynamodbav:"name"`
		Price int    `dynamodbav:"price"`
	}
)

// history has three steps: users and products; an index by city, with a rename and
// a drop; and its contract.
func history(t *testing.T) design.History {
	t.Helper()
	first, second := ap.NewModel("shop"), ap.NewModel("shop")
	table := first.Table("things")
	ap.NewEntity[userV1, id](table, "user")
	ap.NewEntity[product, id](table, "product")
	table = second.Table("things")
	users := ap.NewEntity[userV2, id](table, "user", ap.Renamed("name", "fullName"), ap.Dropped("fax"))
	ap.NewEntity[product, id](table, "product")
	ap.NewQuery[city, ap.Unordered](users, "by_city")
	h, err := first.Next(nil, "first", ap.NextOptions{})
	for _, o := range []ap.NextOptions{{}, {Contract: true}} {
		if err == nil {
			h, err = second.Next(h, "next", o)
		}
	}
	if err != nil || len(h) != 3 {
		t.Fatalf("%d steps: %v", len(h), err)
	}
	return h
}

// item writes "a=x b=y" as DynamoDB JSON, with the names in the order given.
func item(pairs string) string {
	var parts []string
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		parts = append(parts, fmt.Sprintf(`%q:{"S":%q}`, name, value))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func configure(t *testing.T, h design.History, step int) load.Config {
	t.Helper()
	stage := storetest.Deploy(t, &h.Step(step).Design)
	return load.Config{Client: stage.Client, Model: "shop", History: h, Stage: stage.Stage, WorkDir: t.TempDir()}
}

func scan(t *testing.T, c load.Config) (items []string) {
	t.Helper()
	out, err := emulatortest.Client(t).Scan(t.Context(), &dynamodb.ScanInput{TableName: new(c.Stage.Prefix + "things"), ConsistentRead: new(true)})
	if err != nil {
		t.Fatal(err)
	}
	for _, it := range out.Items {
		text, _ := wire.Marshal(it)
		items = append(items, string(text))
	}
	return items
}

func TestAnItemOfAnyStepLoadsIntoAnyOther(t *testing.T) {
	t.Parallel()
	const (
		keys    = " pk=user#1# sk=user#"
		indexed = " gsi1pk=user#Leeds# gsi1sk=user#1#"
		atOne   = "city=Leeds id=1 name=Ada note=kept" + keys
		atTwo   = "city=Leeds fullName=Ada" + indexed + " id=1 name=Ada note=kept" + keys
		atThree = "city=Leeds fullName=Ada" + indexed + " id=1 note=kept" + keys
	)
	h := history(t)
	for step, want := range map[int]string{1: atOne, 2: atTwo, 3: atThree} {
		c := configure(t, h, step)
		for _, input := range []string{atOne, atTwo, atThree, "city=Leeds id=1 name=Ada note=kept", "city=Leeds id=1 fullName=Ada note=kept"} {
			r, err := load.Run(t.Context(), c, itemfile.ReadStream("in", strings.NewReader(item(input))))
			if got := scan(t, c); err != nil || r.Written != 1 || r.Findings != nil || !slices.Equal(got, []string{item(want)}) {
				t.Errorf("at step %d, %s gives %+v, %v, and\n%s", step, input, r, err, got)
			}
		}
	}
}

func TestNothingIsGuessedOrDroppedInSilence(t *testing.T) {
	t.Parallel()
	base := configure(t, history(t), 3)
	for _, c := range []struct {
		input, entity, code string
		written             int64
	}{
		{input: "id=1 name=Ada", code: codec.CodeItemAmbiguous},
		{input: "id=1 city=Leeds price=1", code: codec.CodeItemAmbiguous},
		{input: "id=1 name=Ada", entity: "product", written: 1},
		{input: "name=Ada", code: codec.CodeItemUnknown},
		{input: "name=Ada", entity: "user", code: codec.CodeKeyMissing},
		{input: "id=2 city=Leeds pk=user#1# sk=user#", code: "key-mismatch"},
		{input: "id=1 city=Leeds gsi1pk=mine", code: codec.CodeAttributeClash},
		{input: "id=1 city=Leeds gsi1pk=mine pk=user#1# sk=user#", code: codec.CodeAttributeClash},
		{input: "id=1 city=Leeds note=" + strings.Repeat("x", ddb.MaxItemSize), code: codec.CodeItemTooLarge},
		{input: "id=1 city=Leeds fax=123", code: codec.CodeAttributeGone, written: 1},
	} {
		base.Entity = c.entity
		r, err := load.Run(t.Context(), base, itemfile.ReadStream("in", strings.NewReader(item(c.input))))
		if err != nil {
			t.Fatal(err)
		}
		var codes []string
		for _, f := range r.Findings {
			codes = append(codes, f.Code)
		}
		if strings.Join(codes, " ") != c.code || r.Written != c.written || r.Written+r.Refused != 1 || (r.Findings.Err() == nil) != (c.written == 1) {
			t.Errorf("%.60s gives %+v", c.input, r)
		}
	}
}

func users(n int) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(item(fmt.Sprintf("id=%d city=Leeds", i)) + "\n")
	}
	return b.String()
}

func TestUnprocessedItemsAreWrittenAndAFailureStopsIt(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		c := configure(t, history(t), 1)
		proxy := emulatortest.Proxy(t, faults.Options{Seed: 1})
		c.Client = dynamodb.NewFromConfig(proxy.Config())
		rule := proxy.On(faults.Match{Op: "BatchWriteItem", Times: 5}, faults.Unprocessed())
		r, err := load.Run(t.Context(), c, itemfile.ReadStream("in", strings.NewReader(users(110))))
		if n := len(scan(t, c)); err != nil || r.Written != 110 || n != 110 || rule.Hits() == 0 {
			t.Errorf("%+v, %v, with %d stored", r, err, n)
		}
		proxy.On(faults.Match{Op: "BatchWriteItem"}, faults.Fail("AccessDeniedException", "no"))
		if r, err = load.Run(t.Context(), c, itemfile.ReadStream("in", strings.NewReader(users(110)))); err == nil || r.Written != 0 || r.Findings != nil {
			t.Errorf("%+v, %v", r, err)
		}
	})
}

func TestAFullItemCollectionRefusesOnlyItsOwnRecords(t *testing.T) {
	t.Parallel()
	t.Run("in a batch", func(t *testing.T) {
		emulatortest.Simulate(t, func(t *testing.T) {
			c := configure(t, history(t), 1)
			proxy := emulatortest.Proxy(t, faults.Options{Seed: 1})
			c.Client = dynamodb.NewFromConfig(proxy.Config())
			full := faults.Fail("ItemCollectionSizeLimitExceededException", "full")
			proxy.On(faults.Match{Op: "BatchWriteItem"}, full)
			proxy.On(faults.Match{Op: "PutItem", Times: 1}, full)
			r, _ := load.Run(t.Context(), c, itemfile.ReadStream("in", strings.NewReader(users(10))))
			if n := len(scan(t, c)); r.Written != 9 || n != 9 || len(r.Findings) != 1 || r.Findings[0].Code != "write-refused" {
				t.Errorf("%+v, with %d stored", r, n)
			}
		})
	})
	t.Run("in a transaction", func(t *testing.T) {
		emulatortest.Simulate(t, func(t *testing.T) {
			h, err := sports.History()
			if err != nil {
				t.Fatal(err)
			}
			c := configure(t, h, 2)
			proxy := emulatortest.Proxy(t, faults.Options{Seed: 1})
			c.Client, c.Model = dynamodb.NewFromConfig(proxy.Config()), "sports"
			proxy.On(faults.Match{Op: "TransactWriteItems", Times: 1}, faults.Cancel("ItemCollectionSizeLimitExceeded"))
			const event = `{"homeTeam":{"S":"a"},"awayTeam":{"S":"b"},"eventDate":{"N":"1"},"eventId":{"N":"1"},"city":{"S":"c"}}`
			r, err := load.Run(t.Context(), c, itemfile.ReadStream("in", strings.NewReader(event)))
			if len(r.Findings) != 1 || r.Findings[0].Code != "write-refused" {
				t.Errorf("%+v, %v", r, err)
			}
			proxy.On(faults.Match{Op: "TransactWriteItems"}, faults.Cancel("Unheard"))
			if r, err = load.Run(t.Context(), c, itemfile.ReadStream("in", strings.NewReader(event))); err == nil || r.Findings != nil {
				t.Errorf("an unknown reason was put down to the record: %+v, %v", r, err)
			}
		})
	})
}

func TestAnInterruptIsNotTheEndOfTheInput(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := load.Run(ctx, configure(t, history(t), 1), func(func(itemfile.Record, error) bool) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheRejectsFileHasEveryFinding(t *testing.T) {
	t.Parallel()
	const repeats = 10_050
	r, err := load.Run(t.Context(), configure(t, history(t), 1), itemfile.ReadStream("in", strings.NewReader(strings.Repeat(users(1), 1+repeats))))
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(r.RejectsFile)
	if n := strings.Count(string(text), "key-repeated"); err != nil || n != repeats || r.Rejects != repeats || len(r.Findings) >= repeats {
		t.Errorf("%d in the file, %d counted, %d listed: %v", n, r.Rejects, len(r.Findings), err)
	}
}
