package main

import (
	"time"

	"github.com/keyshift-dev/keyshift/bench/events"
	"github.com/keyshift-dev/keyshift/internal/emulator"
)

// delay is how long the endpoint holds back each reply: a round trip to DynamoDB within its Region.
const delay = 5 * time.Millisecond

// A task is the change that a contender makes.
type task string

const (
	move    task = "move"     // Copy EVENT to EVENT_ALTERNATE.
	inPlace task = "in-place" // Give each event the key of a new index, made of its sport and country.
	follow  task = "follow"   // Mirror a backlog of new events, from EVENT's stream to EVENT_ALTERNATE.
	rewrite task = "rewrite"  // Multiply each event's ID by 100.
	purge   task = "purge"    // Delete the events of two of the four sports.
	dump    task = "dump"     // Write EVENT to a file.
	load    task = "load"     // Fill EVENT from a file.
)

// A scenario is a task and the conditions under which it is measured.
type scenario struct {
	Name   string     `json:"name"`
	About  string     `json:"about"`
	Task   task       `json:"task"`
	Events events.Set `json:"events"`

	limits    emulator.Limits // Of the source and the target alike.
	maxWCU    int             // A cap that the contender is asked to keep to.
	appRate   int             // Write units a second that an application takes of the source meanwhile.
	hotKey    bool            // The application writes only one event.
	quick     bool            // Keyshift waits as a stage on AWS does under the quick timing.
	alone     bool            // No peer enters: Keyshift is held to a limit, not to a peer.
	rehearsed bool            // Its capacity units are predicted first.
	long      bool            // One run is enough, and takes long.
}

func scenarios() []scenario {
	const count, small, medium, large = 200_000, 200, 4000, 100_000
	standard, skewed := events.Set{Count: count, Size: small}, events.Set{Count: count, Size: small, Skewed: true}
	// A script of conditional writes takes 160 seconds for the standard set.
	fewer := events.Set{Count: count / 5, Size: small}
	tenfold := func(s events.Set) events.Set {
		s.Count *= 10
		return s
	}
	forty := emulator.Limits{Table: emulator.Limit{Partitions: 40}, Index: emulator.Limit{Partitions: 40}}
	ten := emulator.Limits{Table: emulator.Limit{Partitions: 10}, Index: emulator.Limit{Partitions: 10}}
	capped := emulator.Limits{Table: emulator.Limit{Write: 2000}, Index: emulator.Limit{Write: 2000}}
	both := emulator.Limit{Read: 2000, Write: 2000}
	return []scenario{
		{Name: "uncapped", About: "no limits", Task: move, Events: standard, rehearsed: true},
		{Name: "partitions", About: "40 partitions of 1,000 write units", Task: move, Events: standard, limits: forty},
		{Name: "skewed", About: "40 partitions, and a few busy teams and cities", Task: move, Events: skewed, limits: forty, long: true},
		{Name: "table-limit", About: "an on-demand maximum of 2,000 write units", Task: move, Events: standard, limits: capped, alone: true, long: true},
		{Name: "max-wcu", About: "asked to keep to 10,000 write units", Task: move, Events: standard, maxWCU: 10_000, alone: true, long: true},
		{
			Name: "application", About: "an application uses half of 2,000 provisioned write units", Task: inPlace, Events: standard,
			limits: emulator.Limits{Table: both, Index: both, Provisioned: true}, appRate: 1000, alone: true, long: true,
		},
		{
			Name: "application-on-demand", About: "an application uses 40% of a table that is warm for 10,000 write units", Task: inPlace, Events: standard,
			limits: ten, appRate: 4000, alone: true, long: true,
		},
		{
			Name: "application-hot-key", About: "an application uses 80% of one of 10 partitions", Task: inPlace, Events: standard,
			limits: ten, appRate: 800, hotKey: true, alone: true, long: true,
		},
		{Name: "in-place", About: "a new index key on every item", Task: inPlace, Events: standard, rehearsed: true, long: true},
		{Name: "quick", About: "a production stage's quick timing, with all its waits", Task: move, Events: standard, quick: true, alone: true, long: true},
		{Name: "few", About: "a small table", Task: move, Events: events.Set{Count: 1000, Size: small}},
		{Name: "tenfold", About: "ten times the items", Task: move, Events: tenfold(standard), alone: true, long: true},
		{Name: "4kb", About: "items of 4 KB", Task: move, Events: events.Set{Count: 50_000, Size: medium}},
		{Name: "100kb", About: "items of 100 KB", Task: move, Events: events.Set{Count: 4000, Size: large}},
		{Name: "follow", About: "a mirror follows a backlog of changes", Task: follow, Events: fewer, alone: true, long: true},
		{Name: "rewrite", About: "a new value in every item", Task: rewrite, Events: fewer, long: true},
		{Name: "purge", About: "half of the items deleted", Task: purge, Events: fewer, long: true},
		{Name: "dump", About: "a table to a file", Task: dump, Events: standard},
		{Name: "load", About: "a file to an empty table", Task: load, Events: standard},
		{Name: "rewrite-tenfold", About: "ten times the items", Task: rewrite, Events: tenfold(fewer), alone: true, long: true},
		{Name: "purge-tenfold", About: "ten times the items", Task: purge, Events: tenfold(fewer), alone: true, long: true},
		{Name: "dump-tenfold", About: "ten times the items", Task: dump, Events: tenfold(standard), alone: true, long: true},
		{Name: "load-tenfold", About: "ten times the items", Task: load, Events: tenfold(standard), alone: true, long: true},
	}
}

// copies reports whether the task makes two items of each event, in another table.
func (t task) copies() bool { return t == move || t == follow }

// granted returns the write units a second that the table written to takes, or 0 if it has no limit.
func (s scenario) granted() float64 {
	if s.limits.Table.Write > 0 {
		return float64(s.limits.Table.Write)
	}
	return float64(s.limits.Table.Partitions * emulator.PartitionWriteUnits)
}
