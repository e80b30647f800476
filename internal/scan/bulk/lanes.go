package bulk

import (
	"container/heap"
	"time"

	"github.com/keyshift-dev/keyshift/internal/jitter"
)

// A throttled lane's gap starts at firstGap, doubles with each throttle and
// shrinks with each success, until it is too short to matter.
const (
	firstGap = 32 * time.Millisecond
	maxGap   = 250 * time.Millisecond
	leastGap = 250 * time.Microsecond
	// gapPerLane shortens the longest gap when few lanes are left. Their retries are then few too,
	// and the run would otherwise end by waiting on partitions that are idle.
	gapPerLane = 100 * time.Microsecond
	// laneSlack is the idle time that a lane makes up for.
	laneSlack = 10 * time.Millisecond
)

// lanes queues one table's writes, in a lane for each partition key, and takes from the lanes in
// turn. When DynamoDB throttles a key, only that key's lane slows down.
type lanes struct {
	byKey   map[uint64]*lane
	ready   []*lane // in turn
	resting restingLanes
}

// lane holds the writes for one partition key. While it has any queued, it is either in lanes.ready
// or in lanes.resting.
type lane struct {
	first, last *write
	undone      int           // writes queued or under way
	gap         time.Duration // between units, or 0 while it is not throttled
	next        time.Time     // when it may send again
	slowed      time.Time
}

// add queues a new write.
func (q *lanes) add(w *write) {
	l := q.byKey[w.partition]
	if l == nil {
		l = new(lane)
		q.byKey[w.partition] = l
	}
	l.undone++
	q.push(l, w)
}

func (q *lanes) push(l *lane, w *write) {
	if l.first == nil {
		l.first, q.ready = w, append(q.ready, l)
	} else {
		l.last.behind = w
	}
	l.last = w
}

// fill adds the writes that may go now to a batch, one from each lane in turn,
// until it is full. It returns when the next resting lane will be ready, or zero.
func (q *lanes) fill(b *batch, now time.Time) time.Time {
	for len(q.resting) > 0 && !q.resting[0].until.After(now) {
		q.ready = append(q.ready, heap.Pop(&q.resting).(rest).lane)
	}
	for passed := 0; passed < len(q.ready) && !b.full(); {
		l := q.ready[0]
		q.ready[0], q.ready = nil, q.ready[1:]
		switch {
		case l.next.After(now):
			heap.Push(&q.resting, rest{l.next, l})
			continue
		case b.holds(l.first):
			passed++
		default:
			passed = 0
			b.add(l.pop(now))
		}
		if l.first != nil {
			q.ready = append(q.ready, l)
		}
	}
	if len(q.resting) == 0 {
		return time.Time{}
	}
	return q.resting[0].until
}

func (l *lane) pop(now time.Time) *write {
	w := l.first
	if l.first, w.behind = w.behind, nil; l.first == nil {
		l.last = nil
	}
	if l.gap > 0 {
		if earliest := now.Add(-laneSlack); l.next.Before(earliest) {
			l.next = earliest
		}
		l.next = l.next.Add(min(l.gap*time.Duration(w.units), time.Second))
	}
	return w
}

// throttled queues again a write that was sent at the given time, and slows its lane. Writes that
// were in flight together slow it only once.
func (q *lanes) throttled(w *write, sent, now time.Time) {
	l := q.byKey[w.partition]
	if sent.After(l.slowed) {
		longest := min(max(2*firstGap, time.Duration(len(q.byKey))*gapPerLane), maxGap)
		l.gap, l.slowed = min(max(firstGap, 2*l.gap), longest), now
		// A partition takes a millisecond to earn a unit, and others are waiting for it too.
		l.next = now.Add(l.gap + jitter.N(l.gap+4*time.Millisecond*time.Duration(w.units)))
	}
	q.push(l, w)
}

// written forgets a write that was sent at the given time, and speeds its lane up.
func (q *lanes) written(w *write, sent time.Time) {
	l := q.byKey[w.partition]
	if l.undone--; l.undone == 0 {
		delete(q.byKey, w.partition)
	} else if sent.After(l.slowed) {
		if l.gap -= l.gap / 4; l.gap < leastGap {
			l.gap = 0
		}
	}
}

type rest struct {
	until time.Time
	lane  *lane
}

// restingLanes is a heap, with the first to be ready on top.
type restingLanes []rest

func (h restingLanes) Len() int           { return len(h) }
func (h restingLanes) Less(i, j int) bool { return h[i].until.Before(h[j].until) }
func (h restingLanes) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *restingLanes) Push(r any)        { *h = append(*h, r.(rest)) }

func (h *restingLanes) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
