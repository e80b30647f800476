// Package infratest is a project that uses every setting that a template can hold, for the tests
// that compare templates with the CDK's stack and give them to outside tools.
package infratest

import (
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

// OddName is an attribute's name that Terraform would take for an expression.
const OddName = `${var.x} %{if} "é"\`

type (
	bookKey struct{ Author, ISBN string }
	book    struct {
		Author, ISBN, Genre string
		Year, Expires       int64
	}
	loan struct{ ID, Reader string }
)

// History returns the model's last release, and its steps:
//
//  1. The tables books, with an LSI, a GSI and a time to live, and old.loans.
//  2. A second GSI of books, and the table loans, to which old.loans moves.
//  3. No time to live.
//  4. The contract step that retires old.loans.
//
// With wide, the first GSI has several attributes in each of its keys, which not every tool knows.
func History(t testing.TB, wide bool) (*ap.Model, design.History) {
	t.Helper()
	var m *ap.Model
	var h design.History
	for step := 1; step <= 4; step++ {
		var err error
		m = release(step, wide)
		if h, err = m.Next(h, "step", ap.NextOptions{Contract: step == 4}); err != nil || len(h) != step {
			t.Fatalf("release %d gives %d steps: %v", step, len(h), err)
		}
	}
	return m, h
}

func release(step int, wide bool) *ap.Model {
	m := ap.NewModel("library")
	index := design.Index{Name: "by.genre", Partition: []design.Attribute{ap.S("Genre")}, Sort: []design.Attribute{ap.N("Year")}, Include: []string{"Expires", OddName}}
	if wide {
		index.Partition, index.Sort = append(index.Partition, ap.S("Author")), append(index.Sort, ap.S("ISBN"))
	}
	pins := []ap.TableOption{ap.Key(ap.S("Author"), ap.S("ISBN")), ap.LSI("by-year", ap.N("Year")), ap.Index(index)}
	rates := []ap.EntityOption{ap.ItemSize(500), ap.WritesPerSecond(10), ap.PeakWrites(3), ap.GetsPerSecond(20)}
	if step == 1 {
		ap.NewEntity[loan, struct{ ID string }](m.Table("loans", ap.NaturalKeys(), ap.Named("old.loans")), "loan", rates...)
	} else {
		pins = append(pins, ap.GSI("by-isbn", ap.S("ISBN")))
		ap.NewEntity[loan, struct{ Reader, ID string }](m.Table("loans", ap.NaturalKeys(), ap.NoStream()), "loan", rates...)
	}
	if step < 3 {
		rates = append(rates, ap.Expiry("Expires"))
	}
	ap.NewEntity[book, bookKey](m.Table("books", pins...), "book", rates...)
	return m
}

// Stages returns a stage with no settings, one for each other way of paying, and one with every other setting.
func Stages() []design.Stage {
	return []design.Stage{
		{Name: "plain"},
		{Name: "capped", Capacity: design.Capacity{Max: design.Throughput{Write: 9000}, Warm: design.Throughput{Read: 15000, Write: 5000}}},
		{Name: "fixed", Capacity: design.Capacity{Mode: design.Fixed}},
		{Name: "scaled", Capacity: design.Capacity{Mode: design.Autoscaled, Utilization: 50}},
		{Name: "watched", Deploy: design.Deploy{
			KeyARN:        "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab",
			Tags:          map[string]string{"team": "books and loans", "cost:centre": "7"},
			AlarmTopicARN: "arn:aws:sns:us-east-1:123456789012:on-call",
		}},
	}
}
