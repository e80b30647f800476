package accesspatterns

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// structFields returns the stored fields of a struct, and records at s each field that would not
// come back as it was written. A record, a view or a function's struct may have unexported fields
// with no tag. In any other struct such a field is a mistake. native is as for
// [values.Struct.Under].
func structFields(s *decl.Site, role string, t reflect.Type, native func(name string) bool) []design.StructField {
	if t.Kind() != reflect.Struct {
		s.Fault("declaration-invalid", fmt.Sprintf("has the %s type %s, which is not a struct", role, t), "use a struct with dynamodbav tags")
		return nil
	}
	encoding := values.Of(t).Under(native)
	for _, f := range encoding.Check() {
		s.Fault("field-unstorable", fmt.Sprintf("has the %s type %s, whose field %s %s", role, t, f.Path, f.Problem), f.Fix)
	}
	fields := design.FieldsOf(encoding.Fields()...)
	var ignored []string
	for _, f := range reflect.VisibleFields(t) {
		tag := f.Tag.Get("dynamodbav")
		if f.IsExported() || f.Anonymous || f.Name == "_" || tag == "-" || tag == "" && (role == "record" || role == "view" || strings.HasPrefix(role, "function")) {
			continue
		}
		if len(f.Index) == 1 || t.Field(f.Index[0]).Tag.Get("dynamodbav") == "" {
			ignored = append(ignored, f.Name)
		}
	}
	if ignored != nil {
		s.Fault("field-unexported", fmt.Sprintf("has the %s type %s, whose fields %q are not exported and would be ignored", role, t, ignored),
			"use a struct whose fields begin with a capital, and tag any others `dynamodbav:\"-\"`")
	}
	return fields
}

// checkEncoding refuses a use of a field that would give wrong results with no error, because of
// how the field is stored: an order on text that does not sort, or a condition on a zero that
// omitempty leaves out.
func (p *patternSpec) checkEncoding(m design.Member, f design.StructField) {
	kind := f.Go.Type.Kind()
	if f.Encoding.Marshals() {
		return
	}
	ordered := slices.Contains(decl.Order(p.Query, m), f.Name)
	if ordered && f.Encoding.Unsorted() {
		p.Fault("field-type", fmt.Sprintf("is ordered by %q, which is stored as text that does not sort as its values do: 10 would come before 2", f.Name), f.Encoding.SortFix())
	}
	given := slices.Contains(slices.Concat(decl.Alternatives(p.Query, m)...), f.Name)
	needsZero := kind == reflect.Bool && (ordered || given)
	for _, c := range m.When {
		switch {
		case c.Field != f.Name:
		case c.Equals != design.Value{}:
			needsZero = needsZero || c.Equals.Text == map[design.Type]string{design.Bool: "false", design.Number: "0"}[c.Equals.Type]
		case alwaysStored(f):
			p.Fault("condition-invalid", fmt.Sprintf("asks that %q is present, which it is in every %s", f.Name, m.Entity), "make the field a pointer, and leave it nil")
		}
	}
	if needsZero && omitsZero(f) {
		p.Fault("condition-invalid", fmt.Sprintf("needs the zero value of %q, which omitempty leaves out of a %s", f.Name, m.Entity), "remove omitempty, or make the field a pointer")
	}
}

// checkBounds refuses omitempty on a number or boolean in a range type, since a bound of zero
// would then be taken for no bound.
func (p *patternSpec) checkBounds(bounds []design.StructField) {
	for _, f := range bounds {
		if (f.Type == design.Number || f.Type == design.Bool) && omitsZero(f) {
			p.Fault("declaration-invalid", fmt.Sprintf("has omitempty on %q in its range type, so a bound of zero would be none", f.Name), "remove omitempty, or make the field a pointer")
		}
	}
}

func omitsZero(f design.StructField) bool {
	return f.Go.Type.Kind() != reflect.Pointer && f.Encoding.OmitsZero()
}

// alwaysStored reports whether even the field's zero value is stored. That is so for a struct such
// as time.Time, even with omitempty.
func alwaysStored(f design.StructField) bool {
	switch f.Go.Type.Kind() {
	case reflect.Slice, reflect.Map:
		return false
	case reflect.Struct, reflect.Array:
		return !f.Optional || f.Tagged("omitempty") && !f.Encoding.OmitsZero()
	default:
		return !f.Optional && !f.Tagged("nullempty")
	}
}

// sameEncoding records a fault at s unless the entity stores its field in the same way as given,
// which is a field of a key, parameter or other struct.
func (e *entitySpec) sameEncoding(s *decl.Site, field string, given design.StructField) {
	own := e.find(field)
	switch {
	case own == nil:
	case own.Type.Stored() != given.Type.Stored():
		s.Fault("field-type", fmt.Sprintf("takes %q as %s, but %s stores it as %s", field, given.Type, e.ID, own.Type), alike(own, given))
	case !own.Encoding.SpelledAs(given.Encoding):
		s.Fault("field-type", fmt.Sprintf("takes %q in another spelling or unit than %s stores it in", field, e.ID), alike(own, given))
	}
}

// alike returns the fix for two fields that are stored differently.
func alike(own *design.StructField, given design.StructField) string {
	if given.Format == values.Tagged && own.Format == "" && own.Go.Type == given.Go.Type {
		return fmt.Sprintf("tag it `dynamodbav:%q`", given.Name+",native")
	}
	return "give both the same Go type and dynamodbav options"
}

// checkPath refuses a name such as "address.city" that looks like a path into one of the entity's
// fields. It would be taken for an attribute with a dot in its name, which no record has.
func (e *entitySpec) checkPath(name string) {
	outer, _, dotted := strings.Cut(name, ".")
	if f := e.GoField(outer); dotted && f != nil && f.Type == design.Document && e.GoField(name) == nil {
		e.Fault("field-unknown", fmt.Sprintf("names %q, and a name cannot reach inside the field %q", name, outer), "name the whole field, or keep the value in a field of its own")
	}
}
