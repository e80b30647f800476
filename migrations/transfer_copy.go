package migrations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/dump"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/load"
	"github.com/keyshift-dev/keyshift/internal/mask"
	"github.com/keyshift-dev/keyshift/internal/replay"
)

// CopyOptions steers [Runner.Copy]. The zero value copies every record into an empty stage.
type CopyOptions struct {
	// Entities lists the entities to copy, as the source names them.
	Entities []string
	// Tenant, if not nil, limits the copy to one tenant's records.
	Tenant *Tenant
	// Overwrite lets the target have records already. One with the key of a copied record
	// is replaced, and the others stay.
	Overwrite bool
	// MaskSecret decides the masks, and whoever knows it can undo them. It must have at least 16
	// bytes. It defaults to a random value in the source's ledger, which changes when the source migrates.
	MaskSecret string
	// Limits caps the reads of each stage, and the writes of the target.
	Limits Limits
}

// CopyResult is what a copy did.
type CopyResult struct {
	From string `json:"from"`
	// Masked lists the masked fields of each entity.
	Masked map[string][]string `json:"masked"`
	LoadResult
}

// Copy writes the records of the stage of from into r's stage, as [Runner.Dump] and [Runner.Load]
// would, with no file in between. The two runners may be in different accounts, and from needs only
// to read. r's stage must be at the same step or a later one, and its Config needs the model's Transforms.
//
// It masks the fields that the model marks with ap.Sensitive, the fields that are made from them or
// share a partition key with them and, if any field is marked, all undeclared attributes. Equal values
// get equal masks, in any field, so keys and references still match.
func (r *Runner) Copy(ctx context.Context, from *Runner, o CopyOptions) (*CopyResult, error) {
	if n := len(o.MaskSecret); n > 0 && n < 16 {
		return nil, fmt.Errorf("the secret for masks has %d bytes, and could be guessed: give it at least 16", n)
	}
	target, err := r.transfer(ctx, o.Limits)
	if err != nil {
		return nil, err
	}
	origin, err := from.transfer(ctx, o.Limits)
	if err != nil {
		return nil, err
	}
	source, err := origin.source(ctx, o.Entities, o.Tenant, true)
	if err != nil {
		return nil, err
	}
	view, err := target.ledger.Follow().View(ctx)
	if err != nil {
		return nil, err
	}
	if found := load.CheckDump(source.Header, target.History, view.Route); found != nil {
		return nil, found
	}
	if err := target.checkTarget(ctx, view, origin, source, o); err != nil {
		return nil, err
	}
	masker, err := mask.New(cmp.Or(o.MaskSecret, source.Secret), target.History, view.Codec.Design, target.Transforms)
	if err != nil {
		return nil, err
	}

	var scanErr error
	loaded, err := target.load(ctx, load.Config{Mask: masker.Record}, func(yield func(itemfile.Record, error) bool) {
		scanErr = source.Each(ctx, yield)
	})
	if loaded == nil {
		return nil, err
	}
	loaded.Findings = slices.Concat(masker.Unmarked(), loaded.Findings, source.Warnings())
	return &CopyResult{From: origin.Stage.Name, Masked: masker.Fields(), LoadResult: *loaded}, cmp.Or(scanErr, err)
}

// checkTarget refuses to write a table of the source, and without Overwrite one that has items.
func (t *transfer) checkTarget(ctx context.Context, view *ledger.View, origin *transfer, source *dump.Source, o CopyOptions) error {
	d := view.Codec.Design
	var originals []string
	for i := range source.Design.Tables {
		id, err := origin.tableIdentity(ctx, &source.Design.Tables[i])
		if err != nil {
			return err
		}
		originals = append(originals, id)
	}
	for i := range d.Tables {
		table := &d.Tables[i]
		id, err := t.tableIdentity(ctx, table)
		if err != nil {
			return err
		}
		if id != "" && slices.Contains(originals, id) {
			return design.Findings{{
				Code: "copy-same-table", Fix: "copy into a stage that has tables of its own",
				Message: fmt.Sprintf("stages %s and %s both use the table %s, so the copy would overwrite its source", origin.Stage.Name, t.Stage.Name, t.Stage.TableName(table)),
			}}
		}
		// An entity that the source lacks may be made by a reshape of one that is copied.
		written := slices.ContainsFunc(dump.Served(d), func(e *design.Entity) bool {
			return e.Layout.Table == table.Name && (len(o.Entities) == 0 || slices.Contains(o.Entities, e.ID) || source.Design.Entity(e.ID) == nil)
		})
		if written && !o.Overwrite {
			if err := t.checkEmpty(ctx, view, table); err != nil {
				return err
			}
		}
	}
	return nil
}

// tableIdentity returns text that is equal only for one table, whichever account and name reach it.
// It is empty for a table that a step has yet to create.
func (t *transfer) tableIdentity(ctx context.Context, table *design.Table) (string, error) {
	out, err := t.ledger.Client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: new(t.Stage.TableName(table))})
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("describe %s: %w", t.Stage.TableName(table), err)
	}
	return fmt.Sprint(aws.ToString(out.Table.TableArn), aws.ToString(out.Table.TableId), aws.ToTime(out.Table.CreationDateTime).UnixMilli()), nil
}

// checkEmpty refuses a table that has more records of some entity than the stage's seeds gave it.
func (t *transfer) checkEmpty(ctx context.Context, view *ledger.View, table *design.Table) error {
	// A seed that cannot be carried is not counted, which errs towards a refusal.
	ctx = engine.WithHost(ctx, &engine.Host{Client: t.pacer.Client(), Stage: t.Stage})
	groups, _ := replay.New(t.History, t.Transforms).Seeds(ctx, 0, min(view.Step, len(t.History)))
	seeded := map[string]int{}
	for _, record := range slices.Concat(groups...) {
		seeded[record.Entity]++
	}
	served := dump.Served(view.Codec.Design)
	name := t.Stage.TableName(table)
	in := &dynamodb.ScanInput{TableName: &name, Limit: new(int32(25)), ConsistentRead: new(true)}
	seen := map[*codec.Form]int{}
	for pages := dynamodb.NewScanPaginator(t.pacer.Client(), in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("look for items in %s: %w", name, err)
		}
		for _, item := range page.Items {
			form, err := view.Codec.Identify(table.Name, item)
			if seen[form]++; err != nil || seen[form] > seeded[form.Entity.ID] && slices.Contains(served, form.Entity.Entity) {
				return design.Findings{{
					Code: "copy-not-empty", Message: fmt.Sprintf("stage %s already has data, in the table %s", t.Stage.Name, name),
					Fix: "check that --stage is the target; then pass --overwrite, which replaces the records that have the same keys and keeps the others",
				}}
			}
		}
	}
	return nil
}
