package itemfile

import (
	"bytes"
	"encoding/csv"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// maxColumns is the most columns that Excel opens.
const maxColumns = 16384

// csvWriter writes a column for each attribute that any record has. The header must come
// first, and any record may add a column, so the rows wait in a temporary file until Finish.
type csvWriter struct {
	out      io.Writer
	labelled bool
	// declared lists the first columns. The undeclared attributes follow, in order of name.
	declared []string

	mu         sync.Mutex
	undeclared map[string]bool
	spool      Scratch
	rows       *gob.Encoder
}

// NewCSVWriter returns a writer of CSV whose first columns are these fields, after an
// [EntityAttribute] if labelled. Its temporary file goes in dir.
func NewCSVWriter(out io.Writer, fields []string, labelled bool, dir string) (Writer, error) {
	spool, err := NewScratch(dir)
	if err != nil {
		return nil, fmt.Errorf("make a temporary file for the rows: %w", err)
	}
	if labelled {
		fields = append([]string{EntityAttribute}, fields...)
	}
	return &csvWriter{out: out, labelled: labelled, declared: fields, undeclared: map[string]bool{}, spool: spool, rows: gob.NewEncoder(spool)}, nil
}

func (w *csvWriter) Write(records []Record) (err error) {
	rows := make([]map[string]string, len(records))
	var undeclared []string
	for i, r := range records {
		rows[i] = make(map[string]string, len(r.Item)+1)
		for name, v := range r.attributes(w.labelled) {
			declared := slices.Contains(w.declared, name)
			if rows[i][name], err = cellOf(v, declared); err != nil {
				return fmt.Errorf("encode %q of a %s: %w", name, r.Entity, err)
			}
			if !declared {
				undeclared = append(undeclared, name)
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range undeclared {
		w.undeclared[name] = true
	}
	if len(w.declared)+len(w.undeclared) > maxColumns {
		return fmt.Errorf("the records have more than %d different attributes, which is too many columns for CSV: use JSON", maxColumns)
	}
	return w.rows.Encode(rows)
}

// cellOf returns the text of a value. A list, set or map is plain JSON if its field is declared.
// Otherwise it is DynamoDB JSON, since only that tells a load that the cell is not text.
func cellOf(value types.AttributeValue, declared bool) (string, error) {
	switch v := value.(type) {
	case *types.AttributeValueMemberS:
		return escapeFormula(v.Value), nil
	case *types.AttributeValueMemberNULL:
		return "", nil
	case *types.AttributeValueMemberB:
		text, err := appendPlain(nil, v)
		return escapeFormula(string(bytes.Trim(text, `"`))), err // Base64 may start with a plus.
	case *types.AttributeValueMemberM, *types.AttributeValueMemberL:
		if !declared {
			text, err := wire.Marshal(ddb.Item{"v": v})
			if err != nil {
				return "", err
			}
			return string(text[len(`{"v":{"M":`) : len(text)-len("}}")]), nil
		}
	}
	text, err := appendPlain(nil, value)
	return string(text), err
}

func (w *csvWriter) Finish() error {
	if _, err := w.spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	columns := slices.Concat(w.declared, slices.Sorted(maps.Keys(w.undeclared)))
	out, cells := csv.NewWriter(w.out), make([]string, len(columns))
	for i, name := range columns {
		cells[i] = escapeFormula(name)
	}
	err := out.Write(cells)
	for spooled := gob.NewDecoder(w.spool); err == nil; {
		var rows []map[string]string
		if err = spooled.Decode(&rows); errors.Is(err, io.EOF) {
			out.Flush()
			return out.Error()
		}
		for _, row := range rows {
			for i, name := range columns {
				cells[i] = row[name]
			}
			err = errors.Join(err, out.Write(cells))
		}
	}
	return err
}

func (w *csvWriter) Close() error { return w.spool.Close() }
