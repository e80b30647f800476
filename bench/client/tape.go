package main

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/examples/tracker"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/store"
)

// tape is the tracker on the emulator. It records a call's exchanges, and plays their replies back.
type tape struct {
	emulator wire.Service
	body     bytes.Buffer
	// recorded gets each exchange with the emulator, while there are no replies to play.
	recorded, playing []exchange
}

type exchange struct {
	request wire.Request
	reply   []byte
}

// Do implements the SDK's HTTP client.
func (t *tape) Do(r *http.Request) (*http.Response, error) {
	t.body.Reset()
	if _, err := t.body.ReadFrom(r.Body); err != nil {
		return nil, err
	}
	onLedger := bytes.Contains(t.body.Bytes(), []byte(`-ledger"`))
	if len(t.playing) > 0 && !onLedger {
		reply := t.playing[0].reply
		t.playing = t.playing[1:]
		return response(http.StatusOK, reply), nil
	}
	request := wire.NewRequest(r.Header.Get("X-Amz-Target"), slices.Clone(t.body.Bytes()))
	reply := t.emulator(request)
	if !onLedger {
		t.recorded = append(t.recorded, exchange{request, reply.Body})
	}
	return response(reply.Status, reply.Body), nil
}

// record makes a call on the emulator, and returns its result and its exchanges.
func (t *tape) record(call func() (any, error)) (any, []exchange, error) {
	t.recorded = nil
	result, err := call()
	return result, t.recorded, err
}

func newTape(ctx context.Context) (*tape, []pair, error) {
	t, stage := &tape{emulator: emulator.New(emulator.Options{}).Service()}, design.Stage{Name: "bench"}
	client := clientOf(t)
	h, err := tracker.History()
	if err != nil {
		return nil, nil, err
	}
	d := &h.Head().Design
	table := stage.TableName(&d.Tables[0])
	if err := errors.Join(schema.Create(ctx, client, table, &d.Tables[0]), schema.Create(ctx, client, stage.LedgerName(d.Model), design.LedgerTable(d.Model)), serve(ctx, client, stage, d)); err != nil {
		return nil, nil, err
	}
	db, err := store.Open(ctx, client, tracker.Model, stage)
	if err == nil {
		err = fillTracker(ctx, db)
	}
	if err != nil {
		return nil, nil, err
	}
	pairs, err := trackerPairs(ctx, db, hand{client, &table})
	return t, pairs, err
}

// trackerCalls returns the pairs as calls whose replies are played back.
func trackerCalls(ctx context.Context) (calls []call, _ error) {
	t, pairs, err := newTape(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range pairs {
		c := call{name: p.name}
		for _, f := range []func() (any, error){p.sdk, p.keyshift} {
			_, exchanges, err := t.record(f)
			if err != nil {
				return nil, err
			}
			c.repeats = 1_000_000 / (400 + len(exchanges)*len(exchanges[0].reply)/3)
			c.contenders = append(c.contenders, func() ([]Event, error) {
				t.playing = exchanges
				_, err := f()
				return nil, err
			})
		}
		calls = append(calls, c)
	}
	return calls, nil
}
