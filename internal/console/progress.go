package console

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"
)

// Progress is how far a task has come.
type Progress struct {
	// Task names the work. A pipeline's log gets a line whenever it changes.
	Task string
	// Done counts items. Total is an estimate, or 0 if there is none.
	Done, Total int64
	// Rate is in items a second. SecondsLeft is 0 if it is not known.
	Rate, SecondsLeft float64
	// Waiting is the reason for a wait.
	Waiting string
}

const (
	redrawEvery = 100 * time.Millisecond
	// Within a task, a log gets a line this often, and sooner when a wait begins.
	logEvery, logWaitEvery = 30 * time.Second, 5 * time.Second
	barCells               = 20
)

// progress is what was last shown.
type progress struct {
	Progress
	at time.Time
	// drawn is the width of the bar that is on the terminal.
	drawn int
}

// Progress shows p on stderr: as a live bar on a terminal, and otherwise as an
// occasional line.
func (c *Console) Progress(p Progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished || !c.progress.due(p, time.Now(), c.stderr.live) {
		return
	}
	c.progress.Progress, c.progress.at = p, time.Now()
	if !c.stderr.live {
		c.stderr.print(p.line(0) + "\n")
		return
	}
	line := p.fitted(c.stderr.width() - 1)
	width := utf8.RuneCountInString(line)
	c.stderr.write("\r" + line + strings.Repeat(" ", max(0, c.progress.drawn-width)))
	c.progress.drawn = width
}

// Bar shows p on a terminal only, for a wait that is not worth a line in a log.
func (c *Console) Bar(p Progress) {
	if c.stderr.live {
		c.Progress(p)
	}
}

// due reports whether it is time to show p. live says that stderr is a terminal.
func (last progress) due(p Progress, now time.Time, live bool) bool {
	switch since := now.Sub(last.at); {
	case p.Task != last.Task:
		return true
	case live:
		return since >= redrawEvery
	case p.Waiting != "" && last.Waiting == "":
		return since >= logWaitEvery
	default:
		return since >= logEvery
	}
}

func (c *Console) eraseBar() {
	if c.progress.drawn > 0 {
		c.stderr.write("\r" + strings.Repeat(" ", c.progress.drawn) + "\r")
		c.progress.drawn = 0
	}
}

// fitted returns the line for a terminal of this width. It shrinks the bar before it cuts any text.
func (p Progress) fitted(width int) string {
	spare := width - utf8.RuneCountInString(p.line(0)) - 1
	line := []rune(harmless(p.line(min(barCells, spare))))
	if len(line) > width && width > 0 {
		line = append(line[:width-1], '…')
	}
	return string(line)
}

// String returns the progress as one line with no bar.
func (p Progress) String() string { return p.line(0) }

func (p Progress) line(cells int) string {
	var parts []string
	if p.Total > 0 && (p.Done > 0 || cells > 0) {
		// The total is only an estimate, so never claim 100%.
		share := min(0.99, float64(p.Done)/float64(p.Total))
		bar := ""
		if cells >= barCells/4 {
			full := int(math.Round(share * float64(cells)))
			bar = strings.Repeat("█", full) + strings.Repeat("░", cells-full) + " "
		}
		parts = append(parts, fmt.Sprintf("%s%.0f%%", bar, 100*share))
	}
	if p.Done > 0 {
		parts = append(parts, Count(p.Done, "item"))
	}
	if p.Rate > 0 {
		parts = append(parts, Number(p.Rate)+"/s")
	}
	if p.SecondsLeft > 0 {
		parts = append(parts, Seconds(math.Ceil(p.SecondsLeft))+" left")
	}
	if p.Waiting != "" {
		parts = append(parts, p.Waiting)
	}
	return oneLine(strings.TrimSuffix(p.Task+": "+strings.Join(parts, ", "), ": "))
}
