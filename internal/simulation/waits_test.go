package simulation_test

import (
	"bytes"
	"slices"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// shorterWaits returns changes of design under an operator who spends as little time waiting as Keyshift allows.
func shorterWaits() (kinds []change) {
	all := designChanges()
	for _, c := range all[:9] { // The last has foreign writers.
		c.name, c.hurried = c.name+", hurried", true
		kinds = append(kinds, c)
	}
	for _, c := range all[:7] { // Quick does nothing for a mirror.
		c.name, c.hurried, c.quick = c.name+", quick", true, true
		kinds = append(kinds, c)
	}
	return kinds
}

// hurry is how a hurried operator runs one command.
type hurry struct {
	// leave exits in place of a long wait.
	leave bool
	// maxWCU makes a copy so long that the wait runs during it.
	maxWCU float64
}

func (o *operator) hurry() (h hurry) {
	if d := o.dice("hurry"); o.hurried && !o.calm {
		h.leave = d.chance(0.3)
		if o.slowCopies {
			h.maxWCU = 1 / d.spread(2*time.Second, 20*time.Second).Seconds()
		}
	}
	return h
}

// stayAway lets time pass with no runner, after one has left. The operator comes back early, on time or late.
func (o *operator) stayAway() {
	if left := time.Duration(o.leftUntil.Swap(0)) - o.now(); left > time.Second {
		d := o.dice("away")
		time.Sleep(pick(d, d.between(0, left), left, left, left+d.spread(time.Second, 10*time.Minute)))
	}
}

// noteRoute follows the runners' writes of the route.
func (w *world) noteRoute(r wire.Request) {
	if !onLedger(r) || !bytes.Contains(r.Body, []byte(`"sk":{"S":"route"}`)) {
		return
	}
	w.locked(func() { w.routeWritten = w.now() })
	if bytes.Contains(r.Body, []byte(`"copyBoth"`)) {
		w.count("waits begun during a copy")
	}
}

// The trade of a quick stage is that a store's write which lands after its route has gone, and which the store
// did not acknowledge, may be seen and then vanish. Such a write is a stray. The world's mutex guards both methods.

// spoilt reports whether a day has had a stray whose outcome was reported unknown. Nothing is required of that day.
func (w *world) spoilt(day string) bool {
	return slices.ContainsFunc(w.history, func(c call) bool { return c.to.Day == day && c.result == unknown && c.landings.strayed })
}

// hasStrays reports whether a stray may explain a difference between the two sides. An acknowledged one that was not made again does not.
func (w *world) hasStrays() bool {
	return slices.ContainsFunc(w.strays, func(l *landings) bool {
		return !slices.ContainsFunc(w.history, func(c call) bool { return c.landings == l && c.result == done && len(l.at) == 1 })
	})
}
