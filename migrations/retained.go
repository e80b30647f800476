package migrations

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/smithy-go"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/schema"
)

// A table that a contract step takes out of the design is kept. Once that step has
// settled no store writes it, so it is sealed: any change is a writer's that was missed.

// retained returns the tables that a contract step takes out of the design.
func (m *move) retained() []*design.Table {
	var tables []*design.Table
	for i := range m.base.Tables {
		if t := &m.base.Tables[i]; m.target.Table(t.Name) == nil {
			tables = append(tables, t)
		}
	}
	return tables
}

// sealRetained seals the retained tables, and checks those that an earlier run
// sealed. Another stack's table is its owner's to write.
func (s *session) sealRetained(ctx context.Context, m *move, acceptLoss bool) error {
	for _, t := range m.retained() {
		if t.Existing {
			continue
		}
		table := s.route.Open.Tables[t.Name]
		err := s.ifReadable(ctx, table, func() error {
			if name, sealed := s.route.Retained[table]; sealed {
				return s.unbroken(ctx, acceptLoss, name)
			}
			return s.sealTable(ctx, m.base, t)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) sealTable(ctx context.Context, d *design.Design, t *design.Table) (err error) {
	open := s.route.Open
	made := &sealer{call: s.call, holder: s, name: s.route.Version, Seal: ledger.Seal{Step: open.Step, Tables: open.Tables, Whole: t.Name}}
	if made.codec, err = codec.Compile(d); err != nil {
		return err
	}
	if err := made.finish(ctx); err != nil {
		return err
	}
	seals := map[string]int64{open.Tables[t.Name]: made.name}
	maps.Copy(seals, s.route.Retained)
	return s.commit(ctx, change{edit: func(r *ledger.Route) { r.Retained = seals }})
}

// checkRetained refuses if a retained table has been written.
func (c *call) checkRetained(ctx context.Context, route ledger.Route) error {
	for _, table := range slices.Sorted(maps.Keys(route.Retained)) {
		err := c.ifReadable(ctx, table, func() error { return sealCheck{c, nil, acceptByUp}.all(ctx, route.Retained[table]) })
		if err != nil {
			return err
		}
	}
	return nil
}

// ifReadable runs read, unless a retained table has been deleted. Grants on it may
// have left the stack with it, which is only a warning.
func (c *call) ifReadable(ctx context.Context, table string, read func() error) error {
	live, err := schema.Describe(ctx, c.client, table)
	if err == nil && live.Exists() {
		err = read()
	}
	if !denied(err) {
		return err
	}
	c.warn(warning("table-unwatched", fmt.Sprintf("the retained table %s could not be checked for later writes: %v", table, err),
		"allow dynamodb:DescribeTable and dynamodb:Scan on it; or "+acceptByUp+", which stops watching it"))
	return nil
}

func denied(err error) bool {
	refused, ok := errors.AsType[smithy.APIError](err)
	return ok && refused.ErrorCode() == "AccessDeniedException"
}

// unwatched returns the seals of retained tables, without those of these tables.
func unwatched(seals map[string]int64, tables []string) map[string]int64 {
	seals = maps.Clone(seals)
	maps.DeleteFunc(seals, func(table string, _ int64) bool { return slices.Contains(tables, table) })
	return seals
}

func (s *session) warnRetained(step *design.Step, m *move, o UpOptions) {
	for _, t := range m.retained() {
		fix := "delete it when you no longer want its items"
		if !s.config.Stage.Local() && !s.canDeploy(o) && !t.Existing {
			fix = "take it out of the stack, if that is not done yet, with " + s.deployCommand(step) + "; then " + fix
		}
		s.warn(warning("table-retained", fmt.Sprintf("table %s is no longer read or written, and is kept", s.config.Stage.TableName(t)), fix))
	}
}
