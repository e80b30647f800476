// Package itemfile streams the items of files and S3 exports that hold DynamoDB JSON.
package itemfile

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Record is an item and where it was found.
type Record struct {
	Item  map[string]types.AttributeValue
	Place Place
	// Table is the table that a write request names, or that an export was taken from. Other formats name none.
	Table string
}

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

// An Error is input that gave no item. Every error that [Read] and [ReadStream] yield is an *Error.
type Error struct {
	Place Place
	Err   error
}

func (e *Error) Error() string { return e.Place.String() + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// ReadStream yields the items in the text of one file, gzipped or not, as [Read] does. Places carry name as their file.
func ReadStream(name string, in io.Reader) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		buffered := bufio.NewReader(in)
		var text io.Reader = buffered
		magic, err := buffered.Peek(2)
		if string(magic) == "\x1f\x8b" {
			text, err = gzip.NewReader(buffered)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			yield(failure(name, err))
			return
		}
		text = transform.NewReader(text, unicode.BOMOverride(transform.Nop))
		r := reader{
			scanner: scanner{in: bufio.NewReaderSize(text, 64<<10), line: 1, newline: true},
			file:    name, yield: yield,
		}
		r.documents()
	}
}

// failure is what to yield for a fault in a whole file.
func failure(file string, err error) (Record, error) {
	place := Place{File: file}
	return Record{Place: place}, &Error{place, err}
}

var (
	errEmpty   = errors.New("the file is empty: check the command that wrote it")
	errStopped = errors.New("the caller stopped reading")

	requestList = regexp.MustCompile(`^\[\s*\{\s*"(Put|Delete)Request"`)
	// A table's name has three characters or more, which tells it from the types L, SS, NS and BS.
	tableLists = regexp.MustCompile(`^\{\s*"[^"]{3,}"\s*:\s*\[`)
)

// A reader walks the documents of one file. Its methods yield the errors that spoil one item, and return those that
// spoil the rest of a document.
type reader struct {
	scanner
	file    string
	yield   func(Record, error) bool
	inList  bool // The document has a list, so one line may hold many items.
	started int  // The line on which the text that is not yet accounted for starts.
}

func (r *reader) documents() {
	if _, ok := r.peek(); !ok && errors.Is(r.err, io.EOF) {
		r.yield(failure(r.file, errEmpty))
		return
	}
	for c, ok := r.peek(); ok; c, ok = r.peek() {
		first := r.line
		r.started, r.inList = first, false
		err := r.document(c)
		if err == nil {
			r.oneALine = r.line == first
			continue
		}
		if errors.Is(err, errStopped) {
			return
		}
		if last := r.recover(first); last > r.started {
			err = fmt.Errorf("%w; lines %d to %d were not read", err, r.started, last)
		} else if r.inList {
			err = fmt.Errorf("%w; the rest of the line was not read", err)
		}
		if r.emit(Record{Place: Place{r.file, r.started, 0}}, err) != nil {
			return
		}
	}
	if !errors.Is(r.err, io.EOF) {
		_ = r.emit(Record{Place: Place{r.file, r.line, 0}}, fmt.Errorf("the file cannot be read past here: %w", r.err))
	}
}

func (r *reader) document(first byte) error {
	switch first {
	case '{':
		return r.object(Place{r.file, r.line, 0}, "", r.lists)
	case '[':
		return r.list(func(at Place) error { return r.object(at, "", r.lists) })
	}
	return fmt.Errorf("not DynamoDB JSON: found %q where { or [ should start a document", []byte{first})
}

func (r *reader) emit(record Record, err error) error {
	if err != nil {
		record.Item, err = nil, &Error{record.Place, err}
	}
	if !r.yield(record, err) {
		return errStopped
	}
	return nil
}

// list calls element at each element of the array that comes next.
func (r *reader) list(element func(Place) error) error {
	r.skip()
	r.inList, r.oneALine = true, false // The elements of a list often start their lines.
	if r.accept(']') {
		return nil
	}
	for index := 1; ; index++ {
		r.peek()
		r.started = r.line
		if err := element(Place{r.file, r.line, index}); err != nil {
			return err
		}
		r.peek()
		if r.started = r.line; r.accept(']') {
			return nil
		}
		if !r.accept(',') {
			return r.unexpected("a comma or ]")
		}
	}
}

// members calls member at the value of each member of the object that comes next.
func (r *reader) members(member func(name string, quoted []byte) error) error {
	if !r.accept('{') {
		return r.unexpected("an object")
	}
	if r.accept('}') {
		return nil
	}
	for {
		if c, _ := r.peek(); c != '"' {
			return r.unexpected("a name in double quotes")
		}
		quoted, err := r.quoted(nil)
		if err != nil {
			return err
		}
		if !r.accept(':') {
			return r.unexpected("a colon")
		}
		name, _ := jsontext.AppendUnquote(nil, quoted) // A bad name matches no keyword, and the decoder reports it.
		if err := member(string(name), quoted); err != nil {
			return err
		}
		if r.accept('}') {
			return nil
		}
		if !r.accept(',') {
			return r.unexpected("a comma or }")
		}
	}
}

// object reads the object that comes next. It offers each member to stream, and gathers those that stream declines.
func (r *reader) object(at Place, table string, stream func(name string) (bool, error)) error {
	obj := object{text: append(make([]byte, 0, 512), '{')}
	streamed := false
	err := r.members(func(name string, quoted []byte) error {
		if taken, err := stream(name); taken {
			streamed = true
			return err
		}
		return obj.add(name, quoted, r.value)
	})
	if err != nil {
		return err
	}
	record := Record{Place: at, Table: table}
	if !streamed {
		return r.emit(obj.record(record))
	}
	if name, ok := obj.stranger(""); ok {
		return r.emit(record, fmt.Errorf("%.80q stands beside lists of items, but is neither items nor write requests", name))
	}
	return nil
}

// lists streams the member that comes next if it holds a list of items or of write requests.
func (r *reader) lists(name string) (bool, error) {
	switch c, _ := r.peek(); {
	case c == '[' && r.ahead(requestList):
		return true, r.requests(name)
	case c == '[' && name == "Items":
		return true, r.list(r.bareItem)
	case name == "RequestItems" && r.ahead(tableLists):
		return true, r.members(func(table string, _ []byte) error { return r.requests(table) })
	}
	return false, nil
}

func (r *reader) requests(table string) error {
	if c, _ := r.peek(); c != '[' {
		return r.unexpected("a list of write requests")
	}
	return r.list(func(at Place) error {
		return r.object(at, table, func(string) (bool, error) { return false, nil })
	})
}

func (r *reader) bareItem(at Place) error {
	text, err := r.value(make([]byte, 0, 512))
	if err != nil {
		return err
	}
	item, err := wholeItem(text)
	return r.emit(Record{Item: item, Place: at}, err)
}
