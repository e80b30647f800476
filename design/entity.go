package design

import (
	"slices"
	"time"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// Entity is one kind of record and where it is stored.
type Entity struct {
	ID     string  `json:"id"`
	Fields []Field `json:"fields"`
	// Layout is where the entity is read and written.
	Layout Layout `json:"layout"`

	// Version, Created, Updated and Expiry name the fields that hold a record's version
	// number, its times of creation and last write, and its time to live.
	Version string `json:"version,omitempty"`
	Created string `json:"created,omitempty"`
	Updated string `json:"updated,omitempty"`
	Expiry  string `json:"expiry,omitempty"`

	// Fills make fields from other fields, in this order.
	Fills []Fill `json:"fills,omitempty"`
	// Removed lists the attributes that a contract step deleted. Stores ignore them when they
	// read, and refuse a record that has one.
	Removed []string `json:"removed,omitempty"`
	// Replaced lists those of Removed whose values live on in a converted field.
	Replaced []string `json:"replaced,omitempty"`
	// Retired marks an entity that stores no longer read or write. They still recognise its
	// items, so that they can skip them.
	Retired bool `json:"retired,omitempty"`

	// Pending (routed) marks a new entity that stores may not read or write yet.
	Pending bool `json:"pending,omitempty"`
	// Shadow (routed) is the other layout of a move. Stores write it, but do not read it.
	Shadow *Layout `json:"shadow,omitempty"`
	// Dormant (routed) lists copies that stores recognise and skip: those that a migration is
	// about to fill, or has left behind.
	Dormant []Layout `json:"dormant,omitempty"`

	// Sentinels lists the records of other entities that come and go with each record.
	Sentinels []Sentinel `json:"sentinels,omitempty"`
	// Keep is set if stores write the entity's records by themselves, from those of another.
	Keep *Keep `json:"keep,omitempty"`
}

// Type is the stored type of a field.
type Type string

// The types of fields. All but Document can be part of a key.
const (
	String   Type = "S"
	Number   Type = "N"
	Binary   Type = "B"
	Bool     Type = "BOOL"
	Time     Type = "time"     // an S that holds an RFC 3339 time
	Document Type = "document" // a list, map or set, or a value of no fixed type
)

// Stored returns the type that DynamoDB knows the field by.
func (t Type) Stored() Type {
	if t == Time {
		return String
	}
	return t
}

// Field is a declared attribute of a record.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Optional says that a record may lack the field, and is then left out of
	// the indexes and copies that are keyed by it.
	Optional bool `json:"optional,omitempty"`
	// Was lists the field's earlier names, oldest first.
	Was []string `json:"was,omitempty"`
	// Alias is an earlier name that is still written, until a contract step.
	Alias string `json:"alias,omitempty"`
	// Pending (routed) says that the value is still read from Alias.
	Pending bool `json:"pending,omitempty"`
	// Format is the spelling or unit that the field's tag asks for, such as "unixmilli".
	Format Spelling `json:"spelling,omitempty"`
}

// Spelling is the option of a field's tag that says how its values are stored, such as "millis"
// or "unixnano". It is "tagged" for a field whose json tag or MarshalText method Keyshift
// honours. A field that was frozen without that is still stored as the SDK stores it.
type Spelling = values.Format

// Field returns the field that has, or once had, this name; or nil.
func (e *Entity) Field(name string) *Field {
	if f := find(e.Fields, func(f *Field) bool { return f.Name == name }); f != nil {
		return f
	}
	return find(e.Fields, func(f *Field) bool { return slices.Contains(f.Was, name) })
}

// Layouts returns the layout, the shadow if any, and the dormant layouts.
func (e *Entity) Layouts() []*Layout {
	all := []*Layout{&e.Layout}
	if e.Shadow != nil {
		all = append(all, e.Shadow)
	}
	for i := range e.Dormant {
		all = append(all, &e.Dormant[i])
	}
	return all
}

// Attribute returns the name that the field's value is read from.
func (f *Field) Attribute() string {
	if f.Pending {
		return f.Alias
	}
	return f.Name
}

// Expired reports whether the record's time to live has passed, so that DynamoDB may
// delete it at any moment. Like DynamoDB, it ignores a time that is over five years old.
func (e *Entity) Expired(record Item, now time.Time) bool {
	at := ddb.Float(record[e.Expiry])
	return at != 0 && at <= float64(now.Unix()) && at > float64(now.AddDate(-5, 0, 0).Unix())
}
