package request

import "github.com/keyshift-dev/keyshift/internal/ddb"

// ConditionFailed returns the error of a write whose condition does not hold for this item, which may be nil.
func (w *Write) ConditionFailed(item ddb.Item) *ddb.Error {
	failed := ddb.Errorf("ConditionalCheckFailedException", "The conditional request failed")
	if w.ReturnOnFailure {
		failed.Item = item
	}
	return failed
}

// Apply returns what the write makes of an item, whatever its condition. Nil stands for no item.
func (w *Write) Apply(before ddb.Item) (ddb.Item, error) {
	switch {
	case w.Kind == Put:
		return w.Item, nil
	case w.Kind == Delete:
		return nil, nil
	case w.Kind == Check:
		return before, nil
	case before != nil:
		return w.Update.Apply(before)
	}
	after, err := w.Update.Apply(w.Item)
	if !w.Update.Creates() {
		after = nil
	}
	return after, err
}

// Returned returns the attributes that the write's ReturnValues asks for.
func (w *Write) Returned(before, after ddb.Item) ddb.Item {
	switch w.ReturnValues {
	case "ALL_OLD":
		return before
	case "ALL_NEW":
		return after
	case "UPDATED_OLD":
		return w.Update.Paths().Of(before)
	case "UPDATED_NEW":
		return w.Update.Paths().Of(after)
	}
	return nil
}
