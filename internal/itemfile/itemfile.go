// Package itemfile reads and writes files of items, one item at a time: DynamoDB JSON in the
// forms that AWS's tools give it, S3 exports, Keyshift's dumps, plain JSON and CSV.
//
// Read itemfile.go first. files.go finds the files under a path, json.go and csv.go read
// one file, dump.go defines the dump format, and writer.go writes.
package itemfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// A Record is an item, and what its file says about it.
type Record struct {
	Item   ddb.Item
	Syntax Syntax
	Place  Place
	// Table is the table that a write request names, or that an export was taken from.
	Table string
	// Entity is the entity that the file gives the record, if it gives one.
	Entity string
	// Dump is the header of the dump that the record is in, if it is in one.
	Dump *Header
}

// Syntax says how much a file knows about the types of an item's values.
type Syntax int

const (
	// DynamoDBJSON gives each value its exact type.
	DynamoDBJSON Syntax = iota
	// PlainJSON has no sets and no binary values, and often has a number as text or text as a number.
	PlainJSON
	// CSV gives every value as text.
	CSV
	// SemicolonCSV is CSV as spreadsheets save it in countries where a comma marks decimals.
	SemicolonCSV
)

// IsCSV reports whether every value is text.
func (s Syntax) IsCSV() bool { return s == CSV || s == SemicolonCSV }

// EntityAttribute names a record's entity in a file that holds several.
const EntityAttribute = "keyshift:entity"

// A Place is a position in the input.
type Place struct {
	File  string
	Line  int // Where the item starts, from 1; 0 for the file as a whole.
	Index int // The item's position in its list, from 1; 0 if it is in none.
}

// String returns the place as "file:line (item index)", without the parts that are 0.
func (p Place) String() string {
	text := p.File
	if p.Line > 0 {
		text += fmt.Sprintf(":%d", p.Line)
	}
	if p.Index > 0 {
		text += fmt.Sprintf(" (item %d)", p.Index)
	}
	return text
}

// An Error is input that gave no item. Every error that reading yields is an *Error.
type Error struct {
	Place Place
	Err   error
}

func (e *Error) Error() string { return e.Place.String() + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Options adjust how files are read. With the zero value, only DynamoDB JSON is accepted.
type Options struct {
	// Columns, if not nil, lets files hold plain JSON and CSV too. It lists the attributes
	// that the caller knows, by which a CSV file's header is found.
	Columns []string
}

// Read is [Options.Read] for DynamoDB JSON.
func Read(path string) iter.Seq2[Record, error] { return Options{}.Read(path) }

// ReadStream is [Options.ReadStream] for DynamoDB JSON.
func ReadStream(name string, in io.Reader) iter.Seq2[Record, error] {
	return Options{}.ReadStream(name, in)
}

// ReadStream yields the items in the content of one file, as [Options.Read] does. Their places have name as the file.
func (o Options) ReadStream(name string, in io.Reader) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		buffered := bufio.NewReader(in)
		var content io.Reader = buffered
		magic, err := buffered.Peek(2)
		if string(magic) == "\x1f\x8b" {
			content, err = gzip.NewReader(buffered)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			yield(failure(name, err))
			return
		}
		text := bufio.NewReaderSize(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), 64<<10)
		if o.Columns != nil && !startsAsJSON(text) {
			if t := findTable(text, o.Columns); t != nil {
				t.read(name, text, yield)
				return
			}
		}
		r := reader{scanner: scanner{in: text, line: 1, newline: true}, file: name, yield: yield, plain: o.Columns != nil}
		r.documents()
	}
}

// startsAsJSON reports whether the first character besides white space is a bracket. It consumes nothing.
func startsAsJSON(text *bufio.Reader) bool {
	for n := 1; ; n++ {
		start, err := text.Peek(n)
		if err != nil || !isSpace(start[n-1]) {
			return bytes.ContainsAny(start, "{[")
		}
	}
}

// failure is what to yield for a fault in a whole file.
func failure(file string, err error) (Record, error) { return failureAt(Place{File: file}, err) }

func failureAt(place Place, err error) (Record, error) {
	return Record{Place: place}, &Error{place, err}
}

func unreadable(err error) error { return fmt.Errorf("the file cannot be read past here: %w", err) }
