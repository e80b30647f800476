package load

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
)

func TestSeenAgreesWithAMapThroughManyLevels(t *testing.T) {
	dir := t.TempDir()
	s, err := newSeen(dir, 1)
	if err != nil {
		t.Fatal(err)
	}
	random, first := rand.New(rand.NewPCG(1, 2)), map[string]itemfile.Place{}
	for line := range 20_000 {
		key, at := strconv.Itoa(random.IntN(10_000)), itemfile.Place{File: strconv.Itoa(line / 999), Line: line, Index: line % 7}
		earlier, err := s.add([]byte(key), design.Item{}, 0, at)
		want, again := first[key]
		if err != nil || again != (earlier != nil) || again && earlier.place != want {
			t.Fatalf("key %s: got %+v, %v; first seen at %v", key, earlier, err, want)
		}
		if !again {
			first[key] = at
		}
	}
	if err := s.close(); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
