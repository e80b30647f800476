package protocol

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// LastStep returns the step that an option such as --to names. Zero names the history's last.
func (p *Protocol) LastStep(to int) (int, error) {
	head := len(p.History)
	if to < 0 || to > head {
		return 0, fmt.Errorf("there is no step %d: the history has steps 1 to %d", to, head)
	}
	return cmp.Or(to, head), nil
}

// Disagreements returns where the history is not the one that the stage went through.
func (p *Protocol) Disagreements(stored Stored) design.Findings {
	const restore = "restore it from version control; to change the design, add a step with `new`"
	h, stage, route := p.History, p.Stage.Name, stored.Route
	edited := func(step *design.Step, what, fix string) design.Findings {
		return design.Findings{{Code: "step-edited", Place: step.ID() + ".json", Message: "the step is not the one that " + what, Fix: fix}}
	}
	for _, record := range stored.Records {
		if step := h.Step(record.Number); step != nil && record.Number <= route.Step && p.checksum(step) != record.Checksum {
			return edited(step, "stage "+stage+" applied", restore)
		}
	}
	for i := 1; i < len(h); i++ {
		if h[i].Parent != p.checksum(h[i-1]) {
			return edited(h[i-1], h[i].ID()+" was frozen after", restore)
		}
	}
	if route.Step > len(h) {
		return Refusal("stage-ahead", fmt.Sprintf("stage %s is at step %d, and this history ends at step %d", stage, route.Step, len(h)),
			"run the command from the commit that has the later steps")
	}
	switch open := route.Open; {
	case open == nil || open.Phase == ledger.Undo:
	case open.Step > len(h):
		return Refusal("stage-ahead", fmt.Sprintf("stage %s has begun step %d (%s), which this history lacks", stage, open.Step, open.Name),
			"run the command from the commit that has the step, or `abort` it")
	case open.Checksum != p.checksum(h.Step(open.Step)):
		return edited(h.Step(open.Step), "stage "+stage+" has begun", "restore it from version control, or `abort` what was begun")
	}
	return nil
}

// checksum is [design.Step.Checksum], computed once for each step.
func (p *Protocol) checksum(step *design.Step) string {
	if p.checksums == nil {
		p.checksums = map[*design.Step]string{}
	}
	if p.checksums[step] == "" {
		p.checksums[step] = step.Checksum()
	}
	return p.checksums[step]
}

// TakenBack reports whether a person took back the cutover of a step. Its record outlives an
// abort, so the next `up` of a pipeline cannot undo that decision.
func (p *Protocol) TakenBack(stored Stored, step *design.Step) bool {
	if open := stored.Route.Open; open != nil && open.Step == step.Number && open.CutOver {
		return true
	}
	return step.Number > stored.Route.Step && slices.ContainsFunc(stored.Records, func(a ledger.Applied) bool { return a.Checksum == p.checksum(step) })
}
