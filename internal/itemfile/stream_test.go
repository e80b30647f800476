package itemfile_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
)

const (
	one = `{"id":{"N":"1"}}`
	two = `{"id":{"N":"2"}}`
)

// transcript gives a line for each record, "place table item", and for each error.
func transcript(t *testing.T, records iter.Seq2[itemfile.Record, error]) (lines []string) {
	t.Helper()
	for record, err := range records {
		if err != nil {
			if placed, ok := errors.AsType[*itemfile.Error](err); !ok || placed.Place != record.Place || record.Item != nil {
				t.Fatalf("error %v came with record %v", err, record)
			}
			lines = append(lines, err.Error())
			continue
		}
		text, err := wire.Marshal(record.Item)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("%s %s %s", record.Place, record.Table, text))
	}
	return lines
}

// expect checks that each line holds the wanted parts, which "…" separates.
func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	for i := range want {
		for part := range strings.SplitSeq(want[i], "…") {
			if !strings.Contains(got[i], part) {
				t.Errorf("got %q, want %q", got[i], want[i])
			}
		}
	}
}

func zip(t *testing.T, text string) string {
	t.Helper()
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, err := io.WriteString(w, text)
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return buf.String()
}

func samples() map[string][]string {
	return map[string][]string{ // The input, then the transcript.
		"empty":         {" \n", "f: the file is empty"},
		"no items":      {`{"Items":[],"Count":0} []`},
		"lines":         {one + "\n\n" + `{"Item":` + two + "}", "f:1  " + one, "f:3  " + two},
		"array":         {"[\n" + one + ",\n" + two + "\n]", "f:2 (item 1)  " + one, "f:3 (item 2)  " + two},
		"get-item":      {"{\n \"Item\":\n" + one + ",\n \"ConsumedCapacity\": null\n}", "f:1  " + one},
		"put-item":      {`{"TableName":"abc","Item":` + one + `}`, "f:1 abc " + one},
		"pages":         {`{"Count":1,"Items":[` + one + `],"LastEvaluatedKey":` + one + `}{"Items":[]}` + "\n{\"Items\":[\n" + two + "]}", one, "f:3 (item 1)  " + two},
		"array of page": {`[{"Items":[` + one + `,` + two + `]}]`, one, two},
		"batch":         {`{"abc":[{"PutRequest":{"Item":` + one + `}},{"DeleteRequest":{"Key":` + one + `}}],"Items":[{"PutRequest":{"Item":` + two + `}}]}`, "abc " + one, "(item 2)…DeleteRequest", "Items " + two},
		"batch input":   {`{"RequestItems":{"abc":[{"PutRequest":{"Item":` + one + `}}]}}`, "abc " + one},
		"keyword names": {`{"Item":{"S":"x"}} {"Items":{"L":[]}} {"Count":{"N":"1"}} {"RequestItems":{"L":[]}}`, ` {"Item":{"S":"x"}}`, ` {"Items":{"L":[]}}`, ` {"Count":{"N":"1"}}`, ` {"RequestItems":{"L":[]}}`},
		"stray member":  {`{"Items":[` + one + `],"Item":` + two + `}`, one, `"Item" stands beside`},
		"two wrappers":  {`{"Item":` + one + `,"Item":` + two + `}`, "f:1: "},
		"count only":    {`{"Count":2,"ScannedCount":2}`, "--select COUNT"},
		"incremental":   {`{"Metadata":{"WriteTimestampMicros":{"N":"1"}},"Keys":` + one + `}`, "incremental"},
		"plain":         {`{"id":1,"tags":["a"]}` + "\n" + `{"Items":[{"id":"a"}]}`, "f:1: …plain JSON", "f:2 (item 1): …plain JSON"},
		"csv":           {"id,name\n1,a\n2,b\n", "f:1: not DynamoDB JSON…lines 1 to 3"},
		"no attributes": {`{"Item":{}}`, "no attributes"},
		"cut lines":     {`{"id":{"S":"a` + "\n" + one + "\n" + `{"id":{"L":[` + "\noops\n" + `{"id":` + "\n" + two, "f:1: …cut short", "f:2  " + one, "f:3: …cut short…3 to 4", "f:5: …cut short", "f:6  " + two},
		"cut list":      {"{\"Items\":[\n " + one + ",\n {\"id\":", one, "f:3: …cut short"},
		"lost comma":    {"{\"Items\":[\n " + one + "\n " + one + "\n]}\n" + two, one, "on line 3…lines 3 to 4 were not read", two},
		"bad element":   {`[{"id":{"N":"x"}},` + two + `]`, "(item 1)…invalid number", two},
	}
}

func TestReadStream(t *testing.T) {
	for name, sample := range samples() {
		t.Run(name, func(t *testing.T) {
			text := sample[0]
			wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			if err != nil {
				t.Fatal(err)
			}
			for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), wide, zip(t, text)} {
				in := iotest.OneByteReader(strings.NewReader(saved))
				expect(t, transcript(t, itemfile.ReadStream("f", in)), sample[1:]...)
			}
			for range itemfile.ReadStream("f", strings.NewReader(text)) {
				break // The runtime panics if the sequence goes on.
			}
		})
	}
}

func TestReadStreamRefusals(t *testing.T) {
	read := func(text string) []string { return transcript(t, itemfile.ReadStream("f", strings.NewReader(text))) }
	expect(t, read("\ufeff{\"a\":{\"S\":\"caf\xe9\"}}\n"+one), "f:1: …UTF-8", one)
	expect(t, read(`{"a":{"S":"`+strings.Repeat("x", itemfile.MaxItemText)+"\"}}\n"+one), "f:1: …8 MiB", one)
	expect(t, read(`{"a":`+strings.Repeat("[", 1<<20)+"\n"+one), "f:1: …32 levels", one)
	zipped := zip(t, one+"\n")
	expect(t, read(zipped[:len(zipped)-4]), one, "cannot be read past here")
}

func FuzzReadStream(f *testing.F) {
	for _, sample := range samples() {
		f.Add(sample[0])
	}
	f.Add(everyType)
	f.Fuzz(func(t *testing.T, text string) {
		lines := transcript(t, itemfile.ReadStream("f", strings.NewReader(text)))
		item, err := wire.Unmarshal([]byte(text))
		if err != nil {
			return
		}
		if len(lines) != 1 {
			t.Fatalf("one item gave %q", lines)
		}
		first, _ := wire.Marshal(item)
		again, err := wire.Unmarshal(first)
		if second, _ := wire.Marshal(again); err != nil || !bytes.Equal(first, second) {
			t.Fatalf("%s came back as %s, %v", first, second, err)
		}
	})
}

func BenchmarkReadStream(b *testing.B) {
	line := `{"Item":{"homeTeam":{"S":"Scotland"},"eventDate":{"N":"-3063744000"},"awayTeam":{"S":"England"},"city":{"S":"Glasgow"},` +
		`"country":{"S":"Scotland"},"sport":{"S":"football"},"eventId":{"N":"1"},"tournament":{"S":"Friendly"}}}` + "\n"
	text := strings.Repeat(line, 1000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		for _, err := range itemfile.ReadStream("f", strings.NewReader(text)) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}

const everyType = `{"b":{"B":"aGk="},"bs":{"BS":["aGk=","AA=="]},"f":{"BOOL":false},"l":{"L":[{"NULL":true},{"L":[]},{"M":{}}]},` +
	`"m":{"M":{"t":{"BOOL":true}}},"n":{"N":"-99999999999999999999999999999999999999"},"ns":{"NS":["1E-130","9.9e+125","0"]},` +
	`"s":{"S":"é\"\\\n,"},"ss":{"SS":["","a"]}}`
