package itemfile

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// A Writer writes records to a file.
type Writer interface {
	// Write adds records, and keeps none of them. It may be called concurrently.
	Write(records []Record) error
	// Finish writes the end of the file. A file that is not finished cannot be taken for a whole one,
	// unless it is JSON lines.
	Finish() error
	// Close releases what the writer holds. It does not close the file.
	Close() error
}

// NewDumpWriter returns the writer of a dump, which keeps every value exactly.
func NewDumpWriter(out io.Writer, h *Header) Writer {
	w := newJSONWriter(out, `{"`+headerMember+`":`+string(wire.Encode(h))+"}\n", appendDumpRecord)
	w.last = func(records int64) string { return fmt.Sprintf("{%q:%d}\n", endMember, records) }
	return w
}

// NewLinesWriter returns a writer of plain JSON, one record to a line. If labelled, each
// record has an [EntityAttribute].
func NewLinesWriter(out io.Writer, labelled bool) Writer {
	return newJSONWriter(out, "", plainRecords(labelled))
}

// NewArrayWriter is [NewLinesWriter] for one JSON array.
func NewArrayWriter(out io.Writer, labelled bool) Writer {
	w := newJSONWriter(out, "[\n", plainRecords(labelled))
	w.between, w.last = ",\n", func(int64) string { return "]\n" }
	return w
}

func plainRecords(labelled bool) func([]byte, Record) ([]byte, error) {
	return func(b []byte, r Record) ([]byte, error) {
		return appendPlain(b, &types.AttributeValueMemberM{Value: r.attributes(labelled)})
	}
}

// attributes returns the record's item, with an [EntityAttribute] if labelled.
func (r Record) attributes(labelled bool) ddb.Item {
	if !labelled {
		return r.Item
	}
	item := maps.Clone(r.Item)
	item[EntityAttribute] = &types.AttributeValueMemberS{Value: r.Entity}
	return item
}

// jsonWriter writes one record to a line.
type jsonWriter struct {
	appendRecord func([]byte, Record) ([]byte, error)
	between      string
	last         func(records int64) string
	buffers      sync.Pool // of *[]byte

	mu      sync.Mutex
	out     *bufio.Writer
	records int64
}

func newJSONWriter(out io.Writer, first string, appendRecord func([]byte, Record) ([]byte, error)) *jsonWriter {
	w := &jsonWriter{appendRecord: appendRecord, between: "\n", last: func(int64) string { return "" }, out: bufio.NewWriterSize(out, 64<<10)}
	w.buffers.New = func() any { return new([]byte) }
	_, _ = w.out.WriteString(first) // A later write returns the same error.
	return w
}

// Write encodes before it takes the lock, so that callers encode in parallel.
func (w *jsonWriter) Write(records []Record) (err error) {
	buffer := w.buffers.Get().(*[]byte)
	defer w.buffers.Put(buffer)
	text := (*buffer)[:0]
	for _, r := range records {
		if text, err = w.appendRecord(append(text, w.between...), r); err != nil {
			return fmt.Errorf("encode a %s: %w", r.Entity, err)
		}
	}
	*buffer = text
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.records == 0 && len(records) > 0 {
		text = text[len(w.between):]
	}
	w.records += int64(len(records))
	_, err = w.out.Write(text)
	return err
}

func (w *jsonWriter) Finish() error {
	end := w.last(w.records)
	if w.records > 0 {
		end = "\n" + end
	}
	_, _ = w.out.WriteString(end) // Flush returns the same error.
	return w.out.Flush()
}

func (w *jsonWriter) Close() error { return nil }
