package store

import (
	"fmt"
	"reflect"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// searching returns the search as the engine takes it.
func (r Results[T]) searching() (engine.Search, error) {
	if r.err == nil && r.pattern != nil {
		return r.search.Keyed(r.keying())
	}
	return r.search, r.err
}

func (r Results[T]) keying() engine.Keying {
	return engine.Keying{Through: r.pattern.Through, Backward: r.pattern.Backward, Bucket: r.pattern.Bucket}
}

// declaredFilters adds the filters that the pattern declares. With no parameters, it leaves
// out those that need one.
func (r Results[T]) declaredFilters(p *decl.Pattern, params reflect.Value) Results[T] {
	for _, f := range p.Filters {
		switch {
		case f.Param != nil && params.IsValid():
			v, err := params.FieldByIndexErr(f.Param.Go.Index)
			if err != nil {
				return Results[T]{err: fmt.Errorf("query %s: %w: it needs a value for %q", p.ID, ErrInvalid, f.Param.Name)}
			}
			r = r.filter(Equal(f.Field, v.Interface()))
		case f.Param != nil:
		case f.Equals != design.Value{}:
			r = r.filter(Condition{func(e *entity) (engine.Condition, error) {
				c, _, err := e.locate(f.Field)
				c.Operator, c.Value = engine.Equal, f.Equals.AttributeValue()
				return c, err
			}})
		default:
			r = r.filter(Has(f.Field))
		}
	}
	return r
}
