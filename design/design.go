// Package design holds what Keyshift freezes, and what every other package shares: the
// [Design] of a model's tables and keys, its [History] of steps, the [Stage] that it is
// deployed to with its [Capacity], the [Transform] functions that steps name, and the
// [Findings] that say what is wrong.
//
// A record is an entity's attributes, declared or not. An item is what a table holds: a
// record, plus the keys and constant attributes of one [Copy] of one [Layout].
//
// Start with design.go, and then read entity.go and layout.go. The package does no I/O
// beyond reading a history from an [io/fs.FS].
package design

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// Design is plain data that says where every entity of a model is stored.
//
// A frozen design is the one in a [Step]. A routed design is one that a stage's stores
// follow: during a migration it combines two frozen designs, so that stores can write
// both. Fields marked "routed" are set only there.
type Design struct {
	Model    string   `json:"model"`
	Tables   []Table  `json:"tables"`
	Entities []Entity `json:"entities"`
	// Regroupings lists the splits and merges whose two sides stores keep in step, until a contract step.
	Regroupings []Regrouping `json:"regroupings,omitempty"`
}

// Table returns the table with this name, or nil.
func (d *Design) Table(name string) *Table {
	return find(d.Tables, func(t *Table) bool { return t.Name == name })
}

// Entity returns the entity with this ID, or nil.
func (d *Design) Entity(id string) *Entity {
	return find(d.Entities, func(e *Entity) bool { return e.ID == id })
}

// Clone returns a copy that shares no memory with d.
func (d *Design) Clone() *Design {
	clone := *d
	unshare(reflect.ValueOf(&clone).Elem())
	return &clone
}

// unshare replaces everything that v refers to with a copy. An empty slice or map becomes
// nil, as in a design read from a file. The values of maps hold no references.
func unshare(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() { //nolint:modernize // Fields also builds each StructField, which is slow.
			unshare(v.Field(i))
		}
	case kind == reflect.Pointer && !v.IsNil():
		own := reflect.New(v.Type().Elem())
		own.Elem().Set(v.Elem())
		v.Set(own)
		unshare(own.Elem())
	case (kind == reflect.Slice || kind == reflect.Map) && v.Len() == 0:
		v.SetZero()
	case kind == reflect.Slice:
		own := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(own, v)
		v.Set(own)
		for i := range own.Len() {
			unshare(own.Index(i))
		}
	case kind == reflect.Map:
		own := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			own.SetMapIndex(key, value)
		}
		v.Set(own)
	}
}

// find returns a pointer into list, or nil.
func find[T any](list []T, match func(*T) bool) *T {
	for i := range list {
		if match(&list[i]) {
			return &list[i]
		}
	}
	return nil
}

// canonical returns the JSON that a checksum covers. Omit any new field of a frozen type
// when it is empty, or every stored checksum will change.
func canonical[T Design | Step](v *T) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("design: plain data does not encode: %v", err))
	}
	return text
}
