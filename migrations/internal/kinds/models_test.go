package kinds_test

import (
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations/internal/kinds"
	p "github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

type (
	ticket struct {
		ID    string `dynamodbav:"id"`
		Team  string `dynamodbav:"team"`
		Title string `dynamodbav:"title"`
	}
	renamedTicket struct {
		ID      string `dynamodbav:"id"`
		Team    string `dynamodbav:"team"`
		Subject string `dynamodbav:"subject"`
	}
	byID struct {
		ID string `dynamodbav:"id"`
	}
	byTeam struct {
		Team string `dynamodbav:"team"`
		ID   string `dynamodbav:"id"`
	}
)

func tickets[T, K any](table string, o ...ap.EntityOption) *ap.Model {
	model := ap.NewModel("desk")
	ap.NewEntity[T, K](model.Table(table), "ticket", o...)
	return model
}

// change is a history of three steps: the first design, a change, and its contract step.
type change struct {
	name    string
	to      func() *ap.Model
	foreign bool
}

func changes() []change {
	move := func() *ap.Model { return tickets[ticket, byTeam]("new") }
	rename := func() *ap.Model { return tickets[renamedTicket, byID]("old", ap.Renamed("title", "subject")) }
	return []change{{"move", move, false}, {"rename", rename, false}, {"mirrored move", move, true}, {"mirrored rename", rename, true}}
}

func (c change) protocol(t *testing.T) *p.Protocol {
	t.Helper()
	h := testkit.Next(t, tickets[ticket, byID]("old"), nil, ap.NextOptions{})
	h = testkit.Next(t, c.to(), testkit.Next(t, c.to(), h, ap.NextOptions{}), ap.NextOptions{Contract: true})
	if len(h) != 3 {
		t.Fatalf("the history has %d steps", len(h))
	}
	return &p.Protocol{History: h, Stage: design.Stage{Name: design.LocalName, ForeignWriters: c.foreign}, Kinds: kinds.All()}
}

// created returns the ledger of a stage at the first step.
func created(protocol *p.Protocol) p.Stored {
	return last(protocol.Start(p.Stored{Designs: map[string]*design.Design{}}, p.Goal{To: 1})).Stored
}

// last returns the state in which a command ends if all goes well.
func last(s p.State) p.State {
	for next := range s.Forecast(p.Event{}) {
		s = next
	}
	return s
}
