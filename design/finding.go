package design

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Finding is something wrong with a model, a history or a stage's data.
type Finding struct {
	// Code is stable across releases; docs/reference/findings.md lists them all.
	Code    string `json:"code"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Warning marks advice, which refuses nothing.
	Warning bool `json:"warning,omitempty"`
	// Place is a file, or a file and a line as "file:line".
	Place string `json:"place,omitempty"`
	// Entity is the ID of the entity that a finding about a design concerns, and
	// Table the name of the table, if it concerns one.
	Entity string `json:"-"`
	Table  string `json:"-"`
	// Keys names the items concerned.
	Keys []ItemKey `json:"keys"`
}

// ItemKey names an item.
type ItemKey struct {
	Table string           `json:"table"`
	Key   map[string]Value `json:"key"`
}

// NewItemKey names the item with this primary key in the named table.
func NewItemKey(table string, key Item) ItemKey {
	k := ItemKey{Table: table, Key: make(map[string]Value, len(key))}
	for name, v := range key {
		if value, ok := ValueOf(v); ok {
			k.Key[name] = value
		}
	}
	return k
}

// String returns, for example, `EVENT{eventDate=86400 homeTeam="Chile"}`.
func (k ItemKey) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(k.Key)) {
		pairs = append(pairs, name+"="+k.Key[name].String())
	}
	return k.Table + "{" + strings.Join(pairs, " ") + "}"
}

// Findings is the error of an operation that ran and refused.
type Findings []Finding //nolint:errname // It is a list first, and holds warnings too.

// Err returns the findings as an error, or nil if all are warnings.
func (f Findings) Err() error {
	if slices.ContainsFunc(f, func(f Finding) bool { return !f.Warning }) {
		return f
	}
	return nil
}

// Error lists the first few findings.
func (f Findings) Error() string {
	const shown = 5
	var lines []string
	for _, one := range f[:min(len(f), shown)] {
		lines = append(lines, one.String())
	}
	if len(f) > shown {
		lines = append(lines, fmt.Sprintf("and %d more findings", len(f)-shown))
	}
	return strings.Join(lines, "\n")
}

// String returns the finding on one line.
func (f Finding) String() string {
	text := f.Code + ": " + f.Message
	if f.Place != "" {
		text = f.Place + ": " + text
	}
	for _, k := range f.Keys {
		text += " " + k.String()
	}
	return text + " (fix: " + f.Fix + ")"
}

// ItemError says why one record cannot be stored, or one item cannot be read.
// It holds no attribute's value.
type ItemError struct {
	Code string
	// Field is the field or attribute at fault, if there is just one.
	Field   string
	Message string
	Fix     string
}

func (e *ItemError) Error() string { return e.Message + ": " + e.Fix }

// Finding returns the error as a finding about the items with these keys.
func (e *ItemError) Finding(keys ...ItemKey) Finding {
	return Finding{Code: e.Code, Message: e.Message, Fix: e.Fix, Keys: keys}
}
