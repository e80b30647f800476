package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/migrations/fanout"
)

func readLimitFlag(cmd *cobra.Command, l *migrations.Limits) {
	cmd.Flags().Var(console.Checked(&l.MaxRCU, parseUnits), "max-rcu", "Use at most `N` read units a second; 0 means no cap")
}

func limitFlags(cmd *cobra.Command, l *migrations.Limits) {
	readLimitFlag(cmd, l)
	cmd.Flags().Var(console.Checked(&l.MaxWCU, parseUnits), "max-wcu", "Use at most `N` write units a second, over all tables and indexes; 0 means no cap")
}

func parseUnits(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n >= 0) || math.IsInf(n, 0) {
		return 0, errors.New("give a number of units a second, or 0 for no cap")
	}
	return n, nil
}

func (a *app) spillFlag(cmd *cobra.Command) {
	cmd.Flags().Var(console.Checked(&a.spill, fanout.ParseLocation), "spill", "Keep temporary files at this `URL` (s3://BUCKET/PREFIX), so that another machine can resume")
}

// workFlags adds the flags of every command that moves data: how long, how fast and where.
func (a *app) workFlags(cmd *cobra.Command, timeLimit *time.Duration, l *migrations.Limits) {
	limitFlags(cmd, l)
	a.spillFlag(cmd)
	flags := cmd.Flags()
	flags.Var(console.Checked(timeLimit, parseTime), "for", "Save progress and exit 5 after this `TIME`, such as 50m")
	flags.BoolVar(&a.distributed, "distributed", false, "Have the stage's Lambda workers read and write the items")
	flags.Var(console.Checked(&a.workers, parseWorkers), "workers",
		fmt.Sprintf("With --distributed, run `N` workers at once, from 1 to %d (default %d)", fanout.MaxWorkers, fanout.DefaultWorkers))
	cmd.MarkFlagsMutuallyExclusive("spill", "distributed")
}

func parseTime(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("give a length of time, such as 90s, 50m or 2h")
	}
	return d, nil
}

func parseWorkers(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > fanout.MaxWorkers {
		return 0, fmt.Errorf("give a number from 1 to %d", fanout.MaxWorkers)
	}
	return n, nil
}

const toUsage = "Stop at step `N` (default the last step)"

// stepFlag adds a flag whose value is the number of a step.
func stepFlag(cmd *cobra.Command, number *int, name, usage string) {
	cmd.Flags().Var(console.Checked(number, func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 {
			return 0, errors.New("give a step's number, from 1")
		}
		return n, nil
	}), name, usage)
}

// stepExists returns a check that the history has the step that a flag names, if it names one.
func stepExists(flag string, number *int) func(design.History) error {
	return func(h design.History) error {
		if *number > len(h) {
			return console.Usage("%s %d: the history has %s", flag, *number, console.Count(len(h), "step"))
		}
		return nil
	}
}
