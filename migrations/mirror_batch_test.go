package migrations_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/migrations"
)

// A backlog gives each lane several keys at once, which it reads and writes together.
func TestAMirrorRepairsABacklogInBatches(t *testing.T) {
	const events = 300
	for name, fault := range map[string]func(*world){
		"no fault":         func(*world) {},
		"unprocessed keys": func(w *world) { w.proxy.On(faults.Match{Op: "BatchGetItem", Times: 20}, faults.Unprocessed()) },
		"lost replies": func(w *world) {
			w.proxy.On(faults.Match{Op: "TransactWriteItems", Table: w.table(newTable), Times: 20}, faults.DropReply())
		},
		"a batch is refused": func(w *world) {
			w.proxy.On(faults.Match{Op: "TransactWriteItems", Table: w.table(newTable), Times: 1}, faults.Fail("ValidationException", "too large"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulateMirror(t, func(w *world) {
				for i := range int64(events) {
					w.put(oldTable, event(fmt.Sprint("home", i), "B", 10+i))
				}
				w.ready()
				for i := range int64(events) {
					if i%3 == 0 {
						w.delete(oldTable, eventKey(fmt.Sprint("home", i), 10+i))
					} else {
						w.put(oldTable, event(fmt.Sprint("home", i), fmt.Sprint("away", i), 10+i))
					}
				}
				w.proxy.ResetCounts()
				fault(w)
				w.ready()
				w.sidesAgree()
				if n := w.proxy.Count("TransactWriteItems", w.table(newTable)); name == "no fault" && n > events/3 || w.proxy.Count("Scan", w.table(newTable)) > 1 {
					w.Errorf("%d changes took %d transactions, or a new comparison", events, n)
				}
			})
		})
	}
}

func TestAFollowerWarnsWhenItFallsBehind(t *testing.T) {
	simulateMirror(t, func(w *world) {
		// The cap allows less than one change a second, and a writer makes two.
		var writing sync.WaitGroup
		writing.Go(func() {
			for i := range int64(400) {
				w.put(oldTable, event(fmt.Sprint("home", i), "B", 10+i))
				time.Sleep(time.Second / 2)
			}
		})
		defer writing.Wait()
		result, err := w.runner().Up(w.Context(), migrations.UpOptions{Follow: true, For: 5 * time.Minute, Limits: migrations.Limits{MaxWCU: 3}})
		if !errors.Is(err, migrations.ErrOutOfTime) || !slices.ContainsFunc(result.Findings, func(f design.Finding) bool { return f.Code == "mirror-behind" }) {
			w.Errorf("got %v, and the findings %v", err, result.Findings)
		}
	})
}

func TestACollisionInABacklogIsNamed(t *testing.T) {
	simulateMirror(t, func(w *world) {
		for i := range int64(200) {
			w.put(oldTable, event(fmt.Sprint("home", i), "B", 10+i))
		}
		w.put(oldTable, event("rival", "B", 77))
		w.refused(w.cutover(closing), "key-collision")
		w.delete(oldTable, eventKey("home67", 77))
		w.ready()
		w.sidesAgree()
	})
}
