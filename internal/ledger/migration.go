package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// Migration is the state of one step in one stage. It is part of the route, so
// that it changes together with what stores do.
type Migration struct {
	Step     int    `dynamodbav:"step"`
	Name     string `dynamodbav:"name"`
	Checksum string `dynamodbav:"checksum"`
	Kind     string `dynamodbav:"kind"`
	// From is the route's step before this one.
	From int `dynamodbav:"from"`
	// Base is the checksum of the routed design that the step starts from, and
	// Target that of its frozen design.
	Base   string `dynamodbav:"base"`
	Target string `dynamodbav:"target"`
	// Tables gives the physical name of each table of both.
	Tables map[string]string `dynamodbav:"tables"`

	Phase Phase `dynamodbav:"phase"`
	// Repaired says that the runner has repaired every difference while all stores wrote
	// both sides. Any later difference must come from a writer that is not a store.
	Repaired bool `dynamodbav:"repaired,omitempty"`
	// Bypassed says that the sides were once equal, and then differed while stores wrote both.
	Bypassed bool `dynamodbav:"bypassed,omitempty"`
	// Refused says why the last run stopped with findings, if it did.
	Refused string `dynamodbav:"refused,omitempty"`

	// These say how far the step has ever come, and so what an abort must undo.
	Prepared  bool `dynamodbav:"prepared,omitempty"`
	WroteBoth bool `dynamodbav:"wroteBoth,omitempty"`
	CutOver   bool `dynamodbav:"cutOver,omitempty"`

	// Watched names the checkpoint in which the step keeps its positions in the streams: it
	// is the route's version when they were marked. It is 0 before that, or [Unwatched].
	Watched int64 `dynamodbav:"watched,omitempty"`

	// Began is the version of the route under which a data step began its list. It names the
	// items that the step keeps in the ledger.
	Began int64 `dynamodbav:"began,omitempty"`

	Mirroring

	// CopyVersion, in the phase [CopyBoth], is the route version under which the bulk copy keeps its checkpoints.
	CopyVersion int64 `dynamodbav:"copyVersion,omitempty"`
}

// Copying reports whether the step's next work is its bulk copy.
func (m *Migration) Copying() bool { return m.Phase == Copy || m.Phase == CopyBoth }

// Unwatched says that a step was told to go on without its streams.
const Unwatched = -1

// Phase is the work that a migration has to do next.
type Phase string

// The phases. A step that adds goes through some of those from Release to
// Ready, and a contract step through Audit, Cleanup and Deploy.
const (
	Release  Phase = "release"  // verify earlier moves of the same entities
	Leave    Phase = "leave"    // watch their old sides until no store writes them
	Check    Phase = "check"    // look for bad items, before stores write both
	Deploy   Phase = "deploy"   // bring the tables to the step
	Copy     Phase = "copy"     // fill the new forms in bulk
	CopyBoth Phase = "copyBoth" // finish that, under the route whose wait must come next
	Backfill Phase = "backfill" // update items in place
	Verify   Phase = "verify"   // compare, and repair unless Repaired
	Ready    Phase = "ready"
	Audit    Phase = "audit"   // verify what a contract is about to give up
	Cleanup  Phase = "cleanup" // remove what a contract gave up
	Undo     Phase = "undo"    // remove what an aborted step wrote
	List     Phase = "list"    // store the keys of the records that a data step covers
	Apply    Phase = "apply"   // change those records
)

// Applied records that a stage went through a step.
type Applied struct {
	Number   int       `dynamodbav:"number"`
	Name     string    `dynamodbav:"name"`
	Checksum string    `dynamodbav:"checksum"`
	Skipped  bool      `dynamodbav:"skipped,omitempty"`
	At       time.Time `dynamodbav:"at"`
	// TakenBack says that stores went back to the step before, and have not been cut over again.
	TakenBack bool `dynamodbav:"takenBack,omitempty"`
	// Version is that of the route which was written with the record. Earlier releases give none.
	Version int64 `dynamodbav:"version,omitempty"`
}

const stepsPartition = "steps"

// Steps returns the records of steps, in order. One beyond the route's step is
// of a cutover that was taken back.
func (l *Ledger) Steps(ctx context.Context) ([]Applied, error) {
	return list[Applied](ctx, l, stepsPartition)
}

// SetRoute is [Ledger.SetRoute] for the holder of the lease, and records a step,
// if applied is not nil, in one transaction with more. Once the lease is lost or
// released the write cannot land, and the error is [ErrLeaseLost].
func (l *Lease) SetRoute(ctx context.Context, r Route, applied *Applied, more ...types.TransactWriteItem) (Route, error) {
	var fence, version expr.Builder
	held, expected := l.held(&fence), r.advance(&version)
	item, err := encode(routeAddress(), r)
	if err != nil {
		return r, err
	}
	table := &l.ledger.Table
	actions := []types.TransactWriteItem{
		{ConditionCheck: &types.ConditionCheck{
			TableName: table, Key: leaseAddress().key(),
			ConditionExpression: held.Text(), ExpressionAttributeNames: fence.Names, ExpressionAttributeValues: fence.Values,
		}},
		{Put: &types.Put{
			TableName: table, Item: item,
			ConditionExpression: expected.Text(), ExpressionAttributeNames: version.Names, ExpressionAttributeValues: version.Values,
		}},
	}
	if applied != nil {
		record := *applied
		record.Version = r.Version
		if item, err = encode(stepAddress(record.Number), record); err != nil {
			return r, err
		}
		actions = append(actions, types.TransactWriteItem{Put: &types.Put{TableName: table, Item: item}})
	}
	out, err := l.ledger.Client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: append(actions, more...)})
	switch {
	case ActionFailed(err, 0):
		return r, ErrLeaseLost
	case ActionFailed(err, 1):
		return r, ErrRouteMoved
	case err != nil:
		return r, fmt.Errorf("write the route to the ledger %s: %w", *table, err)
	}
	r.Date = date(out.ResultMetadata)
	return r, nil
}

// Forget deletes the record of a step.
func (l *Ledger) Forget(ctx context.Context, step int) error {
	if _, err := l.Client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &l.Table, Key: stepAddress(step).key()}); err != nil {
		return fmt.Errorf("delete the record of step %d from the ledger %s: %w", step, l.Table, err)
	}
	return nil
}

func stepAddress(step int) address { return address{stepsPartition, fmt.Sprintf("%04d", step)} }
