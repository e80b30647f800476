package constructs

import (
	"errors"
	"fmt"
	"slices"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Access is something that a program does with a model's data, for [Deployment.Grant] or
// [Stack.Share]. Each kind also allows reading the route in the ledger. IAM cannot tell apart the
// entities of one table, or the patterns of one index.
type Access struct {
	check func(*ap.Model) error
	// need adds to p what the access takes while a stage runs under a design.
	need func(p *permissions, d *design.Design)
	// everyStep says that the access does not depend on where the stage is.
	everyStep bool
}

// Query allows running these queries, lookups and collections. It covers only the indexes that
// serve them, and the table itself only if that serves one.
func Query(patterns ...ap.Pattern) Access { return patternAccess(patterns, "Query") }

// ScanIndex allows listing everything that these queries could return, whatever their parameters.
func ScanIndex(patterns ...ap.Pattern) Access { return patternAccess(patterns, "Scan") }

func patternAccess(patterns []ap.Pattern, action string) Access {
	return Access{
		check: func(m *ap.Model) error {
			err := declaredIn(m, patterns)
			for _, pattern := range patterns {
				if kindOf(pattern) == decl.Feed {
					err = errors.Join(err, fmt.Errorf("%s is a feed: use Subscribe", pattern.ID()))
				}
			}
			return err
		},
		need: func(p *permissions, d *design.Design) {
			for _, pattern := range patterns {
				if plan := d.Serve(pattern.Info().Query); plan != nil {
					p.allowPlan(plan, action)
				}
			}
		},
	}
}

// Read allows getting records of these entities by key.
func Read(entities ...ap.AnyEntity) Access {
	return entityAccess(entities, "GetItem", "BatchGetItem")
}

// Scan allows listing every record of these entities.
func Scan(entities ...ap.AnyEntity) Access { return entityAccess(entities, "Scan") }

// Write allows putting, updating and deleting records of these entities, alone or in batches and
// transactions. It includes [Read], since a write may read first.
func Write(entities ...ap.AnyEntity) Access {
	access := entityAccess(entities, itemActions()...)
	own := access.need
	access.need = func(p *permissions, d *design.Design) {
		own(p, d)
		for _, entity := range entities {
			allowRegrouped(p, d, d.Regrouping(entity.ID()))
			allowFollowers(p, d, entity.ID())
		}
	}
	return access
}

// allowFollowers allows the writes of an entity's sentinels, and of the records that are kept from it.
func allowFollowers(p *permissions, d *design.Design, id string) {
	followers := d.KeptFrom(id)
	if e := d.Entity(id); e != nil {
		for _, s := range e.Sentinels {
			followers = append(followers, d.Entity(s.Entity))
		}
	}
	for _, e := range followers {
		p.allow(d.Table(e.Layout.Table), "", itemActions()...)
	}
}

// allowRegrouped allows the writes that keep both sides of a split or a merge, or nil, in step.
// Until a merge is cut over, a write also lists the old records that belong together.
func allowRegrouped(p *permissions, d *design.Design, r *design.Regrouping) {
	if r == nil {
		return
	}
	older, newer := r.Sides()
	for _, id := range slices.Concat(older, newer) {
		table := d.Table(d.Entity(id).Layout.Table)
		if p.allow(table, "", itemActions()...); r.Merge && id != r.Whole {
			p.allow(table, "", "Query")
		}
	}
}

func itemActions() []string {
	return []string{"GetItem", "BatchGetItem", "PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "ConditionCheckItem"}
}

func streamActions() []string { return []string{"DescribeStream", "GetShardIterator", "GetRecords"} }

func entityAccess(entities []ap.AnyEntity, actions ...string) Access {
	return Access{
		check: func(m *ap.Model) error { return declaredIn(m, entities) },
		need: func(p *permissions, d *design.Design) {
			for _, entity := range entities {
				if e := d.Entity(entity.ID()); e != nil {
					p.allow(d.Table(e.Layout.Table), "", actions...)
				}
			}
		},
	}
}

// describeActions read a table's settings, and none of its items.
func describeActions() []string {
	return []string{
		"DescribeTable", "DescribeTimeToLive", "DescribeContinuousBackups", "DescribeKinesisStreamingDestination",
		"GetResourcePolicy", "ListTagsOfResource",
	}
}

// Plan allows the commands `plan`, without --rehearse, and `status`. They read the ledger and the
// settings of tables, but no item of the application's. It covers every table with the stage's
// prefix, so that a pull request can plan a step that adds one.
func Plan() Access {
	return Access{everyStep: true, need: func(p *permissions, d *design.Design) {
		p.planner = true
		for i := range d.Tables {
			p.allowDescribing(&d.Tables[i])
		}
	}}
}

// Migrate allows every command of the project's CLI. It is [Plan], plus the items and streams of
// every table in the history. It allows no change to a table's settings: `up --deploy` also needs
// sts:AssumeRole on the roles of `cdk bootstrap`, and `cutover --close-stream` needs
// dynamodb:UpdateTable on the old table.
func Migrate() Access {
	return Access{everyStep: true, need: func(p *permissions, d *design.Design) {
		p.runner = true
		Plan().need(p, d)
		p.allowMigrating(d)
	}}
}

func kindOf(p ap.Pattern) decl.Kind { return decl.Of(p.Model(), nil).Pattern(p.ID()).Kind }

func declaredIn[T Source](m *ap.Model, declarations []T) error {
	for _, d := range declarations {
		if d.Model() != m {
			return fmt.Errorf("%s belongs to the model %s, not %s: use that model's deployment", d.ID(), d.Model().Name(), m.Name())
		}
	}
	return nil
}
