// Package store is the typed client: it reads and writes an application's own Go
// types by their declared keys and patterns, never by key strings or index names.
//
// [Open] a [DB] once. Then use [Of] for single records, [Query], [Find] and
// [Load] for patterns, and [DB.Transact], [DB.WriteBatch], [DB.ReadBatch] and
// [DB.Snapshot] for several records at a time.
//
// The keys and indexes come from the stage's ledger, not from the program, so a
// running program follows a migration with no redeploy. Fields are named as they
// are stored, by their dynamodbav tags.
//
// If the DynamoDB client has a TracerProvider, each operation is a span, named such as
// "keyshift.put order", around the SDK's own. For OpenTelemetry, set it to
// smithyoteltracing.Adapt(provider). Spans hold no keys or values.
//
// In the source, start with records.go. The package encodes and decodes Go values,
// and leaves keys, requests and migrations to an untyped engine.
package store

import (
	"context"
	"crypto/cipher"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/tracing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// DB is one model in one stage. It is safe for concurrent use, runs nothing in
// the background, and needs no closing.
type DB struct {
	engine   *engine.Engine
	model    *ap.Model
	entities map[string]*entity
	patterns map[string]*pattern
	seals    []cipher.AEAD  // the first seals, and any opens
	tracer   tracing.Tracer // nil unless the client has a tracer provider
	tenant   *tenant        // nil unless the store is bound to one
}

type entity struct {
	*engine.Entity
	info   *decl.Entity
	scan   *engine.Pattern
	ranges map[string]engine.Range
}

type pattern struct {
	info        *decl.Pattern
	members     []*entity
	query, scan *engine.Pattern
	// alone has, for a collection, the query of each member by itself.
	alone []*engine.Pattern
}

// Option is an option of [Open].
type Option func(*settings)

type settings struct {
	engine.Options
	secrets [][]byte
	sealed  bool
}

// Clock replaces time.Now for timestamps and for expiry.
func Clock(now func() time.Time) Option { return func(o *settings) { o.Now = now } }

// Patience sets how long an operation retries conflicts, cancelled transactions and
// unprocessed items before it gives [ErrBusy]. The default is a minute.
func Patience(d time.Duration) Option { return func(o *settings) { o.Patience = d } }

// Workers sets how many requests one batch or merged query has in flight. The default is 8.
func Workers(n int) Option { return func(o *settings) { o.Workers = max(n, 1) } }

// TransactAll sends every write as a transaction, even unconditional puts and
// deletes, at twice their write units. The store can then find out what became of
// a request that got no answer, and never gives [ErrMayRepeat].
func TransactAll() Option { return func(o *settings) { o.Tokens = engine.TokensAlways } }

// PlainWrites sends conditional writes, updates and Adds of one item as plain
// requests, at half the write units of the default and with no conflicts between
// them. One that gets no answer is not sent again, and gives [ErrUnknownOutcome].
func PlainWrites() Option { return func(o *settings) { o.Tokens = engine.TokensNever } }

// Open reads the stage's route from its ledger, and returns a store that follows
// it. Finish declaring the model first. If a declaration is at fault, the error
// is [design.Findings].
//
// The store reads the route again before its lease runs out. A read that stalls is sent
// again after a second, with twice the time for each try, for about 30 seconds in all. Other
// requests have only the timeouts of their context and the client.
func Open(ctx context.Context, client *dynamodb.Client, model *ap.Model, stage design.Stage, options ...Option) (*DB, error) {
	if stage.Name == "" {
		return nil, fmt.Errorf("open %s: %w: the stage has no name", model.Name(), ErrInvalid)
	}
	db := &DB{model: model, entities: map[string]*entity{}, patterns: map[string]*pattern{}}
	o := settings{Options: engine.Options{Fills: model.Transforms()}}
	for _, option := range options {
		option(&o)
	}
	// The stage's design says how the fields that it has frozen are stored.
	var frozen *design.Design
	var err error
	if db.seals, err = o.cursorSeals(); err != nil {
		return nil, fmt.Errorf("open %s: %w", model.Name(), err)
	}
	db.tracer = tracerOf(client)
	db.engine, err = engine.Open(ctx, client, model.Name(), stage, o.Options)
	if err == nil {
		var view *ledger.View
		if view, err = db.engine.View(ctx); err == nil {
			frozen = view.Codec.Design
		}
	}
	// If the stage has no design yet, a fault in the model is the more useful error.
	if faults := db.declare(decl.Of(model, frozen)); faults != nil && (err == nil || errors.Is(err, ErrNoDesign)) {
		return nil, faults
	}
	if err != nil {
		return nil, fmt.Errorf("open %s in stage %s: %w", model.Name(), stage.Name, err)
	}
	return db, nil
}

// Refresh reads the route now. A store does so by itself before its lease runs
// out, so this is only for a test that will not wait.
func (db *DB) Refresh(ctx context.Context) error {
	_, err := db.engine.Refresh(ctx)
	return err
}

func (db *DB) declare(model *decl.Model) error {
	var faults design.Findings
	for _, info := range model.Entities {
		declared := &design.Entity{
			ID: info.ID, Fields: info.Fields, Layout: design.Layout{Key: info.Key},
			Version: info.Version, Created: info.Created, Updated: info.Updated, Expiry: info.Expiry, Fills: info.Fills,
		}
		e := engine.Declare(declared)
		db.entities[info.ID], faults = &entity{e, info, engine.NewScan(e), rangesOf(info)}, append(faults, info.Faults...)
	}
	for _, info := range model.Entities {
		if k := info.Keep; k != nil && k.Last != "" && db.entities[k.Owner] != nil {
			db.entities[k.Owner].Numbered = append(db.entities[k.Owner].Numbered, k.Number)
		}
	}
	for _, info := range model.Patterns {
		if faults = append(faults, info.Faults...); faults.Err() == nil && len(info.Query.Members) > 0 {
			db.patterns[info.ID] = db.newPattern(info)
		}
	}
	return faults.Err()
}

func (db *DB) newPattern(info *decl.Pattern) *pattern {
	p := &pattern{info: info}
	var entities []*engine.Entity
	for _, m := range info.Query.Members {
		p.members, entities = append(p.members, db.entities[m.Entity]), append(entities, db.entities[m.Entity].Entity)
	}
	p.query, p.scan = engine.NewQuery(info.Query, entities...), engine.NewIndexScan(info.Query, entities...)
	for i := 0; info.Kind == decl.Collection && i < len(entities); i++ {
		q := info.Query
		q.Members = q.Members[i : i+1]
		p.alone = append(p.alone, engine.NewQuery(q, entities[i]))
	}
	return p
}

// declaration is an entity or a pattern.
type declaration interface {
	ID() string
	Model() *ap.Model
}

// registered returns what the store keeps for a declaration of its model.
func registered[T any](db *DB, all map[string]*T, d declaration) (*T, error) {
	if found := all[d.ID()]; found != nil && d.Model() == db.model {
		return found, nil
	}
	return nil, fmt.Errorf("%w: %s was not part of the model %s when this store was opened", ErrInvalid, d.ID(), db.model.Name())
}
