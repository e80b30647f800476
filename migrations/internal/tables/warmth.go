package tables

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// This file works out how fast a step's tables take writes, and when warming them would help.

// What a new on-demand table or GSI takes at once, in units a second.
const coldReads, coldWrites = 12000, 4000

// Throughput is what a table or GSI can be expected to take.
type Throughput struct {
	design.Rate
	// index is empty for the table itself.
	index string
	// warmest is the most write units that warm throughput could give it.
	warmest float64
}

// Rate returns the throughput of a live table or GSI, or else that which the
// stage's settings would give it on demand.
func (c *Tables) Rate(ctx context.Context, t *design.Table, index string) (Throughput, error) {
	live, err := c.Describe(ctx, c.Stage.TableName(t))
	if err != nil {
		return Throughput{}, err
	}
	p, ok := live.Provision(index)
	if set := c.Stage.Capacity.Provision(t, index, design.Demand{}); !ok {
		p = set
		p.Units = design.Throughput{} // They follow from the declared rates, which no runner knows.
	} else if !t.Existing { // The step's deploy raises it.
		p.Warm = design.Throughput{Read: max(p.Warm.Read, set.Warm.Read), Write: max(p.Warm.Write, set.Warm.Write)}
	}
	one := func(provisioned, most, warm, cold int) float64 {
		warm = max(warm, cold)
		return float64(cmp.Or(provisioned, min(warm, cmp.Or(most, warm))))
	}
	rate := design.Rate{Read: one(p.Units.Read, p.Max.Read, p.Warm.Read, coldReads), Write: one(p.Units.Write, p.Max.Write, p.Warm.Write, coldWrites)}
	if p.Mode != design.OnDemand {
		return Throughput{rate, index, rate.Write}, nil
	}
	quota, _ := c.Stage.Capacity.Quotas()
	return Throughput{rate, index, float64(min(quota.Write, cmp.Or(p.Max.Write, quota.Write)))}, nil
}

// adviseWarmth says when a table's warm throughput is what makes a step slow. Below
// half an hour it cannot matter much: DynamoDB doubles its own in that time.
func (c *Tables) adviseWarmth(ctx context.Context, step protocol.Step, t *design.Table) error {
	const worthIt, aim = 30 * time.Minute, 15 * time.Minute
	var units float64
	for _, source := range step.Scope.Tables(func(f *codec.Form) bool { return step.Scope.Feeds(f) || f.Table == t && step.Scope.Rewritten(f) }) {
		live, err := c.Describe(ctx, c.Stage.TableName(source))
		if err != nil {
			return err
		}
		if live.Exists() {
			units += float64(max(aws.ToInt64(live.ItemCount), aws.ToInt64(live.TableSizeBytes)/1024))
		}
	}
	filled, err := c.filled(ctx, step, t)
	if err != nil {
		return err
	}
	// A GSI that falls behind throttles its table, so the slowest sets the pace.
	slowest := slices.MinFunc(filled, func(a, b Throughput) int { return cmp.Compare(a.Write, b.Write) })
	most := c.Pacer.WriteRate(c.Stage.TableName(t))
	for _, r := range filled {
		most = min(most, max(r.warmest, r.Write))
	}
	warm := min(int(most), int(units/aim.Seconds()/1000)*1000)
	if units/slowest.Write < worthIt.Seconds() || float64(warm) <= slowest.Write {
		return nil
	}
	takes := func(rate float64) time.Duration { return (time.Duration(units/rate) * time.Second).Round(time.Minute) }
	name := "table " + c.Stage.TableName(t)
	if slowest.index != "" {
		name = fmt.Sprintf("index %s of %s", slowest.index, name)
	}
	cold := slices.DeleteFunc(filled, func(r Throughput) bool { return r.Write >= float64(warm) })
	c.Warn(protocol.Warning("table-cold",
		fmt.Sprintf("%s takes %.0f write units a second at first, at which step %s needs about %s for each copy of a record", name, slowest.Write, step.ID(), takes(slowest.Write)),
		fmt.Sprintf("a warm throughput of %d write units would make that %s: %s; AWS charges for it once, and it cannot be lowered",
			warm, takes(float64(warm)), c.howToWarm(t, cold, warm))))
	return nil
}

// howToWarm names only what is colder than the step needs, since AWS bills for each table
// and GSI that is warmed, and refuses a value below the one that it has.
func (c *Tables) howToWarm(t *design.Table, cold []Throughput, warm int) string {
	var entries []string
	for _, r := range cold {
		// An entry under the table's name replaces one under its ID, so it repeats that one.
		p := c.Stage.Capacity.Override(t, r.index)
		p.Warm.Write = warm
		resource := design.Resource{Table: t.Name, Index: r.index}
		if t.Existing {
			entries = append(entries, resource.String())
		} else {
			entries = append(entries, literal(resource)+": "+literal(p))
		}
	}
	if t.Existing {
		return "have the table's owner set it on " + strings.Join(entries, " and ")
	}
	return "put " + strings.Join(entries, ", ") + " in the stage's Capacity.Overrides"
}

var unsetField = regexp.MustCompile(`\w+:(0|""|design\.Throughput\{Read:0, Write:0\})(, |\})`)

// literal writes a value as Go, without the fields that are not set.
func literal[T design.Resource | design.Provision](v T) string {
	text := unsetField.ReplaceAllStringFunc(fmt.Sprintf("%#v", v), func(field string) string {
		if strings.HasSuffix(field, ", ") {
			return ""
		}
		return "}"
	})
	return strings.ReplaceAll(strings.TrimPrefix(text, fmt.Sprintf("%T", v)), ", }", "}")
}

// filled returns the throughput of a table, and of each GSI of it that the step fills.
func (c *Tables) filled(ctx context.Context, step protocol.Step, t *design.Table) (all []Throughput, err error) {
	indexes := []string{""}
	for _, f := range step.Scope.Codec.Forms(t.Name) {
		for _, p := range f.Copy.Paths {
			if x := t.Index(p.Index); x != nil && !x.Local && (p.Pending || step.Scope.NewSide(f)) && !slices.Contains(indexes, p.Index) {
				indexes = append(indexes, p.Index)
			}
		}
	}
	for _, index := range indexes {
		rate, err := c.Rate(ctx, t, index)
		if err != nil {
			return nil, err
		}
		all = append(all, rate)
	}
	return all, nil
}
