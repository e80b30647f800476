package keyshifttest_test

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/keyshifttest"
)

// recorder keeps failures from the real test.
type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

func wantFailure(t *testing.T, want string, test func(testing.TB)) {
	t.Helper()
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(r)
	}()
	<-done
	if got := strings.Join(r.failures, "\n"); !strings.Contains(got, want) {
		t.Errorf("it failed with %q, want %q", got, want)
	}
}

type message struct {
	messageKey
	From    string    `dynamodbav:"from"`
	To      string    `dynamodbav:"to"`
	Subject string    `dynamodbav:"subject,omitempty"`
	Sent    time.Time `dynamodbav:"sent"`
	Score   float64   `dynamodbav:"score"`
	Digest  []byte    `dynamodbav:"digest"`
	Unread  bool      `dynamodbav:"unread"`
	Expires int64     `dynamodbav:"expires"`
}

type messageKey struct {
	thread
	Number int64 `dynamodbav:"number"`
}

type thread struct {
	Thread string `dynamodbav:"thread"`
}

type person struct {
	Name string `dynamodbav:"person"`
}

func mail(options ...ap.TableOption) (*ap.Model, *ap.Entity[message, messageKey]) {
	m := ap.NewModel("mail")
	return m, ap.NewEntity[message, messageKey](m.Table("mail", options...), "message", ap.Expiry("expires"))
}

func inbox(e *ap.Entity[message, messageKey], options ...ap.PatternOption) ap.Pattern {
	return ap.NewQuery[person, time.Time](e, "inbox", append(options, ap.AnyOf("person", "from", "to"), ap.OrderBy("sent"))...)
}

// freeze returns the files of a model's first step, after any edits to its design.
func freeze(t *testing.T, m *ap.Model, edits ...func(*design.Design)) fstest.MapFS {
	t.Helper()
	h, err := m.Next(nil, "first", ap.NextOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for _, edit := range edits {
		edit(&h[0].Design)
	}
	return filesOf(t, h)
}

func filesOf(t *testing.T, h design.History) fstest.MapFS {
	t.Helper()
	return testkit.Must(testkit.Folder(h))(t)
}

func TestAnUnfrozenPatternFailsEveryTest(t *testing.T) {
	t.Parallel()
	m, e := mail()
	history := freeze(t, m)
	keyshifttest.HistoryIsCurrent(t, m, history)
	p := inbox(e)
	wantFailure(t, "new", func(t testing.TB) { keyshifttest.HistoryIsCurrent(t, m, history) })
	wantFailure(t, "inbox would need a scan", func(t testing.TB) { keyshifttest.PatternsAreServed(t, m, history) })
	wantFailure(t, "inbox would need a scan", func(t testing.TB) { keyshifttest.TakesAtMost(t, p, history, 9) })
	wantFailure(t, "inbox would need a scan", func(t testing.TB) { keyshifttest.AnswersAreRight(t, m, history) })
}

func TestRequestsAreCounted(t *testing.T) {
	m, e := mail()
	p := inbox(e)
	history := freeze(t, m)
	keyshifttest.TakesAtMost(t, p, history, 2)
	wantFailure(t, "takes 2 requests, and may take 1", func(t testing.TB) { keyshifttest.TakesAtMost(t, p, history, 1) })
	stricter, e := mail()
	inbox(e, ap.OneRequest())
	wantFailure(t, "takes 2 requests", func(t testing.TB) { keyshifttest.PatternsAreServed(t, stricter, history) })
}

func TestBadHistoriesFail(t *testing.T) {
	m, _ := mail()
	history := freeze(t, m)
	wantFailure(t, "capacity-invalid", func(t testing.TB) {
		keyshifttest.HistoryIsCurrent(t, m, history, design.Stage{Name: "prod", Capacity: design.Capacity{Utilization: 5}})
	})
	wantFailure(t, "no steps", func(t testing.TB) { keyshifttest.PatternsAreServed(t, m, fstest.MapFS{}) })
	step := history["0001_first.json"]
	step.Data = bytes.ReplaceAll(step.Data, []byte("message#"), []byte("m#"))
	wantFailure(t, "history-edited", func(t testing.TB) { keyshifttest.HistoryIsCurrent(t, m, history) })
}

func TestEveryKindOfPatternPasses(t *testing.T) {
	type subjectThenScore struct {
		Subject string  `dynamodbav:"subject"`
		Score   float64 `dynamodbav:"score"`
	}
	for name, options := range map[string][]ap.TableOption{"derived keys": nil, "natural keys": {ap.NaturalKeys()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, e := mail(options...)
			inbox(e)
			ap.NewQuery[thread, subjectThenScore](e, "by_subject")
			ap.NewQuery[ap.All, []byte](e, "unread", ap.OrderBy("digest"), ap.Where("unread", true), ap.Shards(3))
			ap.NewView[subjectThenScore, thread, float64](e, "by_score", ap.OrderBy("score"))
			ap.NewFeed(e, "changes")
			keyshifttest.AnswersAreRight(t, m, freeze(t, m))
		})
	}
}

// A design that takes times for plain strings serves the pattern, on paper.
func TestAWrongOrderIsCaught(t *testing.T) {
	t.Parallel()
	m, e := mail()
	inbox(e)
	history := freeze(t, m, func(d *design.Design) { d.Entity("message").Field("sent").Type = design.String })
	keyshifttest.PatternsAreServed(t, m, history)
	wantFailure(t, `") before ("`, func(t testing.TB) { keyshifttest.AnswersAreRight(t, m, history) })
}

// A design whose key lacks a field lets one record overwrite another.
func TestALostRecordIsCaught(t *testing.T) {
	t.Parallel()
	m, e := mail()
	ap.NewQuery[thread, ap.Unordered](e, "whole_thread")
	history := freeze(t, m, func(d *design.Design) {
		l := &d.Entity("message").Layout
		l.Key, l.Copies[0].Paths[0].Sort[0].Parts = l.Key[:1], []design.Part{{Literal: "message"}}
	})
	wantFailure(t, "it left out message(", func(t testing.TB) { keyshifttest.AnswersAreRight(t, m, history) })
}

func TestEntitiesThatShareKeysPass(t *testing.T) {
	t.Parallel()
	type person struct {
		ID string `dynamodbav:"id"`
	}
	m := ap.NewModel("ward")
	table := m.Table("people", ap.Key(ap.S("id")))
	for _, role := range []string{"doctor", "nurse", "patient"} {
		e := ap.NewEntity[person, person](table, role, ap.Mark("role", role))
		ap.NewQuery[ap.All, string](e, role+"s", ap.OrderBy("id"))
	}
	keyshifttest.AnswersAreRight(t, m, freeze(t, m))
}

// The templates refuse negative numbers, and threads with a "#".
func TestPinnedKeysPassWithTheRecordsThatFit(t *testing.T) {
	t.Parallel()
	m := ap.NewModel("mail")
	e := ap.NewEntity[message, messageKey](m.Table("mail", ap.Key(ap.S("PK"), ap.S("SK"))), "message",
		ap.Template("PK", "T#{thread}#M"), ap.Template("SK", "M#{number:padded4}"), ap.KeyOnly("number"))
	ap.NewQuery[thread, int64](e, "whole_thread", ap.OrderBy("number"))
	keyshifttest.AnswersAreRight(t, m, freeze(t, m))
}
