package store_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/store"
)

// rig is a stage whose stores go through the fault proxy, and whose route is set
// by hand. A store keeps its route until it is refreshed, unless a test shortens
// the lease.
type rig struct {
	*testkit.Stage
	t     *testing.T
	proxy *faults.Proxy
}

func newRig(t *testing.T, d *design.Design) *rig {
	t.Helper()
	r := &rig{Stage: testkit.Deploy(t, d), t: t}
	r.proxy = emulatortest.Proxy(t, faults.Options{Seed: 1, Record: true})
	r.lease(time.Hour)
	return r
}

func derive(t *testing.T, m *ap.Model) *design.Design {
	t.Helper()
	return must(m.Design(nil))(t)
}

// evolve returns the design of one model, and that which a step to the next gives.
func evolve(t *testing.T, first, next *ap.Model) (from, to *design.Design, h design.History) {
	t.Helper()
	h = must(first.Next(nil, "first", ap.NextOptions{}))(t)
	from = &h.Head().Design
	h = must(next.Next(h, "next", ap.NextOptions{}))(t)
	return from, &h.Head().Design, h
}

func (r *rig) client(options ...func(*dynamodb.Options)) *dynamodb.Client {
	quick := func(o *dynamodb.Options) {
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = 8, ratelimit.None
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return time.Millisecond, nil })
		})
	}
	return dynamodb.NewFromConfig(r.proxy.Config(), append(options, quick)...)
}

func (r *rig) open(m *ap.Model, options ...store.Option) *store.DB {
	r.t.Helper()
	return must(store.Open(r.t.Context(), r.client(), m, r.Stage.Stage, options...))(r.t)
}

// openDirect returns a store that does not go through the proxy.
func (r *rig) openDirect(m *ap.Model, options ...store.Option) *store.DB {
	r.t.Helper()
	return must(store.Open(r.t.Context(), r.Client, m, r.Stage.Stage, options...))(r.t)
}

// serve routes the stage to a design, and has these stores follow.
func (r *rig) serve(d *design.Design, followers ...*store.DB) {
	r.t.Helper()
	r.Serve(d)
	for _, db := range followers {
		ok(r.t, db.Refresh(r.t.Context()))
	}
}

func (r *rig) lease(d time.Duration) {
	r.Timing.RouteLease = d
	r.Reroute(func(route *ledger.Route) { route.Lease = d })
}

// requests returns the operations on data tables that f sends.
func (r *rig) requests(f func()) []string {
	r.proxy.ResetCounts()
	f()
	var ops []string
	for _, request := range r.proxy.Log() {
		if !slices.Contains(request.Tables, r.LedgerName(r.Model)) {
			ops = append(ops, request.Op)
		}
	}
	return ops
}

// row is an item in Go's own types.
type row = map[string]any

func (r *rig) putRaw(table string, item row) {
	r.t.Helper()
	testkit.Put(r.t, r.Client, r.Prefix+table, must(attributevalue.MarshalMap(item))(r.t))
}

func (r *rig) items(table string) []design.Item { return testkit.Items(r.t, r.Client, r.Prefix+table) }

// dump returns a table's items, sorted, as text of these attributes or of all.
func (r *rig) dump(table string, attributes ...string) []string {
	r.t.Helper()
	var lines []string
	for _, item := range r.items(table) {
		var words []string
		for _, name := range attributes {
			words = append(words, show(item[name]))
		}
		if attributes == nil {
			for _, name := range slices.Sorted(maps.Keys(item)) {
				words = append(words, name+"="+show(item[name]))
			}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	slices.Sort(lines)
	return lines
}

func show(v types.AttributeValue) string {
	if v == nil {
		return "-"
	}
	var plain any
	if err := attributevalue.UnmarshalWithOptions(v, &plain, func(o *attributevalue.DecoderOptions) { o.UseNumber = true }); err != nil {
		return err.Error()
	}
	return fmt.Sprint(plain)
}

var ok = testkit.OK

func must[T any](v T, err error) func(testing.TB) T { return testkit.Must(v, err) }

func failure[T any](_ T, err error) error { return err }

// is checks an error's cause, and that its message has these words.
func is(t *testing.T, err, want error, words ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error does not say %q: %v", word, err)
		}
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func pluck[T, V any](list []T, field func(T) V) []V {
	var values []V
	for _, v := range list {
		values = append(values, field(v))
	}
	return values
}

// paged follows cursors to the end, and returns the pages.
func paged[T any](t *testing.T, results store.Results[T], size int) [][]T {
	t.Helper()
	var pages [][]T
	for cursor := ""; ; {
		page := must(results.Page(t.Context(), size, cursor))(t)
		if pages, cursor = append(pages, page.Items), page.Next; cursor == "" {
			return pages
		}
	}
}

// background starts f, and returns a function that waits for its error.
func background(f func() error) func() error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return func() error { return <-done }
}
