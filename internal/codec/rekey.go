package codec

import (
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
)

// Rekeying is what a change to some fields does to the index keys of an item that is not read.
type Rekeying struct {
	// Keys has the new value of each key attribute that changes, or nil to remove it.
	Keys design.Item
	// Needs lists attributes that the item must have, or Keys is wrong. They show that it is
	// in an index of whose key only a part changes.
	Needs []string
}

// Rekey works out the index keys that follow from new values of the changed fields. record
// holds those, and any other known fields: a known field that it lacks is absent. It returns
// false if that is not enough, or if the values make no valid keys.
func (f *Form) Rekey(record design.Item, known, changed []string) (r Rekeying, ok bool) {
	touches := func(fields []string) bool {
		return slices.ContainsFunc(fields, func(name string) bool { return slices.Contains(changed, name) })
	}
	knows := func(fields []string) bool {
		return !slices.ContainsFunc(fields, func(name string) bool { return !slices.Contains(known, name) })
	}
	hash, err := f.hash(record, f.sharded)
	r.Keys = design.Item{}
	for i := range f.paths {
		p := &f.paths[i]
		var conditions []string
		for _, c := range p.When {
			conditions = append(conditions, c.Field)
		}
		switch fields := slices.Concat(p.Fields(), conditions); {
		case !touches(fields):
			continue
		case i == 0, p.Pending, err != nil:
			return r, false
		case knows(fields):
			ok = f.rekeyWhole(&r, p, record, hash)
		case !touches(conditions):
			ok = rekeyPart(&r, p, record, hash, touches, knows)
		default:
			ok = false
		}
		if !ok {
			return r, false
		}
	}
	// The table's key never changes, and a field that is itself a key is set as a field.
	maps.DeleteFunc(r.Keys, func(name string, _ types.AttributeValue) bool {
		return f.Copy.Paths[0].Sets(name) || !slices.Contains(f.derived, name)
	})
	return r, true
}

// rekeyWhole puts the item in an index, or takes it out.
func (f *Form) rekeyWhole(r *Rekeying, p *pathMaker, record design.Item, hash uint64) bool {
	if holds, err := p.holds(record, false); holds || err != nil {
		return err == nil && p.write(r.Keys, record, hash) == nil
	}
	for _, key := range p.keys {
		if slices.ContainsFunc(f.paths[1:], func(other pathMaker) bool { return other.Path != p.Path && other.Sets(key.Attribute) }) {
			return false // The other index may still need it.
		}
		r.Keys[key.Attribute] = nil
	}
	return true
}

// rekeyPart changes some of the keys of an item that is in an index, and stays there.
func rekeyPart(r *Rekeying, p *pathMaker, record design.Item, hash uint64, touches, knows func([]string) bool) bool {
	for i := range p.keys {
		key := &p.keys[i]
		r.Needs = append(r.Needs, key.Attribute)
		fields := (&design.Path{Partition: []design.Template{key.Template}}).Fields()
		if !touches(fields) {
			continue
		}
		if !knows(fields) || slices.ContainsFunc(fields, func(name string) bool { return keySize(record[name]) == 0 }) {
			return false
		}
		v, err := key.make(record, hash)
		if err != nil || keySize(v) > keyLimit(i < len(p.Partition)) {
			return false
		}
		r.Keys[key.Attribute] = v
	}
	return true
}
