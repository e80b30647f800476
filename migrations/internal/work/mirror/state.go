package mirror

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/internal/scan/stream"
)

const (
	stateUnit = "#mirror"
	// maxUnrepairedBytes bounds what each checkpoint costs.
	maxUnrepairedBytes = 64 << 10
)

// State is a mirror's checkpoint. Every change before its positions has been mirrored or is listed
// in Unrepaired, unless Overflow is set.
type State struct {
	Positions  map[string]stream.Position `json:"positions"`
	Unrepaired []Unrepaired               `json:"troubles,omitempty"`
	// Overflow says that Unrepaired had no room for a suspect. Only a comparison can find it again.
	Overflow bool `json:"overflow,omitempty"`
	// LagSeconds and Seen are only for display.
	LagSeconds *float64  `json:"lag_seconds,omitempty"`
	Seen       time.Time `json:"seen"`
}

// Unrepaired is a suspect that the mirror could not make right, such as a collision.
type Unrepaired struct {
	// Keys are the suspect's key and then its sources, by tables' names in the design.
	Keys    []design.ItemKey `json:"keys"`
	Flagged bool             `json:"flagged,omitempty"`
	Finding design.Finding   `json:"finding"`
}

// Findings returns the findings of all that is unrepaired.
func (s *State) Findings() design.Findings {
	found := design.Findings{}
	for _, u := range s.Unrepaired {
		found = append(found, u.Finding)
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

// unrepaired holds a running mirror's unrepaired suspects, by [identify].
type unrepaired struct {
	mu       sync.Mutex
	kept     map[string]kept
	bytes    int
	overflow bool
}

type kept struct {
	Unrepaired
	suspect spill.Suspect
	bytes   int
}

func (u *unrepaired) load(s *State, table func(name string) *design.Table) {
	u.kept, u.overflow = map[string]kept{}, s.Overflow
	for _, stored := range s.Unrepaired {
		keys := make([]spill.Key, len(stored.Keys))
		for i, k := range stored.Keys {
			keys[i] = spill.Key{Table: table(k.Table), Key: design.Item{}}
			for name, v := range k.Key {
				keys[i].Key[name] = v.AttributeValue()
			}
		}
		suspect := spill.Suspect{Target: keys[0], Sources: keys[1:], Flagged: stored.Flagged}
		u.keep(identify(suspect), suspect, stored.Finding)
	}
}

// state returns a checkpoint that has no positions yet.
func (u *unrepaired) state() *State {
	u.mu.Lock()
	defer u.mu.Unlock()
	s := &State{Overflow: u.overflow}
	for _, id := range slices.Sorted(maps.Keys(u.kept)) {
		s.Unrepaired = append(s.Unrepaired, u.kept[id].Unrepaired)
	}
	return s
}

// keep adds or replaces a suspect, and reports whether there was room for it.
func (u *unrepaired) keep(id string, suspect spill.Suspect, f design.Finding) bool {
	k := kept{Unrepaired: Unrepaired{Flagged: suspect.Flagged, Finding: f}, suspect: suspect}
	for _, key := range append([]spill.Key{suspect.Target}, suspect.Sources...) {
		k.Keys = append(k.Keys, design.NewItemKey(key.Table.Name, key.Key))
	}
	encoded, _ := json.Marshal(k.Unrepaired) // It is plain data.
	k.bytes = len(encoded)
	u.mu.Lock()
	defer u.mu.Unlock()
	bytes := u.bytes - u.kept[id].bytes + k.bytes
	if bytes > maxUnrepairedBytes {
		u.overflow = true
		return false
	}
	u.kept[id], u.bytes = k, bytes
	return true
}

func (u *unrepaired) clear(id string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.bytes -= u.kept[id].bytes
	delete(u.kept, id)
}

func (u *unrepaired) has(id string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.kept[id].bytes > 0
}

func (u *unrepaired) sources(id string) []spill.Key {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.kept[id].suspect.Sources
}

func (u *unrepaired) suspects() []spill.Suspect {
	u.mu.Lock()
	defer u.mu.Unlock()
	var suspects []spill.Suspect
	for _, k := range u.kept {
		suspects = append(suspects, k.suspect)
	}
	return suspects
}

func union(a, b []spill.Key) []spill.Key {
	both := slices.Clip(a)
	for _, k := range b {
		if !slices.ContainsFunc(both, k.Equal) {
			both = append(both, k)
		}
	}
	return both
}
