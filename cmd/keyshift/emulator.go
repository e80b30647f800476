package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
	"github.com/keyshift-dev/keyshift/internal/emulator/shared"
)

// maxPartitions keeps a mistyped number from taking all memory, since each partition has its own stream
// shard and capacity.
const maxPartitions = 10_000

type emulatorFlags struct {
	port     uint16
	dir      string
	options  emulator.Options
	faults   map[string]string
	maxDelay time.Duration
}

func emulatorCommand(c *console.Console) *cobra.Command {
	var f emulatorFlags
	cmd := &cobra.Command{
		Use:   "emulator",
		Short: "Serve DynamoDB and its streams on this machine, for any SDK and the AWS CLI",
		Long: `Serve DynamoDB and DynamoDB Streams on 127.0.0.1 until interrupted. It takes any credentials and
any Region, and all of them see the same tables. Without --data they are gone when it stops.
JSON: endpoint.`,
		Example: `  keyshift emulator --port 8000
  keyshift emulator --data .keyshift/emulator   # the tables of the stage local
  keyshift emulator --seed 7 --faults conflict=0.05,lost-reply=0.01`,
		Args: console.NoArguments, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.Action(func(ctx context.Context, _ []string) error { return f.serve(ctx, c) }),
	}
	flags := cmd.Flags()
	flags.Uint16Var(&f.port, "port", 8000, "listen on port `N`; 0 takes any that is free")
	flags.StringVar(&f.dir, "data", "", "keep the tables in the folder `DIR`")
	flags.BoolVar(&f.options.Throttle, "throttle", false, "hold each table and index to its provisioned throughput or on-demand maximum")
	flags.IntVar(&f.options.Partitions, "partitions", 0, "give each table and index `N` partitions, each with a partition's capacity")
	flags.DurationVar(&f.options.IndexLag, "index-lag", 0, "let a write take up to `TIME` to reach a global index")
	flags.DurationVar(&f.options.IndexBuild, "index-build", 0, "let a new global index take `TIME` to become active")
	flags.DurationVar(&f.options.ExpiryDelay, "expiry-delay", emulator.BriefExpiry, "delete an item this `TIME` after it has expired")
	flags.StringToStringVar(&f.faults, "faults", nil, "add faults from a `LIST` of name=chance; the names are "+strings.Join(faultNames(), ", "))
	flags.DurationVar(&f.maxDelay, "max-delay", time.Second, "the most `TIME` by which the faults delay and late-request hold a request back")
	flags.Uint64Var(&f.options.Seed, "seed", 0, "fix the random choices by the number `N`")
	return cmd
}

func ratesByName(r *faults.Rates) map[string]*float64 {
	return map[string]*float64{
		"conflict": &r.Conflict, "delay": &r.Delay, "empty-page": &r.EmptyPage, "expired-iterator": &r.ExpireIterator,
		"late-request": &r.LandLate, "lost-reply": &r.DropReply, "server-error": &r.ServerError, "shard-rollover": &r.RollShard,
		"shard-split": &r.SplitShard, "short-page": &r.ShortPage, "throttle": &r.Throttle, "unprocessed": &r.Unprocessed,
	}
}

func faultNames() []string { return slices.Sorted(maps.Keys(ratesByName(&faults.Rates{}))) }

// check refuses flags that make no sense, and returns the faults asked for.
func (f *emulatorFlags) check() (faults.Rates, error) {
	rates, o := faults.Rates{MaxDelay: f.maxDelay}, f.options
	if min(o.IndexLag, o.IndexBuild, o.ExpiryDelay, f.maxDelay) < 0 {
		return rates, console.Usage("a time cannot be negative")
	}
	if o.Partitions < 0 || o.Partitions > maxPartitions {
		return rates, console.Usage("--partitions takes a number from 0 to %d", maxPartitions)
	}
	for name, text := range f.faults {
		rate := ratesByName(&rates)[name]
		if rate == nil {
			return rates, console.Usage("there is no fault %q: choose from %s", name, strings.Join(faultNames(), ", "))
		}
		var err error
		if *rate, err = strconv.ParseFloat(text, 64); err != nil || !(*rate >= 0 && *rate <= 1) {
			return rates, console.Usage("the chance of %s must be from 0 to 1, such as 0.05", name)
		}
	}
	return rates, nil
}

func (f *emulatorFlags) serve(ctx context.Context, c *console.Console) error {
	rates, err := f.check()
	if err != nil {
		return err
	}
	service, kept := emulator.New(f.options).Service(), "in memory"
	if f.dir != "" {
		folder, err := f.open(c)
		if err != nil {
			return err
		}
		defer folder.Close() // Every acknowledged write is on disk already.
		service, kept = folder.Service(), "in "+f.dir
	}
	if len(f.faults) > 0 {
		proxy := faults.Wrap(service, faults.Options{Seed: f.options.Seed})
		defer proxy.Close()
		proxy.Chaos(rates)
		service = proxy.Service()
	}
	listener, err := wire.Listen(ctx, int(f.port), service)
	if err != nil {
		return fmt.Errorf("%w: choose another with --port, or any free one with --port 0", err)
	}
	c.Note("Serving DynamoDB at %s, with its tables %s. Interrupt to stop.", listener.URL, kept)
	<-ctx.Done()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	listener.Drain(draining)
	c.Leave(console.Result{Data: struct {
		Endpoint string `json:"endpoint"`
	}{listener.URL}})
	return nil
}

func (f *emulatorFlags) open(c *console.Console) (*shared.Folder, error) {
	if _, err := os.Stat(filepath.Join(f.dir, "shared-local-instance.db")); err == nil {
		c.NoteOldData(f.dir)
		return nil, errors.New("--data names a folder of DynamoDB Local: name another, such as .keyshift/emulator")
	}
	folder, err := shared.Open(f.dir, f.options)
	if err == nil && !folder.Runs() {
		c.Note("Another process runs the emulator of %s, and this one passes requests on. Flags about capacity, indexes and expiry apply once that one has ended.", f.dir)
	}
	return folder, err
}
