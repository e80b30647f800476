package demo

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/store"
)

const (
	writerCount = 4
	writePause  = 100 * time.Millisecond
)

// write is the application's own record of one write.
type write struct {
	key sports.EventKey
	// event is what the write left at the key: nil after a delete.
	event *sports.Event
	took  time.Duration
	err   error
}

// application writes through the store, and knows nothing of the migration. It
// writes each event once at most, so that no write can hide the loss of another.
type application struct {
	events store.Records[sports.Event, sports.EventKey]
	loaded []sports.Event
	next   atomic.Int64

	done    chan struct{}
	writers sync.WaitGroup
	mu      sync.Mutex
	writes  []write
}

func startApplication(ctx context.Context, db *store.DB, loaded []sports.Event) *application {
	a := &application{events: store.Of(db, sports.Events), loaded: loaded, done: make(chan struct{})}
	for range writerCount {
		a.writers.Go(func() {
			for {
				w := a.write(ctx, int(a.next.Add(1)-1))
				a.mu.Lock()
				a.writes = append(a.writes, w)
				a.mu.Unlock()
				select {
				case <-a.done:
					return
				case <-time.After(writePause):
				}
			}
		})
	}
	return a
}

func (a *application) stop() []write {
	close(a.done)
	a.writers.Wait()
	return a.writes
}

// write does the nth write: in turn a new event, two kinds of update, and a delete.
func (a *application) write(ctx context.Context, n int) write {
	e, guest := a.loaded[n%len(a.loaded)], fmt.Sprintf("Guests %d", n)
	w, began := write{event: &e}, time.Now()
	update := func(change func(*sports.Event)) error {
		change(&e)
		_, err := a.events.Update(ctx, e.Key(), func(stored *sports.Event) error { change(stored); return nil })
		return err
	}
	switch {
	case n%4 == 0 || n >= len(a.loaded):
		e.Home, e.Away, e.ID = fmt.Sprintf("Hosts %d", n), guest, int64(MaxEvents+1+n)
		w.err = a.events.Put(ctx, e)
	case n%4 == 1:
		w.err = update(func(e *sports.Event) { e.City = "Wellington" })
	case n%4 == 2: // In the new table, this moves a copy to another key.
		w.err = update(func(e *sports.Event) { e.Away = guest })
	default:
		w.event, w.err = nil, a.events.Delete(ctx, e.Key())
	}
	w.key, w.took = e.Key(), time.Since(began)
	return w
}
