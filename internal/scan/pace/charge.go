package pace

import (
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// record accounts for an attempt that has ended. It gives back what the ticket reserved, charges
// what the attempt really consumed, and slows down whatever DynamoDB throttled.
func (p *Pacer) record(k *ticket, r reply, err error) {
	class := ddb.Classify(err)
	_, cancelled := errors.AsType[*types.TransactionCanceledException](err)
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, c := range k.reserved {
		c.meter.tokens += c.units
		p.caps[k.access].tokens += c.units
	}
	for _, c := range r.consumed {
		p.chargeTable(now, k, c, len(r.unprocessed) == 0)
	}
	for _, name := range r.unprocessed {
		p.table(name).unexplained(now, k.sent, k.access)
		p.explain("DynamoDB is throttling part of each batch for table "+name, 0)
	}
	switch {
	case class == ddb.Throttled:
		p.throttled(now, k, throttlingReasons(err))
	case cancelled, class == ddb.ConditionFailed:
		// These consume capacity, but the error does not say how much.
		for _, part := range k.parts {
			t := p.table(part.table)
			p.charge(now, k.access, t.resource(""), part.size*max(1, t.costs[k.operation][""]))
		}
	}
}

func (p *Pacer) charge(now time.Time, a access, r *resource, units float64) {
	r[a].consume(now, units)
	p.caps[a].tokens -= units
}

// chargeTable charges one table and its indexes. If DynamoDB processed the whole request, the
// pacer also learns from it what the next request of that kind will cost.
func (p *Pacer) chargeTable(now time.Time, k *ticket, c types.ConsumedCapacity, whole bool) {
	t := p.table(aws.ToString(c.TableName))
	units := map[string]float64{"": aws.ToFloat64(c.CapacityUnits)} // An LSI draws on its table.
	for index, x := range c.GlobalSecondaryIndexes {
		units[index] = aws.ToFloat64(x.CapacityUnits)
		units[""] -= units[index]
	}
	for index, n := range units {
		p.charge(now, k.access, t.resource(index), n)
	}
	size := k.size(t.name)
	if !whole || size == 0 {
		return
	}
	weight := 0.1
	if t.costs[k.operation] == nil {
		t.costs[k.operation], weight = costs{}, 1
	}
	learnt := t.costs[k.operation]
	for index := range t.resources {
		learnt[index] += weight * (units[index]/size - learnt[index])
	}
}

// throttled slows down the tables and indexes that DynamoDB's reasons name.
func (p *Pacer) throttled(now time.Time, k *ticket, reasons []types.ThrottlingReason) {
	if len(reasons) == 0 {
		for _, part := range k.parts {
			p.table(part.table).unexplained(now, k.sent, k.access)
			p.explain("DynamoDB is throttling requests for table "+part.table, 0)
		}
	}
	for _, r := range reasons {
		_, path, _ := strings.Cut(aws.ToString(r.Resource), ":table/")
		name, index, _ := strings.Cut(path, "/index/")
		if k.size(name) == 0 {
			name = k.parts[0].table
		}
		if t := p.table(name); strings.Contains(aws.ToString(r.Reason), "KeyRange") {
			t.hot(now, k.sent, k.access, index)
			if at := t.resource(index)[k.access].keysCutAt; at.After(p.keysCutAt) {
				p.keysCutAt = at
			}
			p.explain("a hot partition has used up "+t.label(index, k.access), 0)
		} else {
			t.limited(now, k.sent, k.access, index)
			p.explain(t.resource(index)[k.access].why(), 0)
		}
	}
}

// throttlingReasons returns the reasons in an error. A cancelled transaction gives none.
func throttlingReasons(err error) []types.ThrottlingReason {
	if e, ok := errors.AsType[*types.ProvisionedThroughputExceededException](err); ok {
		return e.ThrottlingReasons
	}
	if e, ok := errors.AsType[*types.ThrottlingException](err); ok {
		return e.ThrottlingReasons
	}
	if e, ok := errors.AsType[*types.RequestLimitExceeded](err); ok {
		return e.ThrottlingReasons
	}
	return nil
}
