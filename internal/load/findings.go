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

func leftOut(entity, attribute string) design.Finding {
	return design.Finding{
		Code: codec.CodeAttributeGone, Warning: true,
		Message: fmt.Sprintf("%q was left out, since a contract step removed it from %s", attribute, entity),
		Fix:     "to keep its values, give it another name in the input",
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

// refusal explains why an item, whose entity may be unknown, was not written.
func (l *loader) refusal(e *entity, item design.Item, err error) design.Finding {
	keys := l.keys(e, item)
	if fault, ok := errors.AsType[*codec.ItemError](err); ok {
		return fault.Finding(keys...)
	}
	if op, ok := errors.AsType[*engine.OpError](err); ok {
		err = op.Err
	}
	if errors.Is(err, engine.ErrTaken) {
		return design.Finding{Code: "key-taken", Keys: keys, Message: err.Error(), Fix: "change or remove one of the two records, and load the input again"}
	}
	return design.Finding{Code: "write-refused", Keys: keys, Message: err.Error(), Fix: "mend the cause, and load the input again"}
}

// keys names a record by those of its key fields that it has, as the input does.
func (l *loader) keys(e *entity, record design.Item) []design.ItemKey {
	if e == nil || e.routed == nil {
		return nil
	}
	key := e.declared.Key(record)
	// An oversized key is found by its place, and must not flood the output.
	if len(key) == 0 || ddb.ItemSize(key) > 2*ddb.MaxPartitionKeySize {
		return nil
	}
	return []design.ItemKey{design.NewItemKey(l.Stage.TableName(e.routed.Forms[0].Table), key)}
}
