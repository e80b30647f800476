package cost_test

import (
	"math"
	"testing"

	"github.com/keyshift-dev/keyshift/access-patterns/cost"
	"github.com/keyshift-dev/keyshift/access-patterns/internal/modeltest"
	"github.com/keyshift-dev/keyshift/access-patterns/internal/steps"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// busy gives everything in a model a rate.
func busy(m *decl.Model) cost.Workload {
	w := cost.Workload{Entities: map[string]cost.Entity{}}
	for _, e := range m.Entities {
		w.Entities[e.ID] = cost.Entity{Count: 1e6, Size: 1500, PerPartition: 100}
		for _, update := range []bool{false, true} {
			w.Writes = append(w.Writes, cost.Write{Traffic: cost.Traffic{PerSecond: 3}, Entity: e.ID, Update: update})
		}
	}
	for _, p := range m.Patterns {
		w.Reads = append(w.Reads, cost.Read{Traffic: cost.Traffic{PerSecond: 7}, Query: p.Query})
	}
	return w
}

func TestEveryStepOfARandomHistoryIsSized(t *testing.T) {
	for seed := range uint64(15) {
		g := modeltest.New(seed)
		g.Populate(2+g.IntN(3), g.IntN(7))
		var h design.History
		for range 8 {
			var err error
			if h, err = g.Evolve(h); err != nil {
				t.Fatal(err)
			}
		}
		w, stage := busy(g.Model()), design.Stage{Name: "prod", Capacity: design.Capacity{Mode: design.Fixed}}
		for _, s := range h {
			e := w.Estimate(h, s.Number, stage)
			for _, x := range e.Indexes {
				if units := x.Provision.Units; math.IsNaN(x.Monthly()) || float64(units.Read) < x.Demand.Peak.Read || float64(units.Write) < x.Demand.Peak.Write {
					t.Errorf("seed %d, step %d: %+v", seed, s.Number, x)
				}
			}
			if len(w.Describe(h, s.Number, stage)) == 0 {
				t.Errorf("seed %d: step %d has no cost", seed, s.Number)
			}
		}
	}
}

func BenchmarkFindings(b *testing.B) {
	g := modeltest.New(1)
	g.Plain = true
	g.Populate(50, 200)
	h, err := steps.Next(g.Model(), nil, "first", false, 0)
	if err != nil {
		b.Fatal(err)
	}
	w := busy(g.Model())
	for b.Loop() {
		_ = w.Findings(h, design.Stage{Name: "dev"}, prod)
	}
}
