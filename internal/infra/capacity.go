package infra

import (
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/deploy"
)

// Capacity is what a template asks for one table or GSI.
type Capacity struct {
	design.Resource
	design.Provision
	// Start is the provisioned units. CloudFormation sets them when it creates the resource and
	// whenever this figure changes, whatever autoscaling has made of them since.
	Start design.Throughput
}

// size sets the Capacities of the stack's tables.
//
// Autoscaled units start at what the peak needs, not at the floor. Scaling up takes minutes, and a
// GSI does not scale at all while it is being built, yet it throttles writes to its table.
func (s *Stack) size(demand map[design.Resource]design.Demand, live deploy.Live) {
	var total design.Throughput
	for i := range s.Tables {
		t := &s.Tables[i]
		for _, x := range append([]design.Index{{}}, t.Indexes...) {
			if x.Local {
				continue
			}
			r := design.Resource{Table: t.Name, Index: x.Name}
			p := s.Stage.Capacity.Provision(t.Table, x.Name, demand[r])
			c := Capacity{r, p, p.Units}
			if p.Mode == design.Autoscaled {
				peak := design.Capacity{Mode: design.Fixed, Headroom: 100 / float64(p.Utilization)}.Provision(t.Table, x.Name, demand[r])
				c.Start = raise(p.Units, peak.Units, p.Max)
			}
			t.Capacities, total = append(t.Capacities, c), design.Throughput{Read: total.Read + c.Start.Read, Write: total.Write + c.Start.Write}
		}
	}
	_, quota := s.Stage.Capacity.Quotas()
	for _, t := range s.Tables {
		for i := range t.Capacities {
			c := &t.Capacities[i]
			// Peaks that never coincide may add up to more than the account allows.
			if (total.Read > quota.Read || total.Write > quota.Write) && !s.adds(c.Resource) {
				c.Start = c.Units
			}
			c.keepUpWith(live[c.String()])
		}
	}
}

// keepUpWith raises the capacity to what the table or GSI has now, so that a deploy lowers nothing.
func (c *Capacity) keepUpWith(live deploy.LiveCapacity) {
	// Warm throughput rises with use, and DynamoDB refuses to lower it.
	c.Warm = raise(c.Warm, live.Warm, live.Warm)
	if c.Mode != design.Autoscaled {
		return
	}
	// DynamoDB refuses an update to the units that it has already, and the deploy would roll back.
	switch c.Start = raise(c.Start, live.Units, c.Max); {
	case c.Start != live.Units:
	case live.Asked != design.Throughput{}:
		c.Start = live.Asked // CloudFormation leaves alone a figure that has not changed.
	case c.Start != c.Units: // A stack with no units in its outputs asked for the floor.
		c.Start.Write++
	}
}

// adds reports whether the stack's step adds a table or GSI to a stage that is running.
func (s *Stack) adds(r design.Resource) bool {
	before := s.history.Step(s.Step.Number - 1)
	if before == nil {
		return false
	}
	was := before.Design.Table(r.Table)
	return was == nil || r.Index != "" && was.Index(r.Index) == nil
}

// raise raises each direction that t sets, as far as the limit allows.
func raise(t, to, limit design.Throughput) design.Throughput {
	one := func(units, to, limit int) int {
		if units == 0 {
			return 0
		}
		return max(units, min(to, limit))
	}
	return design.Throughput{Read: one(t.Read, to.Read, limit.Read), Write: one(t.Write, to.Write, limit.Write)}
}

// Scaling is the autoscaling of the reads or the writes of one table or GSI, in the words of
// Application Auto Scaling.
type Scaling struct {
	// ID is unique in the stack.
	ID                            string
	ResourceID, Dimension, Metric string
	Min, Max, Utilization         int
}

// Scalings returns the autoscaling of the table and its GSIs, if they have any.
func (t Table) Scalings() (all []Scaling) {
	for _, c := range t.Capacities {
		if c.Mode != design.Autoscaled {
			continue
		}
		resource, kind := "table/"+t.Physical, "table"
		if c.Index != "" {
			resource, kind = resource+"/index/"+c.Index, "index"
		}
		add := func(direction string, floor, ceiling int) {
			all = append(all, Scaling{
				ID: t.idOf(c.Index) + direction, ResourceID: resource,
				Dimension: "dynamodb:" + kind + ":" + direction + "CapacityUnits", Metric: "DynamoDB" + direction + "CapacityUtilization",
				Min: floor, Max: ceiling, Utilization: c.Utilization,
			})
		}
		add("Read", c.Units.Read, c.Max.Read)
		add("Write", c.Units.Write, c.Max.Write)
	}
	return all
}
