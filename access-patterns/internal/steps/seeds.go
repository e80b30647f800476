package steps

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/replay"
)

// A new stage gets the seeds as the later steps would have left them. So that it can after those
// steps' functions are deleted, a step that needs one for that holds the result.

// seedsAt returns the seeded records at the head of a history, as the functions make them.
func seedsAt(h design.History, functions design.Transforms) (*design.Seeded, error) {
	if !slices.ContainsFunc(h, func(s *design.Step) bool { return s.Data != nil && s.Data.Kind == design.Seed }) {
		return nil, nil
	}
	groups, err := replay.New(h, functions).Seeds(context.Background(), 0, len(h))
	if err != nil {
		return nil, err
	}
	return replay.Freeze(groups)
}

// seededBy returns what a step that is to follow h must hold of the seeds. That is nothing if they need no
// function, or if one fails here, as it does if it looks something up in a stage.
func seededBy(m *decl.Model, h design.History, s design.Step) *design.Seeded {
	s.Number = len(h) + 1
	h = append(slices.Clip(h), &s)
	if _, err := seedsAt(h, nil); !replay.Unlinked(err) {
		return nil
	}
	seeded, _ := seedsAt(h, m.Transforms)
	return seeded
}

// checkSeeds reports that a new stage could not get its seeds, or would get others if a function were deleted.
func checkSeeds(m *decl.Model, h design.History) design.Findings {
	live, err := seedsAt(h, m.Transforms)
	if replay.Unlinked(err) {
		return design.Findings{m.Finding("transform-unlinked", fmt.Sprintf("cannot give a new stage its seeds: %v", err),
			"declare or link that function again, and keep it for as long as you make new stages")}
	}
	if frozen, _ := seedsAt(h, nil); live != nil && frozen != nil {
		a, _ := json.Marshal(live) // They hold only valid JSON.
		if b, _ := json.Marshal(frozen); !bytes.Equal(a, b) {
			return design.Findings{m.Warning("seeds-differ", "has a function that now makes other records of the seeds than when its step was frozen",
				"keep that function, or a new stage gets the frozen ones; or, if no stage has applied the step, delete it and run `new` again")}
		}
	}
	return nil
}
