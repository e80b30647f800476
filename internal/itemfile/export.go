package itemfile

import (
	"crypto/md5" //nolint:gosec // The manifest's checksum is MD5.
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The parts of an export's folder.
const (
	summaryName  = "manifest-summary.json"
	manifestName = "manifest-files.json"
	dataName     = "data"
)

// maxManifest bounds a manifest, in bytes. It has room for some 300,000 data files.
const maxManifest = 64 << 20

var errIncremental = errors.New("an incremental export holds changes, not items: take a full export")

type summary struct {
	TableArn     string
	OutputFormat string
	ExportType   string
	ItemCount    int64
}

type dataFile struct {
	ItemCount     int64
	MD5Checksum   string
	DataFileS3Key string
}

// in returns the file's path. Only the key's last part counts, since an export is downloaded under any prefix.
func (f dataFile) in(dir string) string {
	return filepath.Join(dir, dataName, filepath.Base(f.DataFileS3Key))
}

// readExport yields no item unless every file of the export is present and intact.
func readExport(dir string, yield func(Record, error) bool) {
	table, files, err := readManifests(dir)
	if err != nil {
		yield(failure(dir, err))
		return
	}
	if faults := checkFiles(dir, files); len(faults) > 0 {
		for _, fault := range faults {
			if !yield(Record{Place: fault.Place}, fault) {
				break
			}
		}
		return
	}
	for _, file := range files {
		var count int64
		more := Options{}.readFile(file.in(dir), func(record Record, err error) bool {
			if errors.Is(err, errEmpty) {
				return true // An empty partition is exported as an empty file.
			}
			count++
			record.Table = table
			return yield(record, err)
		})
		if more && count != file.ItemCount {
			more = yield(failure(file.in(dir), fmt.Errorf("the file has %d items, but the manifest says %d", count, file.ItemCount)))
		}
		if !more {
			return
		}
	}
}

func readManifests(dir string) (table string, files []dataFile, err error) {
	summaries, err := readManifest[summary](filepath.Join(dir, summaryName))
	switch {
	case err != nil:
		return "", nil, err
	case len(summaries) != 1:
		return "", nil, fmt.Errorf("%s must hold one JSON object: download it again", summaryName)
	case summaries[0].ExportType == "INCREMENTAL_EXPORT":
		return "", nil, errIncremental
	case summaries[0].OutputFormat != "DYNAMODB_JSON":
		return "", nil, fmt.Errorf("the export's format is %.40q: export the table again as DYNAMODB_JSON", summaries[0].OutputFormat)
	}
	if files, err = readManifest[dataFile](filepath.Join(dir, manifestName)); err != nil {
		return "", nil, err
	}
	var listed int64
	for _, file := range files {
		listed += file.ItemCount
	}
	if want := summaries[0].ItemCount; listed != want {
		return "", nil, fmt.Errorf("%s lists %d items, but %s says %d: download them again", manifestName, listed, summaryName, want)
	}
	_, table = path.Split(summaries[0].TableArn)
	return table, files, nil
}

func readManifest[T any](name string) ([]T, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("the export needs both its manifests: %w", err)
	}
	defer file.Close()
	text := json.NewDecoder(transform.NewReader(io.LimitReader(file, maxManifest), unicode.BOMOverride(transform.Nop)))
	var entries []T
	for {
		var entry T
		if err := text.Decode(&entry); errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s is damaged or over %d MiB: %w", filepath.Base(name), maxManifest>>20, err)
		}
		entries = append(entries, entry)
	}
}

// checkFiles compares the data folder with the manifest.
func checkFiles(dir string, files []dataFile) (faults []*Error) {
	report := func(file string, err error) { faults = append(faults, &Error{Place{File: file}, err}) }
	listed := map[string]bool{}
	for _, file := range files {
		name := file.in(dir)
		listed[name] = true
		if err := checkSum(name, file.MD5Checksum); err != nil {
			report(name, err)
		}
	}
	present, err := visibleFiles(filepath.Join(dir, dataName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		report(dir, err)
	}
	for _, name := range present {
		if !listed[name] {
			report(name, errors.New("the export's manifest does not list this file: move it away, or load it by its own name"))
		}
	}
	return faults
}

func checkSum(name, want string) error {
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the export's manifest lists this file, but it is missing: download it again")
	} else if err != nil {
		return err
	}
	defer file.Close()
	sum := md5.New() //nolint:gosec // As above.
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	if base64.StdEncoding.EncodeToString(sum.Sum(nil)) != want {
		return errors.New("the file's checksum is not the manifest's: download it again or, if you edited it, load it by its own name")
	}
	return nil
}
