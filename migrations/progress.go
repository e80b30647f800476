package migrations

import (
	"cmp"
	"encoding/json"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

const eventEvery = 200 * time.Millisecond

// progress is a [call.Progress]. It keeps the time and capacity of each phase, and sends events.
type progress struct {
	send   func(Event)
	pacer  *pace.Pacer
	done   chan struct{}
	ticker sync.WaitGroup

	mu     sync.Mutex
	steps  []StepResult
	event  Event
	counts *job.Counts
	until  time.Time // the end of a wait, if known
	began  time.Time
	before Capacity
}

func newProgress(send func(Event), pacer *pace.Pacer) *progress {
	p := &progress{send: send, pacer: pacer, done: make(chan struct{}), steps: []StepResult{}, counts: new(job.Counts)}
	if send != nil {
		p.ticker.Go(p.tick)
	}
	return p
}

func (p *progress) tick() {
	for every := eventEvery; ; {
		select {
		case <-p.done:
			return
		case <-time.After(every):
			p.change(func() {
				if every = eventEvery; time.Until(p.until) > time.Minute { // Its countdown shows whole seconds.
					every = time.Second
				}
				p.emit()
			})
		}
	}
}

func (p *progress) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *progress) emit() {
	if p.send != nil && p.event.Phase != "" {
		p.send(p.estimate())
	}
}

func (p *progress) JSON() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	text, _ := json.Marshal(p.estimate()) // Its numbers are all finite.
	return string(text)
}

func (p *progress) Left() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Duration(p.estimate().SecondsLeft * float64(time.Second))
}

func (p *progress) Explain(reason string) { p.change(func() { p.event.Waiting = reason }) }

func (p *progress) estimate() Event {
	e, read := p.event, p.counts.Read.Load()
	e.Done, e.Waiting = read+p.counts.Resumed.Load(), cmp.Or(e.Waiting, p.pacer.Waiting())
	if e.Total < e.Done {
		e.Total = 0 // DynamoDB's count can be six hours old.
	}
	if elapsed := time.Since(p.began).Seconds(); read > 0 && elapsed > 0 {
		e.Rate = float64(read) / elapsed
		e.SecondsLeft = max(0, float64(e.Total-e.Done)/e.Rate)
	}
	if !p.until.IsZero() {
		e.SecondsLeft = max(0, time.Until(p.until).Seconds())
	}
	return e
}

func (p *progress) Step(number int, name string, kindName protocol.KindName) {
	kind := Kind(kindName)
	p.change(func() {
		if p.event.Step != number {
			p.leave()
			p.event = Event{Step: number, Name: name}
			p.steps = append(p.steps, StepResult{Number: number, Name: name, Kind: kind, Reached: PhaseDeploy, Phases: []PhaseResult{}})
		} else if kind == KindSkipped { // after its abort
			p.steps[len(p.steps)-1].Kind = kind
		}
	})
}

func (p *progress) Scan(a protocol.Activity, counts *job.Counts, total int64) {
	phase := Phase(a)
	p.change(func() {
		p.enter(phase)
		if p.counts, p.event.Total = counts, total; phase == PhaseVerify && p.event.Step != 0 {
			p.event.Pass = 1
			for _, earlier := range p.steps[len(p.steps)-1].Phases {
				if earlier.Phase == phase {
					p.event.Pass++
				}
			}
		}
		p.emit()
	})
}

func (p *progress) Wait(a protocol.Activity, reason string, left time.Duration) {
	phase := Phase(a)
	p.change(func() {
		changed := p.event.Phase != phase || p.event.Waiting != reason
		if p.event.Phase != phase {
			p.enter(phase)
		}
		if p.event.Waiting, p.until = reason, (time.Time{}); left > 0 {
			p.until = time.Now().Add(left)
		}
		if changed {
			p.emit()
		}
	})
}

func (p *progress) Reach(a protocol.Activity) {
	p.change(func() {
		p.enter(Phase(a))
		p.emit()
		p.event.Phase = ""
	})
}

func (p *progress) enter(phase Phase) {
	p.leave()
	p.event = Event{Step: p.event.Step, Name: p.event.Name, Phase: phase}
	p.counts, p.until, p.began, p.before = new(job.Counts), time.Time{}, time.Now(), consumed(p.pacer)
	if p.event.Step != 0 {
		p.steps[len(p.steps)-1].Reached = phase
	}
}

func (p *progress) leave() {
	if p.counts.Read.Load() > 0 {
		p.emit()
	}
	if p.event.Phase != "" && p.event.Step != 0 {
		step, after := &p.steps[len(p.steps)-1], consumed(p.pacer)
		phase := PhaseResult{
			Phase: p.event.Phase, Seconds: time.Since(p.began).Seconds(), Read: p.counts.Read.Load(), Written: p.counts.Written.Load(),
			Capacity: Capacity{after.ReadUnits - p.before.ReadUnits, after.WriteUnits - p.before.WriteUnits},
		}
		step.Phases, step.Seconds = append(step.Phases, phase), step.Seconds+phase.Seconds
		if phase.Phase == PhaseSettle {
			step.SettleSeconds += phase.Seconds
		}
	}
	p.event.Phase = ""
}

func (p *progress) close() []StepResult {
	close(p.done)
	p.ticker.Wait()
	p.change(p.leave)
	return p.steps
}

func consumed(p *pace.Pacer) (c Capacity) {
	c.ReadUnits, c.WriteUnits = call.Consumed(p)
	return c
}
