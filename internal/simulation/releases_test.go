package simulation_test

import (
	"cmp"
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/store"
)

// release is one build of the application.
type release interface {
	model() *ap.Model
	// do carries out a request, and returns the record that a get or an update saw.
	do(ctx context.Context, db *store.DB, r request) (game, error)
}

// typed keeps each game as one record of type T.
type typed[T, K any] struct {
	entity *ap.Entity[T, K]
	key    func(home, day string) K
	to     func(game) T
	from   func(T) game
}

func (t typed[T, K]) model() *ap.Model { return t.entity.Model() }

func (t typed[T, K]) do(ctx context.Context, db *store.DB, r request) (saw game, err error) {
	records, key := store.Of(db, t.entity), t.key(r.home, r.to.Day)
	switch r.verb {
	case put:
		err = records.Put(ctx, t.to(r.to))
	case create:
		err = records.Put(ctx, t.to(r.to), store.IfAbsent())
	case remove:
		err = records.Delete(ctx, key)
	case add:
		err = records.Add(ctx, key, "hits", 1)
	case update, promote:
		_, err = records.Update(ctx, key, func(read *T) error {
			saw = t.from(*read)
			*read = t.to(r.updated(saw))
			return nil
		})
	default:
		var read T
		read, err = records.Consistent().Get(ctx, key)
		saw = t.from(read)
	}
	return saw, err
}

// splitRelease keeps each game as a fixture and a visit, which it writes in one transaction.
type splitRelease struct {
	fixtures *ap.Entity[record, homeKey]
	visits   *ap.Entity[visit, visit]
}

func (s splitRelease) model() *ap.Model { return s.fixtures.Model() }

func (s splitRelease) do(ctx context.Context, db *store.DB, r request) (game, error) {
	fixtures, key := plainRelease(s.fixtures), homeKey{r.home, r.to.Day}
	if r.verb == get || r.verb == add || r.verb == promote {
		return fixtures.do(ctx, db, r)
	}
	for {
		was, err := fixtures.do(ctx, db, request{get, r.home, r.to})
		absent := errors.Is(err, store.ErrNotFound)
		switch {
		case err != nil && (!absent || r.verb == update):
			return game{}, err
		case absent && r.verb == remove:
			return game{}, nil
		case !absent && r.verb == create:
			return game{}, store.ErrConditionFailed
		}
		asRead, now := store.And(store.IfExists(), store.Matches(func(read record) bool { return read.game() == was })), r.to
		if absent {
			asRead = store.IfAbsent()
		}
		var ops []store.Op
		switch r.verb {
		case remove:
			ops, now = append(ops, store.Delete(s.fixtures, key, asRead)), game{}
		case update:
			ops = append(ops, store.Update(s.fixtures, key, func(read *record) error {
				*read = recordOf(r.updated(was))
				return nil
			}, asRead))
		default:
			ops = append(ops, store.Put(s.fixtures, recordOf(now), asRead))
		}
		if !absent && was.Away != now.Away {
			ops = append(ops, store.Delete(s.visits, visit{was.Away, was.Day}))
		}
		if r.verb != remove {
			ops = append(ops, store.Put(s.visits, visit{now.Away, now.Day}))
		}
		if err := db.Transact(ctx, ops...); !errors.Is(err, store.ErrConditionFailed) {
			return was, err
		}
	}
}

// writeDirectly is a foreign writer: it uses the old layout with the SDK alone.
func writeDirectly(ctx context.Context, client *dynamodb.Client, l layout, r request) (game, error) {
	it := l.items(r.to)[0]
	switch r.verb {
	case remove:
		_, err := client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &l.table, Key: primaryKey(it)})
		return game{}, err
	case put:
		_, err := client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &l.table, Item: it})
		return game{}, err
	case get:
		key := primaryKey(l.items(game{Home: r.home, Day: r.to.Day})[0])
		out, err := client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &l.table, Key: key, ConsistentRead: new(true)})
		if err != nil || out.Item == nil {
			return game{}, cmp.Or(err, store.ErrNotFound)
		}
		return declared(out.Item), nil
	default:
	}
	out, err := client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &l.table, Key: primaryKey(it), ReturnValues: types.ReturnValueAllOld,
		UpdateExpression: new("SET away = :a, city = :c, #s = :s"), ConditionExpression: new("attribute_exists(away)"),
		ExpressionAttributeNames: map[string]string{"#s": "serial"}, ExpressionAttributeValues: item{":a": it["away"], ":c": it["city"], ":s": it["serial"]},
	})
	if _, absent := errors.AsType[*types.ConditionalCheckFailedException](err); absent {
		return game{}, store.ErrNotFound
	} else if err != nil {
		return game{}, err
	}
	return declared(out.Attributes), nil
}

// declared returns an item's record as a release sees it.
func declared(it item) game {
	g := gameOf(it)
	g.Note = false
	return g
}
