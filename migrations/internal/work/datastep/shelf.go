package datastep

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/middleware"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
	"github.com/keyshift-dev/keyshift/internal/engine"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// shelf is the items that one run keeps in the ledger. RUN is the version of the route at
// which it began, and each item's body is gzipped JSON.
//
//	pk                   sk                         body
//	data                 RUN                        a header
//	data#RUN#SEGMENT     list#NUMBER                a chunk
//	data#RUN#SEGMENT     old#NUMBER#COMMIT#PIECE    a piece of a commit's earlier values, by entry
//	data#kept#ID         RUN#SEGMENT#NUMBER         the keys that an abort left as they were
type shelf struct {
	client *dynamodb.Client
	table  string
	run    int64
}

const (
	// format is the version of these items.
	format = 1
	// pieceBytes leaves room in an item for its key.
	pieceBytes = ddb.MaxItemSize - 1024

	headers = "data"
)

func (s shelf) segmentPartition(segment int) string { return fmt.Sprintf("data#%d#%d", s.run, segment) }

func keptPartition(id string) string { return "data#kept#" + id }

func (s shelf) headerKey() design.Item { return address(headers, strconv.FormatInt(s.run, 10)) }

func (s shelf) chunkKey(c *chunk) design.Item {
	return address(s.segmentPartition(c.Segment), fmt.Sprintf("list#%010d", c.Number))
}

func address(partition, sort string) design.Item {
	return design.Item{"pk": text(partition), "sk": text(sort)}
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func textOf(v types.AttributeValue) string {
	value, _ := design.ValueOf(v)
	return value.Text
}

// A gzip writer takes a megabyte, and a reader some tens of kilobytes.
var (
	zippers   = sync.Pool{New: func() any { w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed); return w }}
	unzippers = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

func pack[T any](v T) ([]byte, error) {
	var body bytes.Buffer
	w := zippers.Get().(*gzip.Writer)
	defer zippers.Put(w)
	w.Reset(&body)
	err := errors.Join(json.NewEncoder(w).Encode(v), w.Close())
	return body.Bytes(), err
}

// unpack returns the value whose body is spread over these items.
func unpack[T any](items ...design.Item) (v T, err error) {
	var body []byte
	for _, item := range items {
		if ddb.Float(item["format"]) > format {
			return v, ledger.ErrTooNew
		}
		if piece, ok := item["body"].(*types.AttributeValueMemberB); ok {
			body = append(body, piece.Value...)
		}
	}
	r := unzippers.Get().(*gzip.Reader)
	defer unzippers.Put(r)
	if err = r.Reset(bytes.NewReader(body)); err == nil {
		err = json.NewDecoder(r).Decode(&v)
	}
	if err != nil {
		return v, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return v, nil
}

var errDamaged = errors.New("the ledger has lost part of what the data step stored there: restore the ledger from a backup")

// stored returns the item at a key that holds a body.
func stored(key design.Item, body []byte) design.Item {
	item := maps.Clone(key)
	item["format"] = &types.AttributeValueMemberN{Value: strconv.Itoa(format)}
	item["body"] = &types.AttributeValueMemberB{Value: body}
	return item
}

// query returns the items of a partition whose sort keys have a prefix. It lets edit change the request.
func (s shelf) query(ctx context.Context, partition, prefix string, edit func(*dynamodb.QueryInput)) iter.Seq2[design.Item, error] {
	var b expr.Builder
	condition := b.Is("pk", text(partition))
	if prefix != "" {
		condition = expr.And(condition, expr.Raw(fmt.Sprintf("begins_with(%s, %s)", b.Name("sk"), b.Value(text(prefix)))))
	}
	in := &dynamodb.QueryInput{
		TableName: &s.table, ConsistentRead: new(true), Limit: new(int32(64)),
		KeyConditionExpression: condition.Text(), ExpressionAttributeNames: b.Names, ExpressionAttributeValues: b.Values,
	}
	if edit != nil {
		edit(in)
	}
	return func(yield func(design.Item, error) bool) {
		for pages := dynamodb.NewQueryPaginator(s.client, in); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(nil, fmt.Errorf("read %s from the ledger %s: %w", partition, s.table, err))
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

func (s shelf) get(ctx context.Context, key design.Item) (design.Item, error) {
	out, err := s.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &s.table, Key: key, ConsistentRead: new(true)})
	if err != nil {
		return nil, fmt.Errorf("read %s from the ledger %s: %w", textOf(key["pk"]), s.table, err)
	}
	return out.Item, nil
}

// errExists says that an item which is written only once is there already.
var errExists = errors.New("the item exists")

// create stores a value at a key that has no item.
//
// Each attempt at the request gets a nonce of its own. A late attempt may make a chunk again
// after an abort has deleted it, and a late transaction must not take that for the one it read.
func create[T any](ctx context.Context, s shelf, key design.Item, v T) error {
	body, err := pack(v)
	if err != nil {
		return err
	}
	item := stored(key, body)
	renew := middleware.SerializeMiddlewareFunc("KeyshiftNonce",
		func(ctx context.Context, in middleware.SerializeInput, next middleware.SerializeHandler) (middleware.SerializeOutput, middleware.Metadata, error) {
			item["nonce"] = text(rand.Text())
			return next.HandleSerialize(ctx, in)
		})
	var b expr.Builder
	in := &dynamodb.PutItemInput{TableName: &s.table, Item: item, ConditionExpression: b.Absent("pk").Text()}
	in.ExpressionAttributeNames = b.Names
	_, err = s.client.PutItem(ctx, in, func(o *dynamodb.Options) {
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error { return stack.Serialize.Add(renew, middleware.Before) })
	})
	switch {
	case ddb.Classify(err) == ddb.ConditionFailed:
		return errExists
	case err != nil:
		return fmt.Errorf("write %s to the ledger %s: %w", textOf(key["pk"]), s.table, err)
	}
	return nil
}

// header returns the run's header, or nil if it has listed nothing yet.
func (s shelf) header(ctx context.Context) (*header, error) {
	item, err := s.get(ctx, s.headerKey())
	if item == nil {
		return nil, err
	}
	return unpack[*header](item)
}

func chunkOf(item design.Item) (*chunk, error) {
	c, err := unpack[*chunk](item)
	if err == nil {
		c.nonce = textOf(item["nonce"])
	}
	return c, err
}

// chunks returns the chunks of a segment, in order.
func (s shelf) chunks(ctx context.Context, segment int, edit func(*dynamodb.QueryInput)) iter.Seq2[*chunk, error] {
	return func(yield func(*chunk, error) bool) {
		for item, err := range s.query(ctx, s.segmentPartition(segment), "list#", edit) {
			var c *chunk
			if err == nil {
				c, err = chunkOf(item)
			}
			if !yield(c, err) {
				return
			}
		}
	}
}

// lastChunk returns the chunk that a segment's list has got to, or nil.
func (s shelf) lastChunk(ctx context.Context, segment int) (*chunk, error) {
	for c, err := range s.chunks(ctx, segment, func(in *dynamodb.QueryInput) { in.ScanIndexForward, in.Limit = new(false), new(int32(1)) }) {
		return c, err
	}
	return nil, nil
}

// reread returns a chunk as it now is. It is gone only if its run has ended.
func (s shelf) reread(ctx context.Context, c *chunk) (*chunk, error) {
	item, err := s.get(ctx, s.chunkKey(c))
	if item == nil {
		return nil, cmp.Or(err, ledger.ErrRouteChanged)
	}
	return chunkOf(item)
}

// replace returns the actions that put next in place of the chunk that it was cloned from,
// with the earlier values of the records that the same transaction changes.
func (s shelf) replace(next *chunk, values map[int]earlier) ([]engine.Extra, error) {
	read := next.nonce
	next.nonce = rand.Text()
	body, err := pack(next)
	if err != nil {
		return nil, err
	}
	key := s.chunkKey(next)
	item := stored(key, body)
	item["nonce"] = text(next.nonce)
	extras := []engine.Extra{{Table: s.table, Key: key, Put: item, If: func(b *expr.Builder) expr.Expr { return b.Is("nonce", text(read)) }}}
	if len(values) == 0 {
		return extras, nil
	}
	body, err = pack(values)
	for piece := range slices.Chunk(body, pieceBytes) {
		key := address(s.segmentPartition(next.Segment), fmt.Sprintf("%s%02d", earlierPrefix(next, next.Commits), len(extras)))
		extras = append(extras, engine.Extra{Table: s.table, Key: key, Put: stored(key, piece)})
	}
	return extras, err
}

func earlierPrefix(c *chunk, commit int) string {
	return fmt.Sprintf("old#%010d#%d#", c.Number, commit)
}

// earlierValues returns those of a chunk's changed records, by the index of the entry.
func (s shelf) earlierValues(ctx context.Context, c *chunk) (map[int]earlier, error) {
	all := map[int]earlier{}
	for _, i := range c.indexes(changed) {
		if _, loaded := all[i]; loaded {
			continue
		}
		var pieces []design.Item
		for item, err := range s.query(ctx, s.segmentPartition(c.Segment), earlierPrefix(c, c.Entries[i].Commit), nil) {
			if err != nil {
				return nil, err
			}
			pieces = append(pieces, item)
		}
		values, err := unpack[map[int]earlier](pieces...)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, values)
	}
	return all, nil
}
