package stream

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// listed builds a listing from "parent>child" pairs.
func listed(at time.Time, links string) listing {
	l := listing{at: at, shards: map[string]shard{}}
	for link := range strings.FieldsSeq(links) {
		parent, id, _ := strings.Cut(link, ">")
		l.shards[id] = shard{parent: parent}
	}
	return l
}

func TestOddListings(t *testing.T) {
	now := time.Unix(1e9, 0)
	reading := cursor{Since: hourOf(now), OpenAt: hourOf(now)}
	done := cursor{Since: hourOf(now), OpenAt: hourOf(now), Done: true}
	for name, c := range map[string]struct {
		cursors  map[string]cursor
		listings []string
		apart    time.Duration
		begun    string
		err      error
	}{
		"a child waits for its parent":      {map[string]cursor{"a": reading}, []string{">a a>b"}, 0, "", nil},
		"a sibling is listed late":          {map[string]cursor{"a": done}, []string{">a a>b", ">a a>b a>c"}, 0, "b c", nil},
		"a grandchild is listed first":      {map[string]cursor{"a": done}, []string{">a b>c", ">a a>b b>c"}, time.Second, "b", nil},
		"a cursor's shard is left out":      {map[string]cursor{"b": reading, "d": reading}, []string{">a a>b a>c"}, 0, "", nil},
		"ancestors are trimmed in disorder": {map[string]cursor{"c": reading}, []string{">a a>b b>c", ">a b>c", ">a b>c"}, time.Hour, "", nil},
		"a parent never appears":            {map[string]cursor{"a": reading}, []string{">a x>y", ">a x>y"}, time.Hour, "", ErrTrimmed},
		"a finished shard's line is gone":   {map[string]cursor{"a": done}, []string{">a", ""}, 24 * time.Hour, "", ErrTrimmed},
	} {
		t.Run(name, func(t *testing.T) {
			g := lineage{cursors: c.cursors}
			var all []string
			var err error
			for i, links := range c.listings {
				var begun []string
				begun, err = g.advance(listed(now.Add(time.Duration(i)*c.apart), links))
				all = append(all, begun...)
			}
			if slices.Sort(all); strings.Join(all, " ") != c.begun || !errors.Is(err, c.err) {
				t.Errorf("began %v with %v, want [%s] with %v", all, err, c.begun, c.err)
			}
		})
	}
}

func TestAWeekOfIdleRolloversNeitherGrowsNorAges(t *testing.T) {
	now := time.Unix(1e9, 0)
	g := lineage{cursors: map[string]cursor{"0": {Since: hourOf(now), OpenAt: hourOf(now)}}}
	for i := range 42 {
		now = now.Add(4 * time.Hour)
		id, open := fmt.Sprint(i), fmt.Sprintf("%d>%d", i-1, i)
		_, before := g.advance(listed(now, open))
		c := g.cursors[id]
		c.Done = true
		g.cursors[id] = c
		begun, after := g.advance(listed(now, fmt.Sprintf("%s %d>%d", open, i, i+1)))
		if err := errors.Join(before, after); err != nil || len(begun) != 1 || len(g.cursors) != 1 || g.cursors[begun[0]].Since.mayBeTrimmed(now) {
			t.Fatalf("rollover %d: %v, %+v", i, err, g.cursors)
		}
	}
}

func TestAPositionOfThousandsOfShardsFitsAnItem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	position := Position{"arn", map[string]cursor{}}
	for range 5000 {
		id := fmt.Sprintf("shardId-%020d-%08x", 1_800_000_000_000+random.Int64N(14_400_000), random.Uint32())
		after := fmt.Sprintf("%d00000000%011d", 1e10+random.Int64N(1e10), random.Int64N(1e11))
		position.cursors[id] = cursor{After: after, Since: hour(500_000 + random.IntN(4)), OpenAt: 500_004}
	}
	text, err := position.MarshalText()
	if t.Logf("%d bytes as text", len(text)); err != nil || len(text) > 250<<10 {
		t.Fatal("too large, or", err)
	}
	var back Position
	if err := back.UnmarshalText(text); err != nil || !reflect.DeepEqual(back, position) {
		t.Fatalf("it did not come back: %v", err)
	}
	data, _ := position.MarshalBinary()
	if data[len(data)/2] ^= 1; back.UnmarshalBinary(data) == nil || back.UnmarshalBinary(nil) == nil {
		t.Error("a damaged position was read")
	}
	if err := back.UnmarshalBinary([]byte{positionFormat + 1}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format gives %v", err)
	}
}
