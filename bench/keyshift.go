package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/migrations"
)

// A migrate is a project's migrate command: a Go package, and the arguments that come before the command's own.
type migrate struct {
	program string
	before  []string
}

// line returns a command line for the local stage, with default settings.
func (c migrate) line(t *trial, arguments ...string) []string {
	return slices.Concat(c.before, arguments, []string{"--stage", "local", "--endpoint", t.url})
}

func (c migrate) run(ctx context.Context, t *trial, arguments ...string) (usage, error) {
	return t.programs.run(ctx, t.url, c.program, c.line(t, arguments...), 0)
}

// contender returns Keyshift on a stage that is at its first step.
func (c migrate) contender(l layout, tasks ...task) contender {
	return contender{
		name: "keyshift", program: c.program, enters: func(s scenario) bool {
			return slices.Contains(tasks, s.Task) && s.quick == slices.Contains(c.before, "quick")
		},
		prepare: func(ctx context.Context, t *trial) (layout, error) {
			_, err := c.run(ctx, t, "up", "--to", "1")
			return l, err
		},
	}
}

// migration is Keyshift's `up`, in a project whose second step does the task.
func migration(task task, l layout, program string, before ...string) contender {
	c := migrate{program, before}
	k := c.contender(l, task)
	k.rehearse = func(ctx context.Context, t *trial) (float64, error) {
		if _, err := c.run(ctx, t, "plan", "--rehearse", "--json"); err != nil {
			return 0, err
		}
		return predictedUnits(t.programs)
	}
	k.arguments = func(t *trial) []string {
		if t.maxWCU > 0 {
			return c.line(t, "up", "--json", "--max-wcu", strconv.Itoa(t.maxWCU))
		}
		return c.line(t, "up", "--json")
	}
	k.after = func(ctx context.Context, t *trial, m *measurement) error {
		if err := m.readPhases(t.programs); err != nil {
			return err
		}
		idle, err := c.run(ctx, t, "up", "--json")
		m.IdleSeconds = idle.Seconds
		return err
	}
	return k
}

// follower is Keyshift's `up --follow`, on a mirror that was ready before the events were written. It follows for a fixed time, so
// only its rate of writes counts.
func follower(l layout, program string) contender {
	c := migrate{program: program}
	const waiting, outOfTime = 4, 5
	k := c.contender(l, follow)
	k.exit = outOfTime
	k.prepare = func(ctx context.Context, t *trial) (layout, error) {
		_, err := c.run(ctx, t, "up", "--to", "1")
		if err == nil {
			_, err = t.programs.run(ctx, t.url, program, c.line(t, "up", "--foreign-writers"), waiting)
		}
		// A stream has a shard for each partition, and 10,000 changes a second take at least ten.
		for i := 0; i < 4 && err == nil; i++ {
			split := wire.NewRequest("Keyshift.ReshapeStream", wire.Encode(emulator.Reshape{TableName: l.source, Children: 2}))
			if reply := t.server.Service()(split); !reply.OK() {
				err = fmt.Errorf("split the stream's shards: %s", reply.Body)
			}
		}
		return l, err
	}
	k.arguments = func(t *trial) []string {
		return c.line(t, "up", "--follow", "--for", strconv.Itoa(10+t.Events.Count/4000)+"s")
	}
	return k
}

// transfer is Keyshift's `dump` and `load`.
func transfer(l layout, program string) contender {
	c := migrate{program: program}
	k := c.contender(l, dump, load)
	k.arguments = func(t *trial) []string {
		if t.Task == load {
			return c.line(t, "load", t.programs.input())
		}
		return c.line(t, "dump")
	}
	return k
}

func predictedUnits(p programs) (units float64, _ error) {
	plan, err := readJSON[migrations.Plan](p.stdout())
	if err != nil {
		return 0, fmt.Errorf("read the plan: %w", err)
	}
	for _, step := range plan.Steps {
		if r := step.Rehearsal; r != nil {
			units += r.Capacity.WriteUnits + readPrice*r.Capacity.ReadUnits
		}
	}
	return units, nil
}

// readPhases moves the waits for old writes to settle out of the time measured. They are a setting, and no work.
func (m *measurement) readPhases(p programs) error {
	result, err := readJSON[migrations.Result](p.stdout())
	if err != nil {
		return fmt.Errorf("read the result: %w", err)
	}
	m.Phases = map[migrations.Phase]float64{}
	for _, step := range result.Steps {
		m.SettleSeconds += step.SettleSeconds
		for _, p := range step.Phases {
			m.Phases[p.Phase] += p.Seconds
		}
	}
	m.Seconds -= m.SettleSeconds
	return nil
}
