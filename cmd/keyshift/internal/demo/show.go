package demo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/migrations"
)

func (d *demo) heading(number int, text string) { d.Say(console.Bold, "\n%d. %s\n", number, text) }

// row prints a label, a text, and then end in the given style.
func (d *demo) row(label, text, end string, style console.Style) {
	d.Say(console.Plain, "   %-17s%s", label, text)
	d.Say(style, "%s", end)
	d.Say(console.Plain, "\n")
}

// showDesign lists the table and its indexes, each with the patterns that it serves.
func (d *demo) showDesign(step *design.Step) {
	table := step.Design.Table(step.Design.Entities[0].Layout.Table)
	for _, x := range append([]design.Index{*table.Primary()}, table.Indexes...) {
		var keys, patterns []string
		for _, a := range x.Keys() {
			keys = append(keys, a.Name)
		}
		for _, p := range sports.Model.Patterns() {
			plan := step.Design.Serve(p.Query)
			if plan != nil && slices.ContainsFunc(plan.Legs, func(l *design.Leg) bool { return l.Index.Name == x.Name }) {
				patterns = append(patterns, p.ID)
			}
		}
		d.row(cmp.Or(x.Name, table.Name), fmt.Sprintf("%-22s", strings.Join(keys, " + ")), "serves "+strings.Join(patterns, ", "), console.Faint)
	}
}

func (d *demo) showPhases(phases []migrations.PhaseResult) {
	for _, p := range phases {
		var text string
		switch p.Phase {
		case migrations.PhaseCopy:
			text = fmt.Sprintf("%s into %s", console.Count(p.Read, "event"), console.Count(p.Written, "item"))
		case migrations.PhaseSettle:
			text = "writes now go to both tables"
		case migrations.PhaseVerify:
			text = fmt.Sprintf("%s compared, %s repaired", console.Count(p.Read, "item"), console.Number(p.Written))
		case migrations.PhaseCutover:
			text = "reads move, with no redeploy"
		default:
			continue
		}
		d.row(string(p.Phase), fmt.Sprintf("%-38s", text), console.Seconds(p.Seconds), console.Faint)
	}
}

// queryCounter counts the Query requests that a client makes.
type queryCounter struct{ atomic.Int64 }

func (q *queryCounter) option(o *dynamodb.Options) {
	count := middleware.InitializeMiddlewareFunc("CountQueries",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			if _, ok := in.Parameters.(*dynamodb.QueryInput); ok {
				q.Add(1)
			}
			return next.HandleInitialize(ctx, in)
		})
	o.APIOptions = append(o.APIOptions, func(s *middleware.Stack) error { return s.Initialize.Add(count, middleware.Before) })
}
