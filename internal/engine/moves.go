package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// A rewrite or a purge knows each record by its origin: the place that it had when the step began.
// A place is a hash of a primary key. While the step is open, the transaction that moves a record
// of its entity also writes notes in the ledger, so that the step can follow the record.
//
//	pk                sk           says
//	moves#at#RUN#X    a place      the origin of the record there. With none, a record there is new
//	moves#of#RUN#X    an origin    the key that its record was last moved to
//	moves#at#RUN#0    0            that there may be notes. It is stored before the first
//
// X is the first digit of sk. With no note, a record's place is its origin.

// Notes names the notes of one run of a data step.
type Notes int64

// ErrMoved says that a record was moved while [Engine.TransactWith] worked on it. Nothing was written.
var ErrMoved = errors.New("the application keeps moving the record to other keys")

// Place returns the place of a record of an entity. Places are stored, so it must never change.
func Place(e *codec.EntityCodec, record design.Item) string {
	key, _ := e.Forms[0].Key(record) // A record that makes no key is at no place that a store can move.
	return placeOf(codec.Placed{Form: e.Forms[0], Item: key})
}

func placeOf(p codec.Placed) string {
	sum := sha256.Sum256(p.Form.Table.AppendKey(nil, p.Item))
	return fmt.Sprintf("%x", sum[:16])
}

func (n Notes) key(kind, sort string) design.Item {
	return design.Item{"pk": textValue(n.partition(kind, sort[0])), "sk": textValue(sort)}
}

func (n Notes) partition(kind string, digit byte) string {
	return fmt.Sprintf("moves#%s#%d#%c", kind, n, digit)
}

// Partitions returns the ledger's partitions that hold the notes about places, and those about origins.
func (n Notes) Partitions() (places, origins []string) {
	for _, digit := range []byte("0123456789abcdef") {
		places, origins = append(places, n.partition("at", digit)), append(origins, n.partition("of", digit))
	}
	return places, origins
}

func (n Notes) flag() design.Item { return n.key("at", "0") }

func textValue(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func textIn(item design.Item, name string) string {
	value, _ := design.ValueOf(item[name])
	return value.Text
}

// note is a key of the ledger, with the item that was read there, if any.
type note struct{ key, item design.Item }

// origin returns that of the record at the note's place. It is empty if the record is new.
func (n note) origin() string {
	if n.item == nil {
		return textIn(n.key, "sk")
	}
	return textIn(n.item, "origin")
}

func (a *attempt) ledgerTable() *design.Table { return design.LedgerTable(a.view.Codec.Design.Model) }

func (a *attempt) readNotes(ctx context.Context, keys []design.Item) ([]note, error) {
	form, placed := &codec.Form{Table: a.ledgerTable()}, make([]codec.Placed, len(keys))
	for i, key := range keys {
		placed[i] = codec.Placed{Form: form, Item: key}
	}
	items, err := a.batchGet(ctx, placed, true)
	if err != nil {
		return nil, fmt.Errorf("read the notes of a data step from the ledger %s: %w", *a.tableName(form.Table), err)
	}
	notes := make([]note, len(keys))
	for i, p := range placed {
		notes[i] = note{p.Item, items[addressOf(p)]}
	}
	return notes, nil
}

// asRead returns the test that a note has not changed.
func (a *attempt) asRead(n note) Extra {
	return Extra{Table: *a.tableName(a.ledgerTable()), Key: n.key, note: true, If: func(b *expr.Builder) expr.Expr { return b.Is("nonce", n.item["nonce"]) }}
}

func (a *attempt) putNote(key, says design.Item) Extra {
	item := design.Item{"format": number(1), "nonce": textValue(rand.Text())}
	maps.Copy(item, key)
	maps.Copy(item, says)
	return Extra{Table: *a.tableName(a.ledgerTable()), Key: key, note: true, Put: item}
}

// moves reports whether the change gives a stored record another key.
func (c *change) moves() bool {
	return c.writes && c.old != nil && c.now != nil && !c.expired && addressOf(c.at) != addressOf(c.items[0])
}

// noteMoves returns the notes that the changes need, if a data step is following their records.
func (a *attempt) noteMoves(ctx context.Context, changes []*change) ([]Extra, error) {
	n := Notes(a.view.Tracked)
	if open := a.view.Open; n == 0 || open == nil || open.Began != a.view.Tracked {
		return nil, nil
	}
	changes = slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return c.ID != a.view.TrackedEntity || !c.moves() })
	if len(changes) == 0 {
		return nil, nil
	}
	keys := []design.Item{n.flag()}
	for _, c := range changes {
		keys = append(keys, n.key("at", placeOf(c.at)))
	}
	read, err := a.readNotes(ctx, keys)
	if err == nil && read[0].item == nil {
		flag := a.putNote(n.flag(), nil)
		_, err = a.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &flag.Table, Item: flag.Put}, a.fence.Option)
	}
	if err != nil {
		return nil, fmt.Errorf("change a key of %s while step %d is open, which needs BatchGetItem and PutItem on the ledger's partitions moves#*, as the latest grants allow: %w",
			a.view.TrackedEntity, a.view.Open.Step, err)
	}
	// A record may arrive where another leaves, so the notes of arrivals come last.
	var leaving, arriving []Extra
	for i, c := range changes {
		from := read[i+1]
		leaving = append(leaving, a.asRead(from), a.putNote(from.key, nil))
		arriving = append(arriving, a.putNote(n.key("at", placeOf(c.items[0])), design.Item{"origin": textValue(from.origin())}))
		if from.origin() != "" {
			key := Declare(c.lookup.Entity).Key(c.now)
			arriving = append(arriving, a.putNote(n.key("of", from.origin()), design.Item{"key": &types.AttributeValueMemberM{Value: key}}))
		}
	}
	return append(leaving, arriving...), nil
}

// movedUnseen reports whether a move may have landed after a data step had begun to list, with no
// note. The step waits for every lease on the route before its own, and not for late requests.
func (a *attempt) movedUnseen(ctx context.Context, changes []*change) (bool, error) {
	if a.view.Leased() || !slices.ContainsFunc(changes, (*change).moves) {
		return false, nil
	}
	view, err := a.follower.View(ctx)
	return err == nil && view.Tracked != a.view.Tracked, err
}

// AnyMoved reports whether a record may have been moved during a run.
func (e *Engine) AnyMoved(ctx context.Context, n Notes) (moved bool, err error) {
	err = e.run(ctx, func(a *attempt) error {
		flag, err := a.getItem(ctx, codec.Placed{Form: &codec.Form{Table: a.ledgerTable()}, Item: n.flag()}, true)
		moved = flag != nil
		return err
	})
	return moved, err
}

// Whereabouts says where the record with an origin is.
type Whereabouts struct {
	Origin string
	// Key holds the fields of the record's key. It is nil if the record has gone, and another has had its place.
	Key design.Item
	// Tests holds the conditions under which that is so.
	Tests []Extra
}

// MovedTo returns what a note about an origin says. Key is nil if the item is nil.
func MovedTo(item design.Item) (w Whereabouts) {
	if key, ok := item["key"].(*types.AttributeValueMemberM); ok {
		w = Whereabouts{Origin: textIn(item, "sk"), Key: key.Value}
	}
	return w
}

// Follow returns where some records of an entity are, given where they were.
func (e *Engine) Follow(ctx context.Context, n Notes, entity string, were []Whereabouts) (are []Whereabouts, err error) {
	err = e.run(ctx, func(a *attempt) error {
		are = slices.Clone(were)
		keys := make([]design.Item, len(are))
		for i, w := range are {
			keys[i] = n.key("of", w.Origin)
		}
		origins, err := a.readNotes(ctx, keys)
		if err != nil {
			return err
		}
		for i, origin := range origins {
			if key := MovedTo(origin.item).Key; key != nil {
				are[i].Key = key
			}
			keys[i] = n.key("at", Place(a.view.Codec.Entity(entity), are[i].Key))
		}
		places, err := a.readNotes(ctx, keys)
		for i, place := range places {
			if are[i].Tests = []Extra{a.asRead(place)}; place.origin() != are[i].Origin {
				are[i].Key, are[i].Tests = nil, append(are[i].Tests, a.asRead(origins[i]))
			}
		}
		return err
	})
	return are, err
}
