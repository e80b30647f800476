package itemfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/values"
)

// maxTitleLines is how many lines may stand above a CSV file's header.
const maxTitleLines = 50

// table is the layout of a CSV file.
type table struct {
	separator rune
	// lineEnd is '\n', or '\r' in a file that has no other line ends.
	lineEnd byte
	// above holds the lines above the header.
	above [][]byte
	// header holds the header's cells without their padding, and names the attribute of each.
	header, names []string
	// padded says that the file has spaces around its cells, which are no part of the values.
	padded bool
}

// findTable looks for the line and the separator that give the most known attributes.
// It returns nil if no line names one. It consumes nothing.
func findTable(text *bufio.Reader, known []string) (best *table) {
	start, _ := text.Peek(text.Size()) // An error comes again when the rows are read.
	lineEnd := byte('\n')
	if first, _, _ := bytes.Cut(start, []byte("\n")); bytes.ContainsRune(bytes.TrimRight(first, "\r"), '\r') {
		lineEnd = '\r'
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	lines, most := bytes.SplitAfterN(bytes.Clone(start), []byte{lineEnd}, maxTitleLines+2), 0
	for i, line := range lines[:min(len(lines), maxTitleLines+1)] {
		for _, separator := range ",;\t|" {
			t := &table{separator: separator, lineEnd: lineEnd, above: lines[:i]}
			if found := t.nameColumns(t.split(line), known); found > most {
				best, most = t, found
			}
		}
	}
	return best
}

// split returns the cells of one line, or nil if it is not a whole row.
func (t *table) split(line []byte) []string {
	cells, err := t.reader(bytes.NewReader(line), true).Read()
	if err != nil {
		return nil
	}
	unpadded, _ := t.reader(bytes.NewReader(line), false).Read()
	t.padded = t.padded || !slices.Equal(cells, unpadded)
	return cells
}

func (t *table) reader(in io.Reader, padded bool) *csv.Reader {
	r := csv.NewReader(in)
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = t.separator, -1, padded && t.separator != '\t'
	return r
}

// nameColumns takes the cells as the header, and returns how many of them are known attributes.
// A cell such as "Home Team" names the one known attribute that differs from it only in spelling.
func (t *table) nameColumns(cells, known []string) (found int) {
	for _, cell := range cells {
		t.header = append(t.header, strings.TrimSpace(cell))
		t.padded = t.padded || cell != strings.TrimSpace(cell)
	}
	for _, cell := range t.header {
		name := unescapeFormula(cell)
		if _, exact := slices.BinarySearch(known, name); exact {
			found++
		} else if alike := slices.DeleteFunc(slices.Clone(known), func(k string) bool {
			return !values.Resembles(k, strings.ReplaceAll(name, " ", ""))
		}); len(alike) == 1 && !slices.Contains(t.header, alike[0]) {
			name = alike[0]
			found++
		}
		t.names = append(t.names, name)
	}
	return found
}

// read yields the rows of the file as items, in which every value is text.
func (t *table) read(file string, text *bufio.Reader, yield func(Record, error) bool) {
	padded := t.padded
	if !t.skipTitle(file, text, yield) {
		return
	}
	in := &rowLimiter{in: text, lineEnd: t.lineEnd}
	rows := t.reader(in, padded)
	for line := 0; ; {
		in.left = MaxItemText
		cells, err := rows.Read()
		syntax, broken := errors.AsType[*csv.ParseError](err)
		record := Record{Syntax: CSV}
		switch {
		case errors.Is(err, io.EOF):
			return
		case broken:
			line, err = syntax.StartLine, t.explain(syntax)
		case err != nil:
			yield(failureAt(Place{File: file, Line: len(t.above) + line + 1}, unreadable(err)))
			return
		default:
			line, _ = rows.FieldPos(0)
			if t.isFiller(cells) {
				continue
			}
			err = t.fill(&record, cells, padded)
		}
		if record.Place = (Place{File: file, Line: len(t.above) + line}); err != nil {
			record, err = failureAt(record.Place, err)
		}
		if !yield(record, err) {
			return
		}
	}
}

// skipTitle checks the header, and consumes the lines above it. It reports whether to go on.
func (t *table) skipTitle(file string, text *bufio.Reader, yield func(Record, error) bool) bool {
	for i, name := range t.names {
		var err error
		if !utf8.ValidString(name) {
			err = errNotUTF8
		} else if name != "" && slices.Index(t.names, name) < i {
			err = fmt.Errorf("the header has two columns for %.80q: remove or rename one", name)
		}
		if err != nil {
			yield(failureAt(Place{File: file, Line: len(t.above) + 1}, fmt.Errorf("%w; no row was read", err)))
			return false
		}
	}
	for i, line := range t.above {
		_, _ = text.Discard(len(line)) // Cannot fail: the bytes are buffered.
		// A title has a cell or two. A fuller row is probably a record that was sorted above the header.
		if filled := slices.DeleteFunc(t.split(line), isBlank); len(filled) > max(2, len(t.names)/2) || len(filled) == 2 && len(t.names) == 2 {
			err := fmt.Errorf("the row stands above the header, which is on line %d: move it below, or remove it if it is no record", len(t.above)+1)
			if !yield(failureAt(Place{File: file, Line: i + 1}, err)) {
				return false
			}
		}
	}
	return true
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// isFiller reports whether a row is empty, or is the header, which joined files repeat.
func (t *table) isFiller(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) }) ||
		slices.EqualFunc(cells, t.header, func(cell, name string) bool { return strings.TrimSpace(strings.TrimPrefix(cell, "\ufeff")) == name })
}

var errNotUTF8 = errors.New(`the text is not valid UTF-8: save the file as "CSV UTF-8"`)

// fill gives the record an attribute for each cell that is not empty.
func (t *table) fill(record *Record, cells []string, padded bool) error {
	if t.separator == ';' {
		record.Syntax = SemicolonCSV
	}
	if slices.ContainsFunc(t.names[min(len(cells), len(t.names)):], func(name string) bool { return name != "" }) {
		return fmt.Errorf("the row has %d cells, and the header has %d: it may be cut short, or be no record", len(cells), len(t.names))
	}
	record.Item = make(ddb.Item, len(cells))
	for i, cell := range cells {
		if padded {
			cell = strings.TrimSpace(cell)
		}
		switch {
		case cell == "":
		case !utf8.ValidString(cell):
			return errNotUTF8
		case i >= len(t.names):
			return fmt.Errorf("the row has %d cells, and the header has %d: put a value that holds %q in double quotes", len(cells), len(t.names), t.separator)
		case t.names[i] == "":
			return fmt.Errorf("column %d has a value, and no name in the header: name the column, or remove it", i+1)
		default:
			record.Item[t.names[i]] = &types.AttributeValueMemberS{Value: unescapeFormula(cell)}
		}
	}
	return record.takeEntity(record.Item)
}

func (t *table) explain(syntax *csv.ParseError) error {
	err := errors.New(`a double quote is misplaced or not closed: put the whole value in double quotes, and write each one inside it as ""`)
	if syntax.Line > syntax.StartLine {
		return fmt.Errorf("%w; lines %d to %d were not read", err, len(t.above)+syntax.StartLine, len(t.above)+syntax.Line)
	}
	return err
}

// rowLimiter keeps a quote that is never closed from pulling the rest of a large file into memory.
// It also turns the file's line ends into those that encoding/csv knows.
type rowLimiter struct {
	in      io.Reader
	lineEnd byte
	left    int
}

func (r *rowLimiter) Read(p []byte) (int, error) {
	if r.left <= 0 {
		return 0, fmt.Errorf("a row is longer than %d MiB, so a closing quote is probably missing", MaxItemText>>20)
	}
	n, err := r.in.Read(p)
	r.left -= n
	for i := 0; r.lineEnd != '\n' && i < n; i++ {
		if p[i] == r.lineEnd {
			p[i] = '\n'
		}
	}
	return n, err
}

// escapeFormula puts an apostrophe before text that a spreadsheet would run as a formula. Text that
// looks escaped already gets one too, so that unescapeFormula gives back every text exactly.
func escapeFormula(text string) string {
	if isFormula(text) {
		return "'" + text
	}
	return text
}

func unescapeFormula(cell string) string {
	if text, ok := strings.CutPrefix(cell, "'"); ok && isFormula(text) {
		return text
	}
	return cell
}

func isFormula(text string) bool {
	text = strings.TrimLeft(text, "'")
	first, _ := utf8.DecodeRuneInString(text)
	visible, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, unicode.IsSpace))
	return strings.ContainsRune("\t\r\n", first) || strings.ContainsRune("=+-@＝＋－＠", visible)
}
