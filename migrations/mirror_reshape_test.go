package migrations_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

// A cart becomes a basket, and a line for each of its goods. An empty one is left out.

type (
	cart struct {
		ID    string `dynamodbav:"cartId"`
		User  string `dynamodbav:"user"`
		Goods string `dynamodbav:"goods"`
		Memo  string `dynamodbav:"memo,omitempty"`
	}
	cartKey struct {
		ID string `dynamodbav:"cartId"`
	}
	basket struct {
		User  string `dynamodbav:"user"`
		Goods string `dynamodbav:"goods"`
	}
	basketKey struct {
		User string `dynamodbav:"user"`
	}
	line struct {
		User string `dynamodbav:"user"`
		Good string `dynamodbav:"good"`
	}
	restoredCart struct {
		ID    string `dynamodbav:"cartId"`
		User  string `dynamodbav:"user"`
		Goods string `dynamodbav:"goods"`
	}
)

var splitCart = design.Reshape("split_cart", func(c cart) (records []design.Record, _ error) {
	for good := range strings.FieldsSeq(c.Goods) {
		records = append(records, design.Emit("line", line{c.User, good}))
	}
	if records != nil {
		records = append(records, design.Emit("basket", basket{c.User, c.Goods}))
	}
	return records, nil
})

var splitAndJoin = design.Invert(splitCart, "basket", func(b basket) (restoredCart, error) {
	return restoredCart{ID: b.User, User: b.User, Goods: b.Goods}, nil
})

func baskets(t design.Transform) (*ap.Model, *ap.Entity[basket, basketKey], *ap.Entity[line, line]) {
	model, table := declare(ap.Reshape(t, "cart", "basket", "line"))
	return model, ap.NewEntity[basket, basketKey](table, "basket", ap.Template("pk", "B#{user}"), ap.Template("sk", "BASKET")),
		ap.NewEntity[line, line](table, "line", ap.Template("pk", "B#{user}"), ap.Template("sk", "L#{good}"))
}

// reshapeWorld is at step 1. Step 2 reshapes, and step 3 contracts.
func reshapeWorld(t *testing.T, f design.Transform) *world {
	first, table := declare()
	ap.NewEntity[cart, cartKey](table, "cart", ap.Template("pk", "C#{cartId}"), ap.Template("sk", "CART"))
	model, _, _ := baskets(f)
	h := next(t, model, next(t, first, nil, ap.NextOptions{}), ap.NextOptions{})
	w := newWorld(t, next(t, model, h, ap.NextOptions{Contract: true}))
	w.config.Transforms = model.Transforms()
	w.up(1)
	w.giveStream(appTable)
	return w
}

func cartOf(id, user, goods string) item {
	return item{"pk": str("C#" + id), "sk": str("CART"), "cartId": str(id), "user": str(user), "goods": str(goods), "memo": str("m"), "extra": num(1)}
}

// split is the oracle.
func split(carts ...item) (all []item) {
	for _, c := range carts {
		base := item{"pk": str("B#" + textOf(c["user"])), "user": c["user"], "extra": c["extra"], codec.OwnerAttribute: &types.AttributeValueMemberM{Value: primaryKey(c)}}
		for good := range strings.FieldsSeq(textOf(c["goods"])) {
			all = append(all, with(base, item{"sk": str("L#" + good), "good": str(good)}))
		}
		if textOf(c["goods"]) != "" {
			all = append(all, with(base, item{"sk": str("BASKET"), "goods": c["goods"]}))
		}
	}
	return all
}

func TestAReshapeFromPlanToContract(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := reshapeWorld(t, splitCart)
		carts := []item{cartOf("c1", "ann", "pen ink"), cartOf("c2", "bo", ""), cartOf("c3", "cy", "pad")}
		w.put(appTable, carts...)
		p, err := w.plan(migrations.PlanOptions{Rehearse: true})
		w.ok(err)
		if s := p.Steps[0]; s.Kind != migrations.KindMirror || s.Rehearsal.Records != 3 || s.Rehearsal.Written != 5 {
			t.Errorf("planned %+v, %+v", s, s.Rehearsal)
		}
		w.refused(w.tryUp(migrations.UpOptions{}, func(c *migrations.Config) { c.Transforms = nil }), "transform-missing")
		w.ready()
		w.ok(w.abort())
		w.holds(appTable, carts)

		w.ready()
		carts[0], carts[1] = cartOf("c1", "ann", "ink nib"), cartOf("c2", "bo", "pen")
		w.put(appTable, carts...)
		w.ok(w.cutover(closing))
		w.holds(appTable, append(split(carts...), carts...))
		w.ok(w.verify())
		w.refused(w.cutover(stoppedBack), "no-way-back")
		w.up(0)
		w.holds(appTable, split(carts...))
	})
}

func TestAReshapeGoesBackByItsInverse(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := reshapeWorld(t, splitAndJoin)
		ann, empty := cartOf("ann", "ann", "pen"), cartOf("bo", "bo", "")
		w.put(appTable, ann, empty, cartOf("cy", "cy", "pad"))
		w.ready()
		w.ok(w.cutover(stopped))

		model, basketEntity, lineEntity := baskets(splitAndJoin)
		db := w.open(model)
		all, lines := store.Of(db, basketEntity), store.Of(db, lineEntity)
		w.ok(all.Delete(t.Context(), basketKey{"cy"}))
		w.ok(lines.Delete(t.Context(), line{"cy", "pad"}))
		w.ok(lines.Put(t.Context(), line{"ann", "ink"}))
		w.refused(w.cutover(stoppedBack), "way-back-lossy", "item-extra")

		w.put(appTable, split(cartOf("ann", "ann", "pen ink"))...)
		w.ok(w.cutover(stoppedBack))
		ann = with(ann, item{"goods": str("pen ink")})
		w.holds(appTable, append(split(ann), ann, empty))
	})
}

func TestALateWriteIsNotTakenForALossOnTheWayBack(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		w := reshapeWorld(t, splitAndJoin)
		w.put(appTable, cartOf("ann", "ann", "pen"))
		w.ready()
		w.ok(w.cutover(stopped))
		w.waiting(w.cutover(migrations.CutoverOptions{Back: true}), migrations.AwaitCutover)

		// The proof has ended when the switch enables the stream again.
		late := cartOf("bo", "bo", "ink")
		enabling := faults.Match{Op: "UpdateTable", Times: 1, When: func(r faults.Request) bool { return r.Contains(`"StreamEnabled":true`) }}
		w.proxy.On(enabling, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			w.put(appTable, split(late)...)
			return next(r)
		}))
		w.refused(w.cutover(migrations.CutoverOptions{Back: true, WritersStopped: true, CloseStream: true}), "writers-active")

		w.ok(w.cutover(stoppedBack))
		carts := []item{cartOf("ann", "ann", "pen"), with(late, item{"memo": nil})}
		w.holds(appTable, append(split(carts...), carts...))
	})
}

func TestAReshapeIsCheckedAsItRuns(t *testing.T) {
	emulatortest.Simulate(t, func(t *testing.T) {
		var calls atomic.Int64
		w := reshapeWorld(t, design.Reshape("split_cart", func(c cart) ([]design.Record, error) {
			one := design.Emit("basket", basket{c.User, c.Goods})
			switch c.Goods {
			case "twice":
				return []design.Record{one, one}, nil
			case "impure":
				return []design.Record{design.Emit("line", line{c.User, textOf(num(calls.Add(1)))})}, nil
			}
			return []design.Record{design.Emit("cart", c)}, nil
		}))
		carts := []item{cartOf("c1", "ann", "twice"), cartOf("c2", "bo", "impure"), cartOf("c3", "cy", "other")}
		w.put(appTable, carts...)
		w.refused(w.tryUp(migrations.UpOptions{}), "outputs-collide", "transform-impure", "transform-failed")
		// No stream record says that the function is mended.
		w.config.Transforms = design.Transforms{splitCart}
		w.ready()
		w.holds(appTable, append(split(carts...), carts...))
	})
}
