package mirror

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
)

const (
	stateUnit = "#mirror"
	// maxTroubleBytes bounds what each checkpoint costs.
	maxTroubleBytes = 64 << 10
)

// State is a mirror's checkpoint. Every change before its positions has been
// mirrored or is among its troubles, unless Overflow is set.
type State struct {
	Positions map[string]stream.Position `json:"positions"`
	Troubles  []Trouble                  `json:"troubles,omitempty"`
	// Overflow says that a trouble did not fit. Only a pass can find it again.
	Overflow bool `json:"overflow,omitempty"`
	// LagSeconds and Seen are for people.
	LagSeconds *float64  `json:"lag_seconds,omitempty"`
	Seen       time.Time `json:"seen"`
}

// Trouble is a hint that could not be settled.
type Trouble struct {
	// Keys are the hint's key and then its sources, by tables' names in the design.
	Keys    []design.ItemKey `json:"keys"`
	Flagged bool             `json:"flagged,omitempty"`
	Finding design.Finding   `json:"finding"`
}

// Findings returns those of the troubles.
func (s *State) Findings() design.Findings {
	found := design.Findings{}
	for _, t := range s.Troubles {
		found = append(found, t.Finding)
	}
	return found
}

// Read returns the checkpoint of the mirror that was marked at a version, or nil.
func Read(ctx context.Context, l *ledger.Ledger, marked int64) (*State, error) {
	return ledger.Journal[State]{Ledger: l, Version: marked}.Get(ctx, stateUnit)
}

func (c Config) save(ctx context.Context, s State) error {
	return ledger.Journal[State]{Ledger: c.Ledger, Version: c.Marked, Generation: c.Lease.Taken.Generation}.Save(ctx, stateUnit, c.Lease.Tick(), s)
}

// troubles is the troubles of a running mirror, by the identity of their hints.
type troubles struct {
	mu       sync.Mutex
	kept     map[string]kept
	bytes    int
	overflow bool
}

type kept struct {
	Trouble
	hint  spill.Mismatch
	bytes int
}

func (t *troubles) load(s *State, table func(name string) *design.Table) {
	t.kept, t.overflow = map[string]kept{}, s.Overflow
	for _, trouble := range s.Troubles {
		keys := make([]spill.Key, len(trouble.Keys))
		for i, k := range trouble.Keys {
			keys[i] = spill.Key{Table: table(k.Table), Key: design.Item{}}
			for name, v := range k.Key {
				keys[i].Key[name] = v.AttributeValue()
			}
		}
		hint := spill.Mismatch{Target: keys[0], Sources: keys[1:], Flagged: trouble.Flagged}
		t.keep(identify(hint), hint, trouble.Finding)
	}
}

// state returns a checkpoint with only the troubles.
func (t *troubles) state() *State {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := &State{Overflow: t.overflow}
	for _, id := range slices.Sorted(maps.Keys(t.kept)) {
		s.Troubles = append(s.Troubles, t.kept[id].Trouble)
	}
	return s
}

// keep reports whether there was room.
func (t *troubles) keep(id string, hint spill.Mismatch, f design.Finding) bool {
	k := kept{Trouble: Trouble{Flagged: hint.Flagged, Finding: f}, hint: hint}
	for _, key := range append([]spill.Key{hint.Target}, hint.Sources...) {
		k.Keys = append(k.Keys, design.NewItemKey(key.Table.Name, key.Key))
	}
	encoded, _ := json.Marshal(k.Trouble) // It is plain data.
	k.bytes = len(encoded)
	t.mu.Lock()
	defer t.mu.Unlock()
	bytes := t.bytes - t.kept[id].bytes + k.bytes
	if bytes > maxTroubleBytes {
		t.overflow = true
		return false
	}
	t.kept[id], t.bytes = k, bytes
	return true
}

func (t *troubles) clear(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes -= t.kept[id].bytes
	delete(t.kept, id)
}

func (t *troubles) sources(id string) []spill.Key {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.kept[id].hint.Sources
}

func (t *troubles) hints() []spill.Mismatch {
	t.mu.Lock()
	defer t.mu.Unlock()
	var hints []spill.Mismatch
	for _, k := range t.kept {
		hints = append(hints, k.hint)
	}
	return hints
}

func union(a, b []spill.Key) []spill.Key {
	both := slices.Clip(a)
	for _, k := range b {
		if !slices.ContainsFunc(both, func(l spill.Key) bool { return k.Table.Name == l.Table.Name && ddb.EqualItems(k.Key, l.Key) }) {
			both = append(both, k)
		}
	}
	return both
}
