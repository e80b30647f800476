package steps_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/keyshift-dev/keyshift/access-patterns/internal/modeltest"
	"github.com/keyshift-dev/keyshift/access-patterns/internal/steps"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// withData returns a model that declares these data steps on its first entity.
func withData(changes ...design.DataChange) *decl.Model {
	g := modeltest.New(1)
	g.Populate(1, 0)
	m := g.Model()
	for _, c := range changes {
		c.Entity = m.Entities[0].ID
		m.Data = append(m.Data, &decl.DataStep{Site: decl.Site{Noun: "data step", ID: c.ID}, DataChange: c})
		m.Transforms = append(m.Transforms, design.NewReviser(c.ID, nil))
	}
	return m
}

func TestDataStepsAreFrozenOnceAndInOrder(t *testing.T) {
	t.Parallel()
	purge := design.DataChange{Kind: design.Purge, ID: "old"}
	seed := func(record string) design.DataChange {
		return design.DataChange{Kind: design.Seed, ID: "base", Records: []json.RawMessage{[]byte(record)}}
	}
	next := func(m *decl.Model, h design.History, contract bool) design.History {
		t.Helper()
		h, err := steps.Next(m, h, "step", contract, 0)
		if err != nil {
			t.Fatal(err)
		}
		return h
	}
	m := withData(purge, seed(`{"a": {"S": "1"}}`))
	h := next(m, nil, false)
	if len(h) != 3 || h[0].Data != nil || h[1].Data.ID != "old" || h[2].Data.ID != "base" || h[2].Design.Checksum() != h[0].Design.Checksum() {
		t.Fatalf("got%s", story(h))
	}
	if again := next(m, h, false); len(again) != 3 {
		t.Errorf("a second run gives%s", story(again))
	}
	if tidy := next(m, h, true).Head(); !tidy.Contract || !strings.Contains(strings.Join(tidy.Changes, " "), "earlier values that step 3 kept") {
		t.Errorf("the contract step is %+v", tidy.Changes)
	}
	for _, c := range []struct {
		model *decl.Model
		h     design.History
		code  string
	}{
		{m, h[:2], "history-stale"},
		{withData(purge, seed(`{"a":{"S":"2"}}`)), h, "declaration-invalid"},
		{withData(design.DataChange{Kind: design.Rewrite, ID: "old"}), h, "declaration-invalid"},
		{withData(), h, "transform-unlinked"},
	} {
		if found := steps.Check(c.model, c.h); !slices.ContainsFunc(found, func(f design.Finding) bool { return f.Code == c.code }) {
			t.Errorf("got %v, want %s", found, c.code)
		}
	}
	if err := steps.Check(withData(purge, seed(`{"a":{"S":"1"}}`)), h).Err(); err != nil {
		t.Errorf("other white space gives %v", err)
	}
	if _, err := steps.Next(m, h[:2], "step", true, 0); err == nil {
		t.Error("a contract step was frozen ahead of a data step")
	}
}
