package itemfile

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
)

// An object is a JSON object held in memory: an item, or a wrapper around one.
type object struct {
	text    []byte // Lacks the closing brace.
	members []member
}

// A member's value is text[start:end] of its object.
type member struct {
	name       string
	start, end int
}

func (o *object) add(name string, quoted []byte, appendValue func([]byte) ([]byte, error)) (err error) {
	if len(o.members) > 0 {
		o.text = append(o.text, ',')
	}
	o.text = append(append(o.text, quoted...), ':')
	start := len(o.text)
	o.text, err = appendValue(o.text)
	o.members = append(o.members, member{name, start, len(o.text)})
	return err
}

func (o *object) get(name string) []byte {
	if i := slices.IndexFunc(o.members, func(m member) bool { return m.name == name }); i >= 0 {
		return o.text[o.members[i].start:o.members[i].end]
	}
	return nil
}

// stranger returns the name of a member that may hold data. It skips the first member named payload.
func (o *object) stranger(payload string) (string, bool) {
	found := payload == ""
	for _, m := range o.members {
		if m.name == payload && !found {
			found = true
		} else if !isEnvelope(m.name, o.text[m.start:m.end]) {
			return m.name, true
		}
	}
	return "", false
}

// isEnvelope reports whether a member is one that AWS's tools put beside items.
func isEnvelope(name string, value []byte) bool {
	switch name {
	case "Count", "ScannedCount", "NextToken", "TableName", "ReturnConsumedCapacity", "ReturnItemCollectionMetrics":
		return value[0] != '{' // An object makes it an item's attribute of the same name.
	case "ConsumedCapacity", "LastEvaluatedKey", "ResponseMetadata", "$metadata":
		return true
	}
	return string(value) == "[]"
}

func (o *object) hasData() bool {
	_, found := o.stranger("")
	return found
}

// record completes a record with the item that the object is or wraps. An item may have an attribute named Item, so
// an object that does not work as a wrapper is tried as an item.
func (o *object) record(record Record, plain bool) (Record, error) {
	wrapped, wrapperErr := o.unwrap(record, false)
	if wrapped.Item != nil {
		return wrapped, nil
	}
	record, err := record.withItem(append(o.text, '}'), plain && wrapperErr == nil)
	switch {
	case err == nil || wrapperErr == nil:
		return record, err
	case plain:
		return o.unwrap(record, true)
	}
	return record, wrapperErr
}

// unwrap returns neither an item nor an error if the object is no known wrapper.
func (o *object) unwrap(record Record, plain bool) (_ Record, err error) {
	switch {
	case o.holdsOnly("Item") && o.get("Item")[0] == '{':
		if table := o.get("TableName"); table != nil && json.Unmarshal(table, &record.Table) != nil {
			return record, errors.New("TableName must be a string")
		}
		return record.withItem(o.get("Item"), plain)
	case o.holdsOnly("PutRequest"):
		request := o.get("PutRequest")
		text, ok := bytes.CutPrefix(request[:len(request)-1], []byte(`{"Item":`))
		if !ok || !bytes.HasSuffix(request, []byte("}")) {
			return record, errors.New(`a PutRequest must have the form {"Item": {...}}`)
		}
		return record.withItem(text, plain)
	case o.holdsOnly("DeleteRequest"):
		err = errors.New("a DeleteRequest holds no item to load: remove it, and send it with aws dynamodb batch-write-item")
	case o.holdsOnly("Count"):
		err = errors.New("the output has a Count but no Items: run the scan or query again without --select COUNT")
	case bytes.Contains(o.get("Metadata"), []byte("WriteTimestampMicros")):
		err = errIncremental
	}
	return record, err
}

func (o *object) holdsOnly(name string) bool {
	if o.get(name) == nil {
		return false
	}
	_, other := o.stranger(name)
	return !other
}
