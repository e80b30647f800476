package simulation_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// This file says what an application may see. It imports nothing of Keyshift.

// teams are few, so that keys often change hands.
var teams = [...]string{"A", "B", "C", "D", "E"}

// game is a record. Home and Day identify it. The zero game is none.
type game struct {
	Home, Away, Day, City string
	// Tier is empty where the record has none, or the default.
	Tier string
	// Serial is different for every write.
	Serial, Hits int64
	// Note says that the item has an attribute which no release declares.
	Note bool
}

func (g game) String() string {
	if g.Home == "" {
		return "none"
	}
	return fmt.Sprintf("%s-%s/%s/%s/#%d/%d/%t", g.Home, g.Away, g.City, g.Tier, g.Serial, g.Hits, g.Note)
}

// day is the games of one day, by their home teams. No write concerns two days.
type day [len(teams)]game

func (d *day) at(home string) *game { return &d[slices.Index(teams[:], home)] }

// free returns the teams that have no game.
func (d *day) free() []string {
	return slices.DeleteFunc(slices.Clone(teams[:]), func(team string) bool {
		return slices.ContainsFunc(d[:], func(g game) bool { return g.Home == team || g.Away == team })
	})
}

type verb string

const (
	get    verb = "get"
	put    verb = "put"
	create verb = "create" // a put on condition that there is no record
	remove verb = "delete"
	update verb = "update" // of the teams, the city, the serial and any tier
	// promote is an update of the tier alone, which most records lack.
	promote verb = "promote"
	add     verb = "add" // one to the hits
	// inspect is a get by a plain scan, which also sees the undeclared attribute.
	inspect verb = "inspect"
	// replace is a data step's write, as the table showed it.
	replace verb = "replace"
)

// request is an operation on the record of a home team, with what it is to become.
type request struct {
	verb verb
	home string
	to   game
}

type result string

const (
	done     result = "done"
	notFound result = "not found"
	exists   result = "exists"
	taken    result = "taken"
	// unknown may have taken effect, and refused has not.
	unknown result = "unknown"
	refused result = "refused"
)

// answer is a result, with the record that a get or an update saw.
type answer struct {
	result result
	saw    game
}

// updated returns what an update makes of a record.
func (r request) updated(g game) game {
	if r.verb == promote {
		g.Tier = "gold"
		return g
	}
	if g.Home, g.Away, g.City, g.Serial = r.to.Home, r.to.Away, r.to.City, r.to.Serial; r.to.Tier != "" {
		g.Tier = r.to.Tier
	}
	return g
}

// apply is the specification. No team plays twice in a day: the workload
// tries that only once the stage's design forbids it.
func (d day) apply(r request) (day, answer) {
	was, next := *d.at(r.home), d
	now, a := r.to, answer{result: done}
	switch {
	case r.verb == inspect:
		return d, answer{done, was}
	case r.verb == replace:
		if now.Home == "" { // A deletion names only its day.
			now = game{}
		}
		*next.at(r.home) = now
		return next, answer{done, was}
	case r.verb == create && was != game{}:
		return d, answer{result: exists}
	case r.verb == put || r.verb == create:
	case r.verb == remove:
		*next.at(r.home) = game{}
		return next, a
	case was == game{}:
		return d, answer{result: notFound}
	case r.verb == add:
		next.at(r.home).Hits++
		return next, a
	default:
		a.saw, now = was, r.updated(was)
		if a.saw.Note = false; r.verb == get {
			return d, a
		}
	}
	*next.at(r.home) = game{}
	if free := next.free(); !slices.Contains(free, now.Home) || !slices.Contains(free, now.Away) {
		return d, answer{result: taken}
	}
	*next.at(now.Home) = now
	return next, a
}

// call is an operation as its caller saw it.
type call struct {
	who string
	request
	answer
	began, ended time.Duration
	landings     *landings
}

// operations returns what a call may have done. One with an unknown outcome may take
// effect once for each of its requests that DynamoDB carried out, and no later than that.
// A guess narrows each operation to the time when it most likely took effect.
func (c call) operations(guess bool) (all []porcupine.Operation) {
	var l landings
	if c.landings != nil {
		l = *c.landings
	}
	add := func(from, to, end time.Duration) {
		began := c.began
		if guess && began <= from && from <= end {
			began, end = from, min(max(from, to), end)
		}
		all = append(all, porcupine.Operation{Input: c.request, Output: c.answer, Call: int64(began), Return: int64(end)})
	}
	switch {
	case c.result == refused:
	case c.result == unknown:
		for _, at := range l.at {
			add(at, at, at)
		}
	case c.result == done && len(l.at) > 0:
		add(l.at[0], l.last, c.ended)
	default:
		add(l.last, l.last, c.ended)
	}
	return all
}

// judgeHistory names each day whose calls fit no order in which they took effect one at a time.
func judgeHistory(first map[string]day, history []call) (faults []string) {
	// The records of a shared day never clash, so each is judged alone, which is far quicker.
	parts := map[string][]call{}
	for _, c := range history {
		name := c.to.Day
		if shared(name) {
			name += ", team " + c.home + ","
		}
		parts[name] = append(parts[name], c)
	}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		calls := parts[name]
		began := first[calls[0].to.Day]
		if fits, _ := linearizable(began, calls, true); fits {
			continue
		}
		if fits, tooMany := linearizable(began, calls, false); tooMany {
			faults = append(faults, fmt.Sprintf("day %s has too many orders to try, and none found so far fits. It began as %v\n%s", name, began, describe(calls)))
		} else if !fits {
			faults = append(faults, fmt.Sprintf("day %s is not linearizable. It began as %v\n%s", name, began, describe(calls)))
		}
	}
	return faults
}

// linearizable searches for an order. That takes exponential time in the calls that overlap, so it can give up.
func linearizable(first day, calls []call, guess bool) (fits, tooMany bool) {
	const mostSteps = 2_000_000
	steps := 0
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{first} },
		Step: func(state, in, out any) []any {
			steps++
			switch next, want := state.(day).apply(in.(request)); {
			case steps > mostSteps:
			case out.(answer).result == unknown:
				return []any{state, next}
			case out == want:
				return []any{next}
			}
			return nil
		},
	}
	var operations []porcupine.Operation
	for _, c := range calls {
		operations = append(operations, c.operations(guess)...)
	}
	return porcupine.CheckOperations(model.ToModel(), operations), steps > mostSteps
}

func describe(calls []call) string {
	var text strings.Builder
	for _, c := range calls {
		fmt.Fprintf(&text, "%14s to %14s  %s: %s %s %v -> %s %v", c.began.Round(time.Millisecond), c.ended.Round(time.Millisecond), c.who, c.verb, c.home, c.to, c.result, c.saw)
		if c.landings != nil && c.landings.at != nil {
			fmt.Fprint(&text, ", landed at ", c.landings.at)
		}
		text.WriteString("\n")
	}
	return text.String()
}

func TestTheOracleSeesEachFault(t *testing.T) {
	first, second := game{Home: "A", Away: "B", Day: "d", Serial: 1}, game{Home: "A", Away: "B", Day: "d", Serial: 2}
	rival := game{Home: "C", Away: "B", Day: "d", Serial: 3}
	write := func(v verb, g game, r result, landed ...time.Duration) call {
		return call{request: request{v, g.Home, g}, answer: answer{result: r}, landings: &landings{at: landed}}
	}
	read := func(g game) call { return call{request: request{get, "A", first}, answer: answer{done, g}} }
	for name, c := range map[string]struct {
		legal bool
		calls []call
	}{
		"a write is read":                    {true, []call{write(put, second, done), read(second)}},
		"an unknown write lands late":        {true, []call{write(put, second, unknown, 25), read(first), read(second)}},
		"a write is lost":                    {false, []call{write(put, second, done), read(first)}},
		"a deleted record comes back":        {false, []call{write(remove, first, done), read(first)}},
		"a refused write takes effect":       {false, []call{write(put, second, refused), read(second)}},
		"an unknown write is seen, and gone": {false, []call{write(put, second, unknown, 5), read(second), read(first)}},
		"a team plays twice":                 {false, []call{write(put, rival, done)}},
		"a free key is called taken":         {false, []call{write(remove, first, done), write(put, rival, taken)}},
	} {
		for i := range c.calls {
			c.calls[i].began, c.calls[i].ended = time.Duration(10*i), time.Duration(10*i+1)
		}
		if faults := judgeHistory(map[string]day{"d": {first}}, c.calls); (faults == nil) != c.legal {
			t.Errorf("%s: got %q", name, faults)
		}
	}
}
