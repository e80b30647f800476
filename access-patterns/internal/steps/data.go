package steps

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// newDataSteps returns a step, not yet named, for each declared rewrite, purge or seed that the
// history lacks. They run under d, which is the design of the step before them.
//
// A stage that skips a superseded step skips those after it too, so those are frozen again.
func newDataSteps(m *decl.Model, h design.History, d *design.Design, supersedes int) (added []design.Step) {
	for _, declared := range m.Data {
		change := declared.DataChange
		step := design.Step{Data: &change, Changes: []string{describeData(&change)}}
		if frozen := h.Holding(&change); frozen != nil {
			last := frozen[len(frozen)-1]
			if supersedes == 0 || last.Number <= supersedes || h.SupersededBy(last.Number, len(h)) != nil {
				continue
			}
			step.Changes = append(step.Changes, fmt.Sprintf("Only a stage that skipped step %d does this.", last.Number))
		}
		step.Design = *d.Clone()
		added = append(added, step)
	}
	return added
}

func describeData(c *design.DataChange) string {
	switch c.Kind {
	case design.Rewrite:
		return fmt.Sprintf("Rewrite every record of %s by the function %q.", c.Entity, c.ID)
	case design.Purge:
		return fmt.Sprintf("Delete the records of %s that the function %q picks.", c.Entity, c.ID)
	default:
		if len(c.Records) == 1 {
			return fmt.Sprintf("Put 1 record of %s if it is absent.", c.Entity)
		}
		return fmt.Sprintf("Put %d records of %s where they are absent.", len(c.Records), c.Entity)
	}
}

// editedData refuses a data step that is declared otherwise than it was frozen. A stage that has
// applied the step would never see the edit.
func editedData(m *decl.Model, h design.History) (found design.Findings) {
	const fix = "restore it, and declare another step with a new ID"
	for _, d := range m.Data {
		frozen := h.Holding(&d.DataChange)
		if frozen == nil || len(d.Faults) > 0 {
			continue
		}
		step := frozen[0]
		switch was := step.Data; {
		case was.Kind != d.Kind || was.Entity != d.Entity:
			found = append(found, d.Finding("declaration-invalid", fmt.Sprintf("has the ID that step %s gave a %s of %s", step.ID(), was.Kind, was.Entity), fix))
		// The same Go values encode differently once their struct has changed.
		case sameJSON(was.Fields, d.Fields) && !sameJSON(was.Records, d.Records):
			found = append(found, d.Finding("declaration-invalid", "has other records than step "+step.ID()+" froze", fix))
		}
	}
	return found
}

// sameJSON compares two lists as a history file holds them, whatever its indentation.
func sameJSON[T design.Field | json.RawMessage](a, b []T) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return len(a)+len(b) == 0 || errX == nil && errY == nil && bytes.Equal(x, y)
}
