package kinds_test

import (
	"fmt"
	"strings"
	"testing"

	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// trace lists the waits, scans and commits of a command. A commit shows the phase that it
// writes, with a star if it changes what stores do.
func trace(s p.State) (string, p.Stored) {
	var words []string
	for next := range s.Forecast(p.Event{}) {
		switch a := next.Next().(type) {
		case p.Wait:
			words = append(words, map[bool]string{true: "settle", false: "wait"}[a.Landing])
		case p.Scan:
			words = append(words, string(a.Activity))
		case p.Compare, p.CompareMirror, p.Deploy, p.MarkWatch, p.MarkMirror, p.ProveStill, p.MakeDigest, p.CheckDigests, p.CompareLossy, p.Drain:
			words = append(words, strings.TrimPrefix(fmt.Sprintf("%T", a), "protocol."))
		case p.Commit:
			phase := "closed"
			if a.To.Open != nil {
				phase = string(a.To.Open.Phase)
			}
			words = append(words, "["+phase+map[bool]string{true: "*"}[a.To.Directions != a.From.Directions]+"]")
		}
		s = next
	}
	return strings.Join(words, " "), s.Stored
}

func TestEachKindWritesItsRoutesInOrder(t *testing.T) {
	t.Parallel()
	goals := map[string]p.Goal{
		"up": {To: 2, Hold: true}, "contract": {To: 3}, "abort": {Command: p.Abort},
		"cutover": {Command: p.Cutover, WritersStopped: true}, "back": {Command: p.Back, WritersStopped: true},
	}
	want := map[string]map[string]string{
		"move": {
			"up":       "[deploy] Deploy [copy*] copy [verify*] settle Compare [ready]",
			"cutover":  "Compare [closed*]",
			"back":     "[ready*]",
			"abort":    "[undo] settle [closed*]",
			"contract": "[audit] settle MarkWatch [audit] Compare [cleanup*] settle settle cleanup [deploy*] MakeDigest [deploy] Deploy [closed]",
		},
		"rename": {
			"up":       "[check] Compare [deploy] Deploy [backfill*] wait backfill [verify] settle Compare [ready]",
			"cutover":  "Compare [closed*]",
			"back":     "[ready*]",
			"abort":    "[undo] settle [undo*] settle cleanup [closed*]",
			"contract": "[audit] settle MarkWatch [audit] Compare [cleanup*] settle settle cleanup [deploy*] Deploy [closed]",
		},
		"mirrored move": {
			"up":       "[deploy] Deploy [copy*] copy [follow*] settle MarkMirror [follow] CompareMirror [ready]",
			"cutover":  "[ready*] ProveStill [closed*]",
			"back":     "CheckDigests [follow*] settle MarkMirror [follow] CompareMirror [ready] [ready*] ProveStill [follow*]",
			"abort":    "CheckDigests [undo*] wait [undo] [closed*]",
			"contract": "[audit] settle MarkWatch [audit] Compare CheckDigests [cleanup*] settle settle cleanup [deploy*] MakeDigest [deploy] Deploy [closed]",
		},
		"mirrored rename": {
			"up":       "[check] Compare [deploy] Deploy MarkMirror [deploy] [backfill*] wait backfill [follow] settle CompareMirror [ready]",
			"cutover":  "[ready*] ProveStill [closed*]",
			"back":     "CompareLossy [follow*] MarkMirror [follow]",
			"abort":    "[undo*] wait [undo] [undo*] settle cleanup [closed*]",
			"contract": "[audit] settle MarkWatch [audit] Compare [cleanup*] settle settle cleanup [deploy*] Deploy [closed]",
		},
	}
	for _, c := range changes() {
		protocol := c.protocol(t)
		stored := created(protocol)
		for _, command := range []string{"up", "cutover", "back", "abort", "up", "cutover", "contract"} {
			var got string
			if got, stored = trace(protocol.Start(stored, goals[command])); got != want[c.name][command] {
				t.Errorf("%s, %s:\n got %s\nwant %s", c.name, command, got, want[c.name][command])
			}
		}
	}
}
