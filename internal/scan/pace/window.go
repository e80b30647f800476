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

// window limits the writes in flight to as many as the endpoint answers promptly. An endpoint that
// is short of CPU or bandwidth does not throttle. It queues requests until they time out and are
// sent again, and the lease's heartbeats wait behind them.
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

// leave ends a write. A slow one shrinks the window by one place. A quick one widens it by one, if
// it was full.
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
