// Package gateway answers DynamoDB's requests for a program that uses the layout of one step, and
// writes as a store does on its behalf. Such a program can run through a migration unchanged.
//
// Read gateway.go first, and then layout.go, which works out for each table what a route asks of the
// gateway. Where it asks nothing, a request is only signed and passed on (upstream.go). Otherwise a write is
// read, evaluated and committed through the engine (write.go, record.go, transaction.go, batch.go), and a
// read has the other layout taken out of its reply (get.go, search.go).
package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/request"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/spoken"
)

// Config says which stage a gateway writes, and which layout its programs use.
type Config struct {
	AWS   aws.Config
	Model string
	Stage design.Stage
	// Speaks is the step whose layout the programs use.
	Speaks int
	// History may be empty, and the layout is then found in the ledger.
	History    design.History
	Transforms design.Transforms
}

// Gateway serves the programs that use one layout. It is safe for concurrent use, and starts no goroutine that outlives a request.
type Gateway struct {
	config   Config
	ledger   *ledger.Ledger
	relay    *engine.Relay
	upstream *upstream
	// spoken is the codec of the programs' layout, and checksum names the design that it was made from.
	spoken   *codec.Codec
	checksum string

	layout atomic.Pointer[layout]
	// noteDue is when the layout in use is next noted in the ledger.
	noteDue atomic.Pointer[time.Time]
	// turns holds, for each item that is being written, a channel that closes when the last write in line is done.
	turns sync.Map
}

const (
	// patience is how long a write retries conflicts. It is less than the SDKs' timeouts, after which they would send it again.
	patience       = 15 * time.Second
	requestTimeout = 50 * time.Second
)

// Open reads the stage's route, and notes the layout in the ledger.
func Open(ctx context.Context, c Config) (*Gateway, error) {
	client := dynamodb.NewFromConfig(c.AWS, keepConnections)
	g := &Gateway{config: c, ledger: &ledger.Ledger{Client: client, Table: c.Stage.LedgerName(c.Model)}}
	g.relay = &engine.Relay{Engine: engine.New(client, g.ledger, c.Stage, engine.Options{Fills: c.Transforms, Patience: patience})}
	var err error
	if g.upstream, err = newUpstream(ctx, client.Options()); err != nil {
		return nil, err
	}
	view, err := g.relay.View(ctx)
	if err != nil {
		return nil, err
	}
	d, err := g.findDesign(ctx, view)
	if err != nil {
		return nil, err
	}
	if g.spoken, err = codec.Compile(spoken.Design(d)); err != nil {
		return nil, err
	}
	g.checksum, g.relay.Spoken = d.Checksum(), g.spoken.Design
	if err := g.checkNames(view); err != nil {
		return nil, err
	}
	if _, err := g.layoutOf(ctx, view); err != nil {
		return nil, err
	}
	return g, g.note(ctx, view)
}

// findDesign returns the design of the step that the programs speak.
func (g *Gateway) findDesign(ctx context.Context, view *ledger.View) (*design.Design, error) {
	c := &g.config
	if len(c.History) > 0 {
		if c.History.Step(c.Speaks) == nil {
			return nil, fmt.Errorf("there is no step %d to speak: the history has steps 1 to %d", c.Speaks, len(c.History))
		}
		c.Speaks = spoken.Step(c.History, c.Speaks)
		return &c.History.Step(c.Speaks).Design, nil
	}
	for _, m := range []*ledger.Migration{view.Open, view.Last} {
		if m != nil && m.Step == c.Speaks {
			return g.ledger.Design(ctx, m.Target)
		} else if m != nil && m.From == c.Speaks {
			return g.ledger.Design(ctx, m.Base)
		}
	}
	if view.Step == c.Speaks {
		return view.Codec.Design, nil
	}
	speakers, err := g.ledger.Speakers(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(speakers, func(s ledger.Speaker) bool { return s.Step == c.Speaks }); i >= 0 {
		return g.ledger.Design(ctx, speakers[i].Design)
	}
	return nil, fmt.Errorf("stage %s is at step %d, and its ledger does not have the layout of step %d: check the number, or use the project's `migrate gateway`, which has the history",
		c.Stage.Name, view.Step, c.Speaks)
}

// checkNames refuses a stage whose tables go by other names than the gateway would give them. It would
// take their requests for those of tables outside the model, and pass them on.
func (g *Gateway) checkNames(view *ledger.View) error {
	for _, e := range view.Codec.Design.Entities {
		name := g.config.Stage.TableName(view.Codec.Design.Table(e.Layout.Table))
		if _, listed := view.TableIDs[name]; !listed && len(view.TableIDs) > 0 && !e.Pending && !e.Retired {
			return fmt.Errorf("the ledger of stage %s lists the tables %q, and not %s: give the gateway the stage's own prefix and table names",
				g.config.Stage.Name, slices.Sorted(maps.Keys(view.TableIDs)), name)
		}
	}
	return nil
}

// note tells the ledger that the layout is in use, if that is due: once in two leases, which is a minute by default.
func (g *Gateway) note(ctx context.Context, view *ledger.View) error {
	due, now := g.noteDue.Load(), time.Now().Round(0) // The wall clock runs while a Lambda function is frozen.
	if due != nil && now.Before(*due) || !g.noteDue.CompareAndSwap(due, new(now.Add(2*view.Lease))) {
		return nil
	}
	return g.ledger.NoteSpeaker(ctx, ledger.Speaker{Step: g.config.Speaks, Design: g.checksum, Until: now.Add(6 * view.Lease)})
}

// Check returns why the gateway cannot serve its layout, or nil. It also keeps the layout noted while no request comes.
func (g *Gateway) Check(ctx context.Context) error {
	view, err := g.relay.View(ctx)
	if err != nil {
		return err
	}
	if err := g.note(ctx, view); err != nil {
		return err
	}
	l, err := g.layoutOf(ctx, view)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(l.tables)) {
		if t := l.tables[name]; t.spoken != nil && t.refusal != nil {
			return t.refusal
		}
	}
	return nil
}

// Lease returns the route's lease, which is how often [Gateway.Check] must be called while no request comes. A
// gateway with no project does not know the stage's timing.
func (g *Gateway) Lease() time.Duration { return g.layout.Load().lease }

// call is one attempt at a request.
type call struct {
	*Gateway
	*engine.Session
	*layout
	request wire.Request
}

// A handler returns the reply to a request that names these tables of the model, or an error to send.
type handler func(*call, context.Context, []*table) (wire.Reply, error)

// handlerOf returns nil for an operation that never depends on the route.
func handlerOf(op string) handler {
	switch op {
	case "GetItem", "BatchGetItem", "TransactGetItems", "Query", "Scan":
		return (*call).read
	case "PutItem", "UpdateItem", "DeleteItem":
		return (*call).write
	case "BatchWriteItem":
		return (*call).batchWrite
	case "TransactWriteItems":
		return (*call).transactWrite
	case "ExecuteStatement", "BatchExecuteStatement", "ExecuteTransaction", "UpdateTable", "DeleteTable":
		return (*call).unlessMoving
	}
	return nil
}

// Serve answers one request. It is a [wire.Service].
func (g *Gateway) Serve(r wire.Request) wire.Reply { return g.answerWithin(context.Background(), r) }

// ServeHTTP answers one request, and gives it up when the program hangs up. The program has then sent it again or
// moved on, so a write that went on retrying could count twice, or undo a later one.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	wire.Service(func(sent wire.Request) wire.Reply { return g.answerWithin(r.Context(), sent) }).ServeHTTP(w, r)
}

func (g *Gateway) answerWithin(ctx context.Context, r wire.Request) wire.Reply {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := g.serve(ctx, r)
	if err != nil {
		return wire.Failure(g.asDynamoDB(err))
	}
	return reply
}

func (g *Gateway) serve(ctx context.Context, r wire.Request) (reply wire.Reply, err error) {
	handle := handlerOf(r.Op)
	switch {
	case r.Op == "" || r.Op == "DescribeEndpoints": // The latter would lead the program around the gateway.
		return reply, ddb.Errorf("UnknownOperationException", "Keyshift's gateway takes DynamoDB's requests, without endpoint discovery")
	case handle == nil:
		return g.upstream.send(ctx, r.Op, r.Body, nil)
	}
	names, err := tablesNamed(r.Body)
	if err != nil {
		return reply, err
	}
	// The last layout knows every table that the programs speak, so other tables do not depend on the ledger.
	if len(g.layout.Load().find(names)) == 0 {
		return g.upstream.send(ctx, r.Op, r.Body, nil)
	}
	err = g.relay.Run(ctx, func(s *engine.Session) (err error) {
		reply, err = g.try(ctx, s, r, names, handle)
		return err
	})
	return reply, err
}

func (g *Gateway) try(ctx context.Context, s *engine.Session, r wire.Request, names *naming, handle handler) (wire.Reply, error) {
	l, err := g.layoutOf(ctx, s.View())
	if err != nil {
		return wire.Reply{}, err
	}
	_ = g.note(ctx, s.View()) // A note lasts for three turns, and Check reports a failure.
	tables := l.find(names)
	for _, t := range tables {
		if t.refusal != nil {
			return wire.Reply{}, cmp.Or(g.recheckRefusal(ctx, s, l), t.refusal)
		}
		if !t.plainWrites && names.hasARN() {
			return wire.Reply{}, refuse("name the table %s by its name, and not by its ARN, while a migration changes it", t.name)
		}
	}
	reply, err := handle(&call{g, s, l, r}, ctx, tables)
	if err != nil || !conflicted(reply) {
		return reply, err
	}
	// A migration's transactions must not fail a program that has none of its own, and SDKs do not retry a conflict.
	if view, err := g.relay.Refresh(ctx); err == nil && view.Open == nil && view.Version == l.version {
		return reply, nil
	} else if r.Op == "BatchWriteItem" { // Some of its writes may be done, so it is the program's to repeat.
		return reply, ddb.Errorf("ThrottlingException", "Keyshift's gateway: the batch met a migration's transaction")
	}
	return reply, engine.ErrRetry
}

// conflicted reports whether DynamoDB refused a request because a transaction held one of its items.
func conflicted(reply wire.Reply) bool {
	if reply.Status != http.StatusBadRequest {
		return false
	}
	type reason struct{ Code string }
	failure, _ := wire.Decode[struct {
		Type                string `json:"__type"`
		CancellationReasons []reason
	}](reply.Body)
	return failure != nil && (strings.HasSuffix(failure.Type, "TransactionConflictException") || slices.Contains(failure.CancellationReasons, reason{"TransactionConflict"}))
}

// recheckRefusal restarts a request if the route has moved on, since a lease lets a gateway lag behind the runner.
func (g *Gateway) recheckRefusal(ctx context.Context, s *engine.Session, l *layout) error {
	view, err := g.relay.Refresh(ctx)
	if err == nil && view.Version != l.version {
		return engine.ErrRetry
	}
	return s.Recheck(ctx)
}

// naming is the part of any request that names tables.
type naming struct {
	TableName     string
	RequestItems  map[string]jsontext.Value
	TransactItems []map[string]struct{ TableName string }
	// These hold PartiQL.
	Statement                      string
	Statements, TransactStatements []struct{ Statement string }

	given []string
}

func tablesNamed(body []byte) (*naming, error) {
	n, err := wire.Decode[naming](body)
	if err != nil {
		return nil, err
	}
	n.given = slices.AppendSeq([]string{n.TableName}, maps.Keys(n.RequestItems))
	for _, action := range n.TransactItems {
		for _, one := range action {
			n.given = append(n.given, one.TableName)
		}
	}
	for _, s := range slices.Concat(n.Statements, n.TransactStatements) {
		n.Statement += "\n" + s.Statement
	}
	return n, nil
}

func (n *naming) hasARN() bool {
	return slices.ContainsFunc(n.given, func(name string) bool { return strings.HasPrefix(name, "arn:") })
}

// find returns the tables of the model that a request names. A statement counts as naming any whose whole name is in its text.
func (l *layout) find(n *naming) (tables []*table) {
	for _, name := range n.given {
		if strings.HasPrefix(name, "arn:") {
			name, _ = request.Table(&name) // DynamoDB refuses an ARN that is no table's.
		}
		if t := l.tables[name]; t != nil && !slices.Contains(tables, t) {
			tables = append(tables, t)
		}
	}
	if n.Statement != "" {
		for _, t := range l.tables {
			if t.inStatement.MatchString(n.Statement) {
				tables = append(tables, t)
			}
		}
	}
	return tables
}

// pass sends the request as it is, if the route still stands once it is signed.
func (c *call) pass(ctx context.Context) (wire.Reply, error) {
	return c.upstream.send(ctx, c.request.Op, c.request.Body, c.Permit)
}

// passWrite is pass for a write.
func (c *call) passWrite(ctx context.Context, op string, body []byte) (wire.Reply, error) {
	reply, err := c.upstream.send(ctx, op, body, c.Permit)
	if err == nil && reply.OK() {
		err = c.Acknowledge(ctx)
	}
	if bytes.Contains(reply.Body, markPrefix) {
		reply.Body = withoutMarks(reply.Body)
	}
	return reply, err
}

func plainWrites(tables []*table) bool {
	return !slices.ContainsFunc(tables, func(t *table) bool { return !t.plainWrites })
}

// unlessMoving passes on a request that the gateway cannot translate, if it need not be.
func (c *call) unlessMoving(ctx context.Context, tables []*table) (wire.Reply, error) {
	for _, t := range tables {
		if !t.plainWrites || !t.plainReads {
			return wire.Reply{}, refuse("%s is not available for %s, whose items the gateway keeps in step with another layout: use the item, query and transaction calls", c.request.Op, t.name)
		}
	}
	return c.passWrite(ctx, c.request.Op, c.request.Body)
}

// read passes a read on if its reply can show nothing of another layout, and otherwise filters it.
func (c *call) read(ctx context.Context, tables []*table) (wire.Reply, error) {
	if !slices.ContainsFunc(tables, func(t *table) bool { return !t.plainReads }) {
		reply, err := c.pass(ctx)
		mentions := func(name []byte) bool { return bytes.Contains(reply.Body, name) }
		// Stores that have seen a later route may have written what that route adds.
		if err == nil && slices.ContainsFunc(c.upcoming, mentions) {
			err = c.Recheck(ctx)
		}
		if err != nil || !mentions(markPrefix) {
			return reply, err
		}
	}
	switch body := c.request.Body; c.request.Op {
	case "GetItem":
		return c.getItem(ctx, body)
	case "BatchGetItem":
		return c.batchGet(ctx, body)
	case "TransactGetItems":
		return c.transactGet(ctx, body)
	case "Query":
		return c.search(ctx, request.ParseQuery)
	}
	return c.search(ctx, request.ParseScan)
}

// refuse returns the error for a request that the gateway cannot keep in step. Nothing was written.
func refuse(format string, args ...any) error {
	return ddb.Validationf("Keyshift's gateway refused the request: "+format, args...)
}

// asDynamoDB returns the error with which DynamoDB would make a program do the right thing: give up, try again, or
// treat the outcome as unknown.
func (g *Gateway) asDynamoDB(err error) error {
	_, badItem := errors.AsType[*design.ItemError](err)
	final := []error{engine.ErrInvalid, engine.ErrTaken, engine.ErrTooOld, engine.ErrNotLive, engine.ErrUnknownItem, engine.ErrBadItem}
	refusal, fromDynamoDB := errors.AsType[smithy.APIError](err)
	switch _, ours := errors.AsType[*ddb.Error](err); {
	case ours:
		return err
	case errors.Is(err, engine.ErrUnknownOutcome):
	case errors.Is(err, engine.ErrBusy), ddb.Classify(err) == ddb.Conflict:
		return ddb.Errorf("ThrottlingException", "Keyshift's gateway wrote nothing: %v", err)
	case fromDynamoDB && strings.Contains(err.Error(), g.ledger.Table):
		// A ledger that is gone or denied is no fault of the request, and the program's own table is neither.
	case fromDynamoDB && refusal.ErrorFault() != smithy.FaultServer && ddb.Classify(err) != ddb.Transient:
		return ddb.Errorf(refusal.ErrorCode(), "%s", refusal.ErrorMessage())
	case badItem, engine.Refused(err), slices.ContainsFunc(final, func(cause error) bool { return errors.Is(err, cause) }):
		return refuse("%v", err)
	}
	return ddb.Errorf("InternalServerError", "Keyshift's gateway: %v", err)
}
