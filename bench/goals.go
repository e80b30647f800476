package main

import (
	"fmt"
	"math"
)

// A goal is a bound on one figure of Keyshift's in one scenario.
type goal struct {
	scenario, peer, text string
	least, most          float64
	format               string // Of the figure and its bounds.
	figure               func(keyshift, peer measurement) float64
}

func goals() []goal {
	const ratio, percent, mebibytes = "%.2fx", "%.1f%%", "%.0f MiB"
	none := math.Inf(1)
	granted := func(k, _ measurement) float64 { return 100 * k.OfGranted }
	time := func(k, p measurement) float64 { return k.Seconds / p.Seconds }
	rate := func(k, p measurement) float64 { return k.WritesPerSecond / p.WritesPerSecond }
	memory := func(k, _ measurement) float64 { return k.PeakMiB }
	units := func(k, _ measurement) float64 { return k.OfLeastUnits }
	application := func(k, _ measurement) float64 {
		return 100 * float64(k.Application.Throttled) / float64(max(1, k.Application.Writes))
	}
	predicted := func(k, _ measurement) float64 { return k.PredictedUnits / k.Units }
	return []goal{
		{"uncapped", "script", "Time to copy and verify, over the script's to copy", 0, 0.5, ratio, time},
		{"uncapped", "loop", "Rate of the copy, over the loop's", 0.9, none, ratio, rate},
		{"partitions", "", "Share used of the capacity granted", 90, none, percent, granted},
		{"partitions", "script", "Rate of the copy, over the script's", 2, none, ratio, rate},
		{"partitions", "script", "Time to copy and verify, over the script's to copy", 0, 0.5, ratio, time},
		{"partitions", "", "Share of the writes throttled", 0, 1, percent, func(k, _ measurement) float64 {
			return 100 * float64(k.Throttled) / (k.WritesPerSecond * k.WritingSeconds)
		}},
		{"quick", "", "Time of `up`, with all its waits", 0, 60, "%.0f s", func(k, _ measurement) float64 { return k.Seconds + k.SettleSeconds }},
		{"4kb", "script", "Time to copy and verify, over the script's to copy", 0, 0.5, ratio, time},
		{"100kb", "script", "Time to copy and verify, over the script's to copy", 0, 1, ratio, time},
		{"table-limit", "", "Share used of the capacity granted", 90, none, percent, granted},
		{"max-wcu", "", "Share used of `--max-wcu`", 95, 105, percent, granted},
		{"application", "", "Share of the application's writes throttled", 0, 0.01, "%.3f%%", application},
		{"application-on-demand", "", "Share of the application's writes throttled", 0, 0.01, "%.3f%%", application},
		{"application-hot-key", "", "Share of the application's writes throttled", 0, 0.01, "%.3f%%", application},
		{"follow", "", "Changes mirrored in a second", 10_000, none, "%.0f", func(k, _ measurement) float64 { return k.WritesPerSecond / 2 }},
		{"in-place", "conditional", "Speed to check, backfill and verify, over the script's to backfill", 3, none, ratio, func(k, p measurement) float64 { return p.Seconds / k.Seconds }},
		{"uncapped", "", "Capacity units, over one write for each item and index entry", 0, 1.05, "%.3fx", units},
		{"uncapped", "", "Units that the rehearsal predicts, over those consumed", 0.9, 1.1, ratio, predicted},
		{"in-place", "", "Units that the rehearsal predicts, over those consumed", 0.9, 1.1, ratio, predicted},
		{"uncapped", "", "Peak memory", 0, 128, mebibytes, memory},
		{"tenfold", "", "Peak memory", 0, 128, mebibytes, memory},
		{"follow", "", "Peak memory", 0, 128, mebibytes, memory},
		{"100kb", "", "Peak memory", 0, 256, mebibytes, memory},
		{"uncapped", "", "Time of `up` with nothing to do", 0, 200, "%.0f ms", func(k, _ measurement) float64 { return 1000 * k.IdleSeconds }},
		{"rewrite", "conditional", "Time, over the script's", 0, 1.0 / 3, ratio, time},
		{"purge", "conditional", "Time, over the script's", 0, 1.0 / 3, ratio, time},
		{"dump", "script", "Time, over the script's", 0, 1, ratio, time},
		{"load", "loop", "Time, over the loop's", 0, 1, ratio, time},
		{"rewrite-tenfold", "", "Peak memory", 0, 128, mebibytes, memory},
		{"purge-tenfold", "", "Peak memory", 0, 128, mebibytes, memory},
		{"dump-tenfold", "", "Peak memory", 0, 128, mebibytes, memory},
		{"load-tenfold", "", "Peak memory", 0, 128, mebibytes, memory},
	}
}

// row returns the goal's line of a Markdown table.
func (g goal) row(r report) string {
	bound := fmt.Sprintf(g.format+" to "+g.format, g.least, g.most)
	if g.least == 0 {
		bound = fmt.Sprintf("at most "+g.format, g.most)
	} else if math.IsInf(g.most, 1) {
		bound = fmt.Sprintf("at least "+g.format, g.least)
	}
	measured, met := "not measured", ""
	keyshift, ok := r.median(g.scenario, "keyshift")
	if peer, hasPeer := r.median(g.scenario, g.peer); ok && (hasPeer || g.peer == "") {
		v := g.figure(keyshift, peer)
		if measured, met = fmt.Sprintf(g.format, v), "**no**"; g.least <= v && v <= g.most {
			met = "yes"
		}
	}
	return fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", g.scenario, g.text, bound, measured, met)
}

func (r report) median(scenario, contender string) (measurement, bool) {
	for _, o := range r.Scenarios {
		for _, result := range o.Results {
			if o.Name == scenario && result.Contender == contender {
				return result.Median, true
			}
		}
	}
	return measurement{}, false
}
