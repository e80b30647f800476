package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// The figures are kept beside the page that shows them, so that one scenario can be measured again alone.
const (
	figuresFile = "figures.json"
	pageFile    = "../docs/internals/performance.md"
	startMark   = "<!-- figures: written by `go run . -record` in bench/ -->\n"
	endMark     = "<!-- end of figures -->\n"
)

// record replaces one scenario's figures, in their file and on the page.
func record(fresh report, o outcome) error {
	kept, err := readJSON[report](figuresFile)
	if err != nil {
		return err
	}
	all := append([]outcome{o}, kept.Scenarios...)
	fresh.Scenarios = nil
	for _, s := range scenarios() {
		if i := slices.IndexFunc(all, func(o outcome) bool { return o.Name == s.Name }); i >= 0 {
			fresh.Scenarios = append(fresh.Scenarios, all[i])
		}
	}
	page, err := fresh.page()
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(fresh, "", " ")
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(figuresFile, append(text, '\n'), 0o644), os.WriteFile(pageFile, []byte(page), 0o644))
}

// page returns the manual's page with the report's figures in it.
func (r report) page() (string, error) {
	text, err := os.ReadFile(pageFile)
	if err != nil {
		return "", err
	}
	before, rest, _ := strings.Cut(string(text), startMark)
	_, after, ok := strings.Cut(rest, endMark)
	if !ok {
		return "", fmt.Errorf("%s lacks the marks around its figures", pageFile)
	}
	return before + startMark + r.markdown() + endMark + after, nil
}

func (r report) markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "\nMeasured with %s, on %d cores that the emulator shares.\n\n", r.Platform, r.CPUs)
	b.WriteString("| Scenario | Figure | Goal | Measured | Met |\n|---|---|---|---|---|\n")
	for _, g := range goals() {
		b.WriteString(g.row(r))
	}
	b.WriteString("\n| Scenario | Events | Contender | Runs | Seconds | Settling | Writes a second | CPU seconds | Emulator's CPU seconds | Peak MiB | Units over the least |\n")
	b.WriteString("|---|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, o := range r.Scenarios {
		for _, result := range o.Results {
			m := result.Median
			fmt.Fprintf(&b, "| `%s` | %d of %d B | %s | %d | %.1f | %.1f | %.0f | %.1f | %.1f | %.0f | %s |\n", o.Name, o.Events.Count, o.Events.Size,
				result.Contender, len(result.Runs), m.Seconds, m.SettleSeconds, m.WritesPerSecond, m.CPUSeconds, m.EndpointCPUSeconds, m.PeakMiB, m.ofLeast())
		}
	}
	return b.String() + "\n"
}
