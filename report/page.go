package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/access-patterns/cost"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// page is what every format shows. Its strings are plain text.
type page struct {
	Model, Stage string
	Head         *design.Step
	Entities     []tag
	GSIs, LSIs   int
	Findings     design.Findings
	Patterns     []pattern
	Tables       []*table
	Cost         costs
	Steps        []step

	codec   *codec.Codec
	samples map[string][]design.Item // records, by entity
}

// tag is the label of an entity, or of one of its copies. Each entity has its own colour.
type tag struct {
	Name, Copy string
	Hue        int
}

type step struct {
	*design.Step
	// Costs says what the step costs, at today's declared figures.
	Costs []string
}

func newPage(model *ap.Model, h design.History, stage design.Stage) (*page, error) {
	compiled, err := codec.Compile(codec.Applied(h, len(h)))
	if err != nil {
		return nil, err
	}
	declared := decl.Of(model, &h.Head().Design)
	p := &page{Model: model.Name(), Stage: stage.Name, Head: h.Head(), codec: compiled, samples: samples(declared, compiled)}
	p.addFindings(model.Check(h, stage))
	for _, e := range compiled.Design.Entities {
		p.Entities = append(p.Entities, p.tag(e.ID, ""))
	}
	p.addTables(stage, p.encodeSamples(declared))
	p.addPatterns(declared)
	w := declared.Workload()
	p.addCosts(w.Estimate(h, len(h), stage), stage)
	for _, s := range slices.Backward(h) {
		p.Steps = append(p.Steps, step{s, w.Describe(h, s.Number, stage)})
	}
	return p, nil
}

// addFindings adds findings with only the file name in their place, since a report is read on
// other machines.
func (p *page) addFindings(found design.Findings) {
	for _, f := range found {
		if f.Place != "" {
			f.Place = path.Base(f.Place)
		}
		p.Findings = append(p.Findings, f)
	}
}

func (p *page) tag(entity, copyID string) tag {
	// Turning by the golden angle gives neighbours distinct hues, however many entities there are.
	i := slices.IndexFunc(p.codec.Design.Entities, func(e design.Entity) bool { return e.ID == entity })
	return tag{entity, copyID, (250 + max(i, 0)*137) % 360}
}

type costs struct {
	Monthly  float64
	Prices   design.Prices
	Indexes  []indexCost
	Patterns []patternCost
}

type indexCost struct {
	cost.Index
	Name, Capacity string
	// Bar is its cost as a percentage of the dearest one's.
	Bar int
}

type patternCost struct {
	cost.Pattern
	Bar int
}

func (p *page) addCosts(e cost.Estimate, stage design.Stage) {
	p.Cost = costs{Monthly: e.Monthly, Prices: stage.Prices.WithDefaults()}
	if e.Monthly == 0 {
		return
	}
	most := 0.0
	for _, x := range e.Indexes {
		most = max(most, x.Monthly())
	}
	for _, x := range e.Indexes {
		p.Cost.Indexes = append(p.Cost.Indexes, indexCost{x, x.String(), capacity(x), int(100 * x.Monthly() / most)})
	}
	rated := slices.DeleteFunc(e.Patterns, func(c cost.Pattern) bool { return c.Monthly == 0 })
	slices.SortStableFunc(rated, func(a, b cost.Pattern) int { return cmp.Compare(b.Monthly, a.Monthly) })
	for _, c := range rated {
		p.Cost.Patterns = append(p.Cost.Patterns, patternCost{c, int(100 * c.Monthly / rated[0].Monthly)})
	}
}

func capacity(x cost.Index) string {
	p := x.Provision
	switch {
	case x.Local:
		return "shares its table's"
	case p.Mode == design.Fixed:
		return fmt.Sprintf("fixed: %d RCU, %d WCU", p.Units.Read, p.Units.Write)
	case p.Mode == design.Autoscaled:
		return fmt.Sprintf("autoscaled: %d–%d RCU, %d–%d WCU", p.Units.Read, p.Max.Read, p.Units.Write, p.Max.Write)
	}
	words := []string{"on demand"}
	if p.Max.Read > 0 {
		words = append(words, fmt.Sprintf("at most %d reads", p.Max.Read))
	}
	if p.Max.Write > 0 {
		words = append(words, fmt.Sprintf("at most %d writes", p.Max.Write))
	}
	return strings.Join(words, ", ")
}
