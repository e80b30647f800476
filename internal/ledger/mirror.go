package ledger

import "github.com/keyshift-dev/keyshift/design"

// Follow is the phase in which a mirror marks its streams and compares its sides. It
// takes the place of Verify.
const Follow Phase = "follow"

// MirrorKind is the [Migration.Kind] of a mirror.
const MirrorKind = "mirror"

// Mirroring is the part of a [Migration] that only a mirror has.
type Mirroring struct {
	// Reshapes are those of the step.
	Reshapes []design.Reshaping `dynamodbav:"reshapes,omitempty"`
	// Back says that the step was switched, and that data now flows from its new
	// side to its old.
	Back bool `dynamodbav:"back,omitempty"`
	// Marked is the route version under which the follower's checkpoint is kept,
	// or 0 if the streams are yet to be marked.
	Marked int64 `dynamodbav:"marked,omitempty"`
	// WasReady says that the mirror has been ready since stores last changed sides. If it
	// must mark its streams again, it then need not wait for old writes a second time.
	WasReady bool `dynamodbav:"wasReady,omitempty"`
	// Closed lists the tables whose streams a switch may have left disabled.
	Closed []string `dynamodbav:"closed,omitempty"`
	// Digest names the [Digest] of the side that the last switch left, if it left one.
	Digest int64 `dynamodbav:"seal,omitempty"`
	// Pulsed says that the runner of a freeze keeps a [Freeze], so that stores may
	// write again if it goes silent. Earlier releases keep none, and drop this field.
	Pulsed bool `dynamodbav:"pulsed,omitempty"`
	// OldNames says that a loss was accepted: until the mirror is next ready, a
	// renamed attribute whose two names disagree takes the old name's value.
	OldNames bool `dynamodbav:"oldNames,omitempty"`
}

// IsMirror reports whether there is a step, and it is a mirror.
func (m *Migration) IsMirror() bool { return m != nil && m.Kind == MirrorKind }

// Followable reports whether there is a mirror that has come far enough to follow its streams.
func (m *Migration) Followable() bool { return m.IsMirror() && (m.Phase == Follow || m.Phase == Ready) }

// SwitchCutShort reports whether a mirror's switch has left stores holding their writes, or a stream disabled.
func (r Route) SwitchCutShort() bool { return r.Frozen || r.Open != nil && r.Open.Closed != nil }
