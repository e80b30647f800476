package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"runtime"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/migrations"
)

// readPrice is what a read unit costs on demand, in write units.
const readPrice = 0.125 / 0.625

// A trial is one run of one contender in one scenario, on an endpoint of its own.
type trial struct {
	scenario
	layout
	programs programs
	server   *emulator.Emulator
	url      string
	client   *dynamodb.Client
}

// A measurement is what a trial found. Capacity figures leave out the application's share unless they say otherwise.
type measurement struct {
	usage
	EndpointCPUSeconds float64 `json:"endpointCpuSeconds"`
	// WritingSeconds runs from the first write of the target to the last, and WritesPerSecond is the rate over it.
	WritingSeconds  float64 `json:"writingSeconds"`
	WritesPerSecond float64 `json:"writesPerSecond"`
	// Units is all capacity consumed in all tables, with reads at their price in write units.
	Units float64 `json:"units"`
	// OfLeastUnits divides Units by the cost of one write for each target item and index entry. A
	// purge and a dump have none.
	OfLeastUnits float64 `json:"ofLeastUnits"`
	// OfGranted is the share used, while writing, of the table's write capacity (its burst and the application's use
	// included) or of the cap asked for (indexes included).
	OfGranted   float64      `json:"ofGranted,omitzero"`
	Throttled   int          `json:"throttled"`
	Application *application `json:"application,omitzero"`

	// The rest is Keyshift's alone. SettleSeconds is no part of Seconds, and IdleSeconds is the time of a second `up`.
	SettleSeconds  float64                      `json:"settleSeconds,omitzero"`
	Phases         map[migrations.Phase]float64 `json:"phases,omitzero"`
	PredictedUnits float64                      `json:"predictedUnits,omitzero"`
	IdleSeconds    float64                      `json:"idleSeconds,omitzero"`
}

// measure runs a contender and checks the table that it leaves.
func measure(ctx context.Context, p programs, s scenario, c contender) (m measurement, err error) {
	t := &trial{scenario: s, programs: p, server: emulator.New(emulator.Options{})}
	front := httptest.NewServer(wire.Service(func(r wire.Request) wire.Reply {
		defer time.Sleep(delay)
		return t.server.Service()(r)
	}))
	defer front.Close()
	t.url = front.URL
	t.client = dynamodb.NewFromConfig(emulator.Config(t.url))
	if t.layout, err = c.prepare(ctx, t); err != nil {
		return m, fmt.Errorf("prepare: %w", err)
	}
	if err := t.seed(); err != nil {
		return m, fmt.Errorf("seed: %w", err)
	}
	if c.rehearse != nil && s.rehearsed {
		if m.PredictedUnits, err = c.rehearse(ctx, t); err != nil {
			return m, fmt.Errorf("rehearse: %w", err)
		}
	}
	warmHeap(3 * s.Events.Count * (s.Events.Size + 256))
	before, cpu, stop := t.server.Counters(), ownCPU(), t.startApplication()
	m.usage, err = p.run(ctx, t.url, c.program, c.arguments(t), c.exit)
	m.Application, m.EndpointCPUSeconds = stop(), (ownCPU() - cpu).Seconds()
	if err != nil {
		return m, err
	}
	if err := t.account(&m, before); err != nil {
		return m, err
	}
	if c.after != nil {
		if err := c.after(ctx, t, &m); err != nil {
			return m, err
		}
	}
	if err := t.check(ctx); err != nil {
		return m, fmt.Errorf("the result is wrong: %w", err)
	}
	return m, nil
}

// seed puts the events in the source table or, for a load, in its file.
func (t *trial) seed() error {
	if t.Task == load {
		return t.writeInput()
	}
	var text []byte
	for i := range t.Events.Count {
		text = t.Events.At(i).AppendJSON(text[:0])
		if err := t.server.Seed(t.source, text); err != nil {
			return err
		}
	}
	t.server.SetLimits(t.source, t.limits)
	t.server.SetLimits(t.target, t.limits)
	return nil
}

// writeInput writes the events as the lines of DynamoDB JSON that an export to S3 has.
func (t *trial) writeInput() error {
	file, err := os.Create(t.programs.input())
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for i := range t.Events.Count {
		fmt.Fprintf(out, "{\"Item\":%s}\n", t.Events.At(i).AppendJSON(nil))
	}
	return errors.Join(out.Flush(), file.Close())
}

func (t *trial) account(m *measurement, before map[string]emulator.Counters) error {
	units := func(c emulator.Counters) float64 { return c.WriteUnits + c.IndexWriteUnits + c.ReadUnits*readPrice }
	after := t.server.Counters()
	for name, c := range after {
		m.Units += units(c) - units(before[name])
		m.Throttled += c.Throttled
	}
	target := after[t.target]
	writes := target.Writes
	if app := m.Application; app != nil {
		if app.failure != nil {
			return app.failure
		}
		m.Units, m.Throttled, writes = m.Units-app.units, m.Throttled-app.Throttled, writes-(app.Writes-app.Throttled)
	}
	least, err := t.server.LeastWriteUnits(t.target)
	if t.Task != purge && t.Task != dump {
		m.OfLeastUnits = m.Units / max(1, least)
	}
	m.WritingSeconds = (target.LastWrite.Sub(target.FirstWrite) + delay).Seconds()
	m.WritesPerSecond = float64(writes) / m.WritingSeconds
	if t.maxWCU > 0 {
		m.OfGranted = (target.WriteUnits + target.IndexWriteUnits) / (float64(t.maxWCU) * m.WritingSeconds)
	} else if granted := t.granted(); granted > 0 {
		m.OfGranted = target.WriteUnits / (granted * (m.WritingSeconds + emulator.Burst.Seconds()))
	}
	return err
}

// warmHeap takes the page faults of the target's memory, and collects garbage, before the clock starts.
func warmHeap(size int) {
	heap := make([]byte, size)
	for i := 0; i < size; i += 4096 {
		heap[i] = 1
	}
	runtime.KeepAlive(heap)
	runtime.GC()
}
