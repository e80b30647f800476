package engine

import (
	"encoding/base64"
	"errors"
	"reflect"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Users hold cursors across releases, so this text must go on being read.
const format1 = "AQEBAgMEAwABAwFTA8OpIwFOAi03AUIEQVA4PQJwQlJR_i5v1g"

func samplePlace() *place {
	after := []types.AttributeValue{&types.AttributeValueMemberS{Value: "é#"}, number(-7), &types.AttributeValueMemberB{Value: []byte{0, 255}}}
	return &place{paths: []pathID{{1, 2, 3, 4}}, positions: []position{{state: fresh}, {begun, after}, {state: finished}}}
}

func TestCursorFormat(t *testing.T) {
	if got := samplePlace().encode([]byte("scope")); got != format1 {
		t.Errorf("encoded as %s", got)
	}
	if got, err := parseCursor(format1, []byte("scope")); err != nil || !reflect.DeepEqual(got, samplePlace()) {
		t.Errorf("parsed as %v, %v", got, err)
	}
}

// FuzzCursor gives each body a right checksum, as a forger would.
func FuzzCursor(f *testing.F) {
	valid, _ := base64.RawURLEncoding.DecodeString(format1)
	for i := range len(valid) - checksumSize + 1 {
		f.Add(valid[:i])
	}
	f.Add([]byte{cursorFormat, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, body []byte) {
		p, err := parseCursor(base64.RawURLEncoding.EncodeToString(append(body, checksum(nil, body)...)), nil)
		if err != nil {
			if !errors.Is(err, ErrCursor) {
				t.Fatal(err)
			}
			return
		}
		if again, err := parseCursor(p.encode(nil), nil); err != nil || !reflect.DeepEqual(again, p) {
			t.Fatalf("%v came back as %v, %v", p, again, err)
		}
	})
}
