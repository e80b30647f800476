// Package report shows a model's design to people: its access patterns and the indexes that serve
// them, sample items laid out by key, costs, findings and history. It reads no table, and equal
// inputs give equal bytes. In the source, read page.go first: every format shows that one value.
//
// The HTML page needs a browser from mid-2024 or later. The Workbench format has no LSIs or
// multi-attribute keys, so such an index is left out, and named in the model's description. That
// file follows the models in AWS's sample repositories, and has not been opened in NoSQL Workbench.
package report

import (
	"errors"
	"fmt"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

// Format is a kind of report.
type Format string

// The formats.
const (
	// HTML is one page that needs no network and runs no script.
	HTML Format = "html"
	// Markdown is GitHub's dialect, for a pull request.
	Markdown Format = "markdown"
	// Workbench is a data model for NoSQL Workbench, with the sample items.
	Workbench Format = "workbench"
)

// Formats lists the formats.
func Formats() []Format { return []Format{HTML, Markdown, Workbench} }

// Render returns the report on the head of the history, priced for a stage,
// which may be the zero Stage. Findings are part of a report, and no error.
func Render(format Format, model *ap.Model, history design.History, stage design.Stage) ([]byte, error) {
	write, ok := map[Format]func(*page) ([]byte, error){HTML: writeHTML, Markdown: writeMarkdown, Workbench: writeWorkbench}[format]
	if !ok {
		return nil, fmt.Errorf("%q is not a format of report: use one of %v", format, Formats())
	}
	if len(history) == 0 {
		return nil, errors.New("the history has no step to report on: run `new NAME` first")
	}
	p, err := newPage(model, history, stage)
	if err != nil {
		return nil, err
	}
	return write(p)
}
