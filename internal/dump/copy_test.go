package dump_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

type (
	email struct {
		Email string `dynamodbav:"email"`
	}
	address struct {
		Street string `dynamodbav:"street"`
	}
	domain struct {
		Domain string `dynamodbav:"domain"`
	}
	phone struct {
		Phone int64 `dynamodbav:"phone"`
	}
	phoneText struct {
		Phone string `dynamodbav:"tel"`
	}
	person struct {
		email
		domain
		Search  string            `dynamodbav:"search"`
		Born    time.Time         `dynamodbav:"born"`
		Home    address           `dynamodbav:"home"`
		Office  address           `dynamodbav:"office"`
		Friends map[string]string `dynamodbav:"friends"`
		Blood   bloodType         `dynamodbav:"blood"`
	}
	personV1 struct {
		person
		phone
		Name string `dynamodbav:"name"`
	}
	personV2 struct {
		person
		phoneText
		Name string `dynamodbav:"fullName"`
	}
	orderKey struct {
		email
		id
	}
	order struct {
		orderKey
		Total int `dynamodbav:"total"`
	}
	search struct {
		Search string `dynamodbav:"search"`
	}
	account struct {
		Person *personV2
		Orders []order
	}
)

// bloodType is an enum, so no masked text is one.
type bloodType struct{ positive bool }

func (bloodType) MarshalText() ([]byte, error) { return []byte("rhesus"), nil }

func (b *bloodType) UnmarshalText(text []byte) error {
	if b.positive = string(text) == "rhesus"; !b.positive {
		return errors.New("no such type")
	}
	return nil
}

// people has a rename and a conversion of sensitive fields in its second step. Nothing marks the
// email of an order, the computed field or the default.
func people(t *testing.T, sensitive ...string) (design.History, *ap.Model) {
	t.Helper()
	fills := []ap.EntityOption{
		ap.Computed(design.Lower("email", "search")),
		ap.Fill(design.NewFill("domain", func(e email) (domain, error) { return domain{e.Email[strings.Index(e.Email, "@")+1:]}, nil })),
	}
	asText := design.NewConversion("tel",
		func(p phone) (phoneText, error) { return phoneText{fmt.Sprint(p.Phone)}, nil },
		func(p phoneText) (n phone, err error) {
			_, err = fmt.Sscan(p.Phone, &n.Phone)
			return n, err
		})
	first, second := ap.NewModel("people"), ap.NewModel("people")
	table := first.Table("people")
	ap.NewQuery[search, ap.Unordered](ap.NewEntity[personV1, email](table, "person", fills...), "by_search")
	ap.NewEntity[order, orderKey](table, "order")
	ap.NewCollection[email, struct {
		Person *personV1
		Orders []order
	}](table, "account")
	table = second.Table("people")
	fills = append(fills, ap.Renamed("name", "fullName"), ap.Converted(asText), ap.Sensitive(sensitive...))
	ap.NewQuery[search, ap.Unordered](ap.NewEntity[personV2, email](table, "person", fills...), "by_search")
	ap.NewEntity[order, orderKey](table, "order")
	ap.NewCollection[email, account](table, "account")
	return freeze(t, first, second, nil), second
}

func somePeople(n int) (text string) {
	for i := range n {
		text += fmt.Sprintf(`{"email":"Secret%d@secret.org","name":"Secret Müller","phone":4155550%03[1]d,"born":"1990-05-01T00:00:00Z","blood":"rhesus",`+
			`"home":{"street":"1 Secret Road"},"office":{"street":"High Street","desk":"secret"},"friends":{"secret":"secret"},"old":["secret"]}`+"\n"+
			`{"email":"Secret%[1]d@secret.org","id":"o%[1]d","total":%[1]d,"shipTo":"Secret"}`+"\n", i)
	}
	return text
}

func TestACopyLeaksNothingAndKeepsItsReferences(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		h, m := people(t, "email", "fullName", "tel", "born", "home", "friends", "blood")
		source := newStage(t, h, m, 1).with(somePeople(40))
		for step := 1; step <= len(h); step++ {
			target := newStage(t, h, m, step)
			r := testkit.Must(target.Copy(t.Context(), source.Runner, migrations.CopyOptions{}))(t)
			if r.Written != 80 || codes(r.Findings) != "mask-left-out mask-undeclared" || !slices.Equal(r.Masked["order"], []string{"email"}) {
				t.Fatalf("step %d: %+v", step, r)
			}
			items := target.items(step)
			all := strings.ToLower(strings.Join(items, "\n") + fmt.Sprint(r.Findings))
			for _, secret := range []string{"secret", "müller", "4155550", "1990-05-01", "rhesus"} {
				if strings.Contains(all, secret) {
					t.Errorf("step %d leaks %q, as in %s", step, secret, items[0])
				}
			}
			if n := strings.Count(all, "high street"); n != 40 {
				t.Errorf("step %d kept %d offices", step, n)
			}
			testkit.Must(target.Verify(t.Context(), migrations.VerifyOptions{}))(t)

			checkReferences(t, target, step)

			testkit.Must(target.Copy(t.Context(), source.Runner, migrations.CopyOptions{Overwrite: true}))(t)
			if !slices.Equal(target.items(step), items) {
				t.Errorf("step %d: a second copy has other masks", step)
			}
			testkit.Must(target.Copy(t.Context(), source.Runner, migrations.CopyOptions{Overwrite: true, MaskSecret: "another long secret"}))(t)
			if n := len(target.items(step)); n != 160 {
				t.Errorf("step %d: with another secret there are %d items", step, n)
			}
		}
	})
}

func TestMarkingAComputedFieldMasksItsInput(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		h, m := people(t, "search")
		source, target := newStage(t, h, m, 1).with(somePeople(2)), newStage(t, h, m, 2)
		testkit.Must(target.Copy(t.Context(), source.Runner, migrations.CopyOptions{}))(t)
		if all := strings.Join(target.items(2), "\n"); strings.Contains(all, "secret.org") || !strings.Contains(all, "Secret Müller") {
			t.Errorf("got %s", all)
		}
	})
}

func TestACopyIsExactOrRefused(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		h, m := people(t)
		source, target := newStage(t, h, m, 2).with(somePeople(3)), newStage(t, h, m, 2)
		refused := func(target, source *stage, o migrations.CopyOptions, want string) {
			t.Helper()
			_, err := target.Copy(t.Context(), source.Runner, o)
			if found, _ := errors.AsType[design.Findings](err); codes(found) != want {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		testkit.Must(target.Copy(t.Context(), source.Runner, migrations.CopyOptions{}))(t)
		if !slices.Equal(target.items(2), source.items(2)) {
			t.Errorf("with nothing sensitive, the copy is %s", target.items(2))
		}
		refused(target, source, migrations.CopyOptions{}, "copy-not-empty")
		refused(source, source, migrations.CopyOptions{Overwrite: true}, "copy-same-table")
		refused(newStage(t, h, m, 1), source, migrations.CopyOptions{}, "dump-step")

		misspelt := ap.NewModel("people")
		ap.NewEntity[personV2, email](misspelt.Table("people"), "person", ap.Sensitive("emial"))
		ap.NewEntity[order, orderKey](misspelt.Table("orders"), "order")
		target = newStage(t, h, misspelt, 2)
		if refused(target, source, migrations.CopyOptions{}, "mask-unknown"); len(target.items(2)) > 0 {
			t.Errorf("a misspelt mark let through %s", target.items(2))
		}

		proxy, denied := emulatortest.Proxy(t, faults.Options{}), source.config
		proxy.On(faults.Match{Op: "Scan"}, faults.Fail("AccessDeniedException", "no scans"))
		denied.AWS = proxy.Config()
		_, err := newStage(t, h, m, 2).Copy(t.Context(), testkit.Must(migrations.New(denied))(t), migrations.CopyOptions{})
		if err == nil || !strings.Contains(err.Error(), "no scans") {
			t.Errorf("a failed scan gives %v", err)
		}
	})
}

// checkReferences fails unless each order has the email of its person, from which the search field is computed.
func checkReferences(t *testing.T, target *stage, step int) {
	t.Helper()
	var records []struct{ Email, Search, ID string }
	testkit.OK(t, json.Unmarshal([]byte(target.dump(migrations.DumpJSON)), &records))
	owners := map[string]int{}
	for _, record := range records {
		if owners[record.Email]++; record.ID == "" && record.Search != strings.ToLower(record.Email) {
			t.Errorf("step %d has %+v", step, record)
		}
	}
	if len(records) != 80 || len(owners) != 40 {
		t.Errorf("step %d has %d records with %d emails", step, len(records), len(owners))
	}
}
