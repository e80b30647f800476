package bulk

import (
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// The JSON around the items of a BatchWriteItem request.
var (
	beginPut    = []byte(`{"PutRequest":{"Item":`)
	beginDelete = []byte(`{"DeleteRequest":{"Key":`)
	endWrite    = []byte(`}},`)
	endBatch    = []byte(`}}]},"ReturnConsumedCapacity":"INDEXES"}`)
)

// batchBody returns the body of a BatchWriteItem request for one or more writes. It reads from the
// writes' own text, because a copy would double the memory of every batch in flight.
func batchBody(table string, writes []*write) (io.ReadSeeker, error) {
	begin, err := jsontext.AppendQuote([]byte(`{"RequestItems":{`), table)
	all := append(make(pieces, 0, 1+3*len(writes)), append(begin, `:[`...))
	for _, w := range writes {
		if w.remove {
			all = append(all, beginDelete, w.text, endWrite)
		} else {
			all = append(all, beginPut, w.text, endWrite)
		}
	}
	all[len(all)-1] = endBatch
	size := 0
	for _, piece := range all {
		size += len(piece)
	}
	return body{io.NewSectionReader(all, 0, int64(size))}, err
}

// pieces is an [io.ReaderAt] of several slices, one after another.
type pieces [][]byte

func (all pieces) ReadAt(p []byte, offset int64) (n int, err error) {
	for _, piece := range all {
		skip := min(offset, int64(len(piece)))
		n, offset = n+copy(p[n:], piece[skip:]), offset-skip
	}
	if n < len(p) {
		err = io.EOF
	}
	return n, err
}

// body adds WriteTo to a reader. Without it the SDK would allocate 32 KB to sign each request.
type body struct{ *io.SectionReader }

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func (b body) WriteTo(w io.Writer) (int64, error) {
	buffer := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(w, b.SectionReader, buffer[:])
}
