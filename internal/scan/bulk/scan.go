package bulk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/design"
)

// scanner reads pages through the SDK, but takes their items out of the reply as JSON text, to be
// decoded a few at a time. That bounds memory whatever the items hold. It also saves CPU, which
// matters because a verified migration decodes each record four times or more.
type scanner struct {
	client  *dynamodb.Client
	options []func(*dynamodb.Options)
	bodies  sync.Pool // of *bytes.Buffer
}

// scanned is one reply. Its items are valid until the body goes back to the pool.
type scanned struct {
	body  *bytes.Buffer
	items [][]byte
	next  design.Item
}

func (s *scanner) scan(ctx context.Context, in *dynamodb.ScanInput) (scanned, error) {
	var page scanned
	decode := func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleDeserialize(ctx, in)
		if response, ok := out.RawResponse.(*smithyhttp.Response); ok && err == nil && response.StatusCode == http.StatusOK {
			if page, err = s.takeItems(response); err != nil {
				err = &smithy.DeserializationError{Err: err}
			}
		}
		return out, metadata, err
	}
	out, err := s.client.Scan(ctx, in, append(slices.Clip(s.options), func(o *dynamodb.Options) {
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			// Here the body has been unzipped, and reading it checks its checksum.
			return stack.Deserialize.Insert(middleware.DeserializeMiddlewareFunc("KeyshiftItems", decode), "OperationDeserializer", middleware.After)
		})
	})...)
	if err != nil {
		return scanned{}, err
	}
	page.next = out.LastEvaluatedKey
	return page, nil
}

// takeItems cuts the items out of a reply, and leaves the rest of it for the SDK.
func (s *scanner) takeItems(response *smithyhttp.Response) (scanned, error) {
	size := int(min(max(0, response.ContentLength), 2*pageMemory)) + bytes.MinRead
	body, ok := s.bodies.Get().(*bytes.Buffer)
	if !ok || body.Cap() < size || body.Cap() > 4*size {
		body = bytes.NewBuffer(make([]byte, 0, size+size/8))
	}
	body.Reset()
	if _, err := body.ReadFrom(response.Body); err != nil {
		return scanned{}, err
	}
	if err := response.Body.Close(); err != nil {
		return scanned{}, err
	}
	items, rest, err := cutItems(body.Bytes())
	response.Body = io.NopCloser(bytes.NewReader(rest))
	return scanned{body: body, items: items}, err
}

var errNoItems = errors.New("the reply has no complete list of items")

// cutItems returns the text of each item in a reply, and the reply without them.
func cutItems(reply []byte) (items [][]byte, rest []byte, _ error) {
	start, err := findItems(reply)
	if err != nil {
		return nil, nil, err
	}
	for at, depth, from := start, 0, 0; at < len(reply); at++ {
		switch reply[at] {
		case '"':
			at = skipString(reply, at+1)
		case '{':
			if depth++; depth == 1 {
				from = at
			}
		case '}':
			if depth--; depth == 0 {
				items = append(items, reply[from:at+1])
			}
		case ']':
			if depth == 0 {
				return items, slices.Concat(reply[:start], reply[at:]), nil
			}
		}
	}
	return nil, nil, errNoItems
}

// findItems returns the offset after the bracket that opens a reply's items.
func findItems(reply []byte) (int, error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(reply))
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() == '"' {
		var name jsontext.Token
		if name, err = d.ReadToken(); err == nil && name.String() == "Items" && d.PeekKind() == '[' {
			_, err = d.ReadToken()
			return int(d.InputOffset()), err
		}
		err = cmp.Or(err, d.SkipValue())
	}
	return 0, cmp.Or(err, errNoItems)
}

// skipString returns the offset of the quote that ends a string, or the length
// of the text.
func skipString(text []byte, at int) int {
	for {
		n := bytes.IndexByte(text[at:], '"')
		if n < 0 {
			return len(text)
		}
		at += n
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
		at++
	}
}
