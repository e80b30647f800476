package main

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"
)

func TestContendersReadTheSameEvents(t *testing.T) {
	calls, err := newCalls(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range calls {
		want := make([]Event, c.events)
		for i := range want {
			want[i] = sampleEvent(i)
		}
		for i, call := range c.contenders {
			if got, err := call(); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s by %s: %d events of %d, and error %v", c.name, contenderNames()[i], len(got), len(want), err)
			}
		}
	}
}

// cost repeats a call's requests, and returns their number and the units that the emulator reports.
func (t *tape) cost(tb testing.TB, exchanges []exchange) (requests int, units float64) {
	tb.Helper()
	for _, e := range exchanges {
		e.request.Body = append([]byte(`{"ReturnConsumedCapacity":"TOTAL",`), e.request.Body[1:]...)
		var reply struct {
			ConsumedCapacity struct{ CapacityUnits float64 }
		}
		if err := json.Unmarshal(t.emulator(e.request).Body, &reply); err != nil || reply.ConsumedCapacity.CapacityUnits == 0 {
			tb.Fatalf("%s reports no units: %v", e.request.Op, err)
		}
		units += reply.ConsumedCapacity.CapacityUnits
	}
	return len(exchanges), units
}

func TestTheStoreTakesTheRequestsAndUnitsOfHandWrittenCalls(t *testing.T) {
	tape, pairs, err := newTape(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range pairs {
		want, theirs, theirErr := tape.record(p.sdk)
		got, ours, ourErr := tape.record(p.keyshift)
		if err := errors.Join(theirErr, ourErr); err != nil || !reflect.DeepEqual(got, want) || reflect.ValueOf(want).IsZero() {
			t.Fatalf("%s: the store gives %v and the SDK %v, with error %v", p.name, got, want, err)
		}
		requests, units := tape.cost(t, ours)
		if wantRequests, wantUnits := tape.cost(t, theirs); requests != wantRequests || units != wantUnits {
			t.Errorf("%s: the store takes %d requests and %g units, and the SDK %d and %g", p.name, requests, units, wantRequests, wantUnits)
		}
		t.Logf("%s: %d requests, %g units", p.name, requests, units)
	}
}

// BenchmarkCalls is for profiling. The command gives steadier comparisons.
func BenchmarkCalls(b *testing.B) {
	calls, err := newCalls(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	for _, c := range calls {
		for i, call := range c.contenders {
			b.Run(c.name+"/"+contenderNames()[i], func(b *testing.B) {
				for b.Loop() {
					if _, err := call(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
