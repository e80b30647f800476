package stream_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
)

type item = map[string]types.AttributeValue

// bed writes to a table directly, and keeps as the oracle each item's changes, as "old>new".
type bed struct {
	*faults.Proxy
	t          *testing.T
	db         *dynamodb.Client
	client     stream.Client
	table, arn string
	opts       stream.Options
	values     map[string]string
	writes     int

	mu            sync.Mutex
	written, seen map[string][]string
}

func newBed(t *testing.T, opts faults.Options) *bed {
	b := &bed{
		Proxy: emulatortest.Proxy(t, opts), t: t, db: emulatortest.Client(t),
		opts:   stream.Options{Poll: 20 * time.Millisecond, Workers: 4},
		values: map[string]string{}, written: map[string][]string{}, seen: map[string][]string{},
	}
	b.table, b.client = emulatortest.Table(t, b.db), dynamodbstreams.NewFromConfig(b.Config())
	b.arn = *must(b.db.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: &b.table})).Table.LatestStreamArn
	return b
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// write changes items, and deletes one on every fifth write.
func (b *bed) write(pks ...string) {
	for _, pk := range pks {
		b.writes++
		it, value := item{"pk": &types.AttributeValueMemberS{Value: pk}}, ""
		if b.writes%5 == 0 && b.values[pk] != "" {
			must(b.db.DeleteItem(b.t.Context(), &dynamodb.DeleteItemInput{TableName: &b.table, Key: it}))
		} else {
			value = strconv.Itoa(b.writes)
			it["v"] = &types.AttributeValueMemberS{Value: value}
			must(b.db.PutItem(b.t.Context(), &dynamodb.PutItemInput{TableName: &b.table, Item: it}))
		}
		b.written[pk], b.values[pk] = append(b.written[pk], b.values[pk]+">"+value), value
	}
}

func text(it item, name string) string {
	if it == nil {
		return ""
	}
	return it[name].(*types.AttributeValueMemberS).Value
}

func (b *bed) see(_ context.Context, page []stream.Record) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range page {
		pk := text(r.Keys, "pk")
		b.seen[pk] = append(b.seen[pk], text(r.Old, "v")+">"+text(r.New, "v"))
	}
	return nil
}

func (b *bed) mark() stream.Position {
	clear(b.written)
	return must(stream.Mark(b.t.Context(), b.client, b.arn, b.opts))
}

// reader starts from a position that has been through storage.
func (b *bed) reader(from stream.Position) *stream.Reader {
	var stored stream.Position
	must(0, json.Unmarshal(must(json.Marshal(from)), &stored))
	return stream.NewReader(b.client, stored, b.opts)
}

func (b *bed) disable() {
	must(b.db.UpdateTable(b.t.Context(), &dynamodb.UpdateTableInput{TableName: &b.table, StreamSpecification: &types.StreamSpecification{StreamEnabled: aws.Bool(false)}}))
}

func (b *bed) check() {
	b.t.Helper()
	if !maps.EqualFunc(b.seen, b.written, slices.Equal) {
		b.t.Fatalf("saw   %v\nwrote %v", b.seen, b.written)
	}
}

func (b *bed) follow(ctx context.Context, r *stream.Reader, handle stream.Handler) <-chan error {
	done := make(chan error, 1)
	go func() { done <- r.Follow(ctx, handle) }()
	return done
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestCatchUpReadsThroughGapsAndLateShards(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		b := newBed(t, faults.Options{Seed: 1, ListingLag: 2})
		b.opts.Quiet = 10
		reader := b.reader(b.mark())
		for range 2 {
			b.write("a", "b", "c", "d", "e", "f")
			must(0, b.Split(b.table))
		}
		b.write("a", "b", "c", "d", "e", "f")
		b.On(faults.Match{Op: "GetRecords", Times: b.opts.Quiet - 1}, faults.EmptyPage())
		b.On(faults.Match{Op: "GetRecords"}, faults.ShortPage(2))
		must(reader.CatchUp(t.Context(), b.see))
		b.check()

		b.disable()
		_, err := b.reader(reader.Position()).CatchUp(t.Context(), b.see)
		wantErr(t, err, stream.ErrClosed)
	})
}

// A refused page is not seen, so with no stored position lost each change must be seen exactly once.
func TestEveryChangeArrivesInOrderThroughFaultsAndRestarts(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				b := newBed(t, faults.Options{Seed: seed, ListingLag: 3})
				random := rand.New(rand.NewPCG(seed, 0))
				position := b.mark()
				b.Chaos(faults.Rates{
					Throttle: 0.05, ServerError: 0.05, DropReply: 0.05, ExpireIterator: 0.1,
					EmptyPage: 0.2, ShortPage: 0.5,
				})
				// Unbounded, these would make more shards the slower the machine is.
				b.On(faults.Match{Rate: 0.03, Times: 15}, faults.SplitShard())
				b.On(faults.Match{Rate: 0.03, Times: 15}, faults.RollShard())
				errCrash := errors.New("crash")
				for round := range 6 {
					ctx, stop := context.WithCancel(t.Context())
					reader := b.reader(position)
					done := b.follow(ctx, reader, func(ctx context.Context, page []stream.Record) error {
						if text(page[0].Keys, "pk") == fmt.Sprint(round) {
							return errCrash
						}
						return b.see(ctx, page)
					})
					for range 25 {
						b.write(fmt.Sprint(random.IntN(12)))
						time.Sleep(5 * time.Millisecond)
					}
					if round%2 == 0 {
						must(0, b.Split(b.table))
					}
					stop()
					if err := <-done; !errors.Is(err, errCrash) {
						wantErr(t, err, context.Canceled)
					}
					position = reader.Position()
				}
				b.disable()
				must(0, b.reader(position).Drain(t.Context(), b.see))
				b.check()
			})
		})
	}
}

func TestLongListingsAtAWSsRate(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		b := newBed(t, faults.Options{})
		reader := b.reader(b.mark())
		for range 7 {
			b.write("a", "b", "c", "d")
			must(0, b.Split(b.table))
		}
		b.write("a", "b", "c", "d")
		b.disable()
		b.ResetCounts()
		start := time.Now()
		must(0, reader.Drain(t.Context(), b.see))
		b.check()
		if calls, took := b.Count("DescribeStream", ""), time.Since(start); float64(calls) > 5+5*took.Seconds() {
			t.Errorf("%d DescribeStream calls in %v", calls, took)
		}
		if shards := b.Count("GetShardIterator", ""); shards != 255 {
			t.Errorf("read %d shards of 255", shards)
		}
	})
}

func TestAMarkSkipsWhatCameBefore(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		b := newBed(t, faults.Options{})
		b.write("a", "b")
		must(0, b.Split(b.table))
		b.write("a", "b", "c")
		position := b.mark()
		b.write("a", "d")
		b.disable()
		wantErr(t, b.reader(position).Follow(t.Context(), b.see), stream.ErrClosed)
		b.check()
		_, err := stream.Mark(t.Context(), b.client, b.arn, b.opts)
		wantErr(t, err, stream.ErrClosed)
	})
}

func TestADrainWaitsForLateChildren(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		b := newBed(t, faults.Options{Seed: 1, ListingLag: 8})
		position := b.mark()
		must(0, b.Split(b.table))
		b.write("a", "b", "c", "d", "e", "f")
		b.disable()
		must(0, b.reader(position).Drain(t.Context(), b.see))
		b.check()
	})
}

func TestAnEmptyStreamOnTheBareEmulator(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		b := newBed(t, faults.Options{})
		b.client = dynamodbstreams.NewFromConfig(emulatortest.Config(t))
		reader := b.reader(b.mark())
		wantErr(t, reader.Drain(t.Context(), b.see), stream.ErrOpen)
		if _, known := reader.Lag(); known {
			t.Error("the lag is known before any read")
		}
		done := b.follow(t.Context(), reader, b.see)
		eventually(t, "a lag under a second", func() bool { lag, known := reader.Lag(); return known && lag < time.Second })
		b.write("a", "a", "b", "b", "a")
		b.disable()
		wantErr(t, <-done, stream.ErrClosed)
		b.check()
	})
}

func TestThePositionStaysBehindAPageInHand(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		b := newBed(t, faults.Options{})
		reader := b.reader(b.mark())
		b.write("a", "b")
		b.disable()
		var during stream.Position
		must(0, reader.Drain(t.Context(), func(context.Context, []stream.Record) error {
			during = reader.Position()
			return nil
		}))
		must(0, b.reader(during).Drain(t.Context(), b.see))
		b.check()
	})
}

func TestATrimIsNeverSkipped(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]struct{ before, after func(*bed) }{
		"after a record":       {func(b *bed) { b.write("a") }, func(*bed) {}},
		"with no record read":  {func(*bed) {}, func(*bed) {}},
		"of the shard":         {func(b *bed) { b.write("a") }, func(b *bed) { must(0, b.Rollover(b.table)) }},
		"of a disabled stream": {func(*bed) {}, (*bed).disable},
	} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				b := newBed(t, faults.Options{})
				scenario.before(b)
				position := b.mark()
				b.write("lost")
				scenario.after(b)
				must(0, b.Trim(b.table))
				wantErr(t, b.reader(position).Follow(t.Context(), b.see), stream.ErrTrimmed)
			})
		})
	}
}

func TestATrimUnderALiveIteratorThenANewMark(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		b := newBed(t, faults.Options{})
		position, gate := b.mark(), faults.NewGate()
		b.On(faults.Match{Op: "GetRecords"}, faults.HoldRequest(gate))
		done := b.follow(t.Context(), b.reader(position), b.see)
		<-gate.Arrived()
		b.write("lost")
		must(0, b.Trim(b.table))
		gate.Release()
		wantErr(t, <-done, stream.ErrTrimmed)

		position = b.mark()
		must(0, b.Split(b.table))
		b.write("a", "b")
		b.disable()
		must(0, b.reader(position).Drain(t.Context(), b.see))
		b.check()
	})
}

func TestRefusals(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		b := newBed(t, faults.Options{})
		if err := b.reader(stream.Position{}).Drain(t.Context(), b.see); err == nil {
			t.Error("drained from no position")
		}
		b.disable()
		keysOnly := must(b.db.UpdateTable(t.Context(), &dynamodb.UpdateTableInput{
			TableName: &b.table, StreamSpecification: &types.StreamSpecification{StreamEnabled: aws.Bool(true), StreamViewType: types.StreamViewTypeKeysOnly},
		})).TableDescription.LatestStreamArn
		_, err := stream.Mark(t.Context(), b.client, *keysOnly, b.opts)
		wantErr(t, err, stream.ErrViewType)
	})
}

// undated removes the Date header from replies, as a proxy might.
type undated struct{ aws.HTTPClient }

func (u undated) Do(r *http.Request) (*http.Response, error) {
	reply, err := u.HTTPClient.Do(r)
	if err == nil {
		reply.Header.Del("Date")
	}
	return reply, err
}

func TestThisMachinesClockNeverDatesAPosition(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		b := newBed(t, faults.Options{})
		config := b.Config()
		config.HTTPClient = undated{config.HTTPClient}
		if _, err := stream.Mark(t.Context(), dynamodbstreams.NewFromConfig(config), b.arn, b.opts); err == nil || !strings.Contains(err.Error(), "Date header") {
			t.Errorf("got %v", err)
		}
	})
}
