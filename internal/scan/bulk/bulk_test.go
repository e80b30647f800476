package bulk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
)

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func pk(item design.Item) string { return item["pk"].(*types.AttributeValueMemberS).Value }

// fixture is a job that copies one table to another, through the fault proxy.
type fixture struct {
	Job
	t      *testing.T
	direct *dynamodb.Client
	proxy  *faults.Proxy
	target Table

	mu    sync.Mutex
	saved map[int]Cursor
	seen  atomic.Int64
}

func newFixture(t *testing.T, items, segments int) *fixture {
	f := &fixture{t: t, direct: emulatortest.Client(t), saved: map[int]Cursor{}}
	f.proxy = emulatortest.Proxy(t, faults.Options{Seed: 1})
	f.target = Table{emulatortest.Table(t, f.direct), &design.Table{Partition: design.Attribute{Name: "pk", Type: design.String}}}
	f.Job = Job{
		Pacer: pace.New(dynamodb.NewFromConfig(f.proxy.Config())), Table: emulatortest.Table(t, f.direct), Segments: segments,
		Page: func(_ context.Context, page *Page) error {
			f.seen.Add(int64(len(page.Items)))
			for _, item := range page.Items {
				page.Put(f.target, item)
			}
			return nil
		},
		Checkpoint: func(_ context.Context, segment int, c Cursor) error {
			f.mu.Lock()
			defer f.mu.Unlock()
			if before := f.saved[segment]; c.Pages != before.Pages+1 || before.Done {
				t.Errorf("segment %d went from %+v to %+v", segment, before, c)
			}
			f.saved[segment] = c
			return nil
		},
	}
	var puts []types.WriteRequest
	for i := range items {
		puts = append(puts, types.WriteRequest{PutRequest: &types.PutRequest{Item: design.Item{"pk": text(strconv.Itoa(i))}}})
	}
	for chunk := range slices.Chunk(puts, 25) {
		_, err := f.direct.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{f.Table: chunk}})
		f.must(err)
	}
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// run resumes from the checkpoints so far.
func (f *fixture) run(ctx context.Context) error {
	f.Cursors = maps.Clone(f.saved)
	return Run(ctx, f.Job)
}

func (f *fixture) keys(table string) []string {
	var keys []string
	for pages := dynamodb.NewScanPaginator(f.direct, &dynamodb.ScanInput{TableName: &table}); pages.HasMorePages(); {
		out, err := pages.NextPage(f.t.Context())
		f.must(err)
		for _, item := range out.Items {
			keys = append(keys, pk(item))
		}
	}
	slices.Sort(keys)
	return keys
}

func (f *fixture) wantCopy() {
	f.t.Helper()
	if source, target := f.keys(f.Table), f.keys(f.target.Name); !slices.Equal(source, target) {
		f.t.Errorf("the source has %d items and the target %d, or others", len(source), len(target))
	}
}

func (f *fixture) checkpointed() (items int64) {
	for _, c := range f.saved {
		items += c.Items
	}
	return items
}

func TestCopyThroughFaults(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		f := newFixture(t, 300, 8)
		f.Borrows = true
		rules := f.proxy.Chaos(faults.Rates{Throttle: .15, Unprocessed: .3, ServerError: .1, DropReply: .1, ShortPage: .8, EmptyPage: .3})
		f.must(f.run(t.Context()))
		f.wantCopy()
		if f.seen.Load() != 300 || f.checkpointed() != 300 {
			t.Errorf("%d items were handled and %d checkpointed, not 300", f.seen.Load(), f.checkpointed())
		}
		if rules["Unprocessed"].Hits() == 0 || rules["Throttle"].Hits() == 0 {
			t.Error("the faults did not occur")
		}
	})
}

// refuseHot writes all of a batch but the item "hot".
func refuseHot(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
	hot := []byte(`{"PutRequest":{"Item":{"pk":{"S":"hot"}}}}`)
	for _, listed := range [][]byte{slices.Concat(hot, []byte(",")), slices.Concat([]byte(","), hot)} {
		if bytes.Contains(r.Body, listed) {
			r.Body = bytes.Replace(r.Body, listed, nil, 1)
			next(r)
			break
		}
	}
	return faults.Reply{Status: 200, Body: fmt.Appendf(nil, `{"UnprocessedItems":{%q:[%s]}}`, r.Tables[0], hot)}
}

func TestCheckpointWaitsForItsOwnWritesOnly(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		f := newFixture(t, 100, 8)
		hot := f.proxy.On(faults.Match{Op: "BatchWriteItem", When: func(r faults.Request) bool { return r.Contains(`"hot"`) }}, faults.Func(refuseHot))
		copyPage, save := f.Page, f.Checkpoint
		f.Page = func(ctx context.Context, page *Page) error {
			if page.Segment == 3 {
				page.Put(f.target, design.Item{"pk": text("hot")})
			}
			return copyPage(ctx, page)
		}
		var others atomic.Int64
		f.Checkpoint = func(ctx context.Context, segment int, c Cursor) error {
			if segment == 3 && !slices.Contains(f.keys(f.target.Name), "hot") {
				t.Error("a page was checkpointed before its write")
			}
			if segment != 3 && c.Done && others.Add(1) == 7 {
				hot.Remove()
			}
			return save(ctx, segment, c)
		}
		f.must(f.run(t.Context()))
		if got := len(f.keys(f.target.Name)); got != 101 {
			t.Errorf("the target has %d items, not 101", got)
		}
	})
}

func TestStopRedoesNothing(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		f := newFixture(t, 300, 4)
		f.proxy.On(faults.Match{Op: "Scan"}, faults.ShortPage(10))
		stop, copyPage := make(chan struct{}), f.Page
		signal := sync.OnceFunc(func() { close(stop) })
		f.Stop, f.Page = stop, func(ctx context.Context, page *Page) error {
			if f.seen.Load() > 50 {
				signal()
			}
			return copyPage(ctx, page)
		}
		if err := f.run(t.Context()); !errors.Is(err, ErrStopped) {
			t.Fatalf("got %v, want ErrStopped", err)
		}
		if written := int64(len(f.keys(f.target.Name))); written != f.checkpointed() || written == 300 {
			t.Errorf("%d items were written and %d checkpointed", written, f.checkpointed())
		}
		f.Stop = nil
		f.must(f.run(t.Context()))
		if f.wantCopy(); f.seen.Load() != 300 {
			t.Errorf("%d items were handled, not 300", f.seen.Load())
		}
	})
}

func TestKillRedoesAPagePerSegment(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		f := newFixture(t, 300, 4)
		f.proxy.On(faults.Match{Op: "Scan"}, faults.ShortPage(10))
		ctx, kill := context.WithCancel(t.Context())
		f.proxy.On(faults.Match{Op: "BatchWriteItem", Skip: 8, Times: 1}, faults.Func(func(faults.Request, func(faults.Request) faults.Reply) faults.Reply {
			kill()
			return faults.Reply{}
		}))
		if err := f.run(ctx); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want the cancellation", err)
		}
		f.must(f.run(t.Context()))
		if f.wantCopy(); f.seen.Load() > 300+4*10 {
			t.Errorf("%d items were handled", f.seen.Load())
		}
	})
}

func TestItemsMayBeKept(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		f := newFixture(t, 200, 1)
		var kept []design.Item
		f.Page = func(_ context.Context, page *Page) error {
			kept = append(kept, page.Items...)
			return nil
		}
		f.must(f.run(t.Context()))
		var keys []string
		for _, item := range kept {
			keys = append(keys, pk(item))
		}
		if slices.Sort(keys); !slices.Equal(keys, f.keys(f.Table)) {
			t.Errorf("kept %q", keys)
		}
	})
}

func TestStopWhilePaused(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		f := newFixture(t, 30, 1)
		stop, copyPage := make(chan struct{}), f.Page
		f.Stop, f.Page = stop, func(ctx context.Context, page *Page) error {
			f.Pacer.Pause()
			close(stop)
			return copyPage(ctx, page)
		}
		if err := f.run(t.Context()); !errors.Is(err, ErrStopped) {
			t.Fatalf("got %v, want ErrStopped", err)
		}
		if n := f.proxy.Count("BatchWriteItem", ""); n != 0 || len(f.saved) != 0 {
			t.Errorf("a paused run made %d writes and %d checkpoints", n, len(f.saved))
		}
	})
}

func TestRejectedWritesAreNamed(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		f := newFixture(t, 40, 1)
		copyPage := f.Page
		f.Page = func(ctx context.Context, page *Page) error {
			page.Put(f.target, design.Item{"pk": text("large"), "v": text(strings.Repeat("x", ddb.MaxItemSize))})
			page.Put(f.target, design.Item{"pk": text("empty set"), "v": &types.AttributeValueMemberSS{}})
			return copyPage(ctx, page)
		}
		if err := f.run(t.Context()); err == nil || !strings.Contains(err.Error(), `{"pk":{"S":`) || len(f.saved) > 0 {
			t.Fatalf("got %v and %d checkpoints, want an error that names a key", err, len(f.saved))
		}
		invalidPage := f.Page
		f.Page = func(ctx context.Context, page *Page) error {
			page.Put(f.target, design.Item{"pk": text("not text"), "v": text("\xff")})
			return invalidPage(ctx, page)
		}
		var rejected []string
		f.Rejected = func(_ Table, key design.Item, _ error) error {
			f.mu.Lock()
			defer f.mu.Unlock()
			rejected = append(rejected, pk(key))
			return nil
		}
		f.must(f.run(t.Context()))
		slices.Sort(rejected)
		if f.wantCopy(); !slices.Equal(rejected, []string{"empty set", "large", "not text"}) {
			t.Errorf("rejected %q", rejected)
		}
	})
}

func TestRepeatedKeysAndDeletes(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		f := newFixture(t, 40, 2)
		f.Page = func(_ context.Context, page *Page) error {
			for i, item := range page.Items {
				page.Put(f.target, design.Item{"pk": text(strconv.Itoa(i % 3))})
				item["extra"] = text("no part of the key")
				page.Delete(Table{f.Table, f.target.Design}, item)
			}
			return nil
		}
		var repeated atomic.Bool
		f.proxy.On(faults.Match{Op: "BatchWriteItem"}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			reply := next(r)
			repeated.CompareAndSwap(false, reply.Status != 200)
			return reply
		}))
		f.must(f.run(t.Context()))
		if source, target := f.keys(f.Table), f.keys(f.target.Name); len(source) > 0 || len(target) != 3 || repeated.Load() {
			t.Errorf("the source has %q and the target %q; a batch was refused: %v", source, target, repeated.Load())
		}
	})
}

func TestEachOverChosenSegments(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		f := newFixture(t, 120, 6)
		f.proxy.Chaos(faults.Rates{Throttle: .1, Conflict: .1})
		f.Page = func(ctx context.Context, page *Page) error {
			return page.Each(ctx, page.Items, func(ctx context.Context, item design.Item) error {
				f.seen.Add(1)
				_, err := f.Pacer.Client().PutItem(ctx, &dynamodb.PutItemInput{TableName: &f.target.Name, Item: item})
				return err
			})
		}
		f.Only = []int{4, 1, 4}
		f.must(f.run(t.Context()))
		if got := slices.Sorted(maps.Keys(f.saved)); !slices.Equal(got, []int{1, 4}) {
			t.Errorf("scanned the segments %v", got)
		}
		f.Only = nil
		f.must(f.run(t.Context()))
		if f.wantCopy(); f.seen.Load() != 120 {
			t.Errorf("%d items were handled, not 120", f.seen.Load())
		}
		f.Only = []int{6}
		if err := f.run(t.Context()); err == nil {
			t.Error("a segment out of range was accepted")
		}
	})
}

func TestFailureLeavesNoWriteInDoubt(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		f := newFixture(t, 200, 2)
		f.proxy.On(faults.Match{Op: "BatchWriteItem", Skip: 2, Times: 1}, faults.Fail("AccessDeniedException", "no"))
		f.proxy.On(faults.Match{Op: "BatchWriteItem"}, faults.Delay(50*time.Millisecond, 100*time.Millisecond))
		var unanswered atomic.Int64
		count := func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleDeserialize(ctx, in)
			if ddb.Unanswered(err) {
				unanswered.Add(1)
			}
			return out, metadata, err
		}
		f.Options = append(f.Options, dynamodb.WithAPIOptions(func(stack *middleware.Stack) error {
			return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("count", count), middleware.Before)
		}))
		if err := f.run(t.Context()); err == nil || !strings.Contains(err.Error(), "AccessDenied") {
			t.Fatalf("got %v, want the refusal", err)
		}
		if n := unanswered.Load(); n > 0 {
			t.Errorf("%d writes were cut off", n)
		}
	})
}

func TestSegments(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		f := newFixture(t, 1010, 1)
		describe := func(items int64) {
			f.proxy.Clear()
			f.proxy.ResetCounts()
			f.proxy.On(faults.Match{Op: "DescribeTable"}, faults.EditReply(func([]byte) []byte {
				return fmt.Appendf(nil, `{"Table":{"ItemCount":%d,"TableSizeBytes":%d}}`, items, 200*items)
			}))
		}
		for _, c := range []struct {
			table              string
			described          int64
			least, most, scans int
		}{
			{f.target.Name, 0, 1, 1, 1},
			{f.Table, 0, 2, 8, 2},
			{f.Table, 1_000_000, 256, 256, 0},
			{f.Table, 1_000_000_000, 4096, 4096, 0},
		} {
			describe(c.described)
			n, err := Segments(t.Context(), f.Pacer, c.table)
			if scans := f.proxy.Count("Scan", ""); err != nil || n < c.least || n > c.most || scans != c.scans {
				t.Errorf("%+v: got %d segments after %d scans, and %v", c, n, scans, err)
			}
		}
	})
}
