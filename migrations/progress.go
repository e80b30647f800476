package migrations

import (
	"cmp"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/internal/scan/pace"
	"github.com/keyshift-dev/keyshift/migrations/internal/work/job"
)

const eventEvery = 200 * time.Millisecond

// progress keeps the time and capacity of each phase, and sends events.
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
	for {
		select {
		case <-p.done:
			return
		case <-time.After(eventEvery):
			p.change(p.emit)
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

func (p *progress) now() Event {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.estimate()
}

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

// step makes later phases count for a step.
func (p *progress) step(number int, name string, kind Kind) {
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

// scan begins a phase, or another pass of it.
func (p *progress) scan(phase Phase, counts *job.Counts, total int64) {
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

// wait begins a phase that reads no items, or goes on with it. The reason may be
// empty, and the time left zero.
func (p *progress) wait(phase Phase, reason string, left time.Duration) {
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

// reach says that the step has come to a state in which no time is spent.
func (p *progress) reach(phase Phase) {
	p.change(func() {
		p.enter(phase)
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

func consumed(p *pace.Pacer) Capacity {
	var c Capacity
	for _, u := range p.Usage() {
		c.ReadUnits, c.WriteUnits = c.ReadUnits+u.Read, c.WriteUnits+u.Write
	}
	return c
}
