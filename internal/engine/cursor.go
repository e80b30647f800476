package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
)

// A cursor is URL-safe base64 of these, where each list follows its length:
//
//	format 1 | paths | positions (state, key values) | checksum
//	format 2 | paths | positions | backward | bucket | checksum
//
// Format 2 is written only for a cursor that needs it.
// The checksum also covers the search, which the cursor does not hold. It is no
// signature: a forged cursor can start anywhere within the same search.
const (
	cursorFormat = 2
	checksumSize = 8
	// maxCursor allows a thousand shards with ordinary keys.
	maxCursor = 1 << 20
)

var errDamagedCursor = fmt.Errorf("%w: it is damaged, or from another pattern, partition, range or direction", ErrCursor)

// place is how far a search has got.
type place struct {
	paths     []pathID
	positions []position // of each partition; nil at the start of all
	// backward says that the search is read against its direction, for an earlier page.
	backward bool
	// bucket is the time bucket that the positions are in, if the search has buckets.
	bucket string
}

type position struct {
	state progress
	after []types.AttributeValue // if begun
}

type progress byte

const (
	fresh progress = iota
	begun
	finished
)

// scope returns bytes that differ between searches whose cursors must not mix.
func (r *Reader) scope() []byte {
	if r.scoped != nil {
		return r.scoped
	}
	s := &r.search
	scope := fmt.Appendf(make([]byte, 0, 256), "%q %q %d %t %d/%d %q %t %t", r.engine.stage.Name, s.Pattern.query.ID, s.Pattern.reach,
		s.Descending, s.Segment, s.Segments, s.Range.Prefix, s.Range.After, s.Range.Before)
	for _, values := range [][]types.AttributeValue{s.Params, s.Range.From, s.Range.To} {
		scope = appendValues(scope, values)
	}
	r.scoped = scope
	return scope
}

func appendValues(dst []byte, values []types.AttributeValue) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	for _, v := range values {
		value, _ := design.ValueOf(v)
		for _, text := range []string{string(value.Type), value.Text} {
			dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
		}
	}
	return dst
}

func checksum(scope, body []byte) []byte {
	sum := sha256.Sum256(append(scope, body...))
	return sum[:checksumSize]
}

func (p *place) encode(scope []byte) string {
	body := binary.AppendUvarint(append(make([]byte, 0, 128), 1), uint64(len(p.paths)))
	for _, path := range p.paths {
		body = append(body, path[:]...)
	}
	body = binary.AppendUvarint(body, uint64(len(p.positions)))
	for _, at := range p.positions {
		if body = append(body, byte(at.state)); at.state == begun {
			body = appendValues(body, at.after)
		}
	}
	if p.backward || p.bucket != "" {
		body[0] = cursorFormat
		body = appendValues(body, []types.AttributeValue{&types.AttributeValueMemberBOOL{Value: p.backward}, &types.AttributeValueMemberS{Value: p.bucket}})
	}
	return base64.RawURLEncoding.EncodeToString(append(body, checksum(scope, body)...))
}

func parseCursor(cursor string, scope []byte) (*place, error) {
	if len(cursor) > maxCursor {
		return nil, errDamagedCursor
	}
	data, err := base64.RawURLEncoding.Strict().DecodeString(cursor)
	if err != nil || len(data) <= checksumSize {
		return nil, errDamagedCursor
	}
	body, sum := data[:len(data)-checksumSize], data[len(data)-checksumSize:]
	if body[0] > cursorFormat {
		return nil, fmt.Errorf("%w: it is damaged, or from a later release of Keyshift (format %d, where this one reads %d)", ErrCursor, body[0], cursorFormat)
	}
	if !bytes.Equal(sum, checksum(scope, body)) {
		return nil, errDamagedCursor
	}
	in := cursorReader{rest: body[1:]}
	p := in.place()
	if body[0] == cursorFormat {
		in.direction(p)
	}
	if in.damaged || len(in.rest) > 0 {
		return nil, errDamagedCursor
	}
	return p, nil
}

// cursorReader reads zeros once it has found damage.
type cursorReader struct {
	rest    []byte
	damaged bool
}

func (r *cursorReader) place() *place {
	p := new(place)
	for range r.length() {
		p.paths = append(p.paths, pathID(r.bytes(len(pathID{}))))
	}
	for range r.length() {
		at := position{state: progress(r.bytes(1)[0])}
		if r.damaged = r.damaged || at.state > finished; at.state == begun {
			at.after = r.values()
		}
		p.positions = append(p.positions, at)
	}
	return p
}

func (r *cursorReader) direction(p *place) {
	values := r.values()
	if r.damaged = r.damaged || len(values) != 2; r.damaged {
		return
	}
	backward, _ := design.ValueOf(values[0])
	bucket, _ := design.ValueOf(values[1])
	p.backward, p.bucket = backward.Text == "true", bucket.Text
}

func (r *cursorReader) values() (values []types.AttributeValue) {
	for range r.length() {
		t := design.Type(r.bytes(r.length()))
		values = append(values, design.Value{Type: t, Text: string(r.bytes(r.length()))}.AttributeValue())
	}
	return values
}

// length reads a count of things that each take at least a byte.
func (r *cursorReader) length() int {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n > uint64(len(r.rest)-size) {
		r.rest, r.damaged = nil, true
		return 0
	}
	r.rest = r.rest[size:]
	return int(n)
}

func (r *cursorReader) bytes(n int) []byte {
	if n > len(r.rest) {
		r.rest, r.damaged = nil, true
		return make([]byte, n)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}
