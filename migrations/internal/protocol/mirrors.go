package protocol

import (
	"fmt"
	"strings"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// This file holds what kinds, the executor and `status` must agree on about mirrors.

// QuietTime is how long the streams must show no write before a switch believes that the
// foreign writers have stopped. Stores wait for it too, so it cannot be long.
func (p *Protocol) QuietTime() time.Duration {
	return min(max(3*p.Stage.Waits().RouteLease, 2*time.Second), 10*time.Second)
}

// MaxLag is how far behind a mirror may be and still answer queries. The default, 75
// seconds, covers the minute between two invocations of a scheduled follower.
func (p *Protocol) MaxLag() time.Duration { return p.Stage.Waits().RunnerLease * 5 / 2 }

// ReadsFallBack says, for a message, what happens beyond [Protocol.MaxLag].
func (p *Protocol) ReadsFallBack() string {
	return fmt.Sprintf("while it is over %s behind, queries read the old side, and patterns that only the mirror serves fail", p.MaxLag())
}

// SourceTables returns the tables whose streams a mirror follows.
func SourceTables(s *scope.Scope) []*design.Table {
	return s.Tables(func(f *codec.Form) bool { return s.Feeds(f) || s.Rewritten(f) })
}

// Doubted reports whether a step was refused because its new side may be the truth.
func Doubted(open *ledger.Migration) bool {
	return open != nil && (strings.HasPrefix(open.Refused, scope.CodeDeletes) || strings.HasPrefix(open.Refused, CodeNotEmpty))
}
