package itemfile

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Read yields the items at path, in order and in constant memory.
//
// A file may hold JSON lines, an array, the output of scan, query or get-item, batch-write requests or a dump, and
// may be gzipped. A folder is the one S3 export in or around it, or else all its files; a manifest stands for its export.
//
// Whatever gives no item is yielded as an [*Error], beside a Record that has its place, and reading goes on where it
// can. The sequence may be ranged over again.
func (o Options) Read(path string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		files, exports, err := locate(path)
		switch {
		case err != nil:
			yield(failure(path, err))
		case len(exports) > 1:
			yield(failure(path, fmt.Errorf("the folder holds %d exports; name one of them: %s", len(exports), strings.Join(exports, ", "))))
		case len(exports) == 1:
			readExport(exports[0], yield)
		case len(files) == 0:
			yield(failure(path, errors.New("the folder holds no files")))
		default:
			for _, file := range files {
				if !o.readFile(file, yield) {
					return
				}
			}
		}
	}
}

// locate returns the files at path, and the folders of the exports that they belong to.
func locate(path string) (files, exports []string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	files = []string{path}
	if info.IsDir() {
		if parent := filepath.Join(path, ".."); isDataOf(parent, info) {
			return nil, []string{parent}, nil
		}
		if files, err = visibleFiles(path); err != nil {
			return nil, nil, err
		}
	}
	for _, file := range files {
		if name := filepath.Base(file); name == summaryName || name == manifestName {
			exports = append(exports, filepath.Dir(file))
		}
	}
	slices.Sort(exports)
	return files, slices.Compact(exports), nil
}

// isDataOf reports whether folder is the data folder of an export at dir.
func isDataOf(dir string, folder fs.FileInfo) bool {
	data, dataErr := os.Stat(filepath.Join(dir, dataName))
	_, manifestErr := os.Stat(filepath.Join(dir, manifestName))
	return dataErr == nil && manifestErr == nil && os.SameFile(data, folder)
}

// visibleFiles lists the files under dir in name order, without those whose name or folder starts with a dot.
func visibleFiles(dir string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if !hidden && !entry.IsDir() {
			files = append(files, filepath.Join(dir, path))
		}
		return nil
	})
	return files, err
}

// readFile yields the items of one file, and reports whether the caller wants more.
func (o Options) readFile(path string, yield func(Record, error) bool) bool {
	file, err := os.Open(path)
	if err != nil {
		return yield(failure(path, err))
	}
	defer file.Close()
	for record, err := range o.ReadStream(path, file) {
		if !yield(record, err) {
			return false
		}
	}
	return true
}
