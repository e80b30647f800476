package wire_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

const everyType = `{"b":{"B":"aGk="},"bs":{"BS":["aGk=","AA=="]},"f":{"BOOL":false},"l":{"L":[{"NULL":true},{"L":[]},{"M":{}}]},` +
	`"m":{"M":{"t":{"BOOL":true}}},"n":{"N":"-99999999999999999999999999999999999999"},"ns":{"NS":["1E-130","9.9e+125","0"]},` +
	`"s":{"S":"é\"\\\n,"},"ss":{"SS":["","a"]}}`

func TestItemAgreesWithTheSDK(t *testing.T) {
	want, err := attributevalue.UnmarshalMapJSON([]byte(everyType))
	if err != nil {
		t.Fatal(err)
	}
	var got struct{ Key, None wire.Item }
	document := `{"Key":` + everyType + `,"None":null}`
	if err := json.Unmarshal([]byte(document), &got); err != nil || !reflect.DeepEqual(got.Key, wire.Item(want)) {
		t.Fatalf("got %v, %v", got, err)
	}
	if text, err := json.Marshal(got); string(text) != document {
		t.Errorf("got %s, %v", text, err)
	}
	if _, err := wire.Marshal(wire.Item{"a": nil}); err == nil {
		t.Error("a nil value was written")
	}
}

func TestUnmarshalNamesTheCause(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat(`{"L":[`, depth) + strings.Repeat("]}", depth) }
	if _, err := wire.Unmarshal([]byte(`{"a":` + nested(ddb.MaxDepth) + `}`)); err != nil {
		t.Error(err)
	}
	for value, want := range map[string]string{
		`{"S":"x"},"a":{"S":"y"}`: `duplicate attribute name "a"`,
		`{"S":"x"},"":{"S":"y"}`:  "empty name",
		`{"S":"x","N":"1"}`:       "exactly one type",
		`{"S":"\ud800"}`:          "surrogate",
		`{"S":"x"}}{`:             "text follows",
		`{"s":"x"}`:               "not a type",
		`{"N":1}`:                 "in quotes",
		`{"N":"1,5"}`:             "invalid number",
		`{"N":"NaN"}`:             "invalid number",
		`{"N":""}`:                "invalid number",
		`{"N":"10e125"}`:          "range",
		`{"N":"0.1e-130"}`:        "range",
		`{"N":"` + strings.Repeat("1", 39) + `"}`: "38",
		`{"NS":["1000","1.0e3"]}`:                 "repeats",
		`{"SS":[]}`:                               "empty sets",
		`{"B":"!"}`:                               "base64",
		`{"NULL":false}`:                          "only true",
		`{"BOOL":"true"}`:                         "true or false",
		nested(ddb.MaxDepth + 1):                  "32 levels",
	} {
		if _, err := wire.Unmarshal([]byte(`{"a":` + value + `}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", value, err, want)
		}
	}
}

func TestEveryByteIsQuotedAtEveryPlace(t *testing.T) {
	for _, length := range []int{1, 31, 32, 33, 64, 71} {
		for at := range length {
			for c := range 256 {
				text := []byte(strings.Repeat("a", length))
				text[at] = byte(c)
				quoted, wantErr := jsontext.AppendQuote(nil, text)
				got, err := wire.Marshal(wire.Item{"s": &types.AttributeValueMemberS{Value: string(text)}})
				if (err != nil) != (wantErr != nil) || err == nil && string(got) != `{"s":{"S":`+string(quoted)+`}}` {
					t.Fatalf("%q gave %s, %v", text, got, err)
				}
			}
		}
	}
}
