package itemfile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// A dump is JSON lines: a header, one line for each record, and a last line that counts them.
//
//	{"keyshift:dump":{"format":1,"model":"shop","step":2,"checksum":"…"}}
//	{"keyshift:entity":"order","Item":{"id":{"N":"1"}}}
//	{"keyshift:end":1}
const (
	dumpFormat   = 1
	headerMember = "keyshift:dump"
	endMember    = "keyshift:end"
)

// Header says which step of which history the records of a dump are from.
type Header struct {
	Format int    `json:"format"`
	Model  string `json:"model"`
	Step   int    `json:"step"`
	// Checksum is that of the step.
	Checksum string `json:"checksum"`
}

// NewHeader returns the header of a dump of a stage that is at this step.
func NewHeader(step *design.Step) *Header {
	return &Header{Format: dumpFormat, Model: step.Design.Model, Step: step.Number, Checksum: step.Checksum()}
}

// From reports whether the dump's step is a step of h.
func (d *Header) From(h design.History) bool {
	step := h.Step(d.Step)
	return step != nil && step.Checksum() == d.Checksum
}

// ErrIncomplete says that a dump lacks some of the records that were written to it.
var ErrIncomplete = errors.New("the dump is incomplete")

func appendDumpRecord(b []byte, r Record) ([]byte, error) {
	b, err := jsontext.AppendQuote(append(b, `{"`+EntityAttribute+`":`...), r.Entity)
	if err != nil {
		return nil, err
	}
	item, err := wire.Marshal(r.Item)
	return append(append(append(b, `,"Item":`...), item...), '}'), err
}

// dumpState is what a reader knows about the dump that it is in.
type dumpState struct {
	// header is nil outside a dump.
	header  *Header
	records int64
}

func (o *object) isOfDump() bool {
	if item := o.get("Item"); len(o.members) == 2 && item != nil && o.get(EntityAttribute) != nil {
		return item[0] == '{'
	}
	return len(o.members) == 1 && (o.members[0].name == headerMember || o.members[0].name == endMember)
}

// dumpLine reads one line of a dump.
func (r *reader) dumpLine(o *object, at Place) error {
	if text := o.get(headerMember); text != nil {
		return r.beginDump(text, at)
	}
	if r.dump.header == nil {
		// Without the header nothing says which steps the records have been through.
		return r.stop(at, fmt.Errorf("%w: its first line is missing, so nothing from here on was read", ErrIncomplete))
	}
	if text := o.get(endMember); text != nil {
		var written int64
		read := r.dump.records
		if r.dump = (dumpState{}); json.Unmarshal(text, &written) != nil || written != read {
			return r.emit(Record{Place: at}, fmt.Errorf("%w or was edited: it has %d records, and its last line says %.20s", ErrIncomplete, read, string(text)))
		}
		return nil
	}
	r.dump.records++
	record := Record{Place: at, Dump: r.dump.header}
	entity, err := jsontext.AppendUnquote(nil, o.get(EntityAttribute))
	if record.Entity = string(entity); err != nil {
		return r.emit(record, errors.New(EntityAttribute+" must be a string"))
	}
	return r.emit(record.withItem(o.get("Item"), false))
}

// dumpRecordAsWritten reads the next line if it is a record exactly as a dump has it, and is wholly
// in the buffer. That is much faster than scanning it. It reports whether it did.
func (r *reader) dumpRecordAsWritten() (bool, error) {
	if r.dump.header == nil {
		return false, nil
	}
	line, _, whole := bytes.Cut(r.window(), []byte("\n"))
	rest, begins := bytes.CutPrefix(line, []byte(`{"`+EntityAttribute+`":"`))
	entity, rest, _ := bytes.Cut(rest, []byte(`","Item":`))
	text, ends := bytes.CutSuffix(rest, []byte("}"))
	if !whole || !begins || !ends || bytes.ContainsAny(entity, `"\`) {
		return false, nil
	}
	record, err := Record{Place: Place{r.file, r.line, 0}, Entity: string(entity), Dump: r.dump.header}.withItem(text, false)
	if err != nil {
		return false, nil //nolint:nilerr // The scanner will find the fault, and where to go on.
	}
	r.discard(len(line))
	r.dump.records++
	return true, r.emit(record, nil)
}

func (r *reader) beginDump(text []byte, at Place) error {
	if err := r.checkDumpEnded(at); err != nil {
		return err
	}
	h := new(Header)
	err := json.Unmarshal(text, h)
	switch {
	case h.Format > dumpFormat:
		return r.stop(at, fmt.Errorf("the dump has format %d, and this release reads up to %d: upgrade Keyshift", h.Format, dumpFormat))
	case err != nil || h.Format < 1 || h.Step < 1:
		return r.stop(at, errors.New("the dump's first line is damaged, so none of it was read"))
	}
	r.dump = dumpState{header: h}
	return nil
}

// checkDumpEnded yields an error if a dump has begun, and its last line has not come.
func (r *reader) checkDumpEnded(at Place) error {
	if r.dump.header == nil {
		return nil
	}
	return r.emit(Record{Place: at}, fmt.Errorf("%w: it is cut off after %d records, and lacks its last line", ErrIncomplete, r.dump.records))
}

// stop yields an error, and ends the reading of the file.
func (r *reader) stop(at Place, err error) error {
	if err := r.emit(Record{Place: at}, err); err != nil {
		return err
	}
	return errStopped
}
