package protocol

import (
	"context"
	"errors"
	"iter"
)

// Forecast returns each state from this one until the command stops, if every action
// succeeds and no item is at fault. It goes on past a [Refuse], so that one forecast shows
// all that is in the way. known answers [FindFirstStep].
func (s State) Forecast(known Event) iter.Seq[State] {
	return func(yield func(State) bool) {
		for s := s; yield(s); s = s.Apply(s.success(known)) {
			if _, stopped := s.next.(Stop); stopped {
				return
			}
		}
	}
}

// ForecastAll is [State.Forecast] for `up` together with the commands that it asks for on
// the way, such as the cutover of a mirror.
func (s State) ForecastAll(known Event) iter.Seq[State] {
	return func(yield func(State) bool) {
		for s, goal := s, s.Goal; ; {
			for s = range s.Forecast(known) {
				if !yield(s) {
					return
				}
			}
			err := s.next.(Stop).Err
			if waiting, ok := errors.AsType[*WaitingError](err); ok && waiting.Then != nil && s.Goal == goal {
				s = s.protocol.Start(s.Stored, *waiting.Then)
			} else if err == nil && s.Goal != goal {
				s = s.protocol.Start(s.Stored, goal)
			} else {
				return
			}
		}
	}
}

// success returns the event of the next action if all goes well.
func (s State) success(known Event) Event {
	next := s.next
	if r, ok := next.(Regardless); ok {
		next = r.Action
	}
	switch a := next.(type) {
	case TakeLease, ReadRoute:
		return Event{Stored: s.Stored}
	case Commit:
		route := a.Route()
		route.Version++
		return Event{Stored: Stored{Route: route}}
	case FindFirstStep:
		return known
	case IdentifyTables:
		return Event{TableIDs: s.Route.TableIDs}
	case KeepFresh:
		return Event{Err: context.Canceled} // Nothing else ends it.
	case Scan:
		if a.Activity == Backfilling {
			return Event{Changed: 1}
		}
	}
	return Event{}
}
