package console

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Style is a way to stress text on a terminal.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "1;31"
	Green  Style = "1;32"
	Yellow Style = "1;33"
)

// stream is stdout or stderr. It escapes control characters even when it is not a
// terminal, because people read a pipeline's log on one.
type stream struct {
	file *os.File
	// live says that a line can be redrawn, and color that it can be styled.
	live, color bool
	// err is the first write that failed.
	err error
}

func newStream(file *os.File) stream {
	live := term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	// On Windows, only Windows Terminal understands escape codes by default.
	escapes := runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != ""
	return stream{file: file, live: live, color: live && escapes && os.Getenv("NO_COLOR") == ""}
}

func (s *stream) write(text string) {
	if _, err := s.file.WriteString(text); s.err == nil {
		s.err = err
	}
}

func (s *stream) print(text string) { s.write(harmless(text)) }

func (s *stream) styled(style Style, text string) {
	if text = harmless(text); s.color && style != Plain {
		text = "\x1b[" + string(style) + "m" + text + "\x1b[0m"
	}
	s.write(text)
}

func (s *stream) width() int {
	if width, _, err := term.GetSize(int(s.file.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// harmless escapes, as JSON would, the characters that could control a terminal or
// reorder what it shows. It keeps newlines and tabs.
func harmless(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// oneLine escapes newlines, so that users' data cannot look like a line that the program printed.
func oneLine(text string) string { return strings.ReplaceAll(text, "\n", `\n`) }
