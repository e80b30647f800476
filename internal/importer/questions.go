package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
)

// questions returns one for each key that seems to be made from an attribute in a way that no template
// shows. A store would change the attribute and leave the key stale, so a person must answer it.
func (e *entity) questions() (questions []string) {
	for _, a := range e.KeyAttributes() {
		var loose, tied []string
		if f := e.field(a.Name); f != nil && f.opaque {
			loose = append(loose, a.Name)
		}
		for _, p := range e.templates[a.Name] {
			if f := e.field(p.Field); f != nil && f.keyOnly {
				loose = append(loose, p.Field)
			}
			tied = append(tied, p.Field)
		}
		for _, f := range e.fields {
			shows := func(part string) bool { return e.follows(part, f.Name) }
			if !f.keyOnly && !f.opaque && !slices.Contains(tied, f.Name) && slices.ContainsFunc(loose, shows) {
				questions = append(questions, fmt.Sprintf("the key %q seems to be made from %q: say how with ap.Template, and ap.Computed if it holds only part of the value", a.Name, f.Name))
			}
		}
	}
	return questions
}

// follows reports whether a part of a key contains a field's text, in any letter case, or is the beginning
// of its date. It takes enough samples to rule out chance.
func (e *entity) follows(part, field string) bool {
	const fewest, shortest = 3, 3
	both := where(e.samples, func(s sample) bool { return s.has(part) && s.has(field) })
	return len(both) >= fewest && distinct(both, field) > 1 && distinct(both, part) > 1 && every(both, func(s sample) bool {
		key, v := strings.ToLower(s.value(part).Text), strings.ToLower(s.value(field).Text)
		// A name or a title may well quote an ID, so only a date counts as cut from a value.
		cut := len(key) >= len("2006-01") && date.MatchString(v) && strings.HasPrefix(v, key)
		return s.value(field).Type != design.Bool && len(v) >= shortest && (strings.Contains(key, v) || cut)
	})
}
