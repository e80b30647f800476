package simulation_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go"

	"github.com/keyshift-dev/keyshift/store"
)

// The workload has three kinds of day:
//   - On a shared day any number of clients write two records at once. Their teams never clash.
//   - On a quiet day one client at a time moves teams between records, so that keys change hands
//     with no clash. After an unknown outcome nobody can be sure of that, and the day is left alone.
//   - On a contested day clients try to give one team two games. That begins when the design forbids it for good.
const (
	sharedDays = 6
	quietDays  = 8
	// mostCalls is how many calls one client has under way.
	mostCalls = 4
)

// traffic is the state of the workload. The world's mutex guards it.
type traffic struct {
	clients []*client
	// days holds each day as it began.
	days map[string]day
	// idle lists the quiet days that no call is writing.
	idle    []*quietDay
	history []call
	serial  int64
	// burst is how many calls a client makes when the runner does something new.
	burst int
	// verbs lists each verb as often as it is likely. A seed favours two.
	verbs []verb
	// hot says that the records of shared days are written so often that no repair finds one as it was read.
	hot bool
	// wanders says that clients move a data step's wanderers. In the other seeds the step never has a note to follow but its own.
	wanders bool

	// contracting says that a runner has begun the contract step.
	contracting bool

	stopped, foreignStopped, contested bool
	foreignCalls                       sync.WaitGroup
}

type quietDay struct {
	name string
	day
}

// client is one process of the application. With no release it is a foreign writer.
type client struct {
	*process
	release release
	sdk     *dynamodb.Client
	db      *store.DB
	calls   int
}

// startTraffic fills the old table and starts the clients. They make a call now and
// then, and many around each thing that the runner does, which is where the races are.
func (w *world) startTraffic(ctx context.Context) (stop func()) {
	d := w.dice("traffic")
	w.days, w.burst = map[string]day{}, pick(d, 1, 2, 4)
	w.verbs = []verb{get, get, put, put, create, remove, update, update, promote, add}
	w.verbs = append(w.verbs, slices.Repeat(pick(d, nil, []verb{create, remove}, []verb{promote, put}, []verb{update, add}), 5)...)
	w.hot = d.chance(0.25)
	for n := range sharedDays + quietDays {
		q, free := &quietDay{name: fmt.Sprint("d", n)}, shuffled(d, teams[:])
		if n < sharedDays {
			free = []string{"A", "C", "B", "D"}
		} else {
			w.idle = append(w.idle, q)
		}
		for pair := range slices.Chunk(free[:4], 2) {
			g := w.newGame(d, pair[0], pair[1], q.name)
			g.Tier, g.Note = "", !w.reshapes && !w.regroups && w.totals != standingTotals // A function would have to carry it, and a store cannot write it.
			if w.data != nil && d.chance(0.3) {
				continue // A seed step needs keys that are free.
			}
			*q.at(g.Home) = g
			w.fill(ctx, g)
		}
		w.days[q.name] = q.day
	}
	if w.data != nil {
		w.wanders = w.data.wanderers != nil && d.chance(0.7)
		for _, g := range slices.Concat(w.data.untouched, w.data.wanderers) {
			w.fill(ctx, g)
		}
		w.noteEdits(false, nil)
	}
	releases := []release{w.old, w.new, w.old, w.new}
	if w.foreign || w.gateways {
		releases = append(releases, nil, nil)
	}
	for n, r := range releases {
		w.clients = append(w.clients, w.newClient(ctx, fmt.Sprint("client", n), r))
	}
	ticking, cancel := context.WithCancel(ctx)
	w.background.Go(func() {
		for sleep(ticking, d.between(time.Second, 3*time.Minute)) {
			w.act(ctx, w.dice("tick"), nil)
		}
	})
	return func() {
		w.locked(func() { w.stopped = true })
		cancel()
	}
}

func (w *world) fill(ctx context.Context, g game) {
	if w.totals == standingTotals {
		if err := w.fillByStore(ctx, g); err != nil {
			w.failf("fill the table: %v", err)
		}
		return
	}
	for _, it := range w.before.items(g) {
		if _, err := w.direct.PutItem(ctx, &dynamodb.PutItemInput{TableName: &w.before.table, Item: it}); err != nil {
			w.failf("fill the table: %v", err)
		}
	}
}

func (w *world) newClient(ctx context.Context, name string, r release) *client {
	c := &client{process: &process{w: w, name: name, role: foreignRole}, release: r}
	c.sdk = dynamodb.NewFromConfig(c.config())
	if r == nil && w.gateways {
		w.openGateway(ctx, c)
	}
	if r == nil {
		return c
	}
	c.role = storeRole
	options := pick(w.dice(name), nil, nil, []store.Option{store.TransactAll()}, []store.Option{store.PlainWrites()})
	var err error
	if c.db, err = store.Open(ctx, c.sdk, r.model(), w.stage, options...); err != nil {
		w.failf("%s: %v", name, err)
	}
	return c
}

// stir makes calls over the next while.
func (w *world) stir(ctx context.Context, why string, within time.Duration) {
	d := w.dice("stir " + why)
	for range w.burst {
		wait := d.spread(within/100, within)
		w.background.Go(func() {
			time.Sleep(wait)
			w.act(ctx, w.dice("act"), nil)
		})
	}
}

func shared(day string) bool {
	n, err := strconv.Atoi(day[1:])
	return err == nil && day[0] == 'd' && n < sharedDays
}

var homeInRequest, dayInRequest = regexp.MustCompile(`"home":{"S":"([AB])"}`), regexp.MustCompile(`"day":{"S":"(\w+)"}`)

// forestall holds up a runner's write of a hot record until a client has written that record. It goes on after faults stop.
func (w *world) forestall(ctx context.Context, body []byte) {
	if !w.hot {
		return
	}
	home, day := homeInRequest.FindSubmatch(body), dayInRequest.FindSubmatch(body)
	if home == nil || day == nil || !shared(string(day[1])) {
		return
	}
	w.count("repairs forestalled")
	away := map[string]string{"A": "C", "B": "D"}[string(home[1])]
	w.act(ctx, w.dice("forestall"), &request{put, string(home[1]), game{Away: away, Day: string(day[1])}})
	time.Sleep(6 * w.rates.Latency)
}

// stopForeign returns once the foreign writers have stopped for good.
func (w *world) stopForeign() {
	w.locked(func() { w.foreignStopped = true })
	w.foreignCalls.Wait()
}

// act starts one call of some client. If rival is not nil, the call does that to the same record.
func (w *world) act(ctx context.Context, d dice, rival *request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := pick(d, w.clients...)
	if c.release == nil && w.foreignStopped {
		c = pick(d, w.clients[:4]...)
	}
	if w.stopped || len(w.failures) > 0 || c.calls >= mostCalls && rival == nil || w.gateways && c.release == nil && c.calls > 0 {
		return
	}
	if w.data != nil && w.wanders && rival == nil && d.chance(0.4) {
		w.startMove(ctx, d, c)
		return
	}
	var r request
	var quiet *quietDay
	if rival == nil {
		r, quiet = w.choose(d, c.release == nil)
	} else {
		r = request{rival.verb, rival.home, w.newGame(d, rival.home, rival.to.Away, rival.to.Day)}
		r.to.Tier = ""
	}
	patience := pick(d, time.Hour, time.Hour, 3*time.Second)
	if c.calls++; c.release == nil {
		patience = time.Hour
		w.foreignCalls.Add(1)
	}
	w.background.Go(func() {
		a := w.call(ctx, c, r, patience, rival == nil)
		w.locked(func() {
			if c.calls--; c.release == nil {
				w.foreignCalls.Done()
			}
			switch {
			case quiet == nil:
				return
			case a.result == unknown:
				quiet = &quietDay{name: fmt.Sprint("d", len(w.days))}
				w.days[quiet.name] = day{}
			case a.result == done:
				quiet.day, _ = quiet.apply(r)
			}
			w.idle = append(w.idle, quiet)
		})
	})
}

func (w *world) newGame(d dice, home, away, day string) game {
	w.serial++
	return game{Home: home, Away: away, Day: day, City: pick(d, "Lima", "Leeds", "Łódź"), Tier: pick(d, "", "gold"), Serial: w.serial}
}

// choose returns a request, and the quiet day that it has taken, if any.
func (w *world) choose(d dice, foreign bool) (r request, quiet *quietDay) {
	verbs := w.verbs
	if foreign {
		if verbs = []verb{put, remove, update}; w.gateways {
			verbs = append(verbs, get)
		}
	}
	r.verb = pick(d, verbs...)
	var name, home, away string
	switch {
	case w.contested && d.chance(0.6):
		name, r.verb, r.home, away = "contested", pick(d, put, put, remove), pick(d, "A", "B"), "E"
		w.days[name] = day{}
	case len(w.idle) == 0 || d.chance(0.4):
		name, r.home, away = fmt.Sprint("d", pick(d, 0, d.IntN(sharedDays))), "A", "C"
		if d.chance(0.5) {
			r.home, away = "B", pick(d, "D", "E")
		}
	default:
		// The day that was written last is the likeliest, so that a key is often taken just after it was left.
		i := pick(d, len(w.idle)-1, d.IntN(len(w.idle)), d.IntN(len(w.idle)))
		quiet = w.idle[i]
		w.idle, name = slices.Delete(w.idle, i, i+1), quiet.name
		free := shuffled(d, quiet.free())
		held := slices.DeleteFunc(slices.Clone(quiet.day[:]), func(g game) bool { return g == game{} })
		if len(held) == 0 || len(free) > 1 && d.chance(0.7) {
			r.verb, r.home, away = put, free[0], free[1]
			break
		}
		g := pick(d, held...)
		if r.home, away = g.Home, free[0]; r.verb == update && !foreign && d.chance(0.4) {
			home, away = pick(d, g.Away, free[0]), g.Home
		}
	}
	if home == "" {
		home = r.home
	}
	if r.to = w.newGame(d, home, away, name); foreign {
		r.to.Tier, r.to.Note = "", !w.reshapes && d.chance(0.5)
	}
	return r, quiet
}

// call makes a request, and adds it to the history. If it is raced, each delay brings a rival.
func (w *world) call(ctx context.Context, c *client, r request, patience time.Duration, raced bool) answer {
	c.wake()
	entry := call{who: c.name, request: r, began: w.now(), landings: &landings{}}
	if raced && shared(r.to.Day) {
		// A delayed request can do harm only if another write of its record comes first.
		entry.landings.delayed = func(by time.Duration) {
			w.background.Go(func() {
				time.Sleep(by - by/20)
				d := w.dice("rival")
				w.act(ctx, d, &request{pick(d, put, update, remove), r.home, r.to})
			})
		}
	}
	calling, cancel := context.WithTimeout(context.WithValue(ctx, landingsKey{}, entry.landings), patience)
	defer cancel()
	var saw game
	var err error
	switch {
	case c.release != nil:
		saw, err = c.release.do(calling, c.db, r)
	case w.gateways:
		saw, err = c.throughGateway(context.WithoutCancel(calling), r, entry.landings)
	default:
		saw, err = writeDirectly(calling, c.sdk, w.before, r)
	}
	if entry.ended, entry.result = w.now(), w.resultOf(c, err); entry.result == done && (r.verb == get || r.verb == update || r.verb == promote) {
		entry.saw = saw
	}
	if *traced {
		w.notef("%s: %v -> %v: %v", c.name, r, entry.answer, err)
	}
	w.count("calls " + string(entry.result))
	w.locked(func() {
		// The docs ask for the old release to be stopped before a split's or a merge's contract
		// step, since it may read stale values. Here it runs on, and only the calls that change something are judged.
		onlyRead := r.verb == get || entry.result == notFound || entry.result == exists || r.verb == promote && entry.saw.Tier != ""
		if onlyRead && w.regroups && w.contracting && !w.stopped && c.release.model() == w.old.model() {
			entry.answer = answer{result: refused}
		}
		w.history = append(w.history, entry)
	})
	return entry.answer
}

// unprovoked holds the errors that no fault gives a store cause for.
var unprovoked = []error{store.ErrInvalid, store.ErrBadItem, store.ErrUnknownItem, store.ErrNoDesign, store.ErrNewerLedger, store.ErrNotLive, store.ErrTooOld}

// resultOf holds the store to its word: only ErrUnknownOutcome leaves a write open.
func (w *world) resultOf(c *client, err error) result {
	is := func(target error) bool { return errors.Is(err, target) }
	api, _ := errors.AsType[smithy.APIError](err)
	switch {
	case err == nil:
		return done
	case errors.Is(err, store.ErrUnknownOutcome):
		return unknown
	case errors.Is(err, store.ErrNotFound):
		return notFound
	case errors.Is(err, store.ErrConditionFailed):
		return exists
	case errors.Is(err, store.ErrTaken):
		return taken
	case errors.Is(err, store.ErrNotLive) && (w.reshapes || w.regroups && (c.release.model() == w.new.model() || w.contracting)),
		errors.Is(err, store.ErrTooOld) && w.retires && (w.reshapes || c.release.model() == w.old.model()):
	case slices.ContainsFunc(unprovoked, is), api != nil && api.ErrorCode() == "ValidationException":
		w.failf("%s got an error that no fault explains: %v", c.name, err)
	}
	return refused
}

// lastWords checks that each store which the stage still serves can write and read, with no restart.
func (w *world) lastWords(ctx context.Context, end ending) {
	time.Sleep(w.stage.Timing.RouteLease)
	for _, c := range w.clients[:4] {
		old := c.release.model() == w.old.model()
		if w.reshapes && old != (end == aborted) || w.regroups && !old && end == aborted || w.retires && old && end == contracted {
			continue
		}
		g := w.newGame(w.dice(c.name), "A", "C", "last")
		w.days[g.Day] = day{}
		for _, v := range []verb{put, get} {
			if a := w.call(ctx, c, request{v, g.Home, g}, time.Minute, false); a.result != done {
				w.failf("after the step, a %s of %s is %s", v, c.name, a.result)
			}
		}
	}
}
