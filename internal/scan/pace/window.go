package pace

import (
	"context"
	"sync"
	"time"
)

const (
	firstWindow = 8
	leastWindow = 2
	// slowWrite is far above what DynamoDB takes, even from another continent.
	slowWrite = 500 * time.Millisecond
)

// window limits the writes in flight to what the endpoint answers promptly. One
// that is short of processor or bandwidth does not throttle: it queues, until
// writes time out and are sent again, and the lease's heartbeats wait behind them.
type window struct {
	// places holds a token for each write in flight, and for each place that is shut.
	places chan struct{}

	mu   sync.Mutex
	shut int
}

func newWindow() *window {
	w := &window{places: make(chan struct{}, maxConnections), shut: maxConnections - firstWindow}
	for range w.shut {
		w.places <- struct{}{}
	}
	return w
}

func (w *window) enter(ctx context.Context) error { return await(ctx, nil, nil, w.places) }

// leave shuts a place after a slow write, and opens one after a quick write that
// found them all taken.
func (w *window) leave(took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case took > slowWrite && cap(w.places)-w.shut > leastWindow:
		w.shut++
		return
	case took <= slowWrite && w.shut > 0 && len(w.places) == cap(w.places):
		w.shut--
		<-w.places
	}
	<-w.places
}
