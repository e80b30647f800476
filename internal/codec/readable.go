package codec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/keyshift-dev/keyshift/design"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// CheckItem is [CheckRecord] for an item of a form.
func CheckItem(ts design.Transforms, f *Form, item design.Item) error {
	if f.Dormant || f.Entity.Retired {
		return nil
	}
	record, err := f.View(item)
	if err != nil {
		return err
	}
	return cmp.Or(CheckRecord(ts, f.Entity, record), f.Entity.checkKept(record))
}

// CheckRecord returns an [*design.ItemError] unless a store would handle the record correctly:
// read it, write each value back with the same type, and look for it under the keys that
// it has. Without the entity's [design.Reader], it checks only the types and spellings in
// the design.
func CheckRecord(ts design.Transforms, e *EntityCodec, record design.Item) error {
	declared := ts.Declared(e.Entity)
	for i := range declared {
		if err := e.checkDeclared(&declared[i], record); err != nil {
			return err
		}
	}
	for i := range e.Fields {
		// What the struct has dropped matters only where a key needs it.
		if f := &e.Fields[i]; declared == nil || e.spelled[f.Name] && !slices.ContainsFunc(declared, f.SameAs) {
			if err := e.checkFrozen(f, record[f.Name]); err != nil {
				return err
			}
		}
	}
	return cmp.Or(e.checkStamps(record), e.checkExpiry(record))
}

func (e *EntityCodec) checkDeclared(own *design.StructField, record design.Item) error {
	name := own.Name
	for i := range e.Fields {
		if e.Fields[i].SameAs(*own) {
			name = e.Fields[i].Name
			break
		}
	}
	stored := record[name]
	if stored == nil {
		return e.checkCase(own, name, record)
	} else if ddb.Absent(stored) {
		return nil
	}
	v, err := own.Encoding.Decode(stored)
	if err != nil {
		message := fmt.Sprintf("%v the field %s of %s, whose Go type is %s", err, own.Go.Name, e.ID, own.Go.Type)
		if is, want := ddb.TypeOf(stored), own.Encoding.Written(); is != want && want != "" {
			message += fmt.Sprintf(": it is %s where a store writes %s", is, want)
		}
		return &design.ItemError{
			Code: CodeValueType, Field: name, Message: message,
			Fix: "correct the item; or, if it is right, the field's Go type, or its tag's name or options, such as stringset, sets or unixmilli",
		}
	}
	if own.Format.Coarser(stored) {
		return &design.ItemError{
			Code: CodeValueType, Field: name,
			Message: fmt.Sprintf("%q of %s is in a coarser unit than %s, so a store would read it as a time in 1970", name, e.ID, own.Format),
			Fix:     "correct the item; or, if it is right, the unit in the field's tag",
		}
	}
	if !e.spelled[name] {
		return nil
	}
	again, _, _ := own.Encoding.Operand(v) // One that cannot be written is in no key.
	return e.checkSpelling(name, record, again)
}

// checkCase refuses a record that has a field only under a name in another letter case.
// The SDK reads such an attribute. A store does not, and a put would drop it.
func (e *EntityCodec) checkCase(own *design.StructField, name string, record design.Item) error {
	for other := range record {
		if strings.EqualFold(other, name) && other != own.Encoding.Former && e.Field(other) == nil {
			return &design.ItemError{
				Code: CodeValueType, Field: name,
				Message: fmt.Sprintf("the item has %q, and the field %s of %s reads only %q", other, own.Go.Name, e.ID, name),
				Fix:     "correct the item, or the name in the field's tag; or, if they are two attributes, give each a field",
			}
		}
	}
	return nil
}

// checkStamps refuses a timestamp in another unit or spelling than a store would stamp.
func (e *EntityCodec) checkStamps(record design.Item) error {
	for _, name := range []string{e.Created, e.Updated} {
		f := e.Field(name)
		if v, _ := design.ValueOf(record[name]); f == nil || v.Text == "" {
			continue
		}
		if _, err := f.Format.Parse(record[name]); err != nil {
			return &design.ItemError{
				Code: CodeValueType, Field: name,
				Message: fmt.Sprintf("the timestamp %q of %s is in another unit or spelling than a store would give it", name, e.ID),
				Fix:     "make the field a time.Time, and give its dynamodbav tag the option that fits, such as unixmilli or layout=",
			}
		}
	}
	return nil
}

func (e *EntityCodec) checkFrozen(f *design.Field, stored types.AttributeValue) error {
	if ddb.Absent(stored) || f.Type == design.Document {
		return nil
	}
	err := checkType(f.Type, stored)
	if err == nil && (f.Type == design.Time || f.Format.OfTime()) {
		at, fault := f.Format.Parse(stored)
		if err = fault; err == nil && e.spelled[f.Name] {
			again, _ := f.Format.Spell(at, f.Type == design.Number)
			return e.checkSpelling(f.Name, design.Item{f.Name: stored}, again)
		}
	}
	if err != nil {
		return &design.ItemError{
			Code: CodeValueType, Field: f.Name, Message: fmt.Sprintf("%q of %s %v", f.Name, e.ID, err),
			Fix: "correct the item; or, if it is right, the field's Go type",
		}
	}
	return nil
}

// checkSpelling refuses a key field if a store that read it would write it back as a
// different value, again, and so make another key.
func (e *EntityCodec) checkSpelling(name string, record design.Item, again types.AttributeValue) error {
	stored := record[name]
	// The store's own stamps have milliseconds, unless they identify the record.
	stamp := (name == e.Created || name == e.Updated) && !slices.Contains(e.Layout.Key, name)
	if stamp || ddb.Equal(stored, again) || e.sameKeys(name, stored, again) {
		return nil
	}
	return &design.ItemError{
		Code: CodeKeySpelling, Field: name,
		Message: fmt.Sprintf("%q is part of a key, and a store would spell it otherwise than the item does, so it would miss this %s and store it twice", name, e.ID),
		Fix: "make the field a string; or give a time its spelling in the dynamodbav tag: millis for JavaScript's, or layout= and a layout of package time. " +
			"If only some items differ, correct those",
	}
}

// sameKeys reports whether two values of a field put the same text in every key.
func (e *EntityCodec) sameKeys(name string, a, b types.AttributeValue) bool {
	t := e.Field(name).Type
	for _, f := range e.Forms {
		for _, p := range f.paths {
			for _, key := range p.keys {
				if slices.ContainsFunc(key.Parts, func(p design.Part) bool {
					x, _ := PartText(p, t, a)
					y, ok := PartText(p, t, b)
					return p.Field == name && (!ok || x != y)
				}) {
					return false
				}
			}
		}
	}
	return true
}

const inSeconds = "give it epoch seconds, such as t.Unix(), or 0 for never"

// checkExpiry refuses a time in a smaller unit than seconds. DynamoDB would take it
// for one thousands of years ahead. The largest int64 is a usual way to say never.
func (e *EntityCodec) checkExpiry(record design.Item) error {
	const endOf9999, never = 253402300799, 1 << 63
	if at := ddb.Float(record[e.Expiry]); at <= endOf9999 || at >= never {
		return nil
	}
	return &design.ItemError{
		Code: CodeExpiryUnit, Field: e.Expiry,
		Message: fmt.Sprintf("the expiry %q is past the year 9999, as a time in milliseconds would be, and DynamoDB reads it as seconds", e.Expiry),
		Fix:     inSeconds,
	}
}

// CheckChange returns an [*design.ItemError] if a write brings in a value that a stored record
// may keep, but should not get: an expiry that is not in epoch seconds, or an empty string
// that would keep the record out of an index. A computed field may be empty, since the
// program cannot leave it out. was is nil for a new record.
func (e *EntityCodec) CheckChange(record, was design.Item) error {
	for _, name := range e.optionalKeys {
		if v := record[name]; v == nil || keySize(v) > 0 || ddb.Equal(v, was[name]) || e.Computes(name) {
			continue
		}
		// Any value will do, to learn whether some path wants the field.
		filled := maps.Clone(record)
		filled[name] = &types.AttributeValueMemberBOOL{}
		for _, f := range e.Forms {
			for i := range f.paths {
				listed, _ := f.paths[0].holds(filled, f.Primary)
				if holds, _ := f.paths[i].holds(filled, false); listed && holds && slices.Contains(f.paths[i].Fields(), name) {
					return keyError(CodeKeyEmpty, name, errEmpty)
				}
			}
		}
	}
	if e.Expiry == "" || ddb.Equal(record[e.Expiry], was[e.Expiry]) {
		return nil
	}
	if at := ddb.Float(record[e.Expiry]); at > 0 && at < 1e8 {
		return &design.ItemError{
			Code: CodeExpiryUnit, Field: e.Expiry,
			Message: fmt.Sprintf("the expiry %q is before 1973, as a duration would be, and DynamoDB ignores one that is over five years old", e.Expiry),
			Fix:     inSeconds,
		}
	}
	return e.checkExpiry(record)
}
