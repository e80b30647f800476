package console

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/keyshift-dev/keyshift/design"
)

// maxListed is how many findings the text lists when a rejects file has them all.
const maxListed = 1000

// Say prints part of a result at once, for a command that reports as it goes.
// With --json it prints nothing.
func (c *Console) Say(style Style, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.json {
		c.eraseBar()
		c.stdout.styled(style, fmt.Sprintf(format, args...))
	}
}

func (c *Console) printText(r Result) error {
	listed := r.Findings
	if r.Rejects != "" {
		listed = listed[:min(len(listed), maxListed)]
	}
	for i, f := range listed {
		// Consecutive findings with the same fix print it once, after the last of them.
		last := i+1 == len(listed) || listed[i+1].Fix != f.Fix
		c.printFinding(f, last)
	}
	if len(listed) < len(r.Findings) || r.Rejected > int64(len(listed)) {
		c.stdout.print(fmt.Sprintf("The first %s are above. ", Count(len(listed), "finding")))
	}
	if r.Rejects != "" {
		c.stdout.print(fmt.Sprintf("%s holds %s about items.\n", Relative(r.Rejects), Count(r.Rejected, "finding")))
	}
	c.stdout.print(r.Text)
	return c.stdout.err
}

func (c *Console) printFinding(f design.Finding, withFix bool) {
	if f.Place != "" {
		c.stdout.print(oneLine(f.Place) + ": ")
	}
	if f.Warning {
		c.stdout.styled(Yellow, "warning "+f.Code)
	} else {
		c.stdout.styled(Red, f.Code)
	}
	c.stdout.print(": " + oneLine(f.Message) + "\n")
	for _, k := range f.Keys {
		c.stdout.print("    " + oneLine(k.String()) + "\n")
	}
	if withFix {
		c.stdout.print("  fix: " + oneLine(f.Fix) + "\n\n")
	}
}

// Relative shortens a path under the working directory, and keeps any other.
func Relative(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	dir, _ := os.Getwd() // Without one, the path stays as it is.
	if short, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(short) {
		return short
	}
	return path
}

// Count returns, for example, "1 item" or "1,200 items".
func Count[N int | int64](n N, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "ity"); ok && n != 1 {
		noun = stem + "ities"
	} else if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Number returns n rounded, with commas between the thousands.
func Number[N int | int64 | float64](n N) string {
	return humanize.Comma(int64(math.Round(float64(n))))
}

// Seconds returns a length of time as "40ms", "2.5s" or "20m35s".
func Seconds(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
