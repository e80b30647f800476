package importer

import (
	"fmt"
	"regexp"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// The names that applications and their libraries give to timestamps.
var (
	createdName = regexp.MustCompile(`(?i)^(_ct|_*(created([_-]?(at|on|date|time))?|creation[_-]?(date|time)|date[_-]?created))$`)
	updatedName = regexp.MustCompile(`(?i)^(_md|_*(last[_-]?)?(updated|modified)([_-]?(at|on|date|time))?)$`)
)

// timeFormats lists the spellings of a time that are recognised. Each sorts as the times do.
// The zero Format is epoch seconds.
var timeFormats = map[design.Type][]values.Format{
	design.Number: {values.UnixMilli, ""},
	design.String: {
		values.Millis, "layout=2006-01-02T15:04:05Z", "layout=2006-01-02T15:04:05.000000Z",
		"layout=2006-01-02T15:04:05", "layout=2006-01-02T15:04:05.000000", "layout=2006-01-02T15:04", "layout=2006-01-02 15:04:05",
		"layout=2006-01-02", "layout=2006-01", "layout=2006/01/02",
	},
}

// timeFormat returns the one spelling of a time that every sample of a field has, if there is one.
// A number counts only if it is a time in this century.
func (e *entity) timeFormat(f *field) (values.Format, bool) {
	having := e.having(f.Name)
	for _, format := range timeFormats[f.Type.Stored()] {
		if len(having) > 0 && every(having, func(s sample) bool {
			at, err := format.Parse(s.item[f.Name])
			again, _ := format.Spell(at, f.Type == design.Number)
			return err == nil && ddb.Equal(again, s.item[f.Name]) && (f.Type != design.Number || at.Year() > 2000 && at.Year() < 2100)
		}) {
			return format, true
		}
	}
	return "", false
}

// makeTime declares a field as a time.Time in its samples' spelling, and reports whether it could.
func (e *entity) makeTime(f *field) bool {
	format, ok := e.timeFormat(f)
	if !ok || f.opaque || f.goType == timeType {
		return f.goType == timeType
	}
	if f.goType, f.Format, f.option = timeType, format, ","+string(format); format == "" {
		f.option = ",unixtime"
	}
	if f.Type == design.String {
		f.Type = design.Time
	}
	return true
}

// addTimes finds the entity's timestamps, and the dates in its keys.
func (e *entity) addTimes() {
	stamp := func(name *regexp.Regexp) string {
		// A store would change a record's identity by stamping a field of its key.
		f := first(e.fields, func(f *field) bool {
			return name.MatchString(f.Name) && !f.keyOnly && !e.inKey(f) && f.Name != e.Expiry && e.makeTime(f)
		})
		if f == nil {
			return ""
		}
		return f.Name
	}
	e.created, e.updated = stamp(createdName), stamp(updatedName)
	for _, p := range e.paths() {
		for _, t := range p.Sort {
			e.makeSortable(t.Parts)
		}
	}
	for _, f := range e.fields {
		if f.keyOnly && !e.inKey(f) {
			e.findCalendar(f)
		}
	}
}

// makeSortable lets a pattern be ordered by the dates in a sort key. Text sorts by itself only at the
// end of a key, and in its own letter case. Elsewhere it must be known to have a fixed width.
func (e *entity) makeSortable(parts []design.Part) {
	for i := range parts {
		p, f := &parts[i], e.field(parts[i].Field)
		if f == nil || p.Encoding == design.Raw || p.Encoding == design.Ordered || p.Width > 0 {
			continue
		}
		if format, _ := e.timeFormat(f); format == values.UnixMilli {
			p.Encoding, p.Width = design.Padded, len("1000000000000")
		} else if f.Type == design.String && (i+1 < len(parts) || p.Encoding != design.Text) {
			e.makeTime(f)
		}
	}
}

// findCalendar ties a part of an index's key to the time whose day or month it is, so that a store
// computes it.
func (e *entity) findCalendar(part *field) {
	having := e.having(part.Name)
	if distinct(having, part.Name) < 2 || part.Type != design.String {
		return
	}
	for _, f := range e.fields {
		format, ok := e.timeFormat(f)
		if !ok || f.keyOnly || f.opaque || len(e.having(f.Name)) != len(having) {
			continue
		}
		for function, layout := range map[string]string{"Day": time.DateOnly, "Month": "2006-01"} {
			if every(having, func(s sample) bool {
				at, err := format.Parse(s.item[f.Name])
				return err == nil && at.UTC().Format(layout) == s.value(part.Name).Text
			}) {
				if format == "" {
					format = "unixtime"
				}
				part.computed, part.todo = fmt.Sprintf("design.%s(%q, %q, %q)", function, f.Name, format, part.Name), ""
				return
			}
		}
	}
}
