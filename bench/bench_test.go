package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/bench/events"
)

func TestHarness(t *testing.T) {
	o, err := parseOptions([]string{"-scenarios", "skewed,max-wcu,application,rewrite,purge,dump,load", "-items", "300", "-runs", "1"})
	if err != nil {
		t.Fatal(err)
	}
	p := programs(t.TempDir())
	if err := p.build(t.Context(), o.contenders); err != nil {
		t.Fatal(err)
	}
	t.Run("every contender leaves the right table", func(t *testing.T) { contendersLeaveTheRightTable(t, p, o) })
	t.Run("the check finds a wrong table", func(t *testing.T) { checkFindsAWrongTable(t, p, o) })
	t.Run("the check finds one wrong event", func(t *testing.T) { checkFindsOneWrongEvent(t, p, o) })
	t.Run("events have the size asked for", func(t *testing.T) { eventsHaveTheirSize(t, p, o) })
}

func contendersLeaveTheRightTable(t *testing.T, p programs, o options) {
	for _, s := range o.scenarios {
		outcome, err := compete(t.Context(), p, s, o, io.Discard)
		if err != nil || len(outcome.Results) == 0 {
			t.Fatalf("%d results, %v", len(outcome.Results), err)
		}
		writes, limited := s.Task != purge && s.Task != dump, s.granted() > 0 || s.maxWCU > 0
		for _, r := range outcome.Results {
			if m := r.Median; (m.OfLeastUnits >= 1) != writes || m.PeakMiB < 1 || (m.OfGranted > 0) != limited || (m.Application != nil) != (s.appRate > 0) {
				t.Errorf("%s: %s: %+v", s.Name, r.Contender, m)
			}
		}
	}
}

func checkFindsAWrongTable(t *testing.T, p programs, o options) {
	for want, spoil := range map[string]func(*trial) error{
		"601 items, not 600": func(t *trial) error {
			return t.server.Seed(t.target, []byte(`{"team":{"S":"x"},"eventDate":{"N":"1"}}`))
		},
		"a wrong item": func(t *trial) error {
			e := t.Events.At(7)
			e.Sport = "chess"
			return t.server.Seed(t.source, e.AppendJSON(nil))
		},
		"0 entries": func(t *trial) error { t.index = "other"; return nil }, //nolint:unparam // The map sets the signature.
	} {
		c := peer("loop")
		arguments := c.arguments
		c.arguments = func(trial *trial) []string {
			if err := spoil(trial); err != nil {
				t.Fatal(err)
			}
			return arguments(trial)
		}
		if _, err := measure(t.Context(), p, o.scenarios[0], c); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// Each peer does its task on a table in which one event is not what the check expects.
func checkFindsOneWrongEvent(t *testing.T, p programs, o options) {
	for _, c := range []struct {
		task       task
		peer, want string
		change     func(*events.Event)
	}{
		{rewrite, "conditional", "a wrong item", func(e *events.Event) { e.ID *= 100 }}, // as if it were rewritten twice
		{purge, "conditional", "items, not", func(e *events.Event) {
			e.Sport = map[string]string{"football": "lacrosse", "baseball": "lacrosse", "handball": "football", "lacrosse": "football"}[e.Sport]
		}},
		{dump, "script", "wrong or repeated", func(e *events.Event) { e.Notes = "" }},
	} {
		contender := peer(c.peer)
		arguments := contender.arguments
		contender.arguments = func(trial *trial) []string {
			e := trial.Events.At(7)
			c.change(&e)
			if err := trial.server.Seed(trial.source, e.AppendJSON(nil)); err != nil {
				t.Fatal(err)
			}
			return arguments(trial)
		}
		s := o.scenarios[slices.IndexFunc(o.scenarios, func(s scenario) bool { return s.Task == c.task })]
		if _, err := measure(t.Context(), p, s, contender); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.task, err, c.want)
		}
	}
}

func eventsHaveTheirSize(t *testing.T, p programs, o options) {
	c := peer("loop")
	c.arguments = func(trial *trial) []string {
		out, err := trial.client.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: &trial.source})
		if err != nil {
			t.Fatal(err)
		}
		if size := *out.Table.TableSizeBytes / *out.Table.ItemCount; size < 195 || size > 205 {
			t.Errorf("an event has %d bytes, not 200", size)
		}
		return nil
	}
	if _, err := measure(t.Context(), p, o.scenarios[0], c); err == nil {
		t.Error("a contender that failed was measured")
	}
}

func TestThePageShowsTheRecordedFigures(t *testing.T) {
	r, err := readJSON[report](figuresFile)
	if err != nil {
		t.Fatal(err)
	}
	want, err := r.page()
	got, readErr := os.ReadFile(pageFile)
	if err != nil || readErr != nil || string(got) != want {
		t.Errorf("%s is out of date: run `go run . -scenarios few -record` (%v, %v)", pageFile, err, readErr)
	}
}
