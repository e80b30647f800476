package store_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/tracing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/store"
)

// openTickets returns a stage with so many open tickets, ranked from 0 with each rank twice.
func openTickets(t *testing.T, n int) (ticketModel, *rig) {
	t.Helper()
	m := newTicketModel()
	r := newRig(t, derive(t, m.Model))
	db := r.open(m.Model)
	for i := range n {
		ok(t, store.Of(db, m.tickets).Put(t.Context(), ticket{ticketKey: ticketKey{fmt.Sprintf("secret-%02d", i)}, Status: "open", Rank: i / 2, Views: int8(i % 3)}))
	}
	return m, r
}

func TestPrevWalksBackOverTheSamePages(t *testing.T) {
	t.Parallel()
	m, r := openTickets(t, 11)
	all := store.Query(r.open(m.Model), m.byStatus, ticketStatus{"open"})
	ids := func(p store.Page[ticket]) []string { return pluck(p.Items, func(one ticket) string { return one.ID }) }
	for _, q := range []store.Querying[ticket, int]{all, all.Desc(), all.After(0).Filter(store.Less("views", 2))} {
		pages := []store.Page[ticket]{must(q.Page(t.Context(), 3, ""))(t)}
		for last := pages[0]; last.Next != ""; pages = append(pages, last) {
			last = must(q.Page(t.Context(), 3, last.Next))(t)
		}
		page := pages[len(pages)-1]
		for i := len(pages) - 2; i >= 0; i-- {
			page = must(q.Page(t.Context(), 3, page.Prev))(t)
			same(t, ids(page), ids(pages[i]))
			if len(pages[i+1].Items) > 0 { // A filter may leave the last page empty.
				same(t, ids(must(q.Page(t.Context(), 3, page.Next))(t)), ids(pages[i+1]))
			}
		}
		if same(t, pages[0].Prev, ""); page.Prev != "" {
			same(t, ids(must(q.Page(t.Context(), 3, page.Prev))(t)), nil)
			same(t, len(pages[len(pages)-1].Items), 0)
		}
	}
}

func TestCountAsksForNoRecords(t *testing.T) {
	t.Parallel()
	m, r := openTickets(t, 11)
	db := r.open(m.Model)
	all := store.Query(db, m.byStatus, ticketStatus{"open"})
	r.proxy.On(faults.Match{Op: "Query", Rate: 0.5}, faults.ShortPage(2))
	for want, q := range map[int64]store.Results[ticket]{
		11: all.Results, 6: all.Between(1, 3).Results, 2: all.After(1).Before(3).Results, 0: all.After(2).To(2).Results,
		4: all.Filter(store.Equal("views", 0)).Results, 3: store.Of(db, m.tickets).Scan().Filter(store.Equal("views", 2)).Results,
	} {
		r.proxy.ResetCounts()
		same(t, must(q.Count(t.Context()))(t), want)
		for _, request := range r.proxy.Log() {
			if !bytes.Contains(request.Body, []byte(`"COUNT"`)) {
				t.Errorf("a count sent %s", request.Body)
			}
		}
	}
}

func TestASealedCursorHidesItsKeysAndCannotBeForged(t *testing.T) {
	t.Parallel()
	m, r := openTickets(t, 5)
	older, newer := []byte("0123456789abcdef"), []byte("fedcba9876543210")
	page := func(cursor string, options ...store.Option) (store.Page[ticket], error) {
		return store.Query(r.open(m.Model, options...), m.byStatus, ticketStatus{"open"}).Page(t.Context(), 2, cursor)
	}
	plain, sealed := must(page(""))(t).Next, must(page("", store.SealCursors(older)))(t).Next
	shows := func(cursor string) bool {
		data := must(base64.RawURLEncoding.DecodeString(strings.TrimPrefix(cursor, "1.")))(t)
		return bytes.Contains(data, []byte("secret")) || bytes.Contains(data, []byte(plain[:12]))
	}
	same(t, []bool{shows(plain), shows(sealed)}, []bool{true, false})

	second := must(page(sealed, store.SealCursors(newer, older)))(t)
	same(t, second.Items[0].Rank, 1)
	same(t, must(page(second.Prev, store.SealCursors(newer)))(t).Items[0].Rank, 0)
	for _, cursor := range []string{plain, sealed[:len(sealed)-2], second.Next, "1."} {
		is(t, failure(page(cursor, store.SealCursors(older))), store.ErrCursor)
	}
	is(t, failure(page(sealed)), store.ErrCursor)
	for _, option := range []store.Option{store.SealCursors(), store.SealCursors(nil), store.SealCursors(older, []byte("short"))} {
		is(t, failure(store.Open(t.Context(), r.Client, m.Model, r.Stage.Stage, option)), store.ErrInvalid)
	}
}

func TestLatestPagesAParentsChildren(t *testing.T) {
	t.Parallel()
	type remark struct {
		ticketKey
		N int `dynamodbav:"n"`
	}
	type thread struct {
		Parent  threadHead
		Remarks []remark
	}
	for parentKey, requests := range map[string]int{"Z": 1, "A": 2} {
		m := ap.NewModel("threads")
		table := m.Table("threads", ap.Key(ap.S("pk"), ap.S("sk")))
		parents := ap.NewEntity[threadHead, ticketKey](table, "parent", ap.Template("pk", "T#{id}"), ap.Template("sk", parentKey))
		remarks := ap.NewEntity[remark, remark](table, "remark", ap.Template("pk", "T#{id}"), ap.Template("sk", "R#{n:padded3}"))
		threads := ap.NewCollection[ticketKey, thread](table, "thread")
		r := newRig(t, derive(t, m))
		db, ctx, key := r.open(m), t.Context(), ticketKey{"a"}
		for n := range 6 {
			ok(t, store.Of(db, remarks).Put(ctx, remark{key, n}))
		}
		_, _, err := store.Latest(ctx, db, threads, key, 3, "")
		is(t, err, store.ErrNotFound)
		ok(t, store.Of(db, parents).Put(ctx, threadHead{key, "ann"}))

		var first, second thread
		var next string
		same(t, len(r.requests(func() { first, next, err = store.Latest(ctx, db, threads, key, 3, "") })), requests)
		ok(t, err)
		same(t, len(r.requests(func() { second, next, err = store.Latest(ctx, db, threads, key, 3, next) })), 1)
		ok(t, err)
		same(t, fmt.Sprint(first.Parent.Owner, pluck(append(first.Remarks, second.Remarks...), func(one remark) int { return one.N }), len(first.Remarks), next), fmt.Sprint("ann", []int{5, 4, 3, 2, 1, 0}, 3, ""))
	}
}

type threadHead struct {
	ticketKey
	Owner string `dynamodbav:"owner"`
}

// recordingTracer keeps each span that has ended, as the names of its ancestors and itself, and its properties.
type recordingTracer struct {
	mu    sync.Mutex
	ended []string
}

type recordedSpan struct {
	tracing.Span
	tracer     *recordingTracer
	path, text string
}

type spanPath struct{}

func (r *recordingTracer) Tracer(string, ...tracing.TracerOption) tracing.Tracer { return r }

func (r *recordingTracer) StartSpan(ctx context.Context, name string, _ ...tracing.SpanOption) (context.Context, tracing.Span) {
	parent, _ := ctx.Value(spanPath{}).(string)
	_, nop := tracing.NopTracerProvider{}.Tracer("").StartSpan(ctx, name)
	s := &recordedSpan{Span: nop, tracer: r, path: parent + "/" + name}
	return tracing.WithSpan(context.WithValue(ctx, spanPath{}, s.path), s), s
}

func (s *recordedSpan) SetProperty(k, v any) { s.text += fmt.Sprintf(" %v=%v", k, v) }

func (s *recordedSpan) End() {
	s.tracer.mu.Lock()
	defer s.tracer.mu.Unlock()
	s.tracer.ended = append(s.tracer.ended, s.path+s.text)
}

func TestOperationsAreSpansAroundTheSDKs(t *testing.T) {
	t.Parallel()
	m, r := openTickets(t, 1)
	tracer := new(recordingTracer)
	db := must(store.Open(t.Context(), r.client(func(o *dynamodb.Options) { o.TracerProvider = tracer }), m.Model, r.Stage.Stage))(t)
	must(store.Query(db, m.byStatus, ticketStatus{"open"}).List(t.Context()))(t)
	is(t, store.Of(db, m.tickets).Delete(t.Context(), ticketKey{"secret-00"}, store.IfAbsent()), store.ErrConditionFailed)
	all := strings.Join(tracer.ended, "\n")
	for _, want := range []string{"/keyshift.query by_status/DynamoDB.Query ", "/keyshift.delete ticket db.operation.name=delete", "error.type=ErrConditionFailed"} {
		if !strings.Contains(all, want) || strings.Contains(all, "secret") {
			t.Fatalf("the spans lack %q, or show a key:\n%s", want, all)
		}
	}
}

func TestLatestFindsAParentWhoseKeySortsOnEitherSide(t *testing.T) {
	t.Parallel()
	type remark struct {
		ticketKey
		N int `dynamodbav:"n"`
	}
	type thread struct {
		Parent  threadHead
		Remarks []remark
	}
	m := ap.NewModel("threads")
	table := m.Table("threads", ap.Key(ap.S("pk"), ap.S("sk")))
	parents := ap.NewEntity[threadHead, ticketKey](table, "parent", ap.Template("pk", "T#{id}"), ap.Template("sk", "{id}"), ap.Mark("type", "parent"))
	remarks := ap.NewEntity[remark, remark](table, "remark", ap.Template("pk", "T#{id}"), ap.Template("sk", "R#{n:padded3}"), ap.Mark("type", "remark"))
	threads := ap.NewCollection[ticketKey, thread](table, "thread")
	db, ctx := newRig(t, derive(t, m)).open(m), t.Context()
	for _, key := range []ticketKey{{"Z"}, {"A"}} {
		ok(t, store.Of(db, parents).Put(ctx, threadHead{key, "ann"}))
		for n := range 6 {
			ok(t, store.Of(db, remarks).Put(ctx, remark{key, n}))
		}
		got, _, err := store.Latest(ctx, db, threads, key, 2, "")
		ok(t, err)
		same(t, fmt.Sprint(got), fmt.Sprint(thread{threadHead{key, "ann"}, []remark{{key, 5}, {key, 4}}}))
	}
}
