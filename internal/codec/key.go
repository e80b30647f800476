package codec

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
)

// split cuts a key into the text of each part, and reports whether it fits the
// template. It calls visit, if that is not nil, with each field part.
func split(t design.Template, key string, visit func(p design.Part, text string)) bool {
	for i, p := range t.Parts {
		end, skip := len(key), 0
		switch {
		case p.Literal != "":
			if !strings.HasPrefix(key, p.Literal) {
				return false
			}
			end = len(p.Literal)
		case p.Encoding == design.Ordered:
			end, skip = strings.IndexByte(key, separator), 1
		case p.Width > 0:
			end = p.Width
		case i+1 < len(t.Parts):
			end = strings.Index(key, t.Parts[i+1].Literal)
		}
		if end <= 0 || end > len(key) {
			return false
		}
		if visit != nil && p.Field != "" {
			visit(p, key[:end])
		}
		key = key[end+skip:]
	}
	return key == ""
}

// matches reports whether the template can have made the item's attribute.
func matches(t design.Template, item design.Item) bool {
	if s, ok := item[t.Attribute].(*types.AttributeValueMemberS); ok && !t.IsRaw() {
		return split(t, s.Value, nil)
	}
	return item[t.Attribute] != nil
}

// keyMaker is a template with the types that it needs looked up.
type keyMaker struct {
	design.Template
	stored design.Type   // of the attribute
	types  []design.Type // of each part's field
}

func newKeyMaker(e *design.Entity, t design.Template, a design.Attribute) keyMaker {
	m := keyMaker{Template: t, stored: a.Type, types: make([]design.Type, len(t.Parts))}
	for i, p := range t.Parts {
		if f := e.Field(p.Field); f != nil {
			m.types[i] = f.Type
		}
	}
	return m
}

// make returns the key attribute of a record, given the hash for its shard.
func (m *keyMaker) make(record design.Item, hash uint64) (types.AttributeValue, error) {
	if m.IsRaw() {
		field := m.Parts[0].Field
		return record[field], checkKeyField(field, m.types[0], record[field])
	}
	var buf [128]byte
	key, err := m.appendParts(buf[:0], record, hash, len(m.Parts))
	if m.stored == design.Number {
		return &types.AttributeValueMemberN{Value: string(key)}, err
	}
	return &types.AttributeValueMemberS{Value: string(key)}, err
}

// appendParts appends the first n parts of the key.
func (m *keyMaker) appendParts(dst []byte, record design.Item, hash uint64, n int) ([]byte, error) {
	for i, p := range m.Parts[:n] {
		switch {
		case p.Shards > 0:
			dst = strconv.AppendUint(dst, hash%uint64(p.Shards), 10)
		case p.Field == "":
			dst = append(dst, p.Literal...)
		default:
			var err error
			if dst, err = m.appendField(dst, i, record[p.Field]); err != nil {
				return nil, err
			}
		}
	}
	return dst, nil
}

func (m *keyMaker) appendField(dst []byte, i int, v types.AttributeValue) ([]byte, error) {
	p, start := m.Parts[i], len(dst)
	if err := checkKeyField(p.Field, m.types[i], v); err != nil {
		return nil, err
	}
	dst, err := appendPart(dst, p, m.types[i], v)
	if err != nil {
		return nil, keyError(CodeKeyType, p.Field, err)
	}
	if p.Open() && i+1 < len(m.Parts) {
		next := m.Parts[i+1].Literal
		if text := string(dst[start:]); strings.Index(text+next, next) < len(text) {
			return nil, keyError(CodeKeyAmbiguous, p.Field, fmt.Errorf("contains %q, which ends it in the pinned key %s", next, m))
		}
	}
	return dst, nil
}

// read adds to the record the wanted fields that the item's attribute holds.
func (m *keyMaker) read(record design.Item, v types.AttributeValue, wanted func(field string) bool) error {
	if m.IsRaw() {
		if field := m.Parts[0].Field; wanted(field) {
			record[field] = v
		}
		return nil
	}
	s, ok := v.(*types.AttributeValueMemberS)
	parsed := true
	ok = ok && split(m.Template, s.Value, func(p design.Part, text string) {
		for i := range m.Parts {
			if m.Parts[i] == p && !p.Folds() && wanted(p.Field) {
				record[p.Field] = parsePart(text, p, m.types[i])
				parsed = parsed && record[p.Field] != nil
			}
		}
	})
	if !ok || !parsed {
		return keyError(CodeKeyType, m.Attribute, fmt.Errorf("does not have the form %s", m))
	}
	return nil
}

func checkKeyField(field string, t design.Type, v types.AttributeValue) error {
	if v == nil {
		return keyError(CodeKeyMissing, field, errMissing)
	}
	if err := checkType(t, v); err != nil {
		return keyError(CodeKeyType, field, err)
	}
	if keySize(v) == 0 {
		return keyError(CodeKeyEmpty, field, errEmpty)
	}
	// JSON would replace the bad bytes, and so make different keys equal.
	if s, ok := v.(*types.AttributeValueMemberS); ok && !utf8.ValidString(s.Value) {
		return keyError(CodeKeyType, field, errors.New("is not UTF-8 text"))
	}
	return nil
}

// shardHash is the first eight bytes of the SHA-256 of the Ordered key fields.
func shardHash(e *design.Entity, l *design.Layout, record design.Item) (uint64, error) {
	var text []byte
	for _, name := range l.Key {
		t, v := e.Field(name).Type, record[name]
		err := checkKeyField(name, t, v)
		if err != nil {
			return 0, err
		}
		if text, err = appendOrdered(text, t, v); err != nil {
			return 0, keyError(CodeKeyType, name, err)
		}
	}
	sum := sha256.Sum256(text)
	return binary.BigEndian.Uint64(sum[:]), nil
}
