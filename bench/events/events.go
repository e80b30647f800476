// Package events generates sports events for benchmarks. Each is a pure function of the set and its number, so a check
// can make it again instead of keeping it.
package events

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
)

const (
	// With a tenth as many teams, chance alone would give one of 40 partitions a fifth more than its share.
	teams     = 50_000
	cities    = 2000
	countries = 200
	firstDate = 946_684_800 // The start of 2000.
	interval  = 60          // Seconds between two events.
	// bareSize is an event's size with empty notes, to within the few bytes by which its numbers vary.
	bareSize = 122
)

// A Set is a seeded series of events, numbered from 0.
type Set struct {
	Seed  uint64 `json:"seed"`
	Count int    `json:"count"`
	// Size is an item's size in bytes, to within 5, and at least 122.
	Size int `json:"size"`
	// Skewed draws teams and cities by Zipf's law: the busiest team has 6% of all events at home, and as many away.
	Skewed bool `json:"skewed"`
}

// An Event is an item of the EVENT table. No two events of a set share a date, so none share a team and a date.
type Event struct {
	ID, Date                                        int64
	HomeTeam, AwayTeam, City, Country, Sport, Notes string
}

// At returns event i.
func (s Set) At(i int) Event {
	random := rand.New(rand.NewPCG(s.Seed, uint64(i)*0x9e3779b97f4a7c15))
	draw := func(n int) int {
		if s.Skewed {
			return int(math.Pow(float64(n), random.Float64())) - 1
		}
		return random.IntN(n)
	}
	home, away, city := draw(teams), draw(teams), draw(cities)
	if away == home {
		away = (away + 1) % teams
	}
	notes, word := max(0, s.Size-bareSize), strconv.FormatUint(random.Uint64(), 36)
	return Event{
		ID: int64(i), Date: firstDate + interval*int64(i),
		HomeTeam: fmt.Sprintf("Team %05d United", home), AwayTeam: fmt.Sprintf("Team %05d United", away),
		City: fmt.Sprintf("City %04d", city), Country: fmt.Sprintf("Country %03d", city%countries),
		Sport: [...]string{"football", "handball", "baseball", "lacrosse"}[random.IntN(4)],
		Notes: strings.Repeat(word, notes/len(word)+1)[:notes],
	}
}

// Number returns the number of the event that has a date.
func Number(date int64) int { return int((date - firstDate) / interval) }

// AppendJSON appends the event as compact DynamoDB JSON. Generated text needs no escapes.
func (e Event) AppendJSON(b []byte) []byte {
	return fmt.Appendf(b, `{"homeTeam":{"S":"%s"},"eventDate":{"N":"%d"},"awayTeam":{"S":"%s"},"city":{"S":"%s"},`+
		`"country":{"S":"%s"},"sport":{"S":"%s"},"eventId":{"N":"%d"},"notes":{"S":"%s"}}`,
		e.HomeTeam, e.Date, e.AwayTeam, e.City, e.Country, e.Sport, e.ID, e.Notes)
}
