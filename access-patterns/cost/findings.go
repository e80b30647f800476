package cost

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// direction lets one check serve both reads and writes.
type direction struct {
	name  string
	write bool
	// cold is what a new on-demand table or GSI takes, and the least warm
	// throughput that AWS accepts for one.
	cold int
}

func directions() []direction { return []direction{{"read", false, 12_000}, {"write", true, 4_000}} }

func (d direction) units(t design.Throughput) int {
	if d.write {
		return t.Write
	}
	return t.Read
}

func (d direction) rate(r design.Rate) float64 {
	if d.write {
		return r.Write
	}
	return r.Read
}

// Findings reports what is wrong with each stage's capacity at the head of the
// history: hot partitions, full LSIs, quotas, and settings that AWS refuses.
func (w Workload) Findings(h design.History, stages ...design.Stage) design.Findings {
	if len(h) == 0 {
		return nil
	}
	// Planning the reads takes most of the time, so it is done once for all stages. Only a
	// provisioned stage needs the step's other phases, and the reads that have no rate.
	var designs []*design.Design
	if slices.ContainsFunc(stages, provisions) {
		designs = phases(h, len(h))
	} else {
		designs = []*design.Design{codec.Applied(h, len(h))}
		w.Reads = slices.DeleteFunc(slices.Clone(w.Reads), func(r Read) bool { return r.peak() == 0 && r.Filters == nil })
	}
	loads := w.layAll(designs)
	all := loads[0].largeFilters()
	for _, stage := range stages {
		for _, f := range stageFindings(h, loads, stage) {
			if stage.Name != "" && !stage.Local() {
				f.Message = "in stage " + stage.Name + ", " + f.Message
			}
			all = append(all, f)
		}
	}
	return all
}

// provisions reports whether any table of the stage is provisioned.
func provisions(stage design.Stage) bool {
	provisioned := func(p design.Provision) bool { return p.Mode != "" && p.Mode != design.OnDemand }
	return provisioned(design.Provision{Mode: stage.Capacity.Mode}) ||
		slices.ContainsFunc(slices.Collect(maps.Values(stage.Capacity.Overrides)), provisioned)
}

// stageFindings checks one stage. The first of the loads must be that of the applied design.
func stageFindings(h design.History, loads []*load, stage design.Stage) design.Findings {
	if found := invalidSettings(h, stage); found != nil {
		return found
	}
	l, head := loads[0], &h.Head().Design
	found := slices.Concat(l.hotPartitions(stage), l.largeCollections(stage))
	if stage.Local() {
		return found
	}
	if !provisions(stage) {
		loads = loads[:1]
	}
	return append(found, l.shortfalls(head, greatest(loads, head, stage), stage.Capacity)...)
}

// sizing is one direction of the capacity of one table or GSI.
type sizing struct {
	direction
	resource                design.Resource
	mode                    design.Mode
	peak                    float64
	units, max, warm, quota int
}

// shortfalls reports the tables and GSIs whose capacity is below their peak, or above a quota.
func (l *load) shortfalls(d *design.Design, demand map[design.Resource]design.Demand, c design.Capacity) design.Findings {
	var found design.Findings
	quota, account := c.Quotas()
	for _, dir := range directions() {
		total := 0
		for _, r := range resources(d) {
			t := d.Table(r.Table)
			if t.Existing {
				continue
			}
			p := c.Provision(t, r.Index, demand[r])
			s := sizing{dir, r, p.Mode, dir.rate(demand[r].Peak), dir.units(p.Units), dir.units(p.Max), dir.units(p.Warm), dir.units(quota)}
			faults := s.check()
			if p.Mode != design.OnDemand && dir.units(c.Override(t, r.Index).Units) == 0 {
				faults = append(faults, l.unrated(s)...)
			}
			for _, f := range faults {
				f.Place = cmp.Or(f.Place, l.busiest(s))
				found = append(found, f)
			}
			total += s.units
		}
		if total > dir.units(account) {
			found = append(found, design.Finding{
				Code:    "quota-account",
				Message: fmt.Sprintf("the tables and GSIs provision %d %s units together, and the account's quota is %d", total, dir.name, dir.units(account)),
				Fix:     "have AWS raise the quota and set Capacity.AccountQuota, or put the busiest table on demand",
			})
		}
	}
	return found
}

func (s sizing) check() design.Findings {
	need := int(math.Ceil(s.peak - rounding))
	limit := cmp.Or(s.max, s.units)
	fault := func(code string, warning bool, fix, format string, a, b int) design.Findings {
		return design.Findings{{Code: code, Warning: warning, Fix: fix, Message: s.resource.String() + fmt.Sprintf(format, a, s.name, b)}}
	}
	switch most := max(need, s.units, s.max, s.warm); {
	case most > s.quota:
		return fault("quota-table", false, "have AWS raise the quota, and set Capacity.Quota",
			" needs %d %s units a second, and the quota for one table or GSI is %d", most, s.quota)
	case s.mode == design.Autoscaled && s.units > s.max:
		return fault(codeInvalid, false, "lower Units or raise Max", " has a floor of %d %s units, above its ceiling of %d", s.units, s.max)
	case s.mode == design.OnDemand && s.warm > 0 && s.warm < s.cold:
		return fault(codeInvalid, false, "raise Warm, or leave it out", " is warmed to %d %s units, and on demand it starts at %d", s.warm, s.cold)
	case limit > 0 && need > limit:
		return fault("capacity-short", true, "raise its capacity, or lower Capacity.Traffic if the stage is quieter than declared",
			" needs %d %s units a second at peak, and will throttle at %d", need, limit)
	case s.mode == design.OnDemand && need > max(s.warm, s.cold):
		return fault("capacity-cold", true, "set Capacity.Warm, unless traffic grows to that peak gradually",
			" needs %d %s units a second at peak, and when new takes only %d", need, max(s.warm, s.cold))
	}
	return nil
}

// busiest returns the place in the source of the operation that asks the most of a table or GSI.
func (l *load) busiest(s sizing) string {
	place, most := "", 0.0
	for _, op := range l.operations {
		for _, c := range op.charges {
			if units := s.rate(c.units) * op.peak(); c.resource() == s.resource && units > most {
				place, most = op.Place, units
			}
		}
	}
	return place
}

// unrated reports a provisioned table or GSI for which some rates are not declared, so that it
// would be too small. If it has no rate at all it would get one unit, and that is a fault and not
// a warning.
func (l *load) unrated(s sizing) design.Findings {
	var names, places []string
	if s.write {
		for _, e := range l.design.Entities {
			lists := func(it *item) bool { return it.table.Name == s.resource.Table && it.entry(s.resource.Index).size > 0 }
			rated := func(w Write) bool { return w.Entity == e.ID && w.peak() > 0 }
			if !e.Retired && slices.ContainsFunc(l.items[e.ID], lists) && !slices.ContainsFunc(l.Writes, rated) {
				names, places = append(names, e.ID), append(places, l.Entities[e.ID].Place)
			}
		}
	}
	for _, op := range l.operations {
		if !s.write && !op.write && op.peak() == 0 && slices.ContainsFunc(op.charges, func(c charge) bool { return c.resource() == s.resource }) {
			names, places = append(names, op.ID), append(places, op.Place)
		}
	}
	if names == nil && (s.peak > 0 || s.write || s.resource.Index != "") {
		return nil
	}
	if names == nil {
		names, places = []string{"any of its entities"}, []string{""}
	}
	return design.Findings{{
		Code: "rate-missing", Warning: s.peak > 0, Place: places[0],
		Message: fmt.Sprintf("%s is provisioned, and no %s rate is declared for %s", s.resource, s.name, strings.Join(names, ", ")),
		Fix:     "declare the rates, or give it Units in Capacity.Overrides",
	}}
}
