package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
)

// Gap is a kind of [Difference].
type Gap int

// The kinds. An update of the table can close any but Conflict.
const (
	MissingTable Gap = iota
	MissingIndex
	ExtraIndex
	MissingStream
	MissingExpiry
	ExtraExpiry
	Conflict
)

// Difference is one way in which a live table is not as designed.
type Difference struct {
	Gap Gap
	// Table is the design, and Name the physical name.
	Table *design.Table
	Name  string
	// Index is set for MissingIndex and ExtraIndex.
	Index string
	// Text says what would close the gap or, for a Conflict, what is wrong.
	Text string
	// Manual says that a person must close the gap, because that would disturb others, such as
	// the consumers of a stream.
	Manual bool
}

// Compare lists the differences in keys, indexes, stream and time to live.
// Capacity is no part of a design.
func (l *Live) Compare(t *design.Table) []Difference {
	var all []Difference
	add := func(gap Gap, index, text string) {
		all = append(all, Difference{Gap: gap, Table: t, Name: l.Name, Index: index, Text: text, Manual: gap == MissingStream && l.Streaming()})
	}
	if !l.Exists() {
		text := "create table " + l.Name + " with " + describe(t.Primary())
		if l.Denied != nil {
			text += ", or if it exists, grant this role access to it"
		}
		add(MissingTable, "", text)
		return all
	}
	if have, want := describe(l.index("", l.KeySchema, nil)), describe(t.Primary()); have != want {
		add(Conflict, "", fmt.Sprintf("table %s has %s, and the design has %s", l.Name, have, want))
		return all
	}
	indexes := l.indexes()
	for i := range t.Indexes {
		x := &t.Indexes[i]
		at := slices.IndexFunc(indexes, func(y *design.Index) bool { return y.Name == x.Name })
		switch {
		case at < 0 && x.Local:
			add(Conflict, "", fmt.Sprintf("table %s lacks the LSI %s, which cannot be added to it", l.Name, x.Name))
		case at < 0:
			add(MissingIndex, x.Name, fmt.Sprintf("add to %s %s", l.Name, describe(x)))
		case describe(indexes[at]) != describe(x):
			add(Conflict, "", fmt.Sprintf("table %s has %s, and the design has %s", l.Name, describe(indexes[at]), describe(x)))
		}
	}
	for _, x := range indexes {
		if t.Index(x.Name) == nil && !x.Local {
			add(ExtraIndex, x.Name, fmt.Sprintf("delete the GSI %s of %s", x.Name, l.Name))
		}
	}
	if gap := l.StreamGap(); gap != "" && !t.NoStream {
		add(MissingStream, "", gap)
	}
	if l.Expiry != t.Expiry && l.Expiry != "" {
		add(ExtraExpiry, "", fmt.Sprintf("turn off the time to live of %s, which is on %q", l.Name, l.Expiry))
	}
	if l.Expiry != t.Expiry && t.Expiry != "" {
		add(MissingExpiry, "", fmt.Sprintf("turn on the time to live of %s, on %q", l.Name, t.Expiry))
	}
	return all
}

// StreamGap says what would give a table that exists a stream of both images, or
// returns "" if it has one.
func (l *Live) StreamGap() string {
	switch {
	case !l.Streaming():
		return "give " + l.Name + " a stream of NEW_AND_OLD_IMAGES"
	case l.StreamSpecification.StreamViewType == types.StreamViewTypeNewAndOldImages:
		return ""
	}
	return fmt.Sprintf("replace the %s stream of %s, whose view type cannot be changed: disable it, let its consumers read it to its end, "+
		"enable one of NEW_AND_OLD_IMAGES, and move them to the new ARN (writes in between reach neither stream)", l.StreamSpecification.StreamViewType, l.Name)
}

// describe says all that defines an index, or a table's key if it has no name.
func describe(x *design.Index) string {
	attributes := func(key []design.Attribute) string {
		names := make([]string, len(key))
		for i, a := range key {
			names[i] = fmt.Sprintf("%q (%s)", a.Name, a.Type)
		}
		return strings.Join(names, " + ")
	}
	text := "the partition key " + attributes(x.Partition)
	if len(x.Sort) > 0 {
		text += ", the sort key " + attributes(x.Sort)
	}
	if x.Name == "" {
		return text
	}
	kind := "GSI"
	if x.Local {
		kind = "LSI"
	}
	text = fmt.Sprintf("the %s %s with %s and the projection %s", kind, x.Name, text, x.Projection)
	if len(x.Include) > 0 {
		text += fmt.Sprintf(" %q", slices.Sorted(slices.Values(x.Include)))
	}
	return text
}
