package job

import (
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/scope"
)

// mode says what a comparison is for. The zero value reports differences, and writes nothing.
type mode struct {
	// precheck looks only at source items, before the step begins, for those that it could not take.
	precheck bool
	// repair fixes each difference, instead of reporting it.
	repair bool
	// fill writes the defaults that stores may leave out of a record.
	fill bool
}

// mode returns the mode that the migration's phase calls for. Only the first comparison repairs:
// a later one can find a difference only if something bypasses the store, which a person must see.
func (j *Job) mode() mode {
	phase := j.open.Phase
	repair := phase == ledger.Verify && !j.open.Repaired
	return mode{precheck: phase == ledger.Check, repair: repair, fill: repair || phase == ledger.Audit || phase == ledger.Follow}
}

// examined is what one item calls for.
type examined struct {
	form *codec.Form
	// update is what the item itself needs, or nil.
	update *scope.Update
	// wants are the items that should be derived from it.
	wants []codec.Placed
	// In a split or a merge, part is the part that the item is, and parts are those that it calls for.
	part  *scope.Part
	parts []*scope.Part
}

// examine works out what an item calls for. With an error, it returns as much as it had found.
// It may reuse the memory of spare, which is the wants of an earlier call.
func (j *Job) examine(m mode, t *design.Table, item design.Item, spare ...codec.Placed) (x examined, err error) {
	if x.form, err = j.Scope.Codec.Identify(t.Name, item); err != nil {
		return x, err
	}
	if m.precheck {
		if err := j.Scope.Admit(x.form, item); err != nil {
			return x, err
		}
	}
	if x.wants, err = j.Scope.Wants(x.form, item, spare...); err != nil {
		return x, err
	}
	if err := x.findParts(j.Scope, m, item); err != nil {
		return x, err
	}
	x.update, err = j.Scope.Rewrite(x.form, item)
	if x.update != nil && (m.precheck || x.update.Lazy && !m.fill) {
		x.update = nil
	}
	if err == nil && x.update == nil && j.Check != nil {
		err = j.Check(x.form, item)
	}
	return x, err
}
