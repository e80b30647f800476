package load

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/values"
)

func unreadable(err error) design.Finding {
	if found, ok := errors.AsType[design.Findings](err); ok {
		return found[0]
	}
	if errors.Is(err, itemfile.ErrIncomplete) {
		return design.Finding{Code: "dump-incomplete", Message: errors.Unwrap(err).Error(), Fix: "dump the stage again, check that the command exits 0, and load the new file"}
	}
	if fault, ok := errors.AsType[*itemfile.Error](err); ok {
		err = fault.Err
	}
	return design.Finding{Code: "input-invalid", Message: err.Error(), Fix: "correct the input, and load it again"}
}

func foreignTable(name string, known []string) design.Finding {
	return design.Finding{
		Code: "table-unknown", Message: fmt.Sprintf("the input is for the table %q, which the history does not have", name),
		Fix: "if its items belong here, pass --table with one of " + strings.Join(known, ", "),
	}
}

func unknownEntity(id string, known []*entity) *design.ItemError {
	return &design.ItemError{
		Code: codec.CodeItemUnknown, Message: fmt.Sprintf("the record names the entity %.80q, and the model has only %s", id, names(known)),
		Fix: "correct the input, and load it again",
	}
}

func notServed(entity string) design.Finding {
	return design.Finding{
		Code: "entity-not-live", Message: fmt.Sprintf("the item is a %.80s, which the stage does not serve", entity),
		Fix: "load it into a stage at a step that has the entity, and run `up` from there",
	}
}

func repeated(earlier *sighting, keys []design.ItemKey) design.Finding {
	content := "other attributes"
	if earlier.equal {
		content = "the same attributes"
	}
	return design.Finding{
		Code: "key-repeated", Keys: keys,
		Message: fmt.Sprintf("the item has the key of the one at %s, with %s, and was not written", earlier.place, content),
		Fix:     "keep one of the two, and load the input again",
	}
}

// refusal explains why an item was not written. e is nil if its entity is not known.
func (l *loader) refusal(e *entity, item design.Item, err error) design.Finding {
	keys := l.keys(e, item)
	if fault, ok := errors.AsType[*design.ItemError](err); ok {
		f := fault.Finding(keys...)
		if f.Code == codec.CodeKeyMissing || f.Code == codec.CodeItemUnknown {
			l.explainKey(&f, e, item)
		}
		return f
	}
	if errors.Is(err, engine.ErrTaken) {
		return design.Finding{Code: "key-taken", Keys: keys, Message: err.Error(), Fix: "change or remove one of the two records, and load the input again"}
	}
	return design.Finding{Code: "write-refused", Keys: keys, Message: err.Error(), Fix: "fix the cause, and load the input again"}
}

// explainKey adds to a finding where an item has a key field that it seems to lack.
func (l *loader) explainKey(f *design.Finding, e *entity, item design.Item) {
	entities := l.catalog.entities
	if e != nil {
		entities = []*entity{e}
	}
	for _, e := range entities {
		for _, field := range e.versions[0].form.Layout.Key {
			resembles := func(name string) bool { return values.Resembles(name, field) }
			for _, name := range slices.Sorted(maps.Keys(item)) {
				inner, _ := item[name].(*types.AttributeValueMemberM)
				switch {
				case item[field] != nil:
				case resembles(name):
					f.Message += fmt.Sprintf("; it has %.80q, and names must match %q exactly", name, field)
					f.Fix = "rename the attributes as the entity's struct stores them, and load the input again"
					return
				case inner != nil && slices.ContainsFunc(slices.Collect(maps.Keys(inner.Value)), resembles):
					f.Message += fmt.Sprintf("; the record seems to be wrapped in %.80q", name)
					f.Fix = "save the records without the wrapper, and load the input again"
					return
				}
			}
		}
	}
}

// keys names a record by its key fields, which is how the user can find it in the input.
func (l *loader) keys(e *entity, record design.Item) []design.ItemKey {
	if e == nil || e.routed == nil {
		return nil
	}
	key := e.declared.Key(record)
	// An oversized key would flood the output, and the finding has the item's place anyway.
	if len(key) == 0 || ddb.ItemSize(key) > 2*ddb.MaxPartitionKeySize {
		return nil
	}
	return []design.ItemKey{design.NewItemKey(l.Stage.TableName(e.routed.Forms[0].Table), key)}
}
