package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/migrations"
)

// leaveResult hands the console the result of up, cutover, abort or baseline, and returns its error.
func (a *app) leaveResult(r *migrations.Result, err error, warnings ...design.Finding) error {
	if r != nil {
		a.console.Leave(console.Result{
			Data: r, Text: resultText(r, err), Findings: slices.Concat(warnings, r.Findings),
			Rejects: r.Rejects.File, Rejected: r.Rejects.Count,
		})
	}
	return err
}

func resultText(r *migrations.Result, err error) string {
	if len(r.Steps) == 0 {
		if err != nil {
			return ""
		}
		return standing(r.Stage, r.Step) + " Nothing to do.\n"
	}
	var b strings.Builder
	for _, s := range r.Steps {
		fmt.Fprintf(&b, "%s: %s\n", stepTitle(s.Number, s.Name, s.Kind), reached(s))
		for _, p := range s.Phases {
			if p.Read > 0 || p.Written > 0 {
				fmt.Fprintf(&b, "  %-8s %7s  %s read, %s written\n", p.Phase, console.Seconds(p.Seconds), console.Number(p.Read), console.Number(p.Written))
			} else if p.Seconds >= 0.5 {
				fmt.Fprintf(&b, "  %-8s %7s\n", p.Phase, console.Seconds(p.Seconds))
			}
		}
	}
	fmt.Fprintf(&b, "%s %s\n", standing(r.Stage, r.Step), spent(r.Seconds, r.Capacity))
	return b.String()
}

func reached(s migrations.StepResult) string {
	switch p := s.Reached; p {
	case migrations.PhaseDone, migrations.PhaseAborted:
		return string(p)
	case migrations.PhaseReady:
		return "verified, and ready for cutover"
	case migrations.PhaseFollow:
		return "mirrored, and not yet cut over"
	default:
		if p == migrations.PhaseDeploy && len(s.Phases) == 0 { // That is what Reached says before any phase.
			return "stopped"
		}
		return "stopped at " + string(p)
	}
}

func stepTitle(number int, name string, kind migrations.Kind) string {
	return fmt.Sprintf("Step %d, %s (%s)", number, name, strings.ReplaceAll(string(kind), "_", " "))
}

func standing(stage string, step int) string {
	if step == 0 {
		return fmt.Sprintf("Stage %s has no step yet.", stage)
	}
	return fmt.Sprintf("Stage %s is at step %d.", stage, step)
}

func spent(seconds float64, c migrations.Capacity) string {
	if c == (migrations.Capacity{}) {
		return "That took " + console.Seconds(seconds) + "."
	}
	return fmt.Sprintf("That took %s, %s.", console.Seconds(seconds), units(c))
}

func units(c migrations.Capacity) string {
	return console.Count(int64(math.Round(c.ReadUnits)), "read unit") + " and " + console.Count(int64(math.Round(c.WriteUnits)), "write unit")
}
