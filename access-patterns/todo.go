package accesspatterns

import "github.com/keyshift-dev/keyshift/internal/decl"

// Undecided makes `check` refuse the entity with a question. `keyshift import` writes
// it where a wrong guess would leave keys stale. Delete it once it is answered.
func Undecided(question string) EntityOption {
	return func(e *entitySpec) {
		e.Fault("import-undecided", "has an open question: "+question, "answer it in the declaration, and delete ap.Undecided")
	}
}

// TODO notes something about the entity that `keyshift import` could not tell. `check` warns of it
// until the line is deleted. It refuses nothing, and is not frozen.
func TODO(text string) EntityOption { return func(e *entitySpec) { noteTODO(&e.Site, text) } }

// TableTODO is [TODO] for a table.
func TableTODO(text string) TableOption { return func(t *tableSpec) { noteTODO(&t.Site, text) } }

func noteTODO(s *decl.Site, text string) {
	s.Remarks = append(s.Remarks, s.Warning("import-todo", "has a TODO: "+text, "see to it, and delete the line"))
}
