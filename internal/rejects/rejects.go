// Package rejects writes findings to a file, one JSON finding to a line, so that
// none is lost when there are too many to hold or to print.
package rejects

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/keyshift-dev/keyshift/design"
)

// MaxListed is how many findings about items a result holds in memory.
const MaxListed = 10_000

// File is a rejects file. It is created when the first finding is added, and since
// findings hold keys, only its owner may read it. It is not safe for concurrent use.
type File struct {
	// The file goes in WorkDir/rejects or, if that cannot be written, in the
	// system's temporary folder.
	WorkDir string

	file *os.File
	out  *bufio.Writer
	err  error
}

// Add appends a finding. Close reports any failure.
func (r *File) Add(f design.Finding) {
	if r.err == nil && r.file == nil {
		r.err = r.create()
	}
	if f.Keys == nil {
		f.Keys = []design.ItemKey{}
	}
	if r.err == nil {
		r.err = json.NewEncoder(r.out).Encode(f)
	}
}

func (r *File) create() (err error) {
	dir, name := filepath.Join(r.WorkDir, "rejects"), time.Now().UTC().Format("20060102T150405Z")+"-*.jsonl"
	if err = os.MkdirAll(dir, 0o700); err == nil {
		r.file, err = os.CreateTemp(dir, name)
	}
	if err != nil {
		r.file, err = os.CreateTemp("", "keyshift-rejects-"+name)
	}
	r.out = bufio.NewWriter(r.file)
	return err
}

// Close returns the file's path, or "" if it has no finding.
func (r *File) Close() (path string, err error) {
	if r.file != nil {
		path, r.err = r.file.Name(), errors.Join(r.err, r.out.Flush(), r.file.Close())
	}
	if r.err != nil {
		return path, fmt.Errorf("write the rejects file: %w", r.err)
	}
	return path, nil
}
