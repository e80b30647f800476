package simulation_test

import (
	"bytes"
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
)

// latest is how long after its signature a request can land. DynamoDB refuses a later one.
const latest = 19 * time.Minute

// rates are the chances of each fault. Each seed leaves some out, since a run with
// every fault at once seldom gets far enough for the rare orders of events.
type rates struct {
	Slow, Late, LostReply, Refused, Partial, Shards, Stall, StreamLag float64
	// SlowStores is added to Slow for the writes of stores.
	SlowStores float64
	// Latency is the longest ordinary trip to DynamoDB or back.
	Latency time.Duration
	// MostShards limits the open shards of a stream.
	MostShards int
}

func drawRates(d dice) rates {
	some := func(most float64) float64 { return pick(d, 0, most/5, most) }
	return rates{
		Slow: some(0.1), Late: some(0.2), LostReply: some(0.05), Refused: some(0.1), Partial: some(0.5), Shards: some(0.02), Stall: some(0.03), StreamLag: some(0.02),
		SlowStores: pick(d, 0, 0, 0.4), Latency: pick(d, 5*time.Millisecond, 50*time.Millisecond, 300*time.Millisecond),
		MostShards: pick(d, 2, 2, 4, 8),
	}
}

// lateness is what has happened that excuses a documented refusal.
type lateness struct {
	// streamsLagUntil is when streams show their records again.
	streamsLagUntil time.Duration
	// lastEmptyPage is when a stream last gave an empty page though it may have had records.
	lastEmptyPage time.Duration
	// lastLateWrite is when a store's write last landed after its lease on the route could have ended.
	lastLateWrite time.Duration
	// switched says that a mirror's switch has been tried.
	switched bool
	// movedDispute says that a store has moved a record to another key while a field's two names differed.
	movedDispute bool
	// closedLate says that a request to disable a stream has landed late.
	closedLate bool
	// unfinishedSwitches counts the switches with --close-stream that have begun, and have not succeeded.
	unfinishedSwitches int
	// changedMachines says that a runner has started without the files of those before it.
	changedMachines bool
	// routeWritten is when a runner last wrote the route, and strays holds the calls of a quick stage that landed after theirs had gone.
	routeWritten time.Duration
	strays       []*landings
	// tokens holds when each token of a store's first reached DynamoDB.
	tokens map[string]time.Duration
}

// role is what a process is.
type role int

const (
	storeRole role = iota
	runnerRole
	// foreignRole meets no faults: nothing is promised of a foreign writer's late request.
	foreignRole
)

// process is one program's connection to DynamoDB.
type process struct {
	w    *world
	name string
	role role
	// sent, if set, is called for each request, and may hold it up.
	sent func(r wire.Request)

	// serving follows the call that a gateway is answering.
	serving *landings

	dead         bool
	stalledUntil time.Duration
}

// kill lets no more requests leave. Those on their way still land.
func (p *process) kill() {
	p.w.locked(func() { p.dead = true })
	p.w.count("kills")
	p.w.notef("%s is killed", p.name)
}

func (p *process) alive() (alive bool) {
	p.w.locked(func() { alive = !p.dead })
	return alive
}

// stall keeps the process from signing, sending or receiving for a time.
func (p *process) stall(d time.Duration) {
	p.w.locked(func() { p.stalledUntil = max(p.stalledUntil, p.w.now()+d) })
	p.w.count("stalls")
	p.w.notef("%s stalls for %s", p.name, d.Round(time.Millisecond))
}

// wake returns once the process is not stalled.
func (p *process) wake() {
	for {
		var left time.Duration
		if p.w.locked(func() { left = p.stalledUntil - p.w.now() }); left <= 0 {
			return
		}
		time.Sleep(left + left/1e6) // Goroutines that stopped at different times go on at different times.
	}
}

// rates returns the faults that the process meets now.
func (p *process) rates() (r rates) {
	p.w.locked(func() {
		if r = p.w.rates; p.w.calm || p.role == foreignRole {
			r = rates{Latency: r.Latency}
		}
	})
	return r
}

// mayStall stalls some stores as they write. The operator stalls the runners.
func (p *process) mayStall(r *http.Request) {
	_, op, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if p.role == storeRole && writes(op) {
		if d := p.w.dice(p.name + " stalls"); d.chance(p.rates().Stall) {
			p.stall(d.stall())
		}
	}
	p.wake()
}

func (d dice) stall() time.Duration {
	return pick(d, d.spread(time.Second, 2*time.Minute), d.between(time.Minute, 45*time.Minute))
}

// killedError ends a dead process's calls without a retry.
type killedError struct{}

func (killedError) Error() string        { return "the process was killed" }
func (killedError) RetryableError() bool { return false }

// Do sends a request. The process may stall just before it, after every check that it makes.
func (p *process) Do(r *http.Request) (*http.Response, error) {
	if p.mayStall(r); !p.alive() {
		return nil, killedError{}
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	landings, _ := r.Context().Value(landingsKey{}).(*landings)
	p.w.locked(func() { landings = cmp.Or(landings, p.serving) })
	p.w.background.Add(1)
	response, err := wire.Service(func(r wire.Request) wire.Reply {
		defer p.w.background.Done()
		return p.carry(r, landings)
	}).Do(r)
	if p.wake(); !p.alive() {
		return nil, killedError{}
	}
	return response, err
}

// runnerTimeout is the timeout that the runner gives the SDK's own HTTP client.
const runnerTimeout = 30 * time.Second

// carry takes a request to DynamoDB, and its reply back.
func (p *process) carry(r wire.Request, landings *landings) wire.Reply {
	w, rates := p.w, p.rates()
	identity := identify(p.name, r)
	d := w.diceFor(identity)
	if p.sent != nil {
		p.sent(r)
	}
	if p.role == runnerRole && r.Op == "UpdateItem" && onLedger(r) {
		// Heartbeats are most of a runner's requests, and would take most of the faults.
		rates.Slow, rates.Late = rates.Slow/20, rates.Late/20
	}
	w.locked(func() {
		if landings != nil && writes(r.Op) {
			rates.Slow += rates.SlowStores
		}
		if landings != nil && landings.cancelled {
			rates.Slow = min(6*rates.Slow, 0.6) // What a store does after a failed condition is rare, and worth delaying.
		}
	})
	there, back := d.spread(rates.Latency/10, rates.Latency), d.spread(rates.Latency/10, rates.Latency)
	delay := pick(d, d.spread(100*time.Millisecond, 2*time.Minute), d.between(time.Minute, latest))
	changes := writes(r.Op) || r.Op == "UpdateTable"
	fault, unanswered := "", false
	switch {
	case changes && d.chance(rates.Late):
		fault, there, unanswered = "late requests", delay, true
	case changes && d.chance(rates.Slow):
		fault, there = "slow requests", delay
	case d.chance(rates.Slow / 5):
		fault, back = "slow replies", delay
	case d.chance(rates.LostReply):
		fault, unanswered = "lost replies", true
	}
	if fault != "" {
		w.count(fault)
	}
	if there == delay && landings != nil && landings.delayed != nil {
		landings.delayed(delay)
	}
	arrive := func() wire.Reply {
		time.Sleep(there)
		reply := p.land(r, d, rates, landings)
		w.locked(func() { w.trace += mix(identity + mix(uint64(w.now())) + uint64(reply.Status)) })
		if *traced {
			w.notef("%s: %s, sent %s ago (%s) %s -> %d %s", p.name, r.Op, there, fault, r.Body, reply.Status, reply.Body)
		}
		return reply
	}
	if timeout := p.role == runnerRole && there+back > runnerTimeout; unanswered || timeout {
		w.background.Go(func() { arrive() })
		if !unanswered {
			back = runnerTimeout + d.spread(time.Microsecond, time.Millisecond) // No two things happen at one instant by design.
		}
		time.Sleep(back)
		return wire.Reply{}
	}
	reply := arrive()
	time.Sleep(back)
	return reply
}

// land is what DynamoDB does with a request that has reached it.
func (p *process) land(r wire.Request, d dice, rates rates, landings *landings) wire.Reply {
	w := p.w
	signed, _ := strconv.ParseInt(r.Header.Get(signedHeader), 10, 64)
	if at, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")); err == nil { // A gateway signs what it passes on.
		signed = int64(at.Sub(w.began))
	}
	age := w.now() - time.Duration(signed)
	if age > latest {
		w.count("expired signatures")
		return wire.Failure(ddb.Errorf("InvalidSignatureException", "Signature expired"))
	}
	if landings != nil && w.outlivedItsToken(r) {
		w.count("assumed away: a store's transaction that outlived its token")
		return wire.Reply{}
	}
	late := landings != nil && writes(r.Op) && age > w.stage.Timing.Margin/2
	if late && w.strandsACopy() {
		w.count("assumed away: a late write of a record whose mirror has copies in its own table")
		return wire.Reply{}
	}
	if r.Op == "UpdateTable" && age > time.Second && bytes.Contains(r.Body, []byte(`"StreamEnabled":false`)) {
		w.locked(func() { w.closedLate = true })
	}
	w.count("requests")
	service := wire.Service(func(r wire.Request) wire.Reply {
		reply := w.service(r)
		if w.data != nil && writes(r.Op) && reply.OK() && w.records != nil && bytes.Contains(r.Body, []byte(`"games"`)) {
			w.noteEdits(p.role == runnerRole, r.Body)
		}
		if p.role == runnerRole && writes(r.Op) && reply.OK() {
			w.noteRoute(r)
		}
		if w.hurried && !w.mirrored() && onLedger(r) && !reply.Date.IsZero() { // DynamoDB's hosts disagree on the time.
			reply.Date = reply.Date.Add(d.between(-29*time.Second, 29*time.Second))
		}
		if landings == nil || onLedger(r) && r.Op != "TransactWriteItems" { // A move may have notes in the ledger.
			return reply
		}
		w.locked(func() { w.noteLanding(r, reply, landings, time.Duration(signed), late) })
		return reply
	})
	name, fault := w.serviceFault(r, d, rates)
	if name == "" {
		return service(r)
	}
	// A proxy for this request alone draws from the request's own dice.
	proxy := faults.Wrap(service, faults.Options{Seed: d.Uint64(), MostShards: rates.MostShards})
	defer proxy.Close()
	rule := proxy.On(faults.Match{}, fault)
	reply := proxy.Service()(r)
	if rule.Hits() > 0 {
		w.count(name)
	}
	return reply
}

var pairedNames = regexp.MustCompile(`"(city|venue|serial|label)":{"[SN]":"([^"]*)"}`)

// movesDispute reports whether a request deletes an item, and puts one whose old and new names have different values.
func movesDispute(r wire.Request) bool {
	if !bytes.Contains(r.Body, []byte(`"Delete":`)) {
		return false
	}
	values := map[string]string{}
	for _, match := range pairedNames.FindAllStringSubmatch(string(r.Body), -1) {
		values[match[1]] = match[2]
	}
	differ := func(a, b string) bool { return values[a] != "" && values[b] != "" && values[a] != values[b] }
	return differ("city", "venue") || differ("serial", "label")
}

// strandsACopy models a caveat of the docs. If a mirror adds copies and the record keeps its key,
// a store's request that is delayed past the switch changes the record and leaves its copies stale.
func (w *world) strandsACopy() (strands bool) {
	w.locked(func() { strands = w.switched && w.mirrored() && w.unique && !w.moves })
	return strands
}

// tokenLife is how long DynamoDB remembers a transaction's token.
const tokenLife = 10 * time.Minute

// outlivedItsToken models an assumption of the docs. A store stops an unanswered transaction by using
// its token again. If the first request arrives after DynamoDB has forgotten that, it takes effect
// after all, with or without a migration. Any other transaction may be as late as any request.
func (w *world) outlivedItsToken(r wire.Request) (outlived bool) {
	_, rest, found := bytes.Cut(r.Body, []byte(`"ClientRequestToken":"`))
	if token, _, _ := bytes.Cut(rest, []byte(`"`)); found {
		w.locked(func() {
			if used, again := w.tokens[string(token)]; again {
				outlived = w.now()-used >= tokenLife
			} else {
				w.tokens[string(token)] = w.now()
			}
		})
	}
	return outlived
}

// serviceFault chooses what DynamoDB itself does wrong, if anything.
func (w *world) serviceFault(r wire.Request, d dice, rates rates) (name string, _ faults.Fault) {
	if r.Op == "GetRecords" {
		lags := false
		w.locked(func() {
			if w.now() > w.streamsLagUntil && d.chance(rates.StreamLag) {
				w.streamsLagUntil = w.now() + d.spread(5*time.Second, 5*time.Minute)
			}
			lags = w.now() < w.streamsLagUntil
		})
		switch {
		case lags:
			return "lagging stream pages", faults.EmptyPage()
		case d.chance(rates.Shards):
			return "closed shards", pick(d, faults.SplitShard(), faults.RollShard())
		case d.chance(rates.Shards): //nolint:gocritic // Each call rolls again.
			return "expired iterators", faults.ExpireIterator()
		}
	}
	switch {
	case d.chance(rates.Refused / 3):
		return "throttles", faults.Throttle(faults.AnyLimit)
	case d.chance(rates.Refused / 3): //nolint:gocritic // Each call rolls again.
		return "conflicts", faults.Conflict()
	case d.chance(rates.Refused / 3): //nolint:gocritic // Each call rolls again.
		return "server errors", faults.ServerError()
	case strings.HasPrefix(r.Op, "Batch") && d.chance(rates.Partial):
		return "partial batches", faults.Unprocessed()
	case (r.Op == "Scan" || r.Op == "Query" || r.Op == "GetRecords") && d.chance(2*rates.Partial):
		if d.IntN(4) < 3 {
			return "short pages", faults.ShortPage(8)
		}
		if r.Op == "GetRecords" {
			w.locked(func() { w.lastEmptyPage = w.now() })
		}
		return "empty pages", faults.EmptyPage()
	}
	return "", faults.Fault{}
}

func writes(op string) bool {
	return slices.Contains([]string{"PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems"}, op)
}

func onLedger(r wire.Request) bool { return bytes.Contains(r.Body, []byte(`-ledger"`)) }

// identify hashes who sends a request and what it is about. It adds up the body's strings, because
// the SDK writes maps in any order. It leaves out tokens, guards and nested JSON, whose values
// depend on which of two goroutines came first.
func identify(sender string, r wire.Request) uint64 {
	const longestName = 24
	sum := hash([]byte(sender + r.Op))
	start, plain := 0, true
	for i, c := range r.Body {
		switch c {
		case '{', '}', '[', ']', ',', '\\':
			plain = false
		case '"':
			if part := r.Body[start:i]; plain && (len(part) <= longestName || bytes.Contains(part, []byte("shardId"))) {
				sum += hash(part)
			}
			start, plain = i+1, true
		}
	}
	return sum
}

// landings follows the requests of one call. The world's mutex guards it.
type landings struct {
	// at holds the moments at which DynamoDB carried out a write.
	at []time.Duration
	// last is when DynamoDB last answered any of its requests for a record.
	last time.Duration
	// strayed says that a write landed after its route had gone, on a quick stage.
	strayed bool
	// cancelled says that one met an item that it did not expect.
	cancelled bool
	// delayed, if set, is told of each one that the network holds up.
	delayed func(by time.Duration)
}

type landingsKey struct{}

// noteLanding records what a store's request did. The caller holds the lock.
func (w *world) noteLanding(r wire.Request, reply wire.Reply, landings *landings, signed time.Duration, late bool) {
	landings.last = w.now()
	landings.cancelled = landings.cancelled || bytes.Contains(reply.Body, []byte("ConditionalCheckFailed"))
	if writes(r.Op) && reply.OK() {
		w.movedDispute = w.movedDispute || w.foreign && movesDispute(r)
		if landings.at = append(landings.at, w.now()); late {
			w.lastLateWrite = w.now()
		}
		if late && w.quick && w.routeWritten > signed-w.stage.Timing.RouteLease {
			landings.strayed, w.strays = true, append(w.strays, landings)
		}
	}
}
