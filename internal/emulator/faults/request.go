package faults

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// Request is one attempt at a call, as it arrived.
type Request struct {
	// Do not change the bytes of its Body.
	wire.Request
	// Tables names each table involved once, in order of name. For a stream it is the stream's table.
	Tables []string
	At     time.Time

	stream  string // the ARN, in a call on one stream
	actions int    // in a transaction
}

// Contains reports whether the body holds text.
func (r Request) Contains(text string) bool { return bytes.Contains(r.Body, []byte(text)) }

// Writes reports whether the operation changes items.
func (r Request) Writes() bool {
	return r.is("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems")
}

// Reads reports whether the operation reads items.
func (r Request) Reads() bool {
	return r.is("GetItem", "BatchGetItem", "TransactGetItems", "Query", "Scan")
}

func (r Request) is(ops ...string) bool { return slices.Contains(ops, r.Op) }

func newRequest(sent wire.Request) Request {
	in := decode[struct {
		TableName, StreamArn, ShardIterator string
		RequestItems                        object
		TransactItems                       []map[string]struct{ TableName string }
	}](sent.Body)
	r := Request{Request: sent, At: time.Now(), actions: len(in.TransactItems)}
	r.stream, _, _ = strings.Cut(in.StreamArn+in.ShardIterator, "|")
	tables := append(slices.Collect(maps.Keys(in.RequestItems)), in.TableName, r.stream)
	for _, item := range in.TransactItems {
		for _, action := range item {
			tables = append(tables, action.TableName)
		}
	}
	for _, table := range tables {
		if parts := strings.Split(table, "/"); len(parts) > 1 { // an ARN
			r.Tables = append(r.Tables, parts[1])
		} else if table != "" {
			r.Tables = append(r.Tables, table)
		}
	}
	slices.Sort(r.Tables)
	r.Tables = slices.Compact(r.Tables)
	return r
}

// Reply is what the client gets. The zero Reply closes the connection without an answer.
type Reply = wire.Reply

// object is a JSON object whose members pass through untouched.
type object map[string]jsontext.Value

var lenient = json.JoinOptions(json.Deterministic(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// decode reads what it can. Judging a malformed request is left to the emulator.
func decode[T any](data []byte) T {
	var value T
	_ = json.Unmarshal(data, &value, lenient)
	return value
}

func encode[T any](value T) jsontext.Value {
	data, err := json.Marshal(value, lenient)
	if err != nil {
		panic(fmt.Sprintf("faults: %T is not JSON: %v", value, err))
	}
	return data
}

// with returns a JSON object with one member set.
func with[T any](data []byte, name string, value T) jsontext.Value {
	members := object{}
	maps.Copy(members, decode[object](data))
	members[name] = encode(value)
	return encode(members)
}

func success[T any](body T) Reply { return wire.Success(encode(body)) }

func refusal(code, message string) Reply {
	return wire.Failure(&ddb.Error{Code: code, Message: message})
}
