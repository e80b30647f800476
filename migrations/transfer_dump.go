package migrations

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/dump"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/rejects"
)

// DumpFormat is a form in which [Runner.Dump] writes records.
type DumpFormat string

// The formats. Only DumpExact keeps every type, and records the step. The others are for
// other programs: a set is a list in them, and binary data is base64 text.
const (
	// DumpExact is JSON lines of DynamoDB JSON, between a header and a count.
	DumpExact DumpFormat = "dump"
	// DumpJSON is one array of plain JSON, and DumpJSONLines one plain record to a line.
	DumpJSON      DumpFormat = "json"
	DumpJSONLines DumpFormat = "jsonl"
	// DumpCSV has a column for each attribute. Text that a spreadsheet would run as a formula gets an
	// apostrophe in front. The rows wait in Config.WorkDir until all the columns are known.
	DumpCSV DumpFormat = "csv"
)

// DumpOptions steers [Runner.Dump]. The zero value dumps every record exactly.
type DumpOptions struct {
	Format DumpFormat
	// Entities lists the entities to dump. The whole of their tables is read all the same.
	Entities []string
	// Tenant, if not nil, limits the dump to one tenant's records.
	Tenant *Tenant
	Limits Limits
}

// Tenant selects the records of one tenant. The history does not say which field is the tenant, so this does.
type Tenant struct {
	Name string
	// Fields gives the tenant field of each entity, by its ID. Entities that it lacks are left out.
	Fields map[string]string
}

// DumpResult is what a dump wrote.
type DumpResult struct {
	Stage string `json:"stage"`
	// Step is the step that the records are from.
	Step    int   `json:"step"`
	Records int64 `json:"records"`
	// Entities counts the records, by entity.
	Entities map[string]int64 `json:"entities"`
	Seconds  float64          `json:"seconds"`

	// Findings names the first of the items that are no record of any entity, and so were left out.
	Findings design.Findings `json:"findings"`
	Rejects  Rejects         `json:"rejects"`
}

// Dump writes each record of the stage to out once, with its undeclared attributes and without its
// derived keys, in no order. It masks nothing. It only reads, so it takes no lease, and works at any
// phase of a migration except within a data step. It is no snapshot: each record is as it was when
// the scan reached it.
//
// If it fails, the output lacks its end, which [Runner.Load] reports. If it only left out items
// that belong to no entity, the output is whole, and the error is [design.Findings].
func (r *Runner) Dump(ctx context.Context, out io.Writer, o DumpOptions) (*DumpResult, error) {
	t, err := r.transfer(ctx, o.Limits)
	if err != nil {
		return nil, err
	}
	source, err := t.source(ctx, o.Entities, o.Tenant, o.Format == "" || o.Format == DumpExact)
	if err != nil {
		return nil, err
	}
	w, err := t.writer(out, o.Format, source)
	if err != nil {
		return nil, err
	}
	result := &DumpResult{Stage: t.Stage.Name, Step: source.Header.Step, Entities: map[string]int64{}}
	file := rejects.File{WorkDir: t.WorkDir}
	var mu sync.Mutex
	err = source.Scan(ctx, func(_ context.Context, records []itemfile.Record) error {
		if err := w.Write(records); err != nil {
			return fmt.Errorf("write the dump: %w", err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, record := range records {
			result.Records++
			result.Entities[record.Entity]++
		}
		t.report(PhaseDump, result.Records, "")
		return nil
	}, func(f design.Finding) {
		mu.Lock()
		defer mu.Unlock()
		file.Add(f)
		if result.Rejects.Count++; len(result.Findings) < rejects.MaxListed {
			result.Findings = append(result.Findings, f)
		}
	})
	if err == nil {
		if err = w.Finish(); err != nil {
			err = fmt.Errorf("write the dump: %w", err)
		}
	}
	var closeErr error
	result.Rejects.File, closeErr = file.Close()
	result.Seconds = time.Since(t.began).Seconds()
	if err := errors.Join(err, closeErr, w.Close()); err != nil {
		return result, err
	}
	result.Findings = append(result.Findings, source.Warnings()...)
	return result, result.Findings.Err()
}

func (t *transfer) source(ctx context.Context, entities []string, tenant *Tenant, whole bool) (*dump.Source, error) {
	c := dump.Config{Ledger: t.ledger, Pacer: t.pacer, Stage: t.Stage, History: t.History, Transforms: t.Transforms, Entities: entities, Whole: whole}
	if tenant != nil {
		if c.Tenant, c.TenantFields = tenant.Name, tenant.Fields; len(tenant.Fields) == 0 {
			return nil, fmt.Errorf("%w: no table of the model has a tenant field: see ap.Tenant", ErrUnknownName)
		}
	}
	return dump.Open(ctx, c)
}

func (t *transfer) writer(out io.Writer, format DumpFormat, source *dump.Source) (itemfile.Writer, error) {
	labelled := len(source.Entities) > 1
	switch format {
	case DumpExact, "":
		return itemfile.NewDumpWriter(out, source.Header), nil
	case DumpJSON:
		return itemfile.NewArrayWriter(out, labelled), nil
	case DumpJSONLines:
		return itemfile.NewLinesWriter(out, labelled), nil
	case DumpCSV:
		var fields []string
		for _, e := range source.Entities {
			for _, f := range e.Fields {
				hidden := slices.ContainsFunc(e.Fills, func(fill design.Fill) bool { return fill.Name == f.Name && codec.IsDerived(fill) })
				if !hidden && !slices.Contains(fields, f.Name) {
					fields = append(fields, f.Name)
				}
			}
		}
		return itemfile.NewCSVWriter(out, fields, labelled, t.WorkDir)
	}
	return nil, fmt.Errorf("there is no format %q: choose dump, json, jsonl or csv", format)
}
