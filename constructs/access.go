package constructs

import (
	"errors"
	"fmt"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// Access is something that a program does with a model's data. IAM cannot tell
// apart the entities of one table, or the patterns of one index.
type Access struct {
	check func(*ap.Model) error
	// need adds to p what the access takes while a stage runs under a design.
	need func(p *permissions, d *design.Design)
	// everyStep says that the access does not depend on where the stage is.
	everyStep bool
}

// Query is running these queries, lookups and collections. It allows only the
// indexes that serve them, and a table only if it serves one itself.
func Query(patterns ...ap.Pattern) Access { return patternAccess(patterns, "Query") }

// ScanIndex is listing all that these queries could return, whatever their
// parameters.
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

// Read is getting records of these entities by key.
func Read(entities ...ap.AnyEntity) Access {
	return entityAccess(entities, "GetItem", "BatchGetItem")
}

// Scan is listing every record of these entities.
func Scan(entities ...ap.AnyEntity) Access { return entityAccess(entities, "Scan") }

// Write is putting, updating and deleting records of these entities, alone or
// in batches and transactions. It includes [Read], since a write may read first.
func Write(entities ...ap.AnyEntity) Access { return entityAccess(entities, itemActions()...) }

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

// Plan is the CLI's `plan`, without --rehearse, and `status`. It reads the ledger
// and the settings of tables, and no item of the application's. It covers every table
// with the stage's prefix, so a pull request can plan a step that adds one.
func Plan() Access {
	return Access{everyStep: true, need: func(p *permissions, d *design.Design) {
		p.planner = true
		for i := range d.Tables {
			p.allowDescribing(&d.Tables[i])
		}
	}}
}

// Migrate is every command of the project's CLI, without --deploy and
// --close-stream. It is [Plan], and the items and streams of every table of the
// history. It allows no change to their settings.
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
