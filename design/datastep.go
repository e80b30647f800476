package design

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
)

// DataChange is what a data step does to the records of one entity. Such a step has the
// design of the step before it.
type DataChange struct {
	Kind DataKind `json:"kind"`
	// ID names the declaration, and with it the Go function of a rewrite or a purge.
	ID     string `json:"id"`
	Entity string `json:"entity"`
	// Fields lists the fields that the function's struct had when the step was frozen.
	Fields []Field `json:"fields,omitempty"`
	// Records holds the records of a seed, each as DynamoDB JSON.
	Records []json.RawMessage `json:"records,omitempty"`
}

// DataKind is a kind of [DataChange].
type DataKind string

// The kinds of data step.
const (
	// Rewrite changes records with a Go function.
	Rewrite DataKind = "rewrite"
	// Purge deletes the records that a Go function picks.
	Purge DataKind = "purge"
	// Seed puts the step's own records where there are none with their keys.
	Seed DataKind = "seed"
)

const reviserPrefix = "keyshift:data:"

// Reviser returns the function of the rewrite or purge with this ID, which reads records
// as the struct in. Given the entity as the step froze it, revise returns what becomes of a
// record, or nil to delete it. It must not change its argument. A model links a reviser for
// each of its data steps.
func Reviser(id string, in reflect.Type, revise func(context.Context, *Entity, Item) (Item, error)) Transform {
	return Transform{Name: reviserPrefix + id, In: in, revise: revise}
}

// Reviser returns the function of a rewrite or a purge, or nil if the program does not link it.
func (ts Transforms) Reviser(c *DataChange) *Transform { return ts.Named(reviserPrefix + c.ID) }

// Revise returns what a rewrite or a purge makes of a record of e: nil if it is deleted.
// If the function is not linked, fails or panics, the error is an [*ItemError].
func (ts Transforms) Revise(ctx context.Context, c *DataChange, e *Entity, record Item) (revised Item, err error) {
	defer asItemError(c.ID, &err)
	t := ts.Reviser(c)
	if t == nil {
		return nil, fmt.Errorf("this program does not declare that %s", c.Kind)
	}
	return t.revise(ctx, e, record)
}
