package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// Errors of the runner's lease.
var (
	ErrLeaseLost = errors.New("another runner has taken over the stage, so this one stopped: `status` shows which")
	ErrNoRunner  = errors.New("no runner is at work on the stage")
)

// Runner is the item that holds the lease, its holder's news, and the settings
// that steer it. It is never deleted.
type Runner struct {
	// Generation rises each time the lease is taken.
	Generation int64 `dynamodbav:"generation"`
	// Token is random, and empty while the lease is free.
	Token  string `dynamodbav:"token"`
	Holder string `dynamodbav:"holder"`
	// Duration is how long the holder keeps the lease if Beat stands still.
	Duration time.Duration `dynamodbav:"duration"`
	Beat     int64         `dynamodbav:"beat"`
	// Since and Seen are for people. Nothing rests on them.
	Since time.Time `dynamodbav:"since"`
	Seen  time.Time `dynamodbav:"seen"`
	News
	Paused bool `dynamodbav:"paused"`
	// Asked is the token of the last holder that was asked to release the lease.
	Asked string `dynamodbav:"asked"`
	Caps
}

// News is what the holder of the lease reports with each heartbeat.
type News struct {
	// Observed is how long runners, one after another, have seen the directions
	// stand that were set at the route version Changed.
	Changed  int64         `dynamodbav:"changed"`
	Observed time.Duration `dynamodbav:"observed"`
	// Progress is JSON.
	Progress string `dynamodbav:"progress"`
	// Yields says that the holder releases the lease when it is asked to.
	Yields bool `dynamodbav:"yields"`
	// The directions that were set at the route version Dated stood at this Date of DynamoDB's, in
	// Unix seconds. Earlier releases change Changed and leave these two, so they cannot share it.
	Dated int64 `dynamodbav:"dated"`
	Date  int64 `dynamodbav:"date"`
}

// For returns what the news says of a route that has just been read or written. Time that no
// runner watched counts if DynamoDB's clock proves it. No machine's own clock is ever compared with another.
func (n News) For(r Route) News {
	if n.Changed != r.Changed {
		n.Changed, n.Observed = r.Changed, 0
	}
	if n.Dated != r.Changed || n.Date == 0 {
		n.Dated, n.Date = r.Changed, r.Date
	}
	if n.Date != 0 && r.Date != 0 {
		n.Observed = max(n.Observed, time.Duration(r.Date-n.Date)*time.Second-DateMargin)
	}
	return n
}

// Caps limits capacity units a second. Zero is no limit.
type Caps struct {
	WCU float64 `dynamodbav:"wcu"`
	RCU float64 `dynamodbav:"rcu"`
}

func leaseAddress() address { return address{"runner", "lease"} }

// Runner reads the runner's item. It is zero if there has never been one.
func (l *Ledger) Runner(ctx context.Context) (Runner, error) {
	r, err := get[Runner](ctx, l, leaseAddress())
	if r == nil {
		return Runner{}, err
	}
	return *r, nil
}

// HeldError says that the lease has a holder that is alive.
type HeldError struct{ Runner }

func (e *HeldError) Error() string { return "the lease is held by " + e.Holder }

// Lease is the right to change the route. It is safe for concurrent use.
type Lease struct {
	// Taken is the runner's item as the lease began, with the last holder's news.
	Taken Runner

	ledger *Ledger
	beat   atomic.Int64
	ticks  atomic.Int64
}

// Claim says who wants the lease.
type Claim struct {
	Holder   string
	Duration time.Duration
	Caps     Caps
	// Asks makes a holder that [News.Yields] release the lease.
	Asks bool
	// Used says that the stage has had runners, so that a missing lease is a lost one.
	Used bool
	// Wait is called between looks at another's lease, and sleeps for d.
	Wait func(holder Runner, d time.Duration) error
}

// Acquire takes the lease. If it has a holder, Acquire watches on its own clock:
// one that is silent for its lease's duration loses it, and one that is not
// gives a [*HeldError].
func (l *Ledger) Acquire(ctx context.Context, c Claim) (*Lease, error) {
	var last Runner
	var first, silentSince time.Time
	for beats := -1; ; {
		asked := time.Now() // Time spent waiting for a reply is no proof of silence.
		r, err := l.Runner(ctx)
		if err != nil {
			return nil, err
		}
		if r.Token != last.Token || r.Beat != last.Beat {
			last, silentSince, beats = r, time.Now(), beats+1
			first = cmp.Or(first, silentSince)
		}
		switch {
		case r.Token == "" || asked.Sub(silentSince) >= r.Duration:
			if lease, err := l.take(ctx, r, c); !conditionFailed(err) {
				return lease, err
			}
			continue
		case r.Yields && c.Asks:
			if err := l.ask(ctx, r); err != nil {
				return nil, err
			}
		// The first few heartbeats may be the last requests of a runner that was killed.
		case beats >= 2 && silentSince.Sub(first) >= min(r.Duration/2, 5*time.Second):
			return nil, &HeldError{r}
		}
		if err := c.Wait(r, min(r.Duration/32, time.Second)); err != nil {
			return nil, err
		}
	}
}

// take replaces the holder, if it has given no sign of life since was was read.
func (l *Ledger) take(ctx context.Context, was Runner, c Claim) (*Lease, error) {
	var b expr.Builder
	token, now := rand.Text(), text(time.Now().UTC().Format(time.RFC3339))
	unchanged, generation := b.Absent("generation"), was.Generation+1
	if was.Generation > 0 {
		unchanged = expr.And(b.Is("generation", number(was.Generation)), b.Is("beat", number(was.Beat)))
	} else if c.Used {
		generation = Restart()
	}
	r, err := update(ctx, l, &b, expr.Or(unchanged, b.Is("token", text(token))), c.Caps, design.Item{
		"generation": number(generation), "token": text(token), "holder": text(c.Holder),
		"duration": number(int64(c.Duration)), "beat": number(0), "since": now, "seen": now, "progress": text(""),
		"yields": &types.AttributeValueMemberBOOL{},
	})
	if err != nil {
		return nil, err
	}
	return &Lease{Taken: r, ledger: l}, nil
}

func (l *Lease) held(b *expr.Builder) expr.Expr { return b.Is("token", text(l.Taken.Token)) }

// Renew is a heartbeat. It returns the item, whose settings others may have
// changed, or [ErrLeaseLost].
func (l *Lease) Renew(ctx context.Context, news News) (Runner, error) {
	return l.report(ctx, news, l.Taken.Token)
}

// Release frees the lease, if it has not been lost.
func (l *Lease) Release(ctx context.Context, news News) error {
	if _, err := l.report(ctx, news, ""); !errors.Is(err, ErrLeaseLost) {
		return err
	}
	return nil
}

func (l *Lease) report(ctx context.Context, news News, token string) (Runner, error) {
	var b expr.Builder
	r, err := update(ctx, l.ledger, &b, l.held(&b), news, design.Item{
		"token": text(token), "beat": number(l.beat.Add(1)), "seen": text(time.Now().UTC().Format(time.RFC3339)),
	})
	if conditionFailed(err) {
		return r, ErrLeaseLost
	}
	return r, err
}

// SetPaused tells the holder of the lease, and later ones, to wait or to go on.
func (l *Ledger) SetPaused(ctx context.Context, paused bool) error {
	_, err := update(ctx, l, &expr.Builder{}, expr.Expr{}, struct{}{}, design.Item{"paused": &types.AttributeValueMemberBOOL{Value: paused}})
	return err
}

// SetCaps changes the caps of the lease's holder, or returns [ErrNoRunner].
func (l *Ledger) SetCaps(ctx context.Context, c Caps) error {
	var b expr.Builder
	_, err := update(ctx, l, &b, expr.And(b.Exists("token"), b.Compare("token", "<>", text(""))), c, design.Item{})
	if conditionFailed(err) {
		return ErrNoRunner
	}
	return err
}

// update sets the attributes of v, and more, in the runner's item.
func update[T any](ctx context.Context, l *Ledger, b *expr.Builder, condition expr.Expr, v T, more design.Item) (Runner, error) {
	attributes, err := attributevalue.MarshalMap(v)
	if err != nil {
		return Runner{}, fmt.Errorf("encode the lease: %w", err)
	}
	maps.Copy(more, attributes)
	more["format"] = number(Format)
	set := b.Update(nil, more)
	out, err := l.Client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &l.Table, Key: leaseAddress().key(), UpdateExpression: set.Text(), ReturnValues: types.ReturnValueAllNew,
		ConditionExpression: condition.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	})
	if err != nil {
		return Runner{}, fmt.Errorf("write the lease to the ledger %s: %w", l.Table, err)
	}
	r, err := decode[Runner](out.Attributes)
	if r == nil {
		return Runner{}, err
	}
	return *r, nil
}

// ask requests the holder of the lease to release it.
func (l *Ledger) ask(ctx context.Context, holder Runner) error {
	if holder.Asked == holder.Token {
		return nil
	}
	var b expr.Builder
	_, err := update(ctx, l, &b, b.Is("token", text(holder.Token)), struct{}{}, design.Item{"asked": text(holder.Token)})
	if conditionFailed(err) {
		return nil
	}
	return err
}
