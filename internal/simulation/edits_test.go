package simulation_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
)

// This file says what a data step may do. It judges every change that the table went through, and imports nothing of Keyshift.

// dataStep is what a rewrite, a purge or a seed is meant to do.
type dataStep struct {
	// makes returns what the step makes of a record. Each result of a rewrite differs from its input.
	makes func(game) game
	// puts holds the records that it puts where there is none.
	puts []game
	// once says that it changes the record of a key at most once, even if it is aborted and run again.
	once bool
	// untouched holds records that no client writes. The step changes only their keys.
	untouched []game
	// wanderers holds records that clients only move, from one day "w0", "w1" and so on to another. Their serials tell them apart.
	wanderers []game
}

// place is a record's key.
type place struct{ day, home string }

func (g game) place() place { return place{g.Day, g.Home} }

// edit is one change of the record at a key.
type edit struct {
	place
	at       time.Duration
	byStep   bool
	was, now game
	// run names the step's latest attempt, which lasts from its start to its end or its abort.
	run string
}

// edits follows the table. The world's mutex guards it.
type edits struct {
	records map[place]game
	all     []edit
	// notBegun is the last time when the step was seen to be neither open nor applied, and ended is when the operator was done.
	notBegun, ended time.Duration
	run             string
	// doubted says that a wanderer had a move with an unknown outcome.
	doubted bool
	// decoded holds the record of each item's text, or none for a copy.
	decoded map[string]game
}

// see notes the records that the table now has. It returns the step's changes as calls, which must fit in with the clients'.
func (e *edits) see(now map[place]game, at time.Duration, byStep bool) (calls []call) {
	was := e.records
	if e.records = now; was == nil {
		return nil
	}
	either := maps.Clone(was)
	maps.Copy(either, now)
	for p := range either {
		if was[p] == now[p] {
			continue
		}
		e.all = append(e.all, edit{p, at, byStep, was[p], now[p], e.run})
		if to := now[p]; byStep && p.day[0] != 'm' && p.day[0] != 'w' {
			calls = append(calls, call{who: "the step", request: request{replace, p.home, cmp.Or(to, game{Day: p.day})}, answer: answer{done, was[p]}, began: at, ended: at})
		}
	}
	return calls
}

// judge names what a step did that it should not have, and what it left undone.
func (e *edits) judge(step *dataStep, applied bool) (faults []string) {
	byPlace := map[place][]edit{}
	for p := range e.records {
		byPlace[p] = nil
	}
	for _, g := range step.puts {
		byPlace[g.place()] = nil
	}
	for _, ed := range e.all {
		byPlace[ed.place] = append(byPlace[ed.place], ed)
		if ed.byStep && ed.at > e.ended {
			faults = append(faults, fmt.Sprintf("the step wrote %v at %s, after its end", ed.place, ed.at))
		}
	}
	moved, want := map[place]game{}, map[place]game{}
	for p, list := range byPlace {
		if p.day[0] == 'w' {
			continue
		}
		if p.day[0] == 'm' {
			moved[p] = e.records[p]
		} else if fault := e.judgePlace(step, applied, p, list); fault != "" {
			faults = append(faults, fmt.Sprintf("%v %s. Its changes were %v", p, fault, list))
		}
	}
	for _, g := range step.untouched {
		if applied {
			g = step.makes(g)
		}
		want[g.place()] = g
	}
	if maps.DeleteFunc(moved, func(_ place, g game) bool { return g == game{} }); !maps.Equal(moved, want) {
		faults = append(faults, fmt.Sprintf("the records that move are %v, and should be %v", moved, want))
	}
	for _, g := range step.wanderers {
		// A move that lands unseen can put a record in another's place.
		if fault := e.judgeWanderer(step, applied, g); fault != "" && !e.doubted {
			faults = append(faults, fmt.Sprintf("the wanderer %v %s", g, fault))
		}
	}
	slices.Sort(faults)
	return faults
}

// wants returns what the step should make of what is at a key.
func (s *dataStep) wants(p place, g game) game {
	if g != (game{}) {
		return s.makes(g)
	}
	for _, put := range s.puts {
		if put.place() == p {
			return put
		}
	}
	return g
}

// judgePlace follows the changes at one key.
func (e *edits) judgePlace(step *dataStep, applied bool, p place, list []edit) (fault string) {
	// standing is the step's latest change, unless an abort has put the record back.
	var standing *edit
	// mixed says that a client has moved a record here, or away, which the step may have changed already.
	mixed := false
	for i, ed := range list {
		sameDay := func(f func(edit) bool) bool {
			return slices.ContainsFunc(e.all, func(other edit) bool { return other.day == p.day && f(other) })
		}
		switch {
		case !ed.byStep && sameDay(func(other edit) bool { return other.at == ed.at && other.place != p }):
			standing, mixed = nil, mixed || step.once && sameDay(func(other edit) bool { return other.byStep && other.at < ed.at })
		case !ed.byStep:
		case standing != nil && ed.was == standing.now && ed.now == standing.was:
			standing = nil
		case ed.now != step.wants(p, ed.was):
			return fmt.Sprintf("got a value at %s that is neither the step's nor the earlier one", ed.at)
		case standing != nil && (step.once || standing.at > e.notBegun && applied):
			return fmt.Sprintf("was changed a second time at %s", ed.at)
		default:
			standing = &list[i]
		}
	}
	if !applied {
		// An abort may leave a record that a client has written since, or one of whose teams a client has given another game.
		if standing != nil && !slices.ContainsFunc(e.all, func(ed edit) bool {
			return !ed.byStep && ed.at > standing.at && (ed.place == p || ed.day == p.day && standing.now == game{} && ed.now.meets(standing.was))
		}) {
			return "was not put back"
		}
		return ""
	}
	// The step covers a key if it had work there from before it began until its end.
	hasWork := func(g game) bool { return step.wants(p, g) != g }
	covered := hasWork(e.records[p]) && !slices.ContainsFunc(list, func(ed edit) bool {
		return !ed.byStep && ed.at > e.notBegun && !hasWork(ed.was)
	})
	if covered && !mixed && (standing == nil || !step.once && standing.at < e.notBegun) {
		return "was left out"
	}
	return ""
}

// judgeWanderer follows one record through all its keys. No attempt at the step may change it twice.
// The end must be exact too, unless clients have moved a record that an abort left changed.
func (e *edits) judgeWanderer(step *dataStep, applied bool, g game) (fault string) {
	var standing *edit
	exact, moved, left := true, false, map[int64]string{}
	for i, ed := range e.all {
		if ed.day[0] != 'w' {
			continue
		}
		for _, run := range left {
			exact = exact && (!step.once || run == ed.run)
		}
		serial, forward := cmp.Or(ed.was.Serial, ed.now.Serial), ed.was != game{} && ed.now == step.makes(ed.was)
		if ed.byStep && forward {
			left[serial] = ed.run
		} else if ed.byStep {
			delete(left, serial)
		}
		switch {
		case !ed.byStep:
			// A purged record cannot be put back where another has arrived.
			moved = moved || standing != nil && (serial == g.Serial || ed.place == standing.place)
		case serial != g.Serial:
		case !forward:
			standing = nil
		case standing != nil && standing.run == ed.run:
			return fmt.Sprintf("was changed a second time at %s", ed.at)
		default:
			standing, moved = &e.all[i], false
		}
	}
	var now game
	for _, record := range e.records {
		if record.Serial == g.Serial {
			now, g.Day = record, record.Day
		}
	}
	switch {
	case !exact:
	case applied && now != step.makes(g), !applied && !moved && now != g:
		return fmt.Sprintf("ends as %v", now)
	}
	return ""
}

// meets reports whether two games share a team.
func (g game) meets(other game) bool {
	return slices.ContainsFunc([]string{g.Home, g.Away}, func(team string) bool { return team == other.Home || team == other.Away })
}

func TestTheOracleSeesEachFaultOfADataStep(t *testing.T) {
	hits := func(n int64) game { return game{Home: "A", Away: "B", Day: "d", Hits: n} }
	step := &dataStep{once: true, makes: func(g game) game { return hits(g.Hits + 1000) }}
	type write struct {
		byStep bool
		now    game
	}
	for name, c := range map[string]struct {
		legal, applied bool
		writes         []write
	}{
		"rewritten once":                {true, true, []write{{false, hits(1)}, {true, hits(1001)}}},
		"made anew during the step":     {true, true, []write{{false, game{}}, {false, hits(1)}}},
		"put back":                      {true, false, []write{{true, hits(1000)}, {true, hits(0)}}},
		"kept, since a client wrote it": {true, false, []write{{true, hits(1000)}, {false, hits(1001)}}},
		"rewritten twice":               {false, true, []write{{true, hits(1000)}, {true, hits(2000)}}},
		"left out":                      {false, true, []write{{false, hits(1)}}},
		"rewritten from a stale read":   {false, true, []write{{false, hits(1)}, {true, hits(1000)}}},
		"not put back":                  {false, false, []write{{true, hits(1000)}}},
		"put back over a client's":      {false, false, []write{{true, hits(1000)}, {false, hits(1001)}, {true, hits(0)}}},
	} {
		e := edits{ended: time.Hour}
		for i, w := range append([]write{{false, hits(0)}}, c.writes...) {
			e.see(map[place]game{hits(0).place(): w.now}, time.Duration(i), w.byStep)
		}
		if faults := e.judge(step, c.applied); (faults == nil) != c.legal {
			t.Errorf("%s: got %q", name, faults)
		}
	}
}
