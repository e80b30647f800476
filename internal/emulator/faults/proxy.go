// Package faults gives an endpoint the faults of the real service and its network, at random from a seed or on cue.
//
// A rule pairs a [Match] with a [Fault]:
//
//	gate := faults.NewGate()
//	proxy.On(faults.Match{Op: "PutItem", Table: table, Times: 1}, faults.LandOnRelease(gate))
//
// The SDK retries throttling, 500s and lost replies, and the proxy sees each attempt as a request.
// The faults that close or trim a stream's shards need our emulator behind the proxy. The rest work with any endpoint.
package faults

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
)

// Options configures a proxy.
type Options struct {
	// Seed fixes the random choices. Concurrent requests draw in their order of arrival.
	Seed uint64
	// Record keeps every request for [Proxy.Log]. Counts are always kept.
	Record bool
	// ListingLag is the most listings of a stream that may miss a new shard, or a shard's end.
	ListingLag int
	// MostShards is how many open shards [SplitShard] may give a stream. The default is 8.
	MostShards int
}

// Proxy passes requests on to a service, through the faults in force. It is safe for concurrent use.
type Proxy struct {
	// URL is the proxy's endpoint, on loopback. It is empty for a proxy from [Wrap].
	URL string

	opts     Options
	upstream wire.Service
	hangUp   func()          // closes the sockets, if there are any
	ctx      context.Context // ends at Close; a request outlives its client, as on a real network
	stop     context.CancelFunc
	expired  sync.Map // the iterators that a fault has ended

	mu      sync.Mutex
	random  *rand.Rand
	rules   []*Rule
	counts  map[counted]int
	log     []Request
	busy    int // requests being served, or due to land late
	drained *sync.Cond
}

type counted struct{ op, table string }

// Wrap returns a proxy, with no rules and no socket, in front of a service in this process.
func Wrap(upstream wire.Service, opts Options) *Proxy {
	p := &Proxy{opts: opts, upstream: upstream, hangUp: func() {}, random: rand.New(rand.NewPCG(opts.Seed, 0)), counts: map[counted]int{}}
	if opts.ListingLag > 0 {
		p.upstream = lateListings(p, upstream)
	}
	p.drained = sync.NewCond(&p.mu)
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

// New starts a proxy on loopback, with no rules, in front of the endpoint at a URL.
func New(upstream string, opts Options) (*Proxy, error) {
	ctx, stop := context.WithCancel(context.Background())
	p := Wrap(wire.Forward(ctx, upstream), opts)
	listener, err := wire.Listen(ctx, 0, p.Service())
	if err != nil {
		stop()
		return nil, err
	}
	p.URL, p.hangUp = listener.URL, func() {
		stop()
		listener.Close()
	}
	return p, nil
}

// TB is what [Start] needs of a *testing.T.
type TB interface {
	Helper()
	Cleanup(func())
	Fatal(args ...any)
}

// Start is [New] for a test, which closes the proxy as it ends.
func Start(t TB, upstream string, opts Options) *Proxy {
	t.Helper()
	p, err := New(upstream, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Config returns SDK settings that send every call through the proxy.
func (p *Proxy) Config() aws.Config {
	if p.URL == "" {
		return emulator.InProcess(p.Service())
	}
	return emulator.Config(p.URL)
}

// Service returns the proxy as an HTTP handler and an HTTP client.
func (p *Proxy) Service() wire.Service { return p.serve }

// Close stops the proxy. Requests that are still held or late never land.
func (p *Proxy) Close() {
	p.stop()
	p.hangUp()
	p.Settle()
}

// Settle waits until no request is in flight, held or due to land late. Stop the clients and release the gates first.
func (p *Proxy) Settle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.busy > 0 {
		p.drained.Wait()
	}
}

// Count returns how many requests have arrived for an operation and a table. An empty string means any.
func (p *Proxy) Count(op, table string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts[counted{op, table}]
}

// Log returns the requests in their order of arrival, if [Options.Record] is set.
func (p *Proxy) Log() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.log)
}

// ResetCounts forgets the counts and the log.
func (p *Proxy) ResetCounts() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.counts)
	p.log = nil
}

func (p *Proxy) serve(r wire.Request) Reply {
	p.addBusy(1)
	defer p.addBusy(-1)
	request := newRequest(r)
	p.note(request)
	return p.chain()(request)
}

func (p *Proxy) note(r Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, table := range append([]string{""}, r.Tables...) {
		p.counts[counted{r.Op, table}]++
		p.counts[counted{"", table}]++
	}
	if p.opts.Record {
		p.log = append(p.log, r)
	}
}

func (p *Proxy) addBusy(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.busy += n; p.busy == 0 {
		p.drained.Broadcast()
	}
}

// land is the end of every chain of faults.
func (p *Proxy) land(r Request) Reply {
	if readsRecords(r) {
		if _, expired := p.expired.Load(iteratorOf(r)); expired {
			return refusal("ExpiredIteratorException", "Iterator expired")
		}
	}
	return p.upstream(r.Request)
}

// intN returns a seeded random number in [0, n).
func (p *Proxy) intN(n int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.random.IntN(n)
}
