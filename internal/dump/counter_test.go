package dump_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

type (
	org struct {
		Org string `dynamodbav:"org"`
	}
	ticket struct {
		org
		Number int `dynamodbav:"number"`
	}
	counter struct {
		org
		Last int `dynamodbav:"last"`
		Open int `dynamodbav:"open"`
	}
	desk struct {
		*ap.Model
		tickets  *ap.Entity[ticket, ticket]
		counters *ap.Entity[counter, org]
	}
)

func newDesk(table []ap.TableOption, options ...ap.EntityOption) desk {
	d := desk{Model: ap.NewModel("desk")}
	d.tickets = ap.NewEntity[ticket, ticket](d.Table("desk", table...), "ticket", options...)
	d.counters = ap.NewEntity[counter, org](d.Table("counters", table...), "counter", ap.KeptFrom(d.tickets, ap.Numbering("last", "number"), ap.Counting("open")))
	return d
}

// issue returns the number of a new ticket.
func (d desk) issue(s *stage, name string) int {
	next := ticket{org: org{name}}
	testkit.OK(s.t, store.Of(s.open(d.Model), d.tickets).Save(s.t.Context(), &next))
	return next.Number
}

// stage returns one in which acme has had three tickets, and has only its first.
func (d desk) stage(t *testing.T, h design.History) *stage {
	t.Helper()
	s := newStage(t, h, d.Model, 1)
	for range 3 {
		d.issue(s, "acme")
	}
	for number := 2; number <= 3; number++ {
		testkit.OK(t, store.Of(s.open(d.Model), d.tickets).Delete(t.Context(), ticket{org{"acme"}, number}))
	}
	return s
}

func TestNoNumberIsUsedAgainAfterALoadOrACopy(t *testing.T) {
	t.Parallel()
	d := newDesk([]ap.TableOption{ap.Tenant("org")})
	h := freeze(t, d.Model)
	source := d.stage(t, h)
	for name, fill := range map[string]func(*stage){
		"load":       func(s *stage) { s.load(source.dump("")) },
		"load twice": func(s *stage) { s.with(source.dump("")).load(source.dump("")) },
		"one entity": func(s *stage) {
			testkit.Must(s.Load(t.Context(), migrations.LoadOptions{Input: strings.NewReader(source.dump("", "ticket")), Entity: "ticket"}))(t)
		},
		"one tenant": func(s *stage) {
			var out bytes.Buffer
			tenant := &migrations.Tenant{Name: "acme", Fields: map[string]string{"ticket": "org", "counter": "org"}}
			testkit.Must(source.Dump(t.Context(), &out, migrations.DumpOptions{Tenant: tenant}))(t)
			s.load(out.String())
		},
		"copy": func(s *stage) { testkit.Must(s.Copy(t.Context(), source.Runner, migrations.CopyOptions{}))(t) },
	} {
		target := newStage(t, h, d.Model, 1)
		fill(target)
		next := d.issue(target, "acme")
		target.load(source.dump("")) // It must not turn the counter back.
		if got := testkit.Must(store.Of(target.open(d.Model), d.counters).Consistent().Get(t.Context(), org{"acme"}))(t); next != 4 || got.Last != 4 || got.Open != 2 {
			t.Errorf("%s: the next number is %d, and then the counter is %+v", name, next, got)
		}
	}
}

func TestACopyMasksACountersKeyAsItsOwners(t *testing.T) {
	t.Parallel()
	d := newDesk(nil, ap.Sensitive("org"))
	h := freeze(t, d.Model)
	target := newStage(t, h, d.Model, 1)
	testkit.Must(target.Copy(t.Context(), d.stage(t, h).Runner, migrations.CopyOptions{}))(t)
	if got := target.items(1); len(got) != 2 || strings.Contains(strings.Join(got, ""), "acme") {
		t.Errorf("got %s", got)
	}
}

func TestATenantsCountersArePurgedAfterItsRecords(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		for _, withTickets := range []bool{false, true} {
			d := newDesk(nil)
			if withTickets {
				ap.Purge("tickets", d.tickets, func(_ context.Context, k ticket) (bool, error) { return k.Org == "acme", nil })
			}
			ap.Purge("counters", d.counters, func(_ context.Context, c counter) (bool, error) { return c.Org == "acme", nil })
			h := freeze(t, d.Model)
			s := d.stage(t, h)
			d.issue(s, "other")
			_, err := s.Up(t.Context(), migrations.UpOptions{})
			if found, _ := errors.AsType[design.Findings](err); !withTickets {
				if len(found) != 1 || !strings.Contains(found[0].Message, "purge those first") {
					t.Errorf("with a ticket left: %v", err)
				}
				continue
			}
			if got := s.items(1); err != nil || len(got) != 2 || strings.Contains(strings.Join(got, ""), "acme") {
				t.Errorf("got %s, %v", got, err)
			}
			testkit.Must(s.Abort(t.Context(), migrations.AbortOptions{}))(t)
			if next := d.issue(s, "acme"); next != 4 {
				t.Errorf("after an abort the next number is %d", next)
			}
		}
	})
}

type (
	task struct {
		ticket
		Owner string `dynamodbav:"owner"`
	}
	assignee struct {
		Person string `dynamodbav:"person"`
	}
	workload struct {
		assignee
		Tasks int `dynamodbav:"tasks"`
	}
)

// workloads returns a model that counts each person's tasks.
func workloads(options ...ap.EntityOption) *ap.Model {
	m := ap.NewModel("desk")
	table := m.Table("desk")
	tasks := ap.NewEntity[task, ticket](table, "task")
	ap.NewEntity[workload, assignee](table, "workload", append(options, ap.KeptFrom(tasks, ap.From("person", "owner"), ap.Counting("tasks")))...)
	return m
}

func TestAScanOfATableWithTotalsIsLoaded(t *testing.T) {
	t.Parallel()
	m := workloads()
	h := freeze(t, m)
	want := strings.Join(newStage(t, h, m, 1).with(`{"org":"acme","number":1,"owner":"alice"}`).items(1), "\n")
	target := newStage(t, h, m, 1)
	if r := target.load(want); codes(r.Findings) != "kept-skipped" || r.Skipped != 1 || strings.Join(target.items(1), "\n") != want {
		t.Errorf("got %+v and %s", r, target.items(1))
	}
	if r, err := target.tryLoad("person,tasks\nalice,7\n"); err == nil {
		t.Errorf("a total that a person wrote gave %+v", r)
	}
}

func TestAMarkOnARecordThatItsOwnerMakesMasksTheOwnersField(t *testing.T) {
	t.Parallel()
	claims := ap.NewModel("desk")
	table := claims.Table("desk")
	ap.NewEntity[task, ticket](table, "task", ap.Sentinel("unique", ap.Template("claim", "owner#{owner}")))
	ap.NewEntity[claimKey, claimKey](table, "unique", ap.Sensitive("claim"))
	for _, m := range []*ap.Model{workloads(ap.Sensitive("person")), claims} {
		h := freeze(t, m)
		source, target := newStage(t, h, m, 1).with(`{"org":"acme","number":1,"owner":"alice"}`), newStage(t, h, m, 1)
		r := testkit.Must(target.Copy(t.Context(), source.Runner, migrations.CopyOptions{MaskSecret: "0123456789abcdef"}))(t)
		if got := target.items(1); len(got) != 2 || strings.Contains(strings.Join(got, ""), "alice") || len(r.Findings) > 0 {
			t.Errorf("got %s and %+v", got, r)
		}
	}
}
