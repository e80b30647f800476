package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keyshift-dev/keyshift/internal/codec"
)

// ErrRouteChanged says that a request was held back because the route that it
// was made under no longer stands. The operation must start again.
var ErrRouteChanged = errors.New("the route changed during the operation")

// Follower keeps a lease on a ledger's route. It starts no goroutine, and is
// safe for concurrent use.
type Follower struct {
	// Adjust, if set, may change each view after its route is read and before its
	// codecs are chosen.
	Adjust func(context.Context, *View) error

	ledger  *Ledger
	current atomic.Pointer[View]
	reading chan struct{} // holds a token while the route is being read
	stalls  int           // reads in a row that timed out; the token guards it
	past    sync.Map      // codecs of earlier designs, by checksum
}

// View is a route with its designs, as read at one time.
type View struct {
	Route
	// Codec is for Route.Design, and QueryCodec for Route.Queries or else the
	// same. While a design stays, so does its codec, so it can key a cache.
	Codec, QueryCodec *codec.Codec
	// Unfollowed says that Queries was cleared, because nothing keeps the mirror fresh.
	Unfollowed bool

	asked time.Time // when the read was sent
}

// Follow returns a follower that has not read the route yet.
func (l *Ledger) Follow() *Follower {
	return &Follower{ledger: l, reading: make(chan struct{}, 1)}
}

func (v *View) age() time.Duration { return elapsed(v.asked) }

// Leased reports whether requests may still be sent under the view.
func (v *View) Leased() bool { return v != nil && v.age() < v.Lease }

// LeasedWithin reports whether the view's lease still runs, or ended less than d ago.
func (v *View) LeasedWithin(d time.Duration) bool { return v.age() < v.Lease+d }

// View returns the route under a lease that has not expired. Late in a lease,
// one caller renews it while the others go on.
func (f *Follower) View(ctx context.Context) (*View, error) {
	v := f.current.Load()
	if v != nil && v.age() < v.Lease-v.Lease/4 {
		return v, nil
	}
	if v.Leased() {
		select {
		case f.reading <- struct{}{}:
			_, _ = f.readInTime(ctx) // A failure matters only once the lease has run out.
			<-f.reading
		default:
		}
	}
	for v = f.current.Load(); !v.Leased(); {
		var err error
		if v, err = f.readUnless(ctx, (*View).Leased); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// Refresh returns the route as a read sent after this call found it. Concurrent
// callers share reads.
func (f *Follower) Refresh(ctx context.Context) (*View, error) {
	called := time.Now()
	return f.readUnless(ctx, func(v *View) bool { return v != nil && v.asked.After(called) })
}

// The SDK sets no timeout, and every call of the process waits for the route once
// its lease has run out. So a read that stalls is dropped and sent again. The
// timeout doubles each time, in case the endpoint is only slow.
const (
	firstReadTimeout = time.Second
	maxDoublings     = 4
	readPatience     = 30 * time.Second
)

var errStalled = errors.New("DynamoDB does not answer: check the network, and try again")

// readUnless reads the route, unless another caller's read serves.
func (f *Follower) readUnless(ctx context.Context, serves func(*View) bool) (*View, error) {
	deadline := time.Now().Add(readPatience)
	for {
		select {
		case f.reading <- struct{}{}:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		v, late := f.current.Load(), time.Now().After(deadline)
		var err error
		switch {
		case serves(v):
		case late && f.stalls > 0:
			v, err = nil, fmt.Errorf("read the route from the ledger %s: %w", f.ledger.Table, errStalled)
		default:
			v, err = f.readInTime(ctx)
		}
		<-f.reading
		if late || !errors.Is(err, errStalled) {
			return v, err
		}
	}
}

// readInTime gives errStalled if the read times out. The caller holds the token.
func (f *Follower) readInTime(ctx context.Context) (*View, error) {
	limited, cancel := context.WithTimeout(ctx, firstReadTimeout<<min(f.stalls, maxDoublings))
	defer cancel()
	v, err := f.read(limited)
	switch {
	case err == nil:
		f.stalls = 0
	case limited.Err() != nil && ctx.Err() == nil:
		f.stalls++
		return nil, errStalled
	}
	return v, err
}

func (f *Follower) read(ctx context.Context) (*View, error) {
	v := &View{asked: time.Now()}
	var err error
	if v.Route, err = f.ledger.Route(ctx); err != nil {
		return nil, err
	}
	if f.Adjust != nil {
		if err := f.Adjust(ctx, v); err != nil {
			return nil, err
		}
	}
	if v.Codec, err = f.codec(ctx, v.Design); err != nil {
		return nil, err
	}
	if v.QueryCodec = v.Codec; v.Queries != "" {
		if v.QueryCodec, err = f.codec(ctx, v.Queries); err != nil {
			return nil, err
		}
	}
	f.current.Store(v)
	return v, nil
}

func (f *Follower) codec(ctx context.Context, checksum string) (*codec.Codec, error) {
	if v := f.current.Load(); v != nil && v.Design == checksum {
		return v.Codec, nil
	} else if v != nil && v.Queries == checksum {
		return v.QueryCodec, nil
	}
	d, err := f.ledger.Design(ctx, checksum)
	if err != nil {
		return nil, err
	}
	return codec.Compile(d)
}

// PastCodec returns the codec of a design that one of the route's [Periods] names.
func (f *Follower) PastCodec(ctx context.Context, checksum string) (*codec.Codec, error) {
	if known, ok := f.past.Load(checksum); ok {
		return known.(*codec.Codec), nil
	}
	compiled, err := f.codec(ctx, checksum)
	if err == nil {
		f.past.Store(checksum, compiled)
	}
	return compiled, err
}
