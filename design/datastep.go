package design

import (
	"context"
	"encoding/json"
	"fmt"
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

// Holding returns the steps that hold a data change, by its ID, or none for nil. There are several
// if one was frozen again because a step before it was superseded. A stage applies one at most.
func (h History) Holding(c *DataChange) (steps []*Step) {
	for _, s := range h {
		if c != nil && s.Data != nil && s.Data.ID == c.ID {
			steps = append(steps, s)
		}
	}
	return steps
}

const reviserPrefix = "keyshift:data:"

// Revision returns what a rewrite or a purge makes of a record, or nil to delete it. It must
// not change its argument.
type Revision func(ctx context.Context, record Item) (Item, error)

// NewReviser returns the transform for the rewrite or purge with this ID. bind fits its Go
// function to a frozen step and its entity, or says why it no longer can. A model links a
// reviser for each such step that it declares.
func NewReviser(id string, bind func(*DataChange, *Entity) (Revision, error)) Transform {
	return Transform{Name: reviserPrefix + id, bind: bind}
}

// Reviser returns the transform of a rewrite or a purge, or nil if the program does not link it.
func (ts Transforms) Reviser(c *DataChange) *Transform { return ts.Named(reviserPrefix + c.ID) }

// Revision returns the function of a rewrite or a purge of e, or says why the program has none.
func (ts Transforms) Revision(c *DataChange, e *Entity) (Revision, error) {
	t := ts.Reviser(c)
	if t == nil {
		return nil, fmt.Errorf("this program does not declare that %s", c.Kind)
	}
	return t.bind(c, e)
}

// Revise applies the function of a rewrite or a purge to a record of e. If the program has
// no such function, or it fails or panics, the error is an [*ItemError].
func (ts Transforms) Revise(ctx context.Context, c *DataChange, e *Entity, record Item) (revised Item, err error) {
	defer asItemError(c.ID, &err)
	revise, err := ts.Revision(c, e)
	if err != nil {
		return nil, err
	}
	return revise(ctx, record)
}

// Seeded is what the steps up to one have made of the seeds before it. With it, a new stage can
// do without their functions.
type Seeded struct {
	// Groups holds the records. Those of one group may need each other.
	Groups [][]SeededRecord `json:"groups,omitempty"`
}

// SeededRecord is a record of an entity, as DynamoDB JSON.
type SeededRecord struct {
	Entity string          `json:"entity"`
	Item   json.RawMessage `json:"item"`
}
