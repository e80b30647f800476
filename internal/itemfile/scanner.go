package itemfile

import (
	"bufio"
	"errors"
	"fmt"
	"regexp"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// MaxItemText is the most JSON text, in bytes and without indentation, that one item may take. The largest item that
// DynamoDB accepts needs less than half of it.
const MaxItemText = 8 << 20

// maxBrackets allows two brackets for each level of an item, and a few for its wrappers.
const maxBrackets = 2*ddb.MaxDepth + 8

var (
	errCutShort = errors.New("invalid JSON: cut short, a closing quote or bracket is missing")
	errTooLong  = fmt.Errorf("one item's text is longer than the limit of %d MiB (DynamoDB's items end at 400 KB)", MaxItemText>>20)
)

// A scanner cuts JSON text into values without parsing them. Unlike a JSON decoder it counts lines, limits its
// memory, and can carry on after a broken line.
type scanner struct {
	in       *bufio.Reader
	unread   []byte // what is left of the bytes that in has lent
	lent     int
	line     int
	err      error // why the input ended
	newline  bool  // the next byte starts a line
	oneALine bool  // the last document took one line, so a brace that starts a line starts a document
}

// peek skips white space and returns the next byte, or false at the end of the input.
func (s *scanner) peek() (byte, bool) {
	for {
		window := s.window()
		if len(window) == 0 {
			return 0, false
		}
		if c := window[0]; !isSpace(c) {
			return c, true
		}
		s.skip()
	}
}

// window returns the bytes at hand, which are none only at the end of the input.
func (s *scanner) window() []byte {
	if len(s.unread) == 0 {
		s.fill(1)
	}
	return s.unread
}

// fill reads until n bytes are at hand, or the input ends.
func (s *scanner) fill(n int) {
	_, _ = s.in.Discard(s.lent - len(s.unread)) // Cannot fail: the bytes are buffered.
	if s.err == nil {
		_, s.err = s.in.Peek(n)
	}
	s.unread, _ = s.in.Peek(s.in.Buffered())
	s.lent = len(s.unread)
}

// skip drops one byte that window has shown.
func (s *scanner) skip() {
	if s.newline, s.unread = s.unread[0] == '\n', s.unread[1:]; s.newline {
		s.line++
	}
}

// accept drops the next byte if it is c.
func (s *scanner) accept(c byte) bool {
	next, ok := s.peek()
	if ok = ok && next == c; ok {
		s.skip()
	}
	return ok
}

// unexpected is the error for a next byte that is not the one wanted.
func (s *scanner) unexpected(want string) error {
	c, ok := s.peek()
	if !ok || c == '{' && s.newline {
		return errCutShort
	}
	return fmt.Errorf("invalid JSON: found %q on line %d, where %s should be", []byte{c}, s.line, want)
}

// ahead reports whether the coming text matches pattern.
func (s *scanner) ahead(pattern *regexp.Regexp) bool {
	const enough = 1024
	s.fill(enough)
	return pattern.Match(s.unread[:min(enough, len(s.unread))])
}

// value appends the next value to buf, without its indentation.
func (s *scanner) value(buf []byte) ([]byte, error) {
	var brackets [maxBrackets]byte
	open, start := brackets[:0], len(buf)
	for {
		c, ok := s.peek()
		if !ok || c == '{' && s.newline && s.startsDocument(buf[start:], open) {
			return buf, errCutShort
		}
		var err error
		switch c {
		case '"':
			buf, err = s.quoted(buf)
		case '{', '[', '}', ']', ',', ':':
			if open, err = s.nest(open, c); err == nil {
				buf = append(buf, c)
				s.skip()
			}
		default:
			buf = s.word(buf)
		}
		if err == nil && len(buf) > MaxItemText {
			err = errTooLong
		}
		if err != nil || len(open) == 0 {
			return buf, err
		}
	}
}

// nest returns the brackets that are open after the punctuation c.
func (s *scanner) nest(open []byte, c byte) ([]byte, error) {
	switch {
	case c == '{' || c == '[':
		if len(open) == maxBrackets {
			return nil, wire.ErrDepth
		}
		return append(open, c), nil
	case len(open) == 0:
		return nil, s.unexpected("a value")
	case c == '}' || c == ']':
		return open[:len(open)-1], nil
	}
	return open, nil
}

// startsDocument reports whether a brace that starts a line begins the next document rather than continuing text.
func (s *scanner) startsDocument(text, open []byte) bool {
	if s.oneALine || len(open) == 0 {
		return s.oneALine
	}
	last := text[len(text)-1]
	return last != ':' && last != '[' && (last != ',' || open[len(open)-1] != '[')
}

func (s *scanner) quoted(buf []byte) ([]byte, error) {
	escaped := true // Lets the opening quote through.
	for len(buf) <= MaxItemText {
		window := s.window()
		if len(window) == 0 {
			return buf, errCutShort
		}
		for i, c := range window {
			switch {
			case c == '\n':
				return s.take(buf, window[:i]), errCutShort
			case c == '"' && !escaped:
				return s.take(buf, window[:i+1]), nil
			}
			escaped = c == '\\' && !escaped
		}
		buf = s.take(buf, window)
	}
	return buf, errTooLong
}

// word appends a number or a literal, and a space that keeps it apart from a following word.
func (s *scanner) word(buf []byte) []byte {
	for window := s.window(); len(window) > 0 && len(buf) <= MaxItemText; window = s.window() {
		c := window[0]
		if isSpace(c) || c == ',' || c == '}' || c == ']' || c == '"' {
			break
		}
		buf = s.take(buf, window[:1])
	}
	return append(buf, ' ')
}

// take moves text, which starts the window and holds no line break, to buf.
func (s *scanner) take(buf, text []byte) []byte {
	buf = append(buf, text...)
	s.discard(len(text))
	return buf
}

// discard drops n bytes of the window, which hold no line break.
func (s *scanner) discard(n int) {
	s.unread, s.newline = s.unread[n:], false
}

// recover skips to where a document after the line given may start, and returns the last line whose text it gave up.
func (s *scanner) recover(after int) (last int) {
	last = s.line
	if s.newline {
		last--
	}
	for {
		c, ok := s.peek()
		if !ok || s.newline && s.line > after && (c == '{' || s.oneALine) {
			return last
		}
		last = s.line
		s.skip()
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
