package accesspatterns

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// entityNote is an entity as it was declared.
type entityNote struct {
	origin
	table       *Table
	record, key reflect.Type
	options     []EntityOption
}

// entitySpec is an entity while its options are applied.
type entitySpec struct {
	decl.Entity
	partitionBy []string
	renames     [][2]string
	transforms  []design.Transform
	uniques     []unique
}

// resolve reads the declaration. frozen is the entity in the design that stores its records, or
// nil.
func (n *entityNote) resolve(frozen *design.Entity) *entitySpec {
	e := &entitySpec{Entity: decl.Entity{Site: n.site("entity"), Table: n.table.id}}
	e.Type, e.Load.Place = n.record, e.Place
	if frozen != nil {
		// Options need the fields, and the fields depend on the option Renamed. A first reading breaks the circle.
		e.KeepNative(n.resolve(nil).nativeIn(frozen))
	}
	e.GoFields = structFields(&e.Site, "record", n.record, e.Native)
	apply(e, n.options)
	e.keepFrozen(frozen)
	for i := range e.GoFields {
		f := &e.GoFields[i]
		f.Was = e.earlierNames(f.Name)
		e.Fields = append(e.Fields, f.Field)
	}
	for _, r := range e.renames {
		if e.checkPath(r[0]); !slices.ContainsFunc(e.Fields, func(f design.Field) bool { return slices.Contains(f.Was, r[0]) }) {
			e.Unknown(&e.Site, r[1])
		}
	}
	for _, f := range structFields(&e.Site, "key", n.key, e.Native) {
		e.Key = append(e.Key, f.Name)
		e.sameEncoding(&e.Site, f.Name, f)
	}
	for _, name := range slices.Concat(e.Dropped, slices.Sorted(maps.Keys(e.Marks))) {
		e.checkPath(name)
	}
	if e.Sensitive != nil && values.Of(n.record).Custom() {
		e.Fault("declaration-invalid", "has sensitive fields, and its own marshaler may store them under other names", "remove the struct's MarshalDynamoDBAttributeValue, or Sensitive")
	}
	e.partition()
	e.checkFills()
	return e
}

// earlierNames follows the renames back from a name, and returns the oldest first.
func (e *entitySpec) earlierNames(name string) []string {
	var was []string
	for range e.renames {
		i := slices.IndexFunc(e.renames, func(r [2]string) bool { return r[1] == name })
		if i < 0 {
			break
		}
		name = e.renames[i][0]
		was = slices.Insert(was, 0, name)
	}
	return was
}

// sensitiveNames returns every attribute that may hold a sensitive value: the marked fields, their
// earlier names, the Go names that records from before their json tags use, the old fields that they
// are converted from, and what keys derive from them.
func (e *entitySpec) sensitiveNames() (names []string) {
	for _, name := range e.Sensitive {
		f := e.GoField(name)
		names = append(append(names, name), f.Was...)
		if f.Encoding.Former != "" {
			names = append(names, f.Encoding.Former)
		}
		for _, fill := range e.Fills {
			if fill.Kind == design.Converted && slices.Contains(fill.Outputs, name) {
				names = append(names, fill.Inputs...)
			}
		}
	}
	for _, fill := range e.Fills {
		if codec.IsDerived(fill) && slices.Contains(names, fill.Inputs[0]) {
			names = append(names, fill.Name)
		}
	}
	return names
}

// partition puts the fields of PartitionBy first in the key.
func (e *entitySpec) partition() {
	if e.partitionBy == nil {
		e.Partition = min(1, len(e.Key))
		return
	}
	rest := slices.DeleteFunc(slices.Clone(e.Key), func(name string) bool { return slices.Contains(e.partitionBy, name) })
	if len(rest)+len(e.partitionBy) != len(e.Key) {
		e.Fault("declaration-invalid", fmt.Sprintf("is partitioned by %q, but its key is %q", e.partitionBy, e.Key), "give PartitionBy fields of the key, once each")
		return
	}
	e.Key, e.Partition = slices.Concat(e.partitionBy, rest), len(e.partitionBy)
}

// checkPinnedNames applies [entitySpec.checkPath] to the pinned key attributes that the entity
// would fill from a field of the same name.
func (e *entitySpec) checkPinnedNames(t *decl.Table) {
	for _, x := range append([]design.Index{{Partition: t.Key}}, t.Indexes...) {
		for _, a := range x.Keys() {
			if e.Templates[a.Name] == nil {
				e.checkPath(a.Name)
			}
		}
	}
}
