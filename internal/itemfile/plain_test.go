package itemfile_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"pgregory.net/rapid"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/itemfile"
)

var anyFile = itemfile.Options{Columns: []string{"id", "homeTeam", "city"}}

func readAny(t *testing.T, text string) []string {
	t.Helper()
	return transcript(t, anyFile.ReadStream("f", iotest.OneByteReader(strings.NewReader(text))))
}

func TestPlainJSON(t *testing.T) {
	t.Parallel()
	for name, c := range map[string][]string{
		"every digit":   {`{"id":9007199254740993,"p":0.10000000000000000000001}`, `{"id":{"N":"9007199254740993"},"p":{"N":"0.10000000000000000000001"}}`},
		"nested":        {`[{"id":"a","l":[null,true,{"S":"x"}]}]`, `"l":{"L":[{"NULL":true},{"BOOL":true},{"M":{"S":{"S":"x"}}}]}`},
		"wrapped":       {`{"Items":[{"id":1}],"Count":1} {"Item":{"id":2}}`, one, two},
		"keyword names": {`{"id":1,"Items":[{"id":2}]} {"Item":"pen","Count":3}`, `{"Items":{"L":[{"M":` + two + `}]},"id"`, `{"Count":{"N":"3"},"Item":{"S":"pen"}}`},
		"typed still":   {one + "\n" + `{"id":{"N":"x"}}`, one, "f:2: …invalid number"},
		"count only":    {`{"Count":2,"ScannedCount":2}`, "--select COUNT"},
		"other wrapper": {`{"events":[{"id":1}]}`, `holds the list "events"`},
		"repeated name": {`{"id":1,"id":2}` + "\n" + `{"id":2}`, "f:1: …duplicate", two},
		"39 digits":     {`{"id":` + strings.Repeat("9", 39) + `}`, `"/id"…38 significant`},
		"not a number":  {`{"id":NaN}`, `f:1: invalid JSON at "/id"`},
		"not UTF-8":     {"{\"id\":\"caf\xe9\"}", "UTF-8"},
		"no header":     {"a,b\n1,2\n", "f:1: neither JSON nor CSV"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, readAny(t, c[0]), c[1:]...) })
	}
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	const first, second = `{"city":{"S":"São Paulo, SP"},"homeTeam":{"S":"A"},"id":{"S":"007"}}`, `{"homeTeam":{"S":"=B"},"id":{"S":"2"}}`
	const clean = "id,homeTeam,city\n007,A,\"São Paulo, SP\"\n2,'=B,\n"
	for name, text := range map[string]string{
		"clean":        clean,
		"windows":      "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"old mac":      strings.ReplaceAll(clean, "\n", "\r"),
		"gzipped":      zip(t, clean),
		"semicolons":   "sep=;\nid;homeTeam;city\n007;A;São Paulo, SP\n2;'=B;",
		"tabs":         "id\thomeTeam\tcity\n007\tA\tSão Paulo, SP\n2\t'=B\t\n",
		"title":        "Events by city,,\ncity\n\n" + clean + ",,\n\n",
		"padded":       "id, homeTeam, city\n007, A , \"São Paulo, SP\"\n2, '=B, \n",
		"header words": strings.Replace(clean, "id,homeTeam,city", "ID,Home Team,City,,", 1),
		"joined":       strings.Replace(clean, "\n2", "\nid,homeTeam,city\n2", 1),
	} {
		t.Run(name, func(t *testing.T) { expect(t, readAny(t, text), first, second) })
	}
}

func TestABadCSVRowNamesItsLineAndCause(t *testing.T) {
	t.Parallel()
	const good = `{"city":{"S":"x"},"id":{"S":"9"}}`
	for name, c := range map[string][]string{
		"short":          {"Title\nid,city\n1\n9,x", "f:3: …1 cells", "f:4  " + good},
		"long":           {"id,city\n1,a,b\n9,x", "f:2: …double quotes", good},
		"after two":      {"id,city\n1,\"a\nb\"\n2,5\" disk\n9,x", `f:2 …a\nb`, "f:4: …double quote", good},
		"open quote":     {"id,city\n1,\"a\n9,x\n", "f:2: …lines 2 to 3 were not read"},
		"latin-1":        {"id,city\n1,S\xe3o\n9,x", "f:2: …CSV UTF-8", good},
		"unnamed":        {",id,city\n0,1,a\n,9,x", "f:2: column 1", good},
		"two columns":    {"id,city,id\n1,a,2", `f:1: …two columns for "id"`},
		"sorted into it": {"1,a\nid,city\n9,x", "f:1: …above the header", good},
	} {
		t.Run(name, func(t *testing.T) { expect(t, readAny(t, c[0]), c[1:]...) })
	}
	endless := strings.NewReader("id,city\n1,\"" + strings.Repeat("x\n", itemfile.MaxItemText))
	expect(t, transcript(t, anyFile.ReadStream("f", endless)), "f:2: …closing quote")
}

func TestNoCellIsAFormulaAndEveryTextComesBack(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	texts := rapid.StringOfN(rapid.RuneFrom([]rune("=+-@' \t\n\",;a＝")), 1, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		item := ddb.Item{"id": &types.AttributeValueMemberS{Value: "1"}, "city": &types.AttributeValueMemberS{Value: texts.Draw(t, "city")}}
		item["=name"] = item["city"]
		var file bytes.Buffer
		w, err := itemfile.NewCSVWriter(&file, []string{"id", "city"}, false, dir)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(w.Write([]itemfile.Record{{Item: item}}), w.Finish(), w.Close()); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(bytes.NewReader(file.Bytes())).ReadAll()
		if err != nil || len(rows) != 2 {
			t.Fatalf("%q: %v", file.String(), err)
		}
		for _, cell := range append(rows[0], rows[1]...) {
			if cell[0] == '\t' || strings.IndexAny(strings.TrimSpace(cell), "=+-@＝") == 0 {
				t.Fatalf("the cell %q is a formula", cell)
			}
		}
		read := 0
		for r, err := range anyFile.ReadStream("f", &file) {
			if read++; err != nil || !ddb.EqualItems(r.Item, item) {
				t.Fatalf("%q came back as %v, %v", rows, r.Item, err)
			}
		}
		if read != 1 {
			t.Fatalf("%q gave %d records", rows, read)
		}
	})
}

// formatOne must be read by every later release.
const formatOne = `{"keyshift:dump":{"format":1,"model":"shop","step":2,"checksum":"abc"}}
{"keyshift:entity":"order","Item":` + everyType + `}
{"keyshift:entity":"line","Item":` + one + `}
{"keyshift:end":2}
`

func TestADumpKeepsItsFormat(t *testing.T) {
	t.Parallel()
	var records []itemfile.Record
	for r, err := range anyFile.ReadStream("f", strings.NewReader(formatOne)) {
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, r)
	}
	want, _ := wire.Unmarshal([]byte(everyType))
	if len(records) != 2 || !ddb.EqualItems(records[0].Item, want) || records[1].Entity != "line" || records[1].Dump.Step != 2 {
		t.Fatalf("got %+v", records)
	}
	var again strings.Builder
	w := itemfile.NewDumpWriter(&again, records[0].Dump)
	if err := errors.Join(w.Write(nil), w.Write(records[:1]), w.Write(records[1:]), w.Finish()); err != nil || again.String() != formatOne {
		t.Errorf("%v, and\n%s", err, again.String())
	}
	expect(t, readAny(t, strings.Replace(formatOne, `"format":1`, `"format":2`, 1)), "f:1: …upgrade Keyshift")
}

func TestADumpThatLacksAnythingIsNoticed(t *testing.T) {
	t.Parallel()
	faulty := func(text string) bool {
		for _, err := range anyFile.ReadStream("f", strings.NewReader(text)) {
			if err != nil {
				return true
			}
		}
		return false
	}
	for end := range len(formatOne) - 1 {
		if !faulty(formatOne[:end]) || end > 0 && !faulty(formatOne[:end]+"\n"+formatOne) {
			t.Errorf("a cut at byte %d went unnoticed", end)
		}
	}
	for line := range strings.Lines(formatOne) {
		if !faulty(strings.Replace(formatOne, line, "", 1)) {
			t.Errorf("the loss of %s went unnoticed", line)
		}
	}
	if faulty(formatOne + formatOne) {
		t.Error("two whole dumps in one file are refused")
	}
}
