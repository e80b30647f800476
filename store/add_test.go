package store_test

import (
	"errors"
	"math"
	"math/big"
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"pgregory.net/rapid"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/store"
)

// stars decodes itself, and accepts less than its Go type holds.
type stars int

func (s *stars) UnmarshalDynamoDBAttributeValue(v types.AttributeValue) error {
	if err := attributevalue.Unmarshal(v, (*int)(s)); err != nil || *s > 5 {
		return errors.New("no rating")
	}
	return nil
}

type Gauges struct {
	ID     string  `dynamodbav:"id"`
	Small  int8    `dynamodbav:"small"`
	Stock  uint16  `dynamodbav:"stock,omitempty"`
	Maybe  *uint8  `dynamodbav:"maybe"`
	Wide   int64   `dynamodbav:"wide"`
	Widest uint64  `dynamodbav:"widest"`
	Ratio  float64 `dynamodbav:"ratio"`
	Stars  stars   `dynamodbav:"stars"`
}

// With an index on every field that it adds to, each Add reads the record first.
func gaugesModel(indexed bool) release[Gauges, ID] {
	m := newModel[Gauges, ID]("gauges", "gauges")
	if indexed {
		ap.NewQuery[struct {
			Small  int8   `dynamodbav:"small"`
			Wide   int64  `dynamodbav:"wide"`
			Widest uint64 `dynamodbav:"widest"`
		}, ap.Unordered](m.entity, "alike")
	}
	return m
}

func TestAddKeepsEachFieldWithinItsGoType(t *testing.T) {
	t.Parallel()
	limits := map[string][2]*big.Int{
		"small": {big.NewInt(-128), big.NewInt(127)}, "stock": {new(big.Int), big.NewInt(65535)}, "maybe": {new(big.Int), big.NewInt(255)},
		"wide": {big.NewInt(math.MinInt64), big.NewInt(math.MaxInt64)}, "widest": {new(big.Int), new(big.Int).SetUint64(math.MaxUint64)},
		"stars": {big.NewInt(math.MinInt64), big.NewInt(5)},
	}
	amounts := rapid.SampledFrom([]int64{1, -1, 5, 127, -128, 255, 65535, math.MaxInt64, math.MinInt64})
	for name, c := range map[string]struct {
		indexed bool
		options []store.Option
	}{"without a read": {}, "with a read": {indexed: true}, "plain": {options: []store.Option{store.PlainWrites()}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, ctx := gaugesModel(c.indexed), t.Context()
			r := newRig(t, derive(t, m.Model))
			all := store.Of(r.openDirect(m.Model, c.options...), m.entity).Consistent()
			rapid.Check(t, func(rt *rapid.T) {
				ok(t, all.Put(ctx, Gauges{ID: "g"}))
				field, want := rapid.SampledFrom([]string{"small", "stock", "maybe", "wide", "widest", "stars"}).Draw(rt, "field"), new(big.Int)
				for _, amount := range rapid.SliceOfN(amounts, 1, 3).Draw(rt, "amounts") {
					sum := new(big.Int).Add(want, big.NewInt(amount))
					fits := sum.Cmp(limits[field][0]) >= 0 && sum.Cmp(limits[field][1]) <= 0
					if err := all.Add(ctx, ID{"g"}, field, amount); fits && err != nil || !fits && !errors.Is(err, store.ErrInvalid) {
						rt.Fatalf("%s + %d: %v", want, amount, err)
					}
					if fits {
						want = sum
					}
				}
				if _, err := all.Get(ctx, ID{"g"}); err != nil {
					rt.Fatal(err)
				}
				if got := r.dump("gauges", field)[0]; want.Sign() != 0 && got != want.String() {
					rt.Fatalf("stored %s, want %s", got, want)
				}
			})
		})
	}
}

func TestAddPastTheRangeFailsItsTransaction(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		m, ctx := gaugesModel(false), t.Context()
		r := newRig(t, derive(t, m.Model))
		db := r.open(m.Model)
		all := store.Of(db, m.entity)
		ok(t, all.Put(ctx, Gauges{ID: "g", Stock: 1}))
		err := db.Transact(ctx, store.Put(m.entity, Gauges{ID: "h"}), store.Add(m.entity, ID{"g"}, "stock", -2))
		is(t, err, store.ErrInvalid, "operation 2", `"stock"`, "uint16")
		same(t, errors.Is(err, store.ErrBadItem), false)
		is(t, all.Add(ctx, ID{"g"}, "stock", -2, store.AtLeast("stock", 2)), store.ErrConditionFailed)
		same(t, r.dump("gauges", "id", "stock"), []string{"g 1"})
		same(t, r.requests(func() { ok(t, all.Add(ctx, ID{"g"}, "ratio", math.MaxInt64)) }), []string{"TransactWriteItems"})
	})
}

func TestUpdateThatCannotBeReadBackIsNotWritten(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		m, ctx := gaugesModel(false), t.Context()
		r := newRig(t, derive(t, m.Model))
		all := m.open(r)
		ok(t, all.Put(ctx, Gauges{ID: "g", Stars: 5}))
		is(t, failure(all.Update(ctx, ID{"g"}, func(g *Gauges) error { g.Stars++; return nil })), store.ErrInvalid)
		same(t, r.dump("gauges", "stars"), []string{"5"})
	})
}

func TestVersionStaysWithinItsGoType(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		type draft struct {
			ID      string `dynamodbav:"id"`
			Views   int    `dynamodbav:"views"`
			Version int8   `dynamodbav:"version"`
		}
		m, ctx := newModel[draft, ID]("drafts", "draft", ap.Version("version")), t.Context()
		all := m.open(newRig(t, derive(t, m.Model)))
		last := draft{ID: "d"}
		for range math.MaxInt8 {
			ok(t, all.Save(ctx, &last))
		}
		is(t, all.Put(ctx, last), store.ErrInvalid, `"version"`)
		is(t, all.Save(ctx, &last), store.ErrInvalid, `"version"`)
		is(t, all.Add(ctx, ID{"d"}, "views", 1), store.ErrInvalid, `"version"`)
		is(t, failure(all.Update(ctx, ID{"d"}, func(d *draft) error { d.Views++; return nil })), store.ErrInvalid, `"version"`)
		same(t, must(all.Get(ctx, ID{"d"}))(t), draft{"d", 0, math.MaxInt8})
	})
}

// Every transaction on the record conflicts, as on a counter that many clients add to.
func TestAddsToAHotRecordGoAsPlainUpdates(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, scores)), t.Context()
		all := store.Of(r.open(scores), tallies)
		ok(t, all.Put(ctx, Tally{ID: "hot"}))
		ok(t, all.Put(ctx, Tally{ID: "quiet"}))
		r.proxy.On(faults.Match{Op: "TransactWriteItems", When: func(request faults.Request) bool { return request.Contains("hot") }}, faults.Conflict())
		add := func(id string) []string { return r.requests(func() { ok(t, all.Add(ctx, ID{id}, "count", 1)) }) }
		same(t, add("hot"), []string{"TransactWriteItems", "UpdateItem"})
		same(t, add("hot"), []string{"UpdateItem"})
		same(t, add("quiet"), []string{"TransactWriteItems"})

		r.proxy.On(faults.Match{Op: "UpdateItem", Times: 1}, faults.DropReply())
		is(t, all.Add(ctx, ID{"hot"}, "count", 1), store.ErrUnknownOutcome)
		same(t, r.dump("tallies", "id", "count"), []string{"hot 3", "quiet 1"})
	})
}

func TestPlainAddIsOneUpdateThatIsRetriedOnlyIfRefused(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, scores)), t.Context()
		all := store.Of(r.open(scores, store.PlainWrites()), tallies)
		ok(t, all.Put(ctx, Tally{ID: "a"}))
		same(t, r.requests(func() { ok(t, all.Add(ctx, ID{"a"}, "count", 1)) }), []string{"UpdateItem"})
		r.proxy.On(oneWrite, faults.Throttle(faults.HotPartition))
		ok(t, all.Add(ctx, ID{"a"}, "count", 1))
		r.proxy.On(oneWrite, faults.DropReply())
		is(t, all.Add(ctx, ID{"a"}, "count", 1), store.ErrUnknownOutcome)
		same(t, r.dump("tallies", "count"), []string{"3"})
	})
}
