package engine

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Meter is told of the capacity units that DynamoDB reports for each request.
// It may be called concurrently.
type Meter func(read, write float64)

type meterKey struct{}

// WithMeter returns a context whose operations report to m.
func WithMeter(ctx context.Context, m Meter) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// meterOf returns the context's meter, or nil.
func meterOf(ctx context.Context) Meter {
	m, _ := ctx.Value(meterKey{}).(Meter)
	return m
}

// ask returns a request's ReturnConsumedCapacity.
func (m Meter) ask() types.ReturnConsumedCapacity {
	if m == nil {
		return ""
	}
	return types.ReturnConsumedCapacityTotal
}

func (m Meter) read(used *types.ConsumedCapacity) {
	if m != nil && used != nil {
		m(aws.ToFloat64(used.CapacityUnits), 0)
	}
}

func (m Meter) wrote(used *types.ConsumedCapacity) {
	if m != nil && used != nil {
		m(0, aws.ToFloat64(used.CapacityUnits))
	}
}

// eachTable reports what a batch or a transaction consumed.
func eachTable(used []types.ConsumedCapacity, report func(*types.ConsumedCapacity)) {
	for i := range used {
		report(&used[i])
	}
}
