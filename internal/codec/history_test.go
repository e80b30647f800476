package codec_test

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"testing/fstest"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// design/testdata/format1 stands for the histories in users' repositories. It must
// never change, and must always open.
func storedHistory(t testing.TB) fstest.MapFS {
	t.Helper()
	files := fstest.MapFS{}
	for _, name := range []string{"0001_sent.json", "0002_both.json", "HEAD"} {
		data, err := os.ReadFile("../../design/testdata/format1/" + name)
		if err != nil {
			t.Fatal(err)
		}
		files[name] = &fstest.MapFile{Data: data}
	}
	return files
}

func TestHistoryOfFormat1OpensHoweverItIsSaved(t *testing.T) {
	_, two := transfers()
	for name, save := range map[string]func([]byte) []byte{
		"as written": bytes.Clone,
		"on Windows": func(b []byte) []byte {
			return append([]byte("\ufeff"), bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n"))...)
		},
		"with tabs": func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("  "), []byte("\t")) },
	} {
		files := storedHistory(t)
		for _, f := range files {
			f.Data = save(f.Data)
		}
		if h, err := design.ReadHistory(files); err != nil || len(h) != 2 || h.Head().Design.Checksum() != two.Checksum() {
			t.Errorf("%s: got %d steps and %v", name, len(h), err)
		}
	}
}

func TestDamagedHistoriesAreRefused(t *testing.T) {
	for _, c := range []struct{ file, old, now, code string }{
		{"0001_sent.json", `"note"`, `"memo"`, "history-edited"},
		{"0002_both.json", `"note"`, `"memo"`, "history-edited"},
		{"0002_both.json", `"format": 1`, `"format": 2, "later": true`, "history-format"},
		{"0002_both.json", `"format": 1`, `"format": 1, "typo": true`, "history-broken"},
		{"0002_both.json", `"table": "both"`, `"table": "none"`, "design-invalid"},
		{"HEAD", "0002_both", "<<<<<<< ours\n0002_both", "history-forked"},
		{"HEAD", "0002_both", "0003_gone", "history-broken"},
	} {
		files := storedHistory(t)
		files[c.file].Data = bytes.Replace(files[c.file].Data, []byte(c.old), []byte(c.now), 1)
		_, err := design.ReadHistory(files)
		if found, ok := errors.AsType[design.Findings](err); !ok || found[0].Code != c.code || found[0].Place != c.file {
			t.Errorf("%s with %s: want %s, got %v", c.file, c.now, c.code, err)
		}
	}
}

// A step that reads must compile or be refused, and never panic.
func FuzzReadSteps(f *testing.F) {
	f.Add(storedHistory(f)["0002_both.json"].Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		steps, err := design.ReadSteps(fstest.MapFS{"0002_both.json": {Data: data}})
		if err == nil {
			var c *codec.Codec
			if c, err = codec.Compile(&steps[0].Design); err == nil && c.Entity("transfer") != nil {
				_, err = c.Entity("transfer").Encode(transfer(nil))
			}
		}
		if err != nil && !errors.As(err, new(design.Findings)) && !errors.As(err, new(*design.ItemError)) {
			t.Fatalf("the error is no finding: %v", err)
		}
	})
}
