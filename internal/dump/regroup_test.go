package dump_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestACopyGoesThroughASplitOrAMerge(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		for merge, records := range map[bool]string{
			false: `{"keyshift:entity":"basket","id":"1","city":"Oslo","goods":["tea"]}`,
			true: `{"keyshift:entity":"line","id":"1","number":1,"good":"jam"} {"keyshift:entity":"head","id":"1","city":"Oslo"}
				{"keyshift:entity":"line","id":"1","number":0,"good":"tea"} {"keyshift:entity":"head","id":"2","city":"Rome"}`,
		} {
			m := baskets(merge, true)
			h := freeze(t, baskets(!merge, false), m, nil)
			for _, steps := range [][2]int{{1, 2}, {2, 2}, {1, 3}} {
				source, target := newStage(t, h, m, 1).with(records), newStage(t, h, m, 1)
				source.up(steps[0])
				target.up(steps[1])
				r := testkit.Must(target.Copy(t.Context(), source.Runner, migrations.CopyOptions{}))(t)
				source.up(3)
				if target.up(3); !slices.Equal(target.items(3), source.items(3)) || r.Skipped > 0 {
					t.Errorf("merge %t, steps %v: got %s and %+v", merge, steps, target.items(3), r)
				}
			}
		}
	})
}

func TestAPartThatHasNoWholeIsNamedAndTheRestAreMerged(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		m := baskets(true, true)
		h := freeze(t, baskets(false, false), m, nil)
		source := newStage(t, h, m, 1).with(`{"keyshift:entity":"line","id":"1","number":0,"good":"jam"} {"keyshift:entity":"head","id":"2","city":"Rome"}`)
		if r, err := newStage(t, h, m, 3).tryLoad(source.dump("")); err == nil || r.Written != 1 || r.Refused != 1 || r.Findings[0].Place == "" {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

// The comparison has read the item by the time that another writer changes it.
func TestAContractStepSeesAWriteToTheOldSideBehindItsComparison(t *testing.T) {
	for name, c := range map[string]struct {
		merge bool
		edit  func(design.Item) design.Item
	}{
		"split, changed": {false, moveToRome}, "merge, changed": {true, moveToRome},
		"split, deleted": {false, func(design.Item) design.Item { return nil }}, "merge, deleted": {true, func(design.Item) design.Item { return nil }},
		"split, unknown attribute": {false, func(item design.Item) design.Item { item["extra"] = item["city"]; return item }},
	} {
		t.Run(name, func(t *testing.T) {
			emulatortest.Simulate(t, func(t *testing.T) {
				m := baskets(c.merge, true)
				h := freeze(t, baskets(!c.merge, false), m, nil)
				s := newStage(t, h, m, 1).with(fmt.Sprintf(`{"keyshift:entity":%q,"id":"1","city":"Oslo"}`, map[bool]string{false: "basket", true: "head"}[c.merge]))
				table, client := &h[0].Design.Tables[0], emulatortest.Client(t)
				physical := s.config.Stage.TableName(table)
				old := testkit.Items(t, client, physical)[0]
				s.up(2)
				proxy, config := emulatortest.Proxy(t, faults.Options{}), s.config
				var once sync.Once
				// The step's record is written with the route that stops stores from writing the old side.
				proxy.On(faults.Match{When: func(r faults.Request) bool {
					if r.Writes() && r.Contains(`"cleanup"`) {
						once.Do(func() {
							if item := c.edit(maps.Clone(old)); item != nil {
								testkit.Put(t, client, physical, item)
							} else {
								testkit.Must(client.DeleteItem(t.Context(), &dynamodb.DeleteItemInput{TableName: &physical, Key: table.Key(old)}))(t)
							}
						})
					}
					return false
				}}, faults.DropRequest())
				config.AWS = proxy.Config()
				_, err := testkit.Must(migrations.New(config))(t).Up(t.Context(), migrations.UpOptions{Released: true})
				if found, _ := errors.AsType[design.Findings](err); codes(found) != "late-write" || len(found[0].Keys) != 1 {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func moveToRome(item design.Item) design.Item {
	item["city"] = &types.AttributeValueMemberS{Value: "Rome"}
	return item
}
