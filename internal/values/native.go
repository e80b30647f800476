package values

import (
	"reflect"
	"slices"
	"sync"
)

// The SDK ignores json tags and MarshalText, and stores a [][]byte as a set, which has
// no order. So did earlier releases. A design marks each field that this would change
// with the format [Tagged]. A field that was frozen without the mark goes on being
// stored natively, as the SDK stores it.

// Under returns the struct's encoding under a frozen design. frozen reports whether the
// design has a field of this name without the format [Tagged]; such a field is stored as
// the SDK stores it.
func (s Struct) Under(frozen func(name string) bool) Struct {
	if s.node.class != classStruct {
		return s
	}
	natives := nodeOf(s.node.t, options{native: true, whole: true}).fields()
	var fields []Field
	changed := false
	for _, f := range s.Fields() {
		// The SDK flattens an embedded struct that a json tag names.
		own := slices.DeleteFunc(slices.Clone(natives), func(o Field) bool {
			return len(o.Go.Index) < len(f.Go.Index) || !slices.Equal(o.Go.Index[:len(f.Go.Index)], f.Go.Index)
		})
		switch {
		case f.Format() != Tagged:
			fields = append(fields, f)
		case slices.ContainsFunc(own, func(o Field) bool { return frozen(o.Name) }):
			fields, changed = append(fields, own...), true
		case frozen(f.Name):
			fields, changed = append(fields, f.Native()), true
		default:
			fields = append(fields, f)
		}
	}
	if !changed {
		return s
	}
	n := *s.node
	n.fields = func() []Field { return fields }
	n.texts = sync.OnceValue(n.countTexts)
	return Struct{&n}
}

// differs reports whether the SDK would store the field in another way, at any depth.
func (f *Field) differs(seen map[*node]bool) bool {
	renamed := f.Name != f.Go.Name || f.Go.Anonymous
	return f.json && (renamed || f.omitEmpty || f.omitZero || f.options.quoted) || f.node.differs(seen)
}

// HoldsTagged reports whether the SDK would store the field's value in another way, whatever its name.
func (f *Field) HoldsTagged() bool { return f.node.differs(map[*node]bool{}) }

func (n *node) differs(seen map[*node]bool) bool {
	if seen[n] || n.native || n.marshals {
		return false
	}
	seen[n] = true
	switch n.class {
	case classText:
		return !needsText(n.t)
	case classPointer, classList, classMap:
		return n.t == blobsType && n.set == "" || n.elem().differs(seen)
	case classStruct:
		return Withheld(n.t) != nil || slices.ContainsFunc(n.fields(), func(f Field) bool { return f.differs(seen) })
	default:
		return false
	}
}

// Withheld returns the Go names of a struct's fields that only a tag `json:"-"`
// keeps from being stored. The SDK stores them.
func Withheld(t reflect.Type) (names []string) {
	for _, f := range nodeOf(t, options{native: true, whole: true}).fields() {
		if tag := tagOf(f.Go, false); tag.skipped {
			names = append(names, f.Name)
		}
	}
	return names
}
