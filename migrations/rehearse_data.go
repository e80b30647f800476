package migrations

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/datastep"
)

// Sample is what a data step would do to one record.
type Sample struct {
	Key design.ItemKey `json:"key"`
	// Differences lists the fields that would change, in order of name. It has every field of a
	// record that would be put or deleted.
	Differences []Difference `json:"differences"`
}

// Difference is a field's value before and after a step, as text for a person. A value that is
// absent is empty, a long one is cut short, and a sensitive one is hidden.
type Difference struct {
	Field  string `json:"field"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// rehearseData rehearses a data step that has changed no record yet.
func (c planner) rehearseData(ctx context.Context, route ledger.Route, step protocol.Step, limits Limits) (*Rehearsal, error) {
	d, err := c.Ledger.Design(ctx, route.Design)
	if err != nil {
		return nil, err
	}
	now, err := codec.Compile(d)
	if err != nil {
		return nil, err
	}
	r := &datastep.Rehearsal{Worker: c.Worker(), Stage: c.Stage, History: c.History, Step: step.Step}
	if r.Codec, err = codec.Compile(step.Base); err != nil {
		return nil, err
	}
	var tables []string
	for _, t := range r.Tables(now) {
		tables = append(tables, c.Stage.TableName(t))
	}
	if err := c.Scanning(ctx, protocol.Rehearsing, tables, r.Counts); err != nil {
		return nil, err
	}
	if err := r.Run(ctx, route.Step, now); err != nil {
		return nil, err
	}
	if r.Untried > 0 {
		c.Warn(protocol.Warning("rehearsal-early",
			fmt.Sprintf("the rehearsal of step %s leaves out %d of the records: its function failed after a lookup, which does not see what the steps before it will add", step.ID(), r.Untried),
			fmt.Sprintf("run `up --to %d`, and rehearse again", step.Number-1)))
	}
	result, err := c.predict(ctx, step.Base, r.Count, r.Reads, limits)
	if err != nil {
		return nil, err
	}
	result.Changed = r.Changed
	result.Capacity.WriteUnits += r.LedgerUnits
	result.Dollars += r.LedgerUnits * c.Stage.Prices.WithDefaults().MillionWrites / 1e6
	hidden, _ := codec.SensitiveFields(c.Transforms, step.Data.Entity)
	for _, s := range r.Samples {
		result.Samples = append(result.Samples, Sample{s.Key, differences(s.Before, s.After, hidden)})
	}
	return result, nil
}

func differences(before, after design.Item, hidden []string) (all []Difference) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		sensitive := slices.Contains(hidden, name)
		if !ddb.Equal(before[name], after[name]) {
			all = append(all, Difference{name, show(before[name], sensitive), show(after[name], sensitive)})
		}
	}
	return all
}

func show(v types.AttributeValue, sensitive bool) string {
	const most = 120
	scalar, ok := design.ValueOf(v)
	text := scalar.String()
	switch {
	case v == nil:
		return ""
	case sensitive:
		return "(hidden)"
	case !ok:
		wrapped, _ := wire.Marshal(design.Item{"": v}) // It is a value that can be stored.
		text = strings.TrimSuffix(strings.TrimPrefix(string(wrapped), `{"":`), "}")
	}
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "..."
	}
	return text
}
