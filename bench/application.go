package main

import (
	"encoding/json"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/keyshift-dev/keyshift/bench/events"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// An application updates events at a steady rate, and does not retry. Each update sets an attribute to the value that it
// has: it takes the table's capacity as any write does, and leaves the expected result as it is.
type application struct {
	Writes    int `json:"writes"`
	Throttled int `json:"throttled"`

	mu      sync.Mutex
	units   float64
	failure error
}

// startApplication returns a function that stops the scenario's application and returns it, or nil if there is none.
func (t *trial) startApplication() (stop func() *application) {
	if t.appRate == 0 {
		return func() *application { return nil }
	}
	app, done := new(application), make(chan struct{})
	perSecond := float64(t.appRate) / math.Ceil(float64(t.Events.Size)/1024)
	var running sync.WaitGroup
	running.Go(func() {
		for sent, start := 0, time.Now(); ; {
			select {
			case <-done:
				return
			case <-time.After(2 * time.Millisecond):
			}
			for ; float64(sent) < perSecond*time.Since(start).Seconds(); sent++ {
				event := t.Events.At(sent % t.Events.Count)
				if t.hotKey {
					event = t.Events.At(0)
				}
				running.Go(func() { app.update(t, event) })
			}
		}
	})
	return func() *application {
		close(done)
		running.Wait()
		return app
	}
}

// update calls the endpoint in process, to leave the CPU to the contender.
func (a *application) update(t *trial, e events.Event) {
	response := t.server.Service()(wire.NewRequest("DynamoDB_20120810.UpdateItem", fmt.Appendf(nil,
		`{"TableName":%q,"Key":{"homeTeam":{"S":%q},"eventDate":{"N":"%d"}},"UpdateExpression":"SET sport = :s",`+
			`"ExpressionAttributeValues":{":s":{"S":%q}},"ReturnConsumedCapacity":"TOTAL"}`, t.source, e.HomeTeam, e.Date, e.Sport)))
	var reply struct {
		ConsumedCapacity  struct{ CapacityUnits float64 }
		ThrottlingReasons []struct{}
	}
	err := json.Unmarshal(response.Body, &reply)

	a.mu.Lock()
	defer a.mu.Unlock()
	a.Writes++
	a.units += reply.ConsumedCapacity.CapacityUnits
	if len(reply.ThrottlingReasons) > 0 {
		a.Throttled++
	} else if err != nil || !response.OK() {
		a.failure = fmt.Errorf("the application's update failed: %s", response.Body)
	}
}
