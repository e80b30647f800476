package store

import (
	"context"
	"sync"

	"github.com/keyshift-dev/keyshift/internal/engine"
)

// Meter adds up the capacity units that DynamoDB reports. It is safe for concurrent use.
type Meter struct {
	mu          sync.Mutex
	read, write float64
}

// WithMeter returns a context whose operations ask DynamoDB for the capacity
// that they consume, and a meter that adds it up.
func WithMeter(ctx context.Context) (context.Context, *Meter) {
	m := new(Meter)
	return engine.WithMeter(ctx, m.add), m
}

func (m *Meter) add(read, write float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.read, m.write = m.read+read, m.write+write
}

// Units returns the read and write units so far, those of indexes included.
// DynamoDB charges for a failed condition too, but does not report it.
func (m *Meter) Units() (read, write float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.read, m.write
}
