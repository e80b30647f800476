package baseline

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// signs looks among the scanned items for signs that the stage is at another step
// than the one that a baseline is to adopt.
type signs struct {
	tests []*signTest
	// next is the step after it, if that adds, and begun the test for what it writes.
	next  *protocol.Step
	begun *signTest
}

// signTest looks for one sign.
type signTest struct {
	codec *codec.Codec
	// sign describes what gives an item away, or returns "".
	sign    func(*codec.Form, design.Item) string
	refusal func(sign string) design.Findings
	// certain says that no word of the operator's can explain the sign away.
	certain bool
	found   atomic.Pointer[string]
}

func (c *Examiner) otherSteps(a *adoption) (*signs, error) {
	found, h, n := new(signs), c.History, a.step.Number
	if a.stays {
		return found, nil
	}
	if last := len(a.path) - 1; a.step.Contract && last >= 0 {
		cleanup, err := scope.AfterContract(a.path[last].Base, &a.step.Design)
		if err != nil {
			return nil, err
		}
		found.tests = append(found.tests, &signTest{codec: cleanup.Codec, sign: stripped(cleanup), refusal: func(sign string) design.Findings {
			return protocol.Refusal(protocol.CodeNotEmpty, fmt.Sprintf("items still have %s, which the contract step %d removes", sign, n),
				"run `baseline` at the step that the items are stored by, and then `up`; only if this step was cut short in its cleanup, add --accept-loss, which leaves the attribute unread")
		}})
	}
	later, err := c.chain(a.kept, n+1, len(h), ledger.Route{Foreign: a.foreign}, func(int) bool { return true })
	if err != nil {
		return nil, err
	}
	for _, step := range slices.Concat(a.sinceContract(), later) {
		if step.Scope == nil || step.Contract {
			continue
		}
		if at := slices.IndexFunc(h[step.Number:], func(s *design.Step) bool { return s.Contract }); at >= 0 && step.Number+1+at > n {
			found.tests = append(found.tests, &signTest{codec: step.Scope.Codec, sign: onlyNew(step), certain: true, refusal: func(sign string) design.Findings {
				return wentFurther(a, "items have "+sign, step.Number+1+at)
			}})
		}
		if step.Number <= n {
			continue
		}
		added, err := scope.AfterAbort(step.Start(), step.Target, true, step.Reshapes...)
		if err != nil {
			return nil, err
		}
		added.Transforms = c.Transforms
		test := &signTest{codec: added.Codec, sign: written(added), refusal: func(sign string) design.Findings {
			return wentFurther(a, fmt.Sprintf("items have %s of step %d", sign, step.Number), step.Number)
		}}
		if found.tests = append(found.tests, test); step.Number == n+1 {
			found.next, found.begun = &step, test
		}
	}
	return found, nil
}

// stripped finds an attribute that a cleanup would remove.
func stripped(c *scope.Cleanup) func(*codec.Form, design.Item) string {
	return func(f *codec.Form, item design.Item) string {
		if names := c.Strips(f, item); len(names) > 0 {
			return fmt.Sprintf("the attribute %q", names[0])
		}
		return ""
	}
}

// written finds an item or an attribute of the step that an abort's cleanup is for.
func written(c *scope.Cleanup) func(*codec.Form, design.Item) string {
	attribute := stripped(c)
	return func(f *codec.Form, item design.Item) string {
		if c.Drops(f) || f.Entity.Pending {
			return "the keys of " + f.Entity.ID
		}
		return attribute(f, item)
	}
}

// onlyNew finds the new attribute of a step's rename or conversion on an item that lacks
// the old one, as items do after the contract step.
func onlyNew(step protocol.Step) func(*codec.Form, design.Item) string {
	return func(f *codec.Form, item design.Item) string {
		for _, p := range step.Scope.Pairs(f) {
			if !ddb.Absent(item[p.New]) && item[p.Old] == nil {
				return fmt.Sprintf("the attribute %q in place of %q", p.New, p.Old)
			}
		}
		return ""
	}
}

// knowing returns d, recognising the items of the next step, so that a comparison shows them to [signs.see].
func (m *signs) knowing(d *design.Design) *design.Design {
	if m.next == nil {
		return d
	}
	return codec.Prepare(d, m.next.Target)
}

// see is a [job.Job.Saw].
func (m *signs) see(f *codec.Form, item design.Item) {
	for _, test := range m.tests {
		if test.found.Load() != nil {
			continue
		}
		if form, err := test.codec.Identify(f.Table.Name, item); err == nil {
			if sign := test.sign(form, item); sign != "" {
				test.found.Store(&sign)
			}
		}
	}
}

// err returns the refusal for the first sign that was found, and that is not accepted.
func (m *signs) err(acceptLoss bool) error {
	for _, test := range m.tests {
		if sign := test.found.Load(); sign != nil && (test.certain || !acceptLoss) {
			return test.refusal(*sign)
		}
	}
	return nil
}

// open returns the next step if it has written among the items, or nil.
func (m *signs) open() *protocol.Step {
	if m.next == nil || m.begun.found.Load() == nil {
		return nil
	}
	return m.next
}
