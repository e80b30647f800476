package accesspatterns

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/access-patterns/internal/steps"
	"github.com/keyshift-dev/keyshift/design"
)

// NextOptions says what kind of steps [Model.Next] makes. By default they only add.
type NextOptions struct {
	// Contract makes steps that only remove what the declarations no longer need.
	Contract bool
	// Supersedes is the number of a step that some stage cannot apply. The new
	// steps are derived from the design before it.
	Supersedes int
	// Repack makes steps that add a smaller set of GSIs beside those that a table has grown, if there
	// is one. Contract steps then remove the old set. It goes with neither option above.
	Repack bool
}

// Next returns the history with the steps that the declarations need next. CloudFormation can take
// each of them in one update, so a change may need several. They come in this order: all but one
// of a table's new GSIs, one at a time and empty; renames and fills, if the same entity also
// moves; the last GSI, new tables, new entities and moves; fields that become optional, if a
// pattern relied on them; and then rewrites, purges and seeds.
//
// The steps all get the given name, and say what they do in their Changes. With nothing to freeze,
// it returns h. It changes neither h nor any file. The error is [design.Findings].
func (m *Model) Next(h design.History, name string, o NextOptions) (design.History, error) {
	if o.Repack {
		if o != (NextOptions{Repack: true}) {
			return nil, design.Findings{{Code: "supersedes-invalid", Message: "a repack is neither a contract step nor one that supersedes", Fix: "set only one of the options"}}
		}
		return steps.Repack(m.under(steps.Head(h)), h, name)
	}
	return steps.Next(m.under(steps.Head(h)), h, name, o.Contract, o.Supersedes)
}

// Rebase repairs the history in the root of fsys after two branches each added steps. It keeps the
// steps that lead to HEAD, drops the others, and derives again what the declarations need. If name
// is empty, the new steps get that of the first step that was dropped.
//
// The caller must delete the obsolete files, and then write those of the new history. No stage may
// have applied a step that was dropped.
func (m *Model) Rebase(fsys fs.FS, name string) (h design.History, obsolete []string, err error) {
	all, err := design.ReadSteps(fsys)
	if err != nil {
		return nil, nil, err
	}
	head, err := fs.ReadFile(fsys, design.HeadFile)
	if err != nil {
		return nil, nil, fmt.Errorf("read the history: %w", err)
	}
	if words := strings.Fields(string(head)); len(words) == 2 {
		h = lineTo(all, words[1])
	}
	if h == nil {
		return nil, nil, design.Findings{{
			Code: "history-forked", Place: design.HeadFile, Message: "it does not name the last step of one whole branch",
			Fix: "take HEAD, and every step before it, from the branch that was released; then run `new --rebase`",
		}}
	}
	for _, s := range all {
		if !slices.Contains(h, s) {
			name, obsolete = cmp.Or(name, s.Name), append(obsolete, s.ID()+".json")
		}
	}
	if h, err = m.Next(h, name, NextOptions{}); err != nil {
		return nil, nil, err
	}
	return h, obsolete, nil
}

// lineTo returns the steps that lead to the one with this checksum, or nil if
// any is missing.
func lineTo(all []*design.Step, checksum string) design.History {
	byChecksum := map[string]*design.Step{}
	for _, s := range all {
		byChecksum[s.Checksum()] = s
	}
	var h design.History
	for ; checksum != ""; checksum = h[0].Parent {
		if h = slices.Insert(h, 0, byChecksum[checksum]); h[0] == nil {
			return nil
		}
	}
	return h
}
