package pace

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// crowd sends writes from 64 workers through a window, to a server that takes so
// long for each and works on so many at once. It returns the longest wait for a
// reply, and the time for all.
func crowd(t *testing.T, each time.Duration, atOnce int) (longest, total time.Duration) {
	t.Helper()
	w, server, began := newWindow(), make(chan struct{}, atOnce), time.Now()
	var mu sync.Mutex
	var workers sync.WaitGroup
	for range 64 {
		workers.Go(func() {
			for range 20 {
				if err := w.enter(t.Context()); err != nil {
					t.Error(err)
				}
				sent := time.Now()
				server <- struct{}{}
				time.Sleep(each)
				<-server
				w.leave(time.Since(sent))
				mu.Lock()
				longest = max(longest, time.Since(sent))
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return longest, time.Since(began)
}

func TestTheWindowKeepsASlowServersQueueShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each = 100 * time.Millisecond
		if longest, total := crowd(t, each, 1); longest > 3*slowWrite || total > 64*20*each {
			t.Errorf("a write waited %s, and all took %s", longest, total)
		}
	})
}

func TestTheWindowOpensForAQuickServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each = 5 * time.Millisecond
		if _, total := crowd(t, each, 64); total > (20+5)*each {
			t.Errorf("20 rounds took %s", total)
		}
	})
}
