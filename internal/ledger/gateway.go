package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// GatewayPartition begins the partition key of every item that a gateway writes.
const GatewayPartition = "gateway"

// Speaker is a gateway's note that programs use the layout of a step.
type Speaker struct {
	Step int `dynamodbav:"step"`
	// Design is the checksum of a design that has that layout.
	Design string `dynamodbav:"design"`
	// Until is when the note lapses, by the gateway's clock, unless it is written again.
	Until time.Time `dynamodbav:"until"`
}

// NoteSpeaker writes the note of a step.
func (l *Ledger) NoteSpeaker(ctx context.Context, s Speaker) error {
	return put(ctx, l, address{GatewayPartition, fmt.Sprintf("speaks#%04d", s.Step)}, s, &expr.Builder{}, expr.Expr{})
}

// Speakers returns every note, lapsed ones too.
func (l *Ledger) Speakers(ctx context.Context) ([]Speaker, error) {
	return list[Speaker](ctx, l, GatewayPartition)
}

// UnusedKey returns a key that a gateway may test, and at which there is never an item.
func UnusedKey(name string) design.Item {
	return address{GatewayPartition + "#unused#" + name, "none"}.key()
}

// Token is what the ledger knows of a program's ClientRequestToken.
//
// A gateway builds a transaction afresh from what it reads, so DynamoDB cannot tell a program's retry from a new
// request. The transaction therefore records the token here. Tokens share 65,536 items, and each write removes the
// lapsed ones from its item, so the ledger stays small with no cleanup.
type Token struct {
	// Used says that a transaction with the token has committed. Fingerprint is then that transaction's.
	Used        bool
	Fingerprint uint64
	// Cancelled says that DynamoDB has given the token to a gateway's transaction, which failed.
	Cancelled bool
	// Key is that of the item which holds the token.
	Key design.Item

	name string
	// was is the token's lapsed entry, if it has one, and lapsed lists other tokens that have lapsed.
	was    types.AttributeValue
	lapsed []string
}

// tokenLife is DynamoDB's ten minutes, and one for the time that a commit takes and for clocks that differ.
const tokenLife = 11 * time.Minute

const cancelledSuffix = "-cancelled"

// NewToken returns a token that is not loaded yet.
func NewToken(token string) *Token {
	sum := sha256.Sum256([]byte(token))
	return &Token{Key: address{GatewayPartition + "#" + hex.EncodeToString(sum[:2]), "tokens"}.key(), name: hex.EncodeToString(sum[2:18])}
}

// Load takes the item that a consistent read found at Key, or nil.
func (t *Token) Load(item design.Item) error {
	if _, err := decode[struct{}](item); err != nil {
		return err
	}
	for name, v := range item {
		entry, _ := design.ValueOf(v)
		var second int64
		var fingerprint uint64
		if _, err := fmt.Sscanf(entry.Text, "%d %x", &second, &fingerprint); err != nil {
			continue // It is the key or the format.
		}
		switch live := time.Since(time.Unix(second, 0)) < tokenLife; {
		case name == t.name:
			t.Used, t.Fingerprint, t.was = live, fingerprint, v
		case live && name == t.name+cancelledSuffix:
			t.Cancelled = true
		case !live && len(t.lapsed) < 50:
			t.lapsed = append(t.lapsed, name)
		}
	}
	return nil
}

// NoteCancelled records that a token is Cancelled.
func (l *Ledger) NoteCancelled(ctx context.Context, t *Token) error {
	var b expr.Builder
	update := setEntry(&b, t.name+cancelledSuffix, 0)
	_, err := l.Client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &l.Table, Key: t.Key, UpdateExpression: &update, ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	})
	return err
}

func setEntry(b *expr.Builder, name string, fingerprint uint64) string {
	entry := text(fmt.Sprintf("%d %x", time.Now().Unix(), fingerprint))
	return fmt.Sprintf("SET %s = %s, %s = %s", b.Name(name), b.Value(entry), b.Name("format"), b.Value(number(Format)))
}

// Use returns the expressions that record the token at Key, unless another request has done so since it was read.
func (t *Token) Use(b *expr.Builder, fingerprint uint64) (update, condition string) {
	update = setEntry(b, t.name, fingerprint)
	var names []string
	for _, name := range t.lapsed {
		names = append(names, b.Name(name))
	}
	if names != nil {
		update += " REMOVE " + strings.Join(names, ", ")
	}
	return update, *b.Is(t.name, t.was).Text()
}
