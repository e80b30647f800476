package pace

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/keyshift-dev/keyshift/internal/jitter"
)

// bucket is a token bucket that can go into debt, since a request's cost is
// known only from its reply.
type bucket struct {
	rate   float64 // units a second
	tokens float64
	extra  time.Duration // of idle time that it makes up for, beyond slack
	at     time.Time
}

// slack is the idle time that a bucket makes up for. It covers late timers,
// and is too short to let through a burst that the application would feel.
const slack = 100 * time.Millisecond

func (b *bucket) refill(now time.Time) {
	if math.IsInf(b.rate, 1) {
		b.tokens = 0
	} else {
		b.tokens = min(b.tokens+b.rate*now.Sub(b.at).Seconds(), b.rate*(slack+b.extra).Seconds())
	}
	b.at = now
}

func (b *bucket) setRate(now time.Time, rate float64) {
	b.refill(now)
	if math.IsInf(b.rate, 1) && b.extra > 0 && !math.IsInf(rate, 1) {
		b.tokens = rate * b.extra.Seconds()
	}
	b.rate = rate
}

// delay returns the time until the bucket is out of debt.
func (b *bucket) delay(now time.Time) time.Duration {
	b.refill(now)
	return time.Duration(max(0, -b.tokens) / b.rate * float64(time.Second))
}

const (
	// share is the part taken of the capacity that seems to be free.
	share = 0.95
	// sharedWarmth is the part of an on-demand table's warm throughput that a migration starts with.
	// DynamoDB keeps a table warm for twice its previous peak, so the application needs at most the rest.
	sharedWarmth = 0.5
	// growth is what each unit consumed adds to that rate. A rate that is used in full then doubles
	// in 30 minutes, which is as fast as AWS says that a table scales without throttling.
	growth = math.Ln2 / (30 * 60)
)

// meter paces the reads, or the writes, of one table or index.
//
// DynamoDB does not say how much capacity the application uses. But whenever it throttles, none is
// left, so what the migration consumed between two throttles is exactly what the application left
// free. The meter stays just below that rate. It tries for more only rarely, because each throttle
// may hit the application too.
type meter struct {
	bucket
	name   string // for messages
	access access
	index  bool // it is a GSI's

	whole           float64 // provisioned or maximum throughput, or 0 if there is none
	warm, firstWarm float64 // warm throughput on demand, now and when first read, or 0
	parties         float64 // how many workers share those
	limit           float64 // this worker's part of the lesser, or 0 if there is neither
	exclusive       bool    // the application does not use this capacity

	used float64                // units consumed in all
	keys *[keyBuckets]keyBucket // nil until needed

	keyCuts   float64 // how often the rate of each key had been halved, at keysCutAt
	keysCutAt time.Time

	recent   float64 // units consumed, decaying over a second
	recentAt time.Time

	cutAt   time.Time     // when the rate was last cut, or zero
	cutTo   float64       // the rate that it was cut to
	cutUsed float64       // used at that time
	level   time.Duration // how long the rate then stays nearly level
	restTo  time.Time     // no request is sent before this
	follow  bool          // the next request need not wait: see take
	guessed bool          // the rate was cut only for throttling that gave no reason
}

// setLimit applies the throughput that DescribeTable reported. Capacity that was added is free, so
// the meter takes it at once. Capacity that was taken away shows up as throttling.
func (m *meter) setLimit(now time.Time, whole, warm float64, parties int) {
	m.parties = float64(max(1, parties))
	if m.whole > 0 {
		m.cutTo += share * max(0, whole-m.whole) / m.parties
	}
	m.whole, m.warm, m.firstWarm = whole, warm, cmp.Or(m.firstWarm, warm)
	m.limit = min(cmp.Or(whole, warm), cmp.Or(warm, whole)) / m.parties
	m.adjust(now)
}

// exclusiveBurst is the capacity that a migration may use ahead of its rate, where no application
// can feel it. DynamoDB keeps far more of an idle table's capacity than this.
const exclusiveBurst = 200 * time.Millisecond

// warmShare returns the part of the warm throughput, and of one partition's, that the migration starts with.
func (m *meter) warmShare() float64 {
	if m.exclusive {
		return 1
	}
	return sharedWarmth
}

// ceilings returns the highest rates that the table's limit and its warm throughput allow.
func (m *meter) ceilings() (ofLimit, ofWarmth float64) {
	ofLimit, ofWarmth = math.Inf(1), math.Inf(1)
	if m.whole > 0 {
		ofLimit = share * m.whole / m.parties
	}
	if part := m.warmShare() / m.parties; m.warm > 0 {
		ofWarmth = max(part*m.warm, part*m.firstWarm+growth*m.used)
	}
	return ofLimit, ofWarmth
}

// adjust sets the rate for this moment. After a cut it stays nearly level for a while, and then
// climbs ever faster.
func (m *meter) adjust(now time.Time) {
	ceiling, step := min(m.ceilings()), cmp.Or(m.limit, m.cutTo)
	if m.extra = 0; m.exclusive && m.cutAt.IsZero() {
		m.extra = exclusiveBurst
	}
	if m.cutAt.IsZero() || math.IsInf(m.cutTo, 1) {
		m.setRate(now, ceiling)
		return
	}
	t := now.Sub(m.cutAt).Seconds() / m.level.Seconds()
	m.setRate(now, min(ceiling, m.cutTo+0.025*step*t*t*t))
}

func (m *meter) recentRate(now time.Time) float64 {
	return m.recent * math.Exp(-now.Sub(m.recentAt).Seconds())
}

func (m *meter) consume(now time.Time, units float64) {
	m.tokens -= units
	m.used += units
	m.recent, m.recentAt = m.recentRate(now)+units, now
}

// cut reacts to the throttling of a request that was sent at the given time. The first throttle
// only causes a short rest, and starts a measurement. The next one cuts the rate to what was
// measured.
func (m *meter) cut(now, sent time.Time) {
	if sent.Before(m.restTo) {
		return // The last rest has answered this already.
	}
	// With no limit to share, throttling is the account's quota or a passing fault.
	floor, rest, level := partitionUnits[write], 25*time.Millisecond, 5*time.Second
	if m.limit > 0 {
		floor, rest, level = 0.02*m.limit, 250*time.Millisecond, 30*time.Second
	}
	// During a rest DynamoDB's own bucket refills, enough to absorb the application's peaks.
	m.restTo = now.Add(rest)
	since, rate := now.Sub(m.cutAt), m.rate
	switch {
	case since < 200*time.Millisecond:
		return // too short to measure
	case since < 20*time.Minute:
		rate = share * min(m.rate, m.spare(now))
		if since > m.level { // The climb found the limit where it was.
			level = min(max(level, 2*m.level), 4*level)
		}
	}
	m.cutAt, m.cutTo, m.cutUsed, m.level = now, max(rate, floor), m.used, level
	m.adjust(now)
}

// spare estimates the units a second that were free since the last cut.
func (m *meter) spare(now time.Time) float64 {
	since, recent := now.Sub(m.cutAt).Seconds(), m.recentRate(now)
	average := (m.used - m.cutUsed) / since
	if since > 5 {
		// DynamoDB's bucket may have overflowed, and then more was free than was used.
		average = (average + recent) / 2
	}
	return max(average, recent/2)
}

// wait returns how long the next request must wait.
func (m *meter) wait(now time.Time) time.Duration {
	m.adjust(now)
	if now.Before(m.restTo) {
		m.tokens = min(m.tokens, 0)
		return m.restTo.Sub(now)
	}
	if m.follow {
		return 0
	}
	return m.delay(now)
}

// take reserves units for a request.
//
// DynamoDB admits a request of any size while it has one unit left, and then throttles until the
// debt is paid. If the migration's requests were evenly spaced, each could leave such a debt to the
// application and never be throttled itself. So half of the requests, at random, follow right
// behind the last, where they are throttled whenever the application would be.
func (m *meter) take(units float64) {
	m.tokens -= units
	m.follow = jitter.N(2) == 0
}

// why tells the user what is holding requests back.
func (m *meter) why() string {
	switch ofLimit, ofWarmth := m.ceilings(); {
	case math.IsInf(m.rate, 1):
		return m.name + " was throttled"
	case m.rate >= ofLimit:
		return fmt.Sprintf("%s is limited to %.0f units a second", m.name, m.whole/m.parties)
	case m.rate >= share*ofWarmth:
		return fmt.Sprintf("%s is warm for %.0f units a second: taking %.0f, and slowly more", m.name, m.warm, m.rate*m.parties)
	}
	return fmt.Sprintf("%s was throttled: yielding, at %.0f units a second", m.name, m.rate)
}
