package load_test

import (
	"slices"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/load"
)

func TestLoadComputesAndConverts(t *testing.T) {
	t.Parallel()
	type (
		shouted struct {
			Town string `dynamodbav:"town"`
		}
		before struct {
			id
			city
		}
		after struct {
			id
			shouted
			Search string `dynamodbav:"search"`
		}
	)
	shout := design.NewConversion("shout",
		func(v city) (shouted, error) { return shouted{v.City + "!"}, nil },
		func(v shouted) (city, error) { return city{strings.TrimSuffix(v.Town, "!")}, nil })
	first, second := ap.NewModel("shop"), ap.NewModel("shop")
	ap.NewEntity[before, id](first.Table("things"), "user")
	ap.NewEntity[after, id](second.Table("things"), "user", ap.Computed(design.Lower("town", "search")), ap.Converted(shout))
	h, err := first.Next(nil, "first", ap.NextOptions{})
	for _, o := range []ap.NextOptions{{}, {Contract: true}} {
		if err == nil {
			h, err = second.Next(h, "next", o)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	const keys, rest = " pk=user#1# sk=user#", "id=1 pk=user#1# search=leeds! sk=user# town=Leeds!"
	for step, want := range map[int]string{2: "city=Leeds " + rest, 3: rest} {
		c := configure(t, h, step)
		run := func(input string) (*load.Result, error) {
			return load.Run(t.Context(), c, itemfile.ReadStream("in", strings.NewReader(item(input))))
		}
		if r, _ := run("id=1 city=Leeds"); r.Written != 0 || len(r.Findings) != 1 {
			t.Errorf("at step %d and without the function, got %+v", step, r)
		}
		c.Transforms = second.Transforms()
		if r, _ := run("id=1 city=York town=Leeds!"); r.Written != 0 || len(r.Findings) != 1 {
			t.Errorf("at step %d, two different values give %+v", step, r)
		}
		for _, input := range []string{"id=1 city=Leeds", "id=1 city=Leeds" + keys, "id=1 town=Leeds! search=stale", "city=Leeds " + rest} {
			r, err := run(input)
			if got := scan(t, c); err != nil || r.Written != 1 || r.Findings != nil || !slices.Equal(got, []string{item(want)}) {
				t.Errorf("at step %d, %s gives %+v, %v, and\n%s", step, input, r, err, got)
			}
		}
	}
}
