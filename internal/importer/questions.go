package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
)

// questions returns one for each key that seems to be made from an attribute in a way that no template
// shows. A store would change the attribute and leave the key stale, so a person must answer it.
func (e *entity) questions() []string {
	questions := slices.Clone(e.asked)
	for _, a := range e.KeyAttributes() {
		var loose, tied []string
		if f := e.field(a.Name); f != nil && f.opaque {
			loose = append(loose, a.Name)
		}
		for _, p := range e.templates[a.Name] {
			if f := e.field(p.Field); f != nil && f.keyOnly && f.computed == "" {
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
	// A few keys may be stale, as a library leaves them when an update lacks one of their fields.
	shown := where(both, func(s sample) bool {
		key, v := strings.ToLower(s.value(part).Text), strings.ToLower(s.value(field).Text)
		// A name or a title may well quote an ID, so only a date counts as cut from a value.
		cut := len(key) >= len("2006-01") && date.MatchString(v) && strings.HasPrefix(v, key)
		return s.value(field).Type != design.Bool && len(v) >= shortest && (strings.Contains(key, v) || cut)
	})
	// Where a library makes its keys only from attributes, one long value is no chance either.
	const long = 8
	if e.mark.library.storesKeyFields() && len(shown) == len(both) && slices.ContainsFunc(shown, func(s sample) bool { return len(s.value(field).Text) >= long }) {
		return true
	}
	return len(shown) >= fewest && nearlyAll(len(shown), len(both)) && distinct(shown, field) > 1 && distinct(shown, part) > 1
}

// combined returns a TODO for each ordinary attribute that is only other attributes joined by constants, as
// OneTable's value templates and Dynamoose's Combine make one. A store does not keep it in step.
func (e *entity) combined() (todo []string) {
	const fewest = 3
	for _, f := range e.fields {
		having := e.having(f.Name)
		if f.Type != design.String || f.keyOnly || f.opaque || len(having) < fewest {
			continue
		}
		var sources []string
		for _, g := range e.fields {
			inside := func(s sample) bool {
				return s.value(g.Name).Text != "" && strings.Contains(s.value(f.Name).Text, s.value(g.Name).Text)
			}
			if g != f && !g.opaque && every(having, inside) && distinct(having, g.Name) > 1 {
				sources = append(sources, g.Name)
			}
		}
		rests, _ := groupBy(having, func(s sample) string {
			rest := s.value(f.Name).Text
			for _, name := range sources {
				rest = strings.Replace(rest, s.value(name).Text, "", 1)
			}
			return rest
		})
		if len(sources) > 1 && len(rests) == 1 {
			todo = append(todo, fmt.Sprintf("%q seems to be made from %s. Set it whenever they change, or declare it with ap.Computed.", f.Name, quoted(sources)))
		}
	}
	return todo
}

// unvaried returns a TODO for each field in a key that has one value in all of several samples. The key
// may really hold a constant with the same text. An ID, or a field that the key names, leaves no doubt.
func (e *entity) unvaried() (todo []string) {
	for _, a := range e.KeyAttributes() {
		before := ""
		for _, p := range e.templates[a.Name] {
			f := e.field(p.Field)
			if f != nil && !f.keyOnly && !idName.MatchString(f.Name) && len(e.samples) > 2 && distinct(e.samples, f.Name) == 1 &&
				!strings.Contains(slug(before, "", ""), slug(f.Name, "", "?")) && !electroLabel.MatchString(before) {
				todo = append(todo, fmt.Sprintf("%q is %s in every sample, so the key %q may hold that as a constant. Check its template.", f.Name, e.samples[0].value(f.Name), a.Name))
			}
			before = p.Literal
		}
	}
	return todo
}
