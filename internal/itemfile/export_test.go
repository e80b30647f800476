package itemfile_test

import (
	"crypto/md5" //nolint:gosec // The manifest's checksum is MD5.
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/keyshift-dev/keyshift/internal/itemfile"
)

const exportDir = "AWSDynamoDB/01-a/"

func export(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{
		exportDir + "_started":              "",
		exportDir + "data/.DS_Store":        "x",
		exportDir + "manifest-summary.json": `{"tableArn":"arn:aws:dynamodb:r:1:table/events","itemCount":2,"outputFormat":"DYNAMODB_JSON"}`,
	}
	for i, item := range []string{`{"Item":` + one + "}\n", `{"Item":` + two + "}\n", ""} {
		name, data := fmt.Sprintf("%sdata/%d.json.gz", exportDir, i), zip(t, item)
		sum := md5.Sum([]byte(data)) //nolint:gosec // As above.
		files[name] = data
		files[exportDir+"manifest-files.json"] += fmt.Sprintf(`{"itemCount":%d,"md5Checksum":%q,"dataFileS3Key":"prefix/%s"}`+"\n",
			strings.Count(item, "\n"), base64.StdEncoding.EncodeToString(sum[:]), name)
	}
	return files
}

func readFolder(t *testing.T, files map[string]string, path string) []string {
	t.Helper()
	dir, tree := t.TempDir(), fstest.MapFS{}
	for name, data := range files {
		tree[name] = &fstest.MapFile{Data: []byte(data)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return transcript(t, itemfile.Read(filepath.Join(dir, path)))
}

func TestExportAtAnyLevel(t *testing.T) {
	for _, path := range []string{".", "AWSDynamoDB", exportDir, exportDir + "data", exportDir + "manifest-files.json", exportDir + "manifest-summary.json"} {
		expect(t, readFolder(t, export(t), path), "0.json.gz:1 events "+one, "1.json.gz:1 events "+two)
	}
	expect(t, readFolder(t, export(t), exportDir+"data/1.json.gz"), two)
}

func TestExportFaults(t *testing.T) {
	const summary, manifest, data = exportDir + "manifest-summary.json", exportDir + "manifest-files.json", exportDir + "data/1.json.gz"
	type files = map[string]string
	for want, spoil := range map[string]func(files){
		"1.json.gz…missing": func(f files) { delete(f, data) },
		"checksum is not":   func(f files) { f[data] = zip(t, one) },
		"does not list":     func(f files) { f[data+"2"] = f[data] },
		"both its manifest": func(f files) { delete(f, summary) },
		"is damaged":        func(f files) { f[manifest] += "{" },
		"lists 1 items":     func(f files) { f[manifest], _, _ = strings.Cut(f[manifest], "\n") },
		`format is "ION"`:   func(f files) { f[summary] = `{"outputFormat":"ION"}` },
		"take a full":       func(f files) { f[summary] = `{"exportType":"INCREMENTAL_EXPORT"}` },
		"holds 2 exports":   func(f files) { f["AWSDynamoDB/02-b/manifest-files.json"] = "" },
	} {
		f := export(t)
		spoil(f)
		expect(t, readFolder(t, f, "."), want)
	}
	f := export(t)
	f[summary] = strings.Replace(f[summary], `"itemCount":2`, `"itemCount":3`, 1)
	f[manifest] = strings.Replace(f[manifest], `"itemCount":1`, `"itemCount":2`, 1)
	expect(t, readFolder(t, f, "."), one, "the manifest says 2", two)
}

func TestFolderOfFiles(t *testing.T) {
	expect(t, readFolder(t, map[string]string{"a.json": one, "b/c.json": two, ".git/x": "x", "notes": "x"}, "."), one, two, "notes:1: not DynamoDB JSON")
	expect(t, readFolder(t, nil, "."), "no files")
	expect(t, readFolder(t, nil, "absent"), "absent: ")
}
