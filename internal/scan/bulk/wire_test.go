package bulk

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator"
)

// tape is a transport that keeps the request's body and answers with a fixed one.
type tape struct {
	request, reply []byte
	sum            uint32
}

func newTape(reply []byte) *tape { return &tape{reply: reply, sum: crc32.ChecksumIEEE(reply)} }

func (t *tape) Do(r *http.Request) (_ *http.Response, err error) {
	t.request, err = io.ReadAll(r.Body)
	return &http.Response{
		StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(t.reply)),
		Header: http.Header{"X-Amz-Crc32": {strconv.FormatUint(uint64(t.sum), 10)}},
	}, err
}

func (t *tape) client() *dynamodb.Client {
	return dynamodb.NewFromConfig(emulator.Config("http://127.0.0.1:9"), func(o *dynamodb.Options) { o.HTTPClient, o.Retryer = t, aws.NopRetryer{} })
}

func anyText() *rapid.Generator[string] {
	return rapid.OneOf(rapid.String(), rapid.StringOf(rapid.SampledFrom([]rune("a\"\\/\n\x00<\u2028😀"))), rapid.SampledFrom([]string{"Items", "a", "b"}))
}

func anyItem(depth int) *rapid.Generator[design.Item] {
	return rapid.MapOfN(anyText(), anyValue(depth), 0, 4)
}

func anyValue(depth int) *rapid.Generator[types.AttributeValue] {
	number, binary := rapid.StringMatching(`-?[0-9]{1,38}(E[-+][0-9])?`), rapid.SliceOf(rapid.Byte())
	return rapid.Custom(func(t *rapid.T) types.AttributeValue {
		switch rapid.IntRange(0, min(9, 7+2*depth)).Draw(t, "type") {
		case 0:
			return &types.AttributeValueMemberS{Value: anyText().Draw(t, "S")}
		case 1:
			return &types.AttributeValueMemberN{Value: number.Draw(t, "N")}
		case 2:
			return &types.AttributeValueMemberB{Value: binary.Draw(t, "B")}
		case 3:
			return &types.AttributeValueMemberBOOL{Value: rapid.Bool().Draw(t, "BOOL")}
		case 4:
			return &types.AttributeValueMemberNULL{Value: true}
		case 5:
			return &types.AttributeValueMemberSS{Value: rapid.SliceOfN(anyText(), 1, 3).Draw(t, "SS")}
		case 6:
			return &types.AttributeValueMemberNS{Value: rapid.SliceOfN(number, 1, 3).Draw(t, "NS")}
		case 7:
			return &types.AttributeValueMemberBS{Value: rapid.SliceOfN(binary, 1, 3).Draw(t, "BS")}
		case 8:
			return &types.AttributeValueMemberL{Value: rapid.SliceOfN(anyValue(depth-1), 0, 3).Draw(t, "L")}
		}
		return &types.AttributeValueMemberM{Value: anyItem(depth-1).Draw(t, "M")}
	})
}

// sdkText returns the SDK's own JSON for an item.
func sdkText(t *rapid.T, item design.Item) json.RawMessage {
	tape := newTape([]byte("{}"))
	var request struct{ Item json.RawMessage }
	if _, err := tape.client().PutItem(t.Context(), &dynamodb.PutItemInput{TableName: new("t"), Item: item}); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(tape.request, &request); err != nil {
		t.Fatal(err)
	}
	return request.Item
}

func TestPagesDecodeAsTheSDKDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := []json.RawMessage{}
		for _, item := range rapid.SliceOfN(anyItem(3), 0, 5).Draw(t, "items") {
			items = append(items, sdkText(t, item))
		}
		key := sdkText(t, anyItem(0).Draw(t, "key"))
		// Any member may come before the items, and encoding/json adds escapes and spaces.
		reply, err := json.MarshalIndent(map[string]any{"Count": len(items), "Future": key, "Items": items, "LastEvaluatedKey": key}, "", " ")
		if err != nil {
			t.Fatal(err)
		}
		client, in := newTape(reply).client(), &dynamodb.ScanInput{TableName: new("t")}
		want, err := client.Scan(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		got, err := (&scanner{client: client}).scan(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		var decoder parser
		var decoded []design.Item
		for _, text := range got.items {
			item, err := decoder.parse(string(text), nil)
			if err != nil {
				t.Fatal(err)
			}
			decoded = append(decoded, item)
		}
		same := cmp.Options{cmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.EquateEmpty()}
		if diff := cmp.Diff(append(want.Items, want.LastEvaluatedKey), append(decoded, got.next), same); diff != "" {
			t.Fatal(diff)
		}
		cut := reply[:rapid.IntRange(0, len(reply)-1).Draw(t, "cut")]
		if _, err := (&scanner{client: newTape(cut).client()}).scan(t.Context(), in); err == nil {
			t.Fatalf("a reply that was cut short was accepted: %s", cut)
		}
	})
}

func TestBatchesEncodeAsTheSDKDoes(t *testing.T) {
	table := Table{"t", &design.Table{Partition: design.Attribute{Name: "a"}}}
	rapid.Check(t, func(t *rapid.T) {
		var writes []*write
		var requests []types.WriteRequest
		for _, item := range rapid.SliceOfN(anyItem(3), 1, 5).Draw(t, "items") {
			w, _, err := newWrite(nil, table.Design, item, rapid.Bool().Draw(t, "remove"))
			if err != nil {
				t.Fatal(err)
			}
			request := types.WriteRequest{PutRequest: &types.PutRequest{Item: item}}
			if w.remove {
				request = types.WriteRequest{DeleteRequest: &types.DeleteRequest{Key: item}}
			}
			writes, requests = append(writes, w), append(requests, request)
		}
		ours, sdk := newTape([]byte("{}")), newTape([]byte("{}"))
		_, errOurs := batchWrite(t.Context(), ours.client(), table, writes, nil)
		_, errSDK := sdk.client().BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{
			RequestItems: map[string][]types.WriteRequest{"t": requests}, ReturnConsumedCapacity: types.ReturnConsumedCapacityIndexes,
		})
		var got, want any
		if err := errors.Join(errOurs, errSDK, json.Unmarshal(ours.request, &got), json.Unmarshal(sdk.request, &want)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAPageWithAWrongChecksumFails(t *testing.T) {
	tape := newTape([]byte(`{"Items":[{"a":{"S":"b"}}]}`))
	tape.sum++
	if _, err := (&scanner{client: tape.client()}).scan(t.Context(), &dynamodb.ScanInput{TableName: new("t")}); err == nil {
		t.Error("the page was accepted")
	}
}

func FuzzPage(f *testing.F) {
	f.Add([]byte(`{"Count":1,"Items":[{"a":{"S":"\u00e9"},"b":{"L":[{"M":{"c":{"BS":["AA=="]}}},{"BOOL":false}]}}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		items, _, _ := cutItems(text)
		for _, text := range items {
			item, err := new(parser).parse(string(text), nil)
			for name, v := range item {
				if v == nil && err == nil {
					t.Errorf("%q has no value", name)
				}
			}
		}
	})
}
