package ledger

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// storedDesign is a design as gzipped JSON, under its checksum.
type storedDesign struct {
	DesignFormat int    `dynamodbav:"designFormat"`
	JSON         []byte `dynamodbav:"json"`
}

func designAddress(checksum string) address {
	return address{design.RoutePartition, "design#" + checksum}
}

// zippers saves the megabyte that each new gzip writer takes.
var zippers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// PutDesign stores a design, and returns the checksum that a route names it by.
func (l *Ledger) PutDesign(ctx context.Context, d *design.Design) (string, error) {
	var zipped bytes.Buffer
	w := zippers.Get().(*gzip.Writer)
	defer zippers.Put(w)
	w.Reset(&zipped)
	if err := errors.Join(json.NewEncoder(w).Encode(d), w.Close()); err != nil {
		return "", fmt.Errorf("encode the design: %w", err)
	}
	checksum := d.Checksum()
	return checksum, put(ctx, l, designAddress(checksum), storedDesign{design.Format, zipped.Bytes()}, &expr.Builder{}, expr.Expr{})
}

// Design returns the design with this checksum, which the caller must not change. It reads
// each only once. One that says something this release does not understand gives [ErrTooNew].
func (l *Ledger) Design(ctx context.Context, checksum string) (*design.Design, error) {
	if known, ok := l.designs.Load(checksum); ok {
		return known.(*design.Design), nil
	}
	d, err := l.ReadDesign(ctx, checksum)
	if err == nil {
		l.designs.Store(checksum, d)
	}
	return d, err
}

// ReadDesign is [Ledger.Design], but always asks the table, and so notices a design that is lost.
func (l *Ledger) ReadDesign(ctx context.Context, checksum string) (*design.Design, error) {
	stored, err := get[storedDesign](ctx, l, designAddress(checksum))
	switch {
	case err != nil:
		return nil, err
	case stored == nil:
		return nil, fmt.Errorf("ledger %s, design %s: %w", l.Table, checksum, ErrDesignLost)
	case stored.DesignFormat > design.Format:
		return nil, ErrTooNew
	}
	d := new(design.Design)
	r, err := gzip.NewReader(bytes.NewReader(stored.JSON))
	if err == nil {
		err = json.NewDecoder(r).Decode(d)
	}
	if err != nil {
		return nil, fmt.Errorf("ledger %s, design %s: %w: %w", l.Table, checksum, err, ErrDesignLost)
	}
	if d.Checksum() != checksum {
		return nil, ErrTooNew
	}
	return d, nil
}
