package load

import (
	"errors"
	"fmt"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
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

func unknownEntity(id string, known []*entity) *codec.ItemError {
	return &codec.ItemError{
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
	if fault, ok := errors.AsType[*codec.ItemError](err); ok {
		return fault.Finding(keys...)
	}
	if errors.Is(err, engine.ErrTaken) {
		return design.Finding{Code: "key-taken", Keys: keys, Message: err.Error(), Fix: "change or remove one of the two records, and load the input again"}
	}
	return design.Finding{Code: "write-refused", Keys: keys, Message: err.Error(), Fix: "fix the cause, and load the input again"}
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
