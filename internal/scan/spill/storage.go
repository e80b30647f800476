package spill

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Storage holds objects that are written whole and never changed. A name is
// "folder/object", where a folder may itself contain slashes. Its methods are
// called concurrently.
type Storage interface {
	// Put stores an object, all or nothing. It does not keep data.
	Put(ctx context.Context, name string, data []byte) error
	// Read fills p from an offset in an object, or fails.
	Read(ctx context.Context, name string, offset int64, p []byte) error
	// List returns the names, without the folder, of the objects directly in it.
	List(ctx context.Context, folder string) ([]string, error)
	// Remove deletes everything under a folder, at any depth.
	Remove(ctx context.Context, folder string) error
}

// ReadRange reads part of an object. If the object is missing or too short, the error is [ErrDamaged].
func ReadRange(ctx context.Context, s Storage, name string, offset int64, size int) ([]byte, error) {
	data := make([]byte, size)
	err := s.Read(ctx, name, offset, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, fs.ErrNotExist) {
		err = ErrDamaged
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data, nil
}

// Dir is a [Storage] in the directory with this path. Its files hold the keys of
// items, so only their owner may read them.
type Dir string

const partial = ".partial"

func (d Dir) path(name string) string { return filepath.Join(string(d), filepath.FromSlash(name)) }

// Put implements [Storage]. It does not sync the file: if a power cut damages it, its checksums
// show that, and the comparison begins again.
func (d Dir) Put(_ context.Context, name string, data []byte) error {
	path := d.path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+partial, data, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(path+partial))
	}
	return os.Rename(path+partial, path)
}

// Read implements [Storage].
func (d Dir) Read(_ context.Context, name string, offset int64, p []byte) error {
	f, err := os.Open(d.path(name))
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.ReadAt(p, offset)
	return err
}

// List implements [Storage].
func (d Dir) List(_ context.Context, folder string) ([]string, error) {
	entries, err := os.ReadDir(d.path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, e := range entries {
		if !e.IsDir() && !strings.HasSuffix(e.Name(), partial) {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// Remove implements [Storage].
func (d Dir) Remove(_ context.Context, folder string) error { return os.RemoveAll(d.path(folder)) }
