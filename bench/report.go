package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// A report is all that the benchmark measured.
type report struct {
	Platform  string    `json:"platform"`
	CPUs      int       `json:"cpus"`
	Scenarios []outcome `json:"scenarios"`
}

type outcome struct {
	scenario
	Results []result `json:"results"`
}

type result struct {
	Contender string        `json:"contender"`
	Median    measurement   `json:"median"` // The run of median time; of two, the slower.
	Runs      []measurement `json:"runs"`   // Fastest first.
}

func (r *result) add(m measurement) {
	r.Runs = append(r.Runs, m)
	slices.SortFunc(r.Runs, func(a, b measurement) int { return cmp.Compare(a.Seconds, b.Seconds) })
	r.Median = r.Runs[len(r.Runs)/2]
}

func (o outcome) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s: %s; %d events of %d bytes\n", o.Name, o.About, o.Events.Count, o.Events.Size)
	fmt.Fprintln(w, "\tcontender\tseconds (range)\twrites/s\tCPU s\tendpoint CPU s\tpeak MiB\tunits/least\tof granted\tthrottled\tapp throttled")
	for _, r := range o.Results {
		m, granted, app := r.Median, "-", "-"
		if m.OfGranted > 0 {
			granted = fmt.Sprintf("%.0f%%", 100*m.OfGranted)
		}
		if a := m.Application; a != nil {
			app = fmt.Sprintf("%.2f%%", 100*float64(a.Throttled)/float64(max(1, a.Writes)))
		}
		fmt.Fprintf(w, "\t%s\t%.2f (%.2f-%.2f)\t%.0f\t%.2f\t%.2f\t%.0f\t%s\t%s\t%d\t%s\n", r.Contender, m.Seconds, r.Runs[0].Seconds,
			r.Runs[len(r.Runs)-1].Seconds, m.WritesPerSecond, m.CPUSeconds, m.EndpointCPUSeconds, m.PeakMiB, m.ofLeast(), granted, m.Throttled, app)
	}
	for _, r := range o.Results {
		if m := r.Median; m.Phases != nil {
			fmt.Fprintf(w, "  %s's seconds by phase: %s; settling is left out above\n", r.Contender, phases(m))
		}
	}
	fmt.Fprintln(w)
	return w.Flush()
}

// ofLeast formats OfLeastUnits, which not every task has.
func (m measurement) ofLeast() string {
	if m.OfLeastUnits == 0 {
		return "-"
	}
	return fmt.Sprintf("%.3f", m.OfLeastUnits)
}

// phases lists the phases that took any time to speak of.
func phases(m measurement) string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(m.Phases)) {
		if m.Phases[name] >= 0.05 {
			list = append(list, fmt.Sprintf("%s %.1f", name, m.Phases[name]))
		}
	}
	return strings.Join(list, ", ")
}
