package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// The JSON around the items of a BatchWriteItem request.
var (
	beginPut    = []byte(`{"PutRequest":{"Item":`)
	beginDelete = []byte(`{"DeleteRequest":{"Key":`)
	endWrite    = []byte(`}},`)
	endBatch    = []byte(`}}]},"ReturnConsumedCapacity":"INDEXES"}`)
)

// EncodeBatches makes a paced client encode each BatchWriteItem for one table as a run does, with a
// third of the SDK's CPU.
func EncodeBatches(o *dynamodb.Options) {
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		if stack.ID() != "BatchWriteItem" {
			return nil
		}
		b := new(encoded)
		take := func(ctx context.Context, in middleware.SerializeInput, next middleware.SerializeHandler) (middleware.SerializeOutput, middleware.Metadata, error) {
			if batch, ok := in.Parameters.(*dynamodb.BatchWriteItemInput); ok && b.take(batch) {
				in.Parameters = b.input()
			}
			return next.HandleSerialize(ctx, in)
		}
		return errors.Join(stack.Serialize.Add(middleware.SerializeMiddlewareFunc("KeyshiftBatchItems", take), middleware.Before), b.install(stack))
	})
}

// encoded is the writes of a BatchWriteItem request, which the SDK does not see.
type encoded struct {
	table  string
	writes []*write
}

// take encodes the writes of an input. It reports false for an input that it leaves to the SDK.
func (b *encoded) take(in *dynamodb.BatchWriteItemInput) bool {
	if b.writes = nil; len(in.RequestItems) != 1 {
		return false
	}
	var writes []*write
	for table, requests := range in.RequestItems {
		b.table = table
		scratch := make([]byte, 0, 1<<10)
		for _, r := range requests {
			var err error
			if scratch, err = wire.Append(scratch[:0], itemOf(r)); err != nil {
				return false
			}
			writes = append(writes, &write{text: slices.Clone(scratch), remove: r.PutRequest == nil})
		}
	}
	b.writes = writes
	return len(writes) > 0
}

// itemOf returns the item that a request puts, or the key that it deletes.
func itemOf(r types.WriteRequest) wire.Item {
	if r.PutRequest != nil {
		return r.PutRequest.Item
	}
	return cmp.Or(r.DeleteRequest, new(types.DeleteRequest)).Key
}

// input is what the SDK sees: the table, with no writes.
func (b *encoded) input() *dynamodb.BatchWriteItemInput {
	return &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{b.table: {}}}
}

// install replaces the body of a call's request with the writes' JSON, before the request is signed.
func (b *encoded) install(stack *middleware.Stack) error {
	replace := func(ctx context.Context, in middleware.SerializeInput, next middleware.SerializeHandler) (out middleware.SerializeOutput, metadata middleware.Metadata, err error) {
		if len(b.writes) == 0 {
			return next.HandleSerialize(ctx, in)
		}
		request, ok := in.Request.(*smithyhttp.Request)
		if !ok {
			return out, metadata, fmt.Errorf("the SDK made a request of type %T", in.Request)
		}
		body, err := batchBody(b.table, b.writes)
		if err == nil {
			in.Request, err = request.SetStream(body)
		}
		if err != nil {
			return out, metadata, err
		}
		return next.HandleSerialize(ctx, in)
	}
	return stack.Serialize.Add(middleware.SerializeMiddlewareFunc("KeyshiftBatchBody", replace), middleware.After)
}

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
