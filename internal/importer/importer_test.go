package importer_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/sources"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

var update = flag.Bool("update", false, "write the declarations in testdata again")

func declare(text, packageName string) (*importer.Result, error) {
	f, err := tree.Read("model.json", strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	source := new(importer.Source)
	if err := sources.ReadFile(source, f, new(tree.Vars)); err != nil {
		return nil, err
	}
	return source.Declarations(importer.Options{Package: packageName})
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestDeclarations(t *testing.T) {
	t.Parallel()
	for name := range imported {
		source := read(t, "testdata", name, "source.json")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(source, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{source, "\ufeff" + source, wide} {
			r, err := declare(text, name)
			if err == nil && *update {
				err = os.WriteFile(filepath.Join("testdata", name, "model.go"), []byte(r.Go), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(read(t, "testdata", name, "model.go"), r.Go); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		}
	}
}

// model returns a Workbench model of one table with string keys. An item is its
// two keys, and then name=value for each other string.
func model(partition, sort string, items ...string) string {
	var all []string
	for _, item := range items {
		words := strings.Fields(item)
		attributes := []string{fmt.Sprintf(`%q: {"S": %q}, %q: {"S": %q}`, partition, words[0], sort, words[1])}
		for _, word := range words[2:] {
			name, value, _ := strings.Cut(word, "=")
			attributes = append(attributes, fmt.Sprintf(`%q: {"S": %q}`, name, value))
		}
		all = append(all, "{"+strings.Join(attributes, ", ")+"}")
	}
	return fmt.Sprintf(`{"DataModel": [{"TableName": "things", "TableData": [%s], "KeyAttributes": {
		"PartitionKey": {"AttributeName": %q, "AttributeType": "S"}, "SortKey": {"AttributeName": %q, "AttributeType": "S"}}}]}`,
		strings.Join(all, ", "), partition, sort)
}

func TestInference(t *testing.T) {
	var users []string
	for _, letter := range "abcdefghijklmnopqrst" {
		users = append(users, fmt.Sprintf("%c%[1]c#1 NOTE#%[1]d text=x", letter))
	}
	for name, c := range map[string]struct{ source, entities, has string }{
		"a repeated plain key is data": {
			model("artist", "song", "Ann Intro year=1", "Bob Intro year=2", "Bob Blue-7 year=3"), "thing", `(thingsTable, "thing")`,
		},
		"a type that changes nothing else is a field": {
			model("shop", "sku", "a 1 type=book", "a 2 type=disc"), "thing", "Type string",
		},
		"a prefix that an attribute repeats is data": {
			model("PK", "SK", "D#1 ON#17 state=ON", "D#1 OFF#18 state=OFF"), "thing", `ap.Template("SK", "{state}#{skPart}")`,
		},
		"many prefixes are data": {model("PK", "SK", users...), "thing", `ap.Template("PK", "{pkPart}#{pkPart2}")`},
		"plain keys may be shared": {
			model("Id", "Part", "1 Details title=a", "2 Details title=b", "1 Play-10 at=x1", "1 Play-11 at=x2"), "details play", `ap.Template("Part", "Play-{playID}")`,
		},
		"equal IDs under two tags are two fields": {
			model("PK", "SK", "ORDER#1 USER#1"), "user", `ap.Template("SK", "USER#{userID}")`,
		},
		"an entity is named for what its tags say": {
			model("PK", "SK", "GAME#1 #META#1 map=a", "USER#7 #META#7 mail=b", "GAME#1 USER#7"), "game user game_user", `ap.Template("SK", "#META#{gameID}")`,
		},
		"an ID loses its accents": {model("PK", "SK", "CAFÉ#1 META"), "cafe", `ap.Template("PK", "CAFÉ#{cafeID}")`},
		"derived keys keep their encoding": {
			model("pk", "sk", "band#A$23B# band# name=A#B"), "band", `ap.Template("pk", "band#{name:ordered}")`,
		},
		"what nothing tells apart is one entity": {
			model("PK", "SK", "A#1 B#1", "A#1 B#1#SUB#2", "A#2 B#2#SUB#3 note=x", "A#3 B#3#SUB#4"), "thing", `ap.Template("SK", "B#{bID}")`,
		},
	} {
		r, err := declare(c.source, "model")
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := strings.Join(r.Entities, " "); got != c.entities || !strings.Contains(strings.Join(strings.Fields(r.Go), " "), c.has) {
			t.Errorf("%s: want the entities %q and %s, and got %q in\n%s", name, c.entities, c.has, got, r.Go)
		}
	}
}

func TestRefusals(t *testing.T) {
	var wide []string
	for i := range importer.MaxAttributes {
		wide = append(wide, fmt.Sprintf("a%d=x", i))
	}
	table := `{"TableName": "t%d", "KeyAttributes": {"PartitionKey": {"AttributeName": "id", "AttributeType": "S"}}}`
	var tables []string
	for i := range importer.MaxTables + 1 {
		tables = append(tables, fmt.Sprintf(table, i))
	}
	for want, text := range map[string]string{
		"line 2 is not JSON":            "{\n,}",
		"line 1 is not UTF-8":           "{\"ModelName\": \"caf\xe9\"}",
		"DataModel cannot be a JSON":    `{"DataModel": 1}`,
		"needs a name, one partition":   `{"DataModel": [{"TableName": "t"}]}`,
		"one type of S, N and B":        `{"TableName": "t", "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}]}`,
		"two tables are named":          `{"DataModel": [` + tables[0] + "," + tables[0] + "]}",
		"more than 100 tables":          `{"DataModel": [` + strings.Join(tables, ",") + "]}",
		"more than 1000 attribute name": model("PK", "SK", "a b "+strings.Join(wide, " ")),
		"over 32 MB":                    strings.Repeat(" ", importer.MaxFileSize+1),
	} {
		if _, err := declare(text, "model"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
