package stream

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

const positionFormat = 1

// Position says how far a stream has been read. It names only the shards being read, because their
// ancestors are finished and their descendants are not begun. It is immutable.
type Position struct {
	arn     string
	cursors map[string]cursor // by shard
}

// cursor is the progress in one shard.
type cursor struct {
	// After is the last sequence number handled, or empty for none.
	After string `json:"a,omitempty"`
	// Since is at or before the time of the first record that is wanted from the shard.
	Since hour `json:"s"`
	// OpenAt is a time at which the shard was still open, so its children's records are later.
	OpenAt hour `json:"o"`
	// Done says that the shard is finished. The cursor stays until a child has one.
	Done bool `json:"d,omitempty"`
}

// hour is a time on the service's clock, rounded down so that positions compress well.
type hour int64

func hourOf(t time.Time) hour { return hour(t.Unix() / 3600) }

// mayBeTrimmed reports whether a record written since h may be gone. DynamoDB keeps records for 24
// hours. One hour is taken off, because a listing can show a shard as open after it has closed.
func (h hour) mayBeTrimmed(now time.Time) bool { return hourOf(now)-h >= 23 }

// StreamARN returns the stream that the position is in. It is empty for the zero Position.
func (p Position) StreamARN() string { return p.arn }

type storedPosition struct {
	ARN     string            `json:"arn"`
	Cursors map[string]cursor `json:"shards"`
}

// zippers saves the megabyte that a new writer takes, at each checkpoint.
var zippers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// MarshalBinary returns the position in about 30 bytes for each open shard.
func (p Position) MarshalBinary() ([]byte, error) {
	out := bytes.NewBuffer([]byte{positionFormat})
	zip := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zip)
	zip.Reset(out)
	err := errors.Join(json.NewEncoder(zip).Encode(storedPosition{p.arn, p.cursors}), zip.Close())
	return out.Bytes(), err
}

// UnmarshalBinary reads what MarshalBinary wrote. It refuses damage, and a newer format.
func (p *Position) UnmarshalBinary(data []byte) error {
	if len(data) == 0 {
		return damaged(io.ErrUnexpectedEOF)
	}
	if data[0] != positionFormat {
		return fmt.Errorf("the stream position has format %d and this build reads format %d: upgrade Keyshift", data[0], positionFormat)
	}
	zip, err := gzip.NewReader(bytes.NewReader(data[1:]))
	if err != nil {
		return damaged(err)
	}
	text, err := io.ReadAll(zip)
	if err != nil {
		return damaged(err)
	}
	var stored storedPosition
	if err := json.Unmarshal(text, &stored); err != nil {
		return damaged(err)
	}
	*p = Position{stored.ARN, stored.Cursors}
	return nil
}

// MarshalText returns the binary form in base64, which is how a position appears in JSON.
func (p Position) MarshalText() ([]byte, error) {
	data, err := p.MarshalBinary()
	return base64.StdEncoding.AppendEncode(nil, data), err
}

// UnmarshalText reads what MarshalText wrote.
func (p *Position) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return damaged(err)
	}
	return p.UnmarshalBinary(data)
}

func damaged(err error) error { return fmt.Errorf("the stream position is damaged: %w", err) }
