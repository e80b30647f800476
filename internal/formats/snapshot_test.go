package formats_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/keyshift-dev/keyshift/design"
)

// snapshot is all that a stage held at one moment. Its entries are:
//
//	history FILE    a file of the history
//	table NAME      the request that creates a table, in JSON
//	item TABLE KEY  an item of a table or of the ledger, in DynamoDB JSON
//	file PATH       a spill file, in base64
//	status          what Runner.Status returned, in JSON
//	tasks           the tasks that workers were about to be given, in JSON
//	cursor PATTERN  the cursor of a query's second page
type snapshot struct {
	name    string
	entries map[string]string
}

// readSnapshots reads a txtar archive that has a section for each snapshot. A line
// has an entry's name, a tab and its value. A section lists only what differs from
// the one before, and a name without a value removes the entry.
func readSnapshots(t *testing.T, file string) []snapshot {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", file))
	must(t, err)
	if strings.HasSuffix(file, ".gz") {
		text = gunzip(t, text)
	}
	var all []snapshot
	entries := map[string]string{}
	for _, section := range txtar.Parse(text).Files {
		for line := range strings.Lines(string(section.Data)) {
			name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			if entries[name] = value; value == "" {
				delete(entries, name)
			}
		}
		all = append(all, snapshot{section.Name, maps.Clone(entries)})
	}
	if len(all) == 0 {
		t.Fatalf("%s has no snapshot", file)
	}
	return all
}

// each yields the entries whose names begin with these words, by the rest of their names.
func (s snapshot) each(words string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, name := range slices.Sorted(maps.Keys(s.entries)) {
			if rest, ok := strings.CutPrefix(name, words+" "); ok && !yield(rest, s.entries[name]) {
				return
			}
		}
	}
}

func (s snapshot) history(t *testing.T) design.History {
	t.Helper()
	folder := fstest.MapFS{}
	for name, text := range s.each("history") {
		folder[name] = &fstest.MapFile{Data: []byte(text)}
	}
	h, err := design.ReadHistory(folder)
	must(t, err)
	return h
}

func fromJSON[T any](t *testing.T, text string) (v T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &v))
	return v
}

func fromBase64(t *testing.T, text string) []byte {
	t.Helper()
	data, err := base64.StdEncoding.DecodeString(text)
	must(t, err)
	return data
}

func gunzip(t *testing.T, zipped []byte) []byte {
	t.Helper()
	r, err := gzip.NewReader(bytes.NewReader(zipped))
	must(t, err)
	data, err := io.ReadAll(r)
	must(t, err)
	return data
}
