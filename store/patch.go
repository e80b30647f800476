package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// Edit is one change of a patch, from [Set], [Remove], [Increment], [Append], [AddToSet] or
// [DeleteFromSet], or a condition on the patch, from [If]. Fields go by their stored names.
// A value that the field's Go type cannot hold gives [ErrInvalid], before any request.
type Edit struct {
	resolve   func(*entity) (engine.Edit, error)
	condition Condition
}

// If makes a patch happen only if the conditions hold.
func If(conditions ...Condition) Edit { return Edit{condition: And(conditions...)} }

// Set gives a field a value, which is stored as a put would store it.
func Set[V any](field string, v V) Edit {
	return edit(field, engine.SetTo, func(f *design.StructField) (types.AttributeValue, error) {
		return asField(f, reflect.ValueOf(&v).Elem())
	})
}

// Remove takes a field out of the record. It then reads as zero.
func Remove(field string) Edit {
	return edit(field, engine.SetTo, func(*design.StructField) (types.AttributeValue, error) { return nil, nil })
}

// Number is the types of an amount.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Increment adds to a number field, of which an absent one counts as zero. The amount may be negative.
func Increment[N Number](field string, amount N) Edit {
	return Edit{resolve: func(*entity) (engine.Edit, error) {
		var text string
		switch v := reflect.ValueOf(amount); {
		case v.CanInt():
			text = strconv.FormatInt(v.Int(), 10)
		case v.CanUint():
			text = strconv.FormatUint(v.Uint(), 10)
		default:
			text = strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
		}
		if _, err := ddb.ParseNumber(text); err != nil {
			return engine.Edit{}, fmt.Errorf("%w: DynamoDB cannot add that amount to %q", ErrInvalid, field)
		}
		return engine.Edit{Field: field, Op: engine.Increase, Value: &types.AttributeValueMemberN{Value: text}}, nil
	}}
}

// Append adds elements at the end of a list.
func Append[V any](field string, first V, more ...V) Edit {
	return editMembers(field, engine.Append, append([]V{first}, more...))
}

// AddToSet adds members to a field that is stored as a set.
func AddToSet[V any](field string, first V, more ...V) Edit {
	return editMembers(field, engine.AddMembers, append([]V{first}, more...))
}

// DeleteFromSet takes members out of a field that is stored as a set. It ignores those that are not there.
func DeleteFromSet[V any](field string, first V, more ...V) Edit {
	return editMembers(field, engine.DeleteMembers, append([]V{first}, more...))
}

func edit(field string, op engine.EditOp, value func(*design.StructField) (types.AttributeValue, error)) Edit {
	return Edit{resolve: func(e *entity) (engine.Edit, error) {
		f := e.info.GoField(field)
		if f == nil {
			return engine.Edit{}, fmt.Errorf("%w: %q is no stored name of a field of %s", ErrInvalid, field, e.ID())
		}
		v, err := value(f)
		if err != nil {
			return engine.Edit{}, fmt.Errorf("%w: the patch cannot change %q, which is a %s: %w", ErrInvalid, field, f.Go.Type, err)
		}
		return engine.Edit{Field: field, Op: op, Value: v}, nil
	}}
}

func editMembers[V any](field string, op engine.EditOp, members []V) Edit {
	return edit(field, op, func(f *design.StructField) (types.AttributeValue, error) {
		kind := f.Encoding.Written()
		if op == engine.Append && kind != "L" || op != engine.Append && !slices.Contains([]string{"SS", "NS", "BS"}, kind) {
			return nil, fmt.Errorf("Append is for a list, AddToSet and DeleteFromSet for a set, and it is stored as %q", kind)
		}
		list := make([]types.AttributeValue, len(members))
		for i := range members {
			var err error
			encoding := f.Encoding.Member(reflect.TypeFor[V]())
			if list[i], _, err = encoding.Operand(reflect.ValueOf(&members[i]).Elem()); err != nil {
				return nil, err
			}
			if op != engine.Append && ddb.TypeOf(list[i]) != kind[:1] {
				return nil, errors.New("a member has another type than the set's")
			}
			list[i] = cmp.Or[types.AttributeValue](list[i], &types.AttributeValueMemberNULL{Value: true})
		}
		if op == engine.Append {
			return respelled(f, &types.AttributeValueMemberL{Value: list})
		}
		return respelled(f, ddb.SetOf(list))
	})
}

// asField returns the attribute of a field that is given a value, or nil if that is left out.
func asField(f *design.StructField, v reflect.Value) (types.AttributeValue, error) {
	if v.Kind() == reflect.Interface && f.Go.Type.Kind() != reflect.Interface {
		if v = v.Elem(); !v.IsValid() {
			v = reflect.Zero(f.Go.Type)
		}
	}
	if v.Type() == f.Go.Type {
		return f.Encoding.Encode(v)
	}
	if v.Type().AssignableTo(f.Go.Type) {
		own := reflect.New(f.Go.Type).Elem()
		own.Set(v)
		return f.Encoding.Encode(own)
	}
	encoding := f.Encoding.Holding(v.Type())
	stored, _, err := encoding.Operand(v)
	if err != nil || stored == nil {
		return nil, err
	}
	return respelled(f, stored)
}

// respelled returns an attribute as the field's own Go type would store it, and refuses one that the type cannot hold.
func respelled(f *design.StructField, stored types.AttributeValue) (types.AttributeValue, error) {
	own, err := f.Encoding.Decode(stored)
	if err != nil {
		return nil, errors.New("the value does not fit that type")
	}
	return f.Encoding.Encode(own)
}

func resolveEdits(e *entity, edits []Edit) ([]engine.Edit, error) {
	all := make([]engine.Edit, 0, len(edits))
	for _, one := range edits {
		if one.resolve == nil {
			continue
		}
		resolved, err := one.resolve(e)
		if err != nil {
			return nil, err
		}
		all = append(all, resolved)
	}
	return all, nil
}

// Patch changes some fields of a record that exists. In a transaction or a batch it takes effect exactly once.
func Patch[T, K any](e *ap.Entity[T, K], key K, edits ...Edit) Op {
	var conditions []Condition
	for _, one := range edits {
		if one.condition.resolve != nil {
			conditions = append(conditions, one.condition)
		}
	}
	op := newOp(e, engine.Patch, &key, conditions)
	op.edits = slices.Clone(edits)
	return op
}

// Patch changes some fields of a record, and returns the record as it then is. It gives
// [ErrNotFound] if there is none. It raises the version and sets the update time.
//
// It is one UpdateItem, with no read, and also changes the index keys and computed fields that
// follow from the key and the new values. It reads first, and is then a transaction, if the
// record has copies or is being migrated, if it changes the key, or if an index key would need
// a field that it does not set.
//
// A plain UpdateItem that gets no answer is not sent again, and gives [ErrUnknownOutcome].
// [TransactAll] rules that out, at the cost of a read and twice the write units.
func (r Records[T, K]) Patch(ctx context.Context, key K, edits ...Edit) (T, error) {
	op := Patch(r.entity, key, edits...)
	op.write.Returns = true
	return r.returning(ctx, op)
}

// Increment adds to a counter, and returns the sum. If there is no record, it creates one with
// only its key and the counter set. Otherwise it is sent as [Records.Patch] is, so increments of
// one record do not conflict with each other, however many there are.
func (r Records[T, K]) Increment(ctx context.Context, key K, field string, amount int64) (sum int64, _ error) {
	op := Patch(r.entity, key, Increment(field, amount))
	op.write.Returns = true
	op.blank = func(e *entity, key design.Item) (design.Item, error) {
		if r, ok := e.ranges[field]; !ok || r.Least == nil {
			return nil, fmt.Errorf("%w: %q is no stored name of an integer field of %s", ErrInvalid, field, e.ID())
		}
		v, err := decoded[T](e, key)
		if err != nil {
			return nil, err
		}
		return e.encode(reflect.ValueOf(&v).Elem())
	}
	op.done = func(_ *entity, record design.Item) (err error) {
		v, _ := design.ValueOf(record[field])
		sum, err = strconv.ParseInt(v.Text, 10, 64)
		return err
	}
	err := r.db.write(ctx, op)
	return sum, err
}
