package pace

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
)

func proxied(t *testing.T) (*Pacer, *faults.Proxy, string) {
	proxy := emulatortest.Proxy(t, faults.Options{Seed: 1, Record: true})
	return New(dynamodb.NewFromConfig(proxy.Config())), proxy, emulatortest.Table(t, emulatortest.Client(t))
}

func TestRetries(t *testing.T) {
	for name, fault := range map[string]faults.Fault{
		"provisioned":   faults.Throttle(faults.Provisioned),
		"hot partition": faults.Throttle(faults.HotPartition),
		"maximum":       faults.Throttle(faults.MaxOnDemand),
		"account":       faults.Throttle(faults.Account),
		"conflict":      faults.Conflict(),
		"server error":  faults.ServerError(),
		"lost reply":    faults.DropReply(),
	} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				p, proxy, table := proxied(t)
				proxy.On(faults.Match{Op: "PutItem", Times: 5}, fault)
				proxy.On(faults.Match{Op: "TransactWriteItems", Times: 5}, fault)
				in := put(table, "a")
				if _, err := p.Client().PutItem(t.Context(), in); err != nil || in.ReturnConsumedCapacity != "" {
					t.Fatalf("got %v, and the input is %+v", err, in)
				}
				_, err := p.Client().TransactWriteItems(t.Context(), &dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{{
					Put: &types.Put{TableName: &table, Item: put(table, "b").Item, ConditionExpression: new("attribute_not_exists(pk)")},
				}}})
				if err != nil {
					t.Fatal(err)
				}
				if n := proxy.Count("PutItem", ""); n != 6 {
					t.Errorf("the put was sent %d times, not 6", n)
				}
				wantOneToken(t, proxy)
			})
		})
	}
}

func wantOneToken(t *testing.T, proxy *faults.Proxy) {
	tokens := map[string]int{}
	for _, r := range proxy.Log() {
		var body struct{ ClientRequestToken string }
		if err := json.Unmarshal(r.Body, &body); err != nil {
			t.Fatal(err)
		}
		if body.ClientRequestToken != "" {
			tokens[body.ClientRequestToken]++
		}
	}
	if n := proxy.Count("TransactWriteItems", ""); len(tokens) != 1 || n != 6 {
		t.Errorf("%d attempts had the tokens %v", n, tokens)
	}
}

func TestAFailedConditionIsFinalAndCharged(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		p, proxy, table := proxied(t)
		in := put(table, "a")
		in.ConditionExpression = new("attribute_exists(pk)")
		_, err := p.Client().PutItem(t.Context(), in)
		if _, ok := errors.AsType[*types.ConditionalCheckFailedException](err); !ok || proxy.Count("PutItem", "") != 1 {
			t.Errorf("got %v after %d attempts", err, proxy.Count("PutItem", ""))
		}
		if got := p.Usage(); len(got) != 1 || got[0].Write != 1 {
			t.Errorf("counted %v", got)
		}
	})
}

func TestAFenceSeesEveryAttemptAndEndsTheCall(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		p, proxy, table := proxied(t)
		proxy.On(faults.Match{Op: "PutItem"}, faults.Throttle(faults.HotPartition))
		errFence, attempts := errors.New("fenced"), 0
		check := func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (out middleware.FinalizeOutput, m middleware.Metadata, _ error) {
			if attempts++; attempts == 3 {
				return out, m, errFence
			}
			return next.HandleFinalize(ctx, in)
		}
		_, err := p.Client().PutItem(t.Context(), put(table, "a"), dynamodb.WithAPIOptions(func(stack *middleware.Stack) error {
			return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("fence", check), middleware.After)
		}))
		if !errors.Is(err, errFence) || proxy.Count("PutItem", "") != 2 {
			t.Errorf("got %v after %d requests", err, proxy.Count("PutItem", ""))
		}
		if _, err := p.Client().PutItem(ReturnThrottles(t.Context()), put(table, "a")); !errors.Is(err, ErrThrottled) {
			t.Errorf("got %v, want ErrThrottled", err)
		}
	})
}
