package store_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/store"
)

// The store, the ledger's client and the pacer agree on which cancellations may pass.
func TestEveryClientRetriesTheSameCancellations(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		r, ctx := newRig(t, derive(t, scores)), t.Context()
		all := store.Of(r.open(scores, store.TransactAll()), tallies)
		through := func(client *dynamodb.Client) func() error {
			return func() error {
				put := &types.Put{TableName: new(r.Prefix + "tallies"), Item: map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: "a"}}}
				return failure(client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{{Put: put}}}))
			}
		}
		for client, write := range map[string]func() error{
			"store":  func() error { return all.Put(ctx, Tally{ID: "a"}) },
			"ledger": through(dynamodb.NewFromConfig(r.proxy.Config(), ledger.Persistent)),
			"pacer":  through(pace.New(dynamodb.NewFromConfig(r.proxy.Config())).Client()),
		} {
			for reason, retried := range map[string]bool{
				"TransactionConflict": true, "ThrottlingError": true, "RequestLimitExceeded": true, "ValidationError": false, "ItemCollectionSizeLimitExceeded": false,
			} {
				r.proxy.On(oneWrite, faults.Cancel(reason))
				if err := write(); (err == nil) != retried {
					t.Errorf("the %s, after %s: %v", client, reason, err)
				}
			}
		}
	})
}
