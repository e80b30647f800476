package engine

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Meter adds up the capacity units that DynamoDB reports. It is safe for
// concurrent use.
type Meter struct {
	mu          sync.Mutex
	read, write float64
}

type meterKey struct{}

// WithMeter returns a context whose operations add to a new meter.
func WithMeter(ctx context.Context) (context.Context, *Meter) {
	m := new(Meter)
	return context.WithValue(ctx, meterKey{}, m), m
}

func meterOf(ctx context.Context) *Meter {
	m, _ := ctx.Value(meterKey{}).(*Meter)
	return m
}

// Units returns the read and write units so far, those of indexes included.
// DynamoDB charges for a failed condition too, but does not report it.
func (m *Meter) Units() (read, write float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.read, m.write
}

// ask returns what a request must say for the meter, which may be nil.
func (m *Meter) ask() types.ReturnConsumedCapacity {
	if m == nil {
		return ""
	}
	return types.ReturnConsumedCapacityTotal
}

func (m *Meter) add(read, write float64) {
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.read, m.write = m.read+read, m.write+write
	}
}

func units(c *types.ConsumedCapacity) float64 {
	if c == nil || c.CapacityUnits == nil {
		return 0
	}
	return *c.CapacityUnits
}

func totalUnits(all []types.ConsumedCapacity) (total float64) {
	for i := range all {
		total += units(&all[i])
	}
	return total
}
