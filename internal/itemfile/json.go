package itemfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errEmpty   = errors.New("the file is empty: check the command that wrote it")
	errStopped = errors.New("the caller stopped reading")

	requestList = regexp.MustCompile(`^\[\s*\{\s*"(Put|Delete)Request"`)
	// A table's name has three characters or more, which tells it from the types L, SS, NS and BS.
	tableLists = regexp.MustCompile(`^\{\s*"[^"]{3,}"\s*:\s*\[`)
)

// A reader walks the JSON documents of one file. Its methods yield an error that affects one item, and return an
// error that affects the rest of a document.
type reader struct {
	scanner
	file    string
	yield   func(Record, error) bool
	plain   bool // Items may be plain JSON.
	dump    dumpState
	inList  bool   // The document has a list, so one line may hold many items.
	started int    // The line on which the text that is not yet accounted for starts.
	spare   object // the memory of the last object read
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
	end := Place{r.file, r.line, 0}
	if errors.Is(r.err, io.EOF) || r.emit(Record{Place: end}, unreadable(r.err)) == nil {
		_ = r.checkDumpEnded(end) // Nothing follows, so it does not matter whether the caller stops.
	}
}

func (r *reader) document(first byte) error {
	switch first {
	case '{':
		if done, err := r.dumpRecordAsWritten(); done {
			return err
		}
		return r.object(Place{r.file, r.line, 0}, "", r.lists)
	case '[':
		return r.list(func(at Place) error { return r.object(at, "", r.lists) })
	}
	if r.plain {
		return fmt.Errorf("neither JSON nor CSV in UTF-8: found %q where { or [ should start a document, and no line near the top is a header that names a field", []byte{first})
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

// object reads the object that comes next. stream may take a member and yield its items one by one. The other
// members are held in memory.
func (r *reader) object(at Place, table string, stream func(name string) (bool, error)) error {
	obj := object{text: append(r.spare.text[:0], '{'), members: r.spare.members[:0]}
	r.spare = object{} // An object within this one needs room of its own.
	defer func() { r.spare = obj }()
	streamed := false
	err := r.members(func(name string, quoted []byte) error {
		if c, _ := r.peek(); c == '[' && r.plain && obj.hasData() {
			return obj.add(name, quoted, r.value) // A plain record may have a list that is named Items.
		}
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
	if obj.isOfDump() {
		return r.dumpLine(&obj, at)
	}
	if !streamed {
		return r.emit(obj.record(record, r.plain))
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
	return r.emit(Record{Place: at}.withItem(text, r.plain))
}
