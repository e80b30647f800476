package values

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// Fault says why a part of a type would not come back as it was written.
type Fault struct {
	// Path names the part by its Go fields, such as "Lines.Price".
	Path, Problem, Fix string
}

func (f Fault) String() string {
	if f.Path == "" {
		return "it " + f.Problem + ": " + f.Fix
	}
	return f.Path + " " + f.Problem + ": " + f.Fix
}

// Check returns the faults of a struct's fields, at any depth. Unexported fields of the
// struct itself are allowed, since their owner knows that they are not stored.
func (s Struct) Check() []Fault {
	c := checker{seen: map[*node]bool{}}
	if !s.node.marshals || !s.node.unmarshals {
		c.fields(s.node, "")
	}
	return c.faults
}

var checked sync.Map // of []Fault, by *node

// faults checks a type that appears in no declaration, such as that of a value in an
// interface.
func (n *node) faults() []Fault {
	found, ok := checked.Load(n)
	if !ok {
		c := checker{seen: map[*node]bool{}, writeOnly: true}
		c.node(n, "")
		found, _ = checked.LoadOrStore(n, c.faults)
	}
	return found.([]Fault)
}

type checker struct {
	seen   map[*node]bool
	faults []Fault
	// writeOnly says that the value is read back as plain maps, lists and scalars.
	writeOnly bool
}

// KeepOrDrop is the fix for fields that are [Withheld], and that items hold.
const KeepOrDrop = "give each a dynamodbav tag: with its Go name to go on storing it, or `dynamodbav:\"-\"` to stop"

const (
	leaveOut  = "tag the field `dynamodbav:\"-\"` if it need not be stored"
	marshalIt = "give the type MarshalText and UnmarshalText, or MarshalDynamoDBAttributeValue and UnmarshalDynamoDBAttributeValue; or " + leaveOut
)

func (c *checker) fault(path, fix, format string, args ...any) {
	c.faults = append(c.faults, Fault{path, fmt.Sprintf(format, args...), fix})
}

func (c *checker) node(n *node, path string) {
	if c.seen[n] || n.marshals && (n.unmarshals || c.writeOnly) {
		return
	}
	c.seen[n] = true
	defer delete(c.seen, n)
	switch {
	case n.marshals && !n.readsBack():
		c.fault(path, "give the type UnmarshalDynamoDBAttributeValue", "is a %s, which has a marshaler and no unmarshaler that would undo it", n.t)
	case n.class == classRefused:
		c.fault(path, leaveOut, "is a %s, which DynamoDB cannot store", n.t)
	case n.class == classAny && n.t.NumMethod() > 0 && !c.writeOnly:
		c.fault(path, "use a concrete type, or one with marshalers that record which type it is; or "+leaveOut, "is the interface %s, and no item says which type to read it as", n.t)
	case n.class == classMap && !storableKey(n.t.Key()):
		c.fault(path, "key it by strings, numbers, or a type with MarshalText and UnmarshalText", "is a map whose keys, of type %s, cannot be read back", n.t.Key())
	case n.class == classList && n.set != "" && !slices.Contains([]string{n.set, document}, n.elem().storedAs()):
		c.fault(path, "correct the option in its tag", "is tagged as a set of %s, and its members are stored as %s", n.set, n.elem().storedAs())
	case n.class == classPointer, n.class == classList, n.class == classMap:
		c.node(n.elem(), path)
	case n.class == classStruct:
		if names := Withheld(n.t); names != nil && n.native {
			c.fault(path, KeepOrDrop, "is stored as the SDK stores it, which includes its fields %q although they are tagged `json:\"-\"`", names)
		}
		if names := hiddenIn(n.t); names != nil && (!n.whole || len(n.fields()) == 0) {
			c.fault(path, marshalIt, "is a %s, whose unexported fields %q would be lost", n.t, names)
		}
		if path != "" {
			path += "."
		}
		c.fields(n, path)
	}
}

func (n *node) storedAs() string {
	if stored := n.shape().stored; stored != "time" {
		return stored
	}
	return "S"
}

// readsBack reports whether a type that has a marshaler but no unmarshaler survives a
// write and a read.
func (n *node) readsBack() bool {
	ok := !opaque(n.t) || n.class == classTime
	for _, v := range n.samples() {
		attempt(func() {
			stored, err := n.encode(v, walk{})
			if back := reflect.New(n.t).Elem(); err == nil && stored != nil {
				err = n.decode(stored, back, walk{})
				again, _ := n.encode(back, walk{})
				ok = ok && err == nil && (ddb.Absent(stored) || ddb.Equal(stored, again))
			}
		})
	}
	return ok
}

func storableKey(t reflect.Type) bool {
	if hasBoth(t, textTypes) {
		return true
	}
	_, err := keyName(reflect.Zero(t))
	return err == nil
}

// hiddenIn lists the unexported fields of a struct, and of those that it embeds.
func hiddenIn(t reflect.Type) (names []string) {
	stored := Of(t).Fields()
	for _, f := range reflect.VisibleFields(t) {
		parent := t
		if len(f.Index) > 1 {
			outer := t.FieldByIndex(f.Index[:len(f.Index)-1])
			inside := func(s Field) bool {
				return len(s.Go.Index) < len(f.Index) && slices.Equal(s.Go.Index, f.Index[:len(s.Go.Index)])
			}
			if parent = pointee(outer.Type); tagOf(t.Field(f.Index[0]), false).skipped || pointee(t.Field(f.Index[0]).Type).PkgPath() == "sync" || slices.ContainsFunc(stored, inside) {
				continue
			}
		}
		if hidden(parent, f) {
			names = append(names, f.Name)
		}
	}
	return names
}

func (c *checker) fields(n *node, path string) {
	fields := n.fields()
	for i := range fields {
		f := &fields[i]
		at := path + f.Go.Name
		switch tied := slices.IndexFunc(fields[:i], func(o Field) bool { return o.Name == f.Name }); {
		case tied >= 0 && path != "": // The declarations report it for a record.
			c.fault(at, "give each a dynamodbav name of its own", "is stored as %q, and so is %s", f.Name, fields[tied].Go.Name)
		case f.omitEmpty && f.nullEmpty:
			c.fault(at, "remove one", "has both omitempty and nullempty")
		case f.options.format != "" && !f.IsTime():
			c.fault(at, "remove the option, or use a time.Time", "has the option %s, and is a %s", f.options.format, f.Go.Type)
		case !settable(n.t, f.Go.Index):
			c.fault(at, "export the embedded type, or embed it without a pointer", "is behind an unexported embedded pointer, which a read cannot set")
		default:
			c.node(f.node, at)
		}
	}
	if n.t.Kind() != reflect.Struct || path != "" {
		return
	}
	// A struct that is embedded but exports no field must be there for its value, which would
	// be lost.
	for f := range n.t.Fields() {
		t := pointee(f.Type)
		used := slices.ContainsFunc(fields, func(o Field) bool { return o.Go.Index[0] == f.Index[0] })
		if f.Anonymous && !used && !tagOf(f, false).skipped && t.PkgPath() != "sync" && t != n.t && (f.IsExported() && opaque(t) || t.Kind() == reflect.Struct && whole(t)) {
			c.fault(f.Name, "give the field a name; and "+marshalIt, "is an embedded %s, of which nothing would be stored", t)
		}
	}
}

func settable(t reflect.Type, index []int) bool {
	for i := 1; i < len(index); i++ {
		if f := t.FieldByIndex(index[:i]); !f.IsExported() && f.Type.Kind() == reflect.Pointer {
			return false
		}
	}
	return true
}
