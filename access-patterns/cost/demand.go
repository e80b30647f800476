package cost

import (
	"cmp"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// Demand returns the capacity units that a stage's traffic asks of each table and GSI while the
// stage is at a step of the history. It is nil if there is no such step.
//
// It is the most that any phase of the step asks: during a move both layouts take every write, and
// either may take the reads. A step before the last gets at least what the last asks, since
// today's declarations may not fit it.
func (w Workload) Demand(h design.History, number int, stage design.Stage) map[design.Resource]design.Demand {
	step := h.Step(number)
	if step == nil {
		return nil
	}
	designs := phases(h, number)
	if number < len(h) {
		designs = append(designs, codec.Applied(h, len(h)))
	}
	return greatest(w.layAll(designs), &step.Design, stage)
}

func (w Workload) layAll(designs []*design.Design) []*load {
	loads := make([]*load, len(designs))
	for i, d := range designs {
		loads[i] = w.lay(d)
	}
	return loads
}

// greatest returns the most that any of the loads asks of each resource of d.
func greatest(loads []*load, d *design.Design, stage design.Stage) map[design.Resource]design.Demand {
	most := map[design.Resource]design.Demand{}
	for _, l := range loads {
		demand := l.demand(stage)
		for _, r := range resources(d) {
			a, b := most[r], demand[r]
			most[r] = design.Demand{Mean: greater(a.Mean, b.Mean), Peak: greater(a.Peak, b.Peak)}
		}
	}
	return most
}

// phases returns the designs under which a stage may serve its traffic at a step: after the
// cutover, which comes first, before it, and after going back.
func phases(h design.History, number int) []*design.Design {
	after := codec.Applied(h, number)
	all := []*design.Design{after}
	if number > 1 && !h.Step(number).Contract {
		all = append(all, codec.WriteBoth(codec.Applied(h, number-1), &h.Step(number).Design))
	}
	if slices.ContainsFunc(after.Entities, func(e design.Entity) bool { return e.Shadow != nil }) {
		back := after.Clone()
		for i := range back.Entities {
			if e := &back.Entities[i]; e.Shadow != nil {
				e.Layout, *e.Shadow = *e.Shadow, e.Layout
			}
		}
		all = append(all, back)
	}
	return all
}

// resources returns each table of a design, followed by its GSIs.
func resources(d *design.Design) []design.Resource {
	var all []design.Resource
	for _, t := range d.Tables {
		all = append(all, design.Resource{Table: t.Name})
		for _, x := range t.Indexes {
			if !x.Local {
				all = append(all, design.Resource{Table: t.Name, Index: x.Name})
			}
		}
	}
	return all
}

func (l *load) demand(stage design.Stage) map[design.Resource]design.Demand {
	all := map[design.Resource]design.Demand{}
	for _, op := range l.operations {
		for _, c := range op.charges {
			d := all[c.resource()]
			all[c.resource()] = design.Demand{
				Mean: plus(d.Mean, c.units, op.PerSecond*trafficScale(stage)),
				Peak: plus(d.Peak, c.units, op.peak()*trafficScale(stage)),
			}
		}
	}
	return all
}

func trafficScale(stage design.Stage) float64 { return cmp.Or(stage.Capacity.Traffic, 1) }

func dataScale(stage design.Stage) float64 { return cmp.Or(stage.Capacity.Data, 1) }

// records returns the number of an entity's records in a stage.
func (w Workload) records(entity string, stage design.Stage) float64 {
	return w.Entities[entity].Count * dataScale(stage)
}

// plus returns a + b × times.
func plus(a, b design.Rate, times float64) design.Rate {
	return design.Rate{Read: a.Read + b.Read*times, Write: a.Write + b.Write*times}
}

func greater(a, b design.Rate) design.Rate {
	return design.Rate{Read: max(a.Read, b.Read), Write: max(a.Write, b.Write)}
}
