package pace

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator"
)

func put(table, key string) *dynamodb.PutItemInput {
	return &dynamodb.PutItemInput{TableName: &table, Item: design.Item{"pk": &types.AttributeValueMemberS{Value: key}}}
}

// simulate runs a test on a fake clock, while workers write as fast as they are let.
func simulate(t *testing.T, m *model, caps Caps, test func(*testing.T, *Pacer)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		p := New(dynamodb.NewFromConfig(emulator.Config("http://127.0.0.1:9"), func(o *dynamodb.Options) { o.HTTPClient = m }))
		p.SetCaps(caps)
		if m.exclusive {
			p.SetExclusive("t")
		}
		stop := make(chan struct{})
		var workers sync.WaitGroup
		for _, key := range []string{"hot", "a", "b", "c", "d", "e", "f", "g"} {
			workers.Go(func() {
				var err error
				for err == nil {
					_, err = p.Client().PutItem(Until(context.Background(), stop), put("t", key))
				}
				if !errors.Is(err, ErrStopped) {
					t.Error(err)
				}
			})
		}
		test(t, p)
		p.Pause()
		close(stop)
		workers.Wait()
		if got := p.Usage(); len(got) != 2 || got[0] != (Usage{"t", "", 0, m.granted}) || got[1] != (Usage{"t", "x", 0, m.granted}) {
			t.Errorf("counted %v, where the table and its index each took %v", got, m.granted)
		}
	})
}

func wantRate(t *testing.T, got, least, most float64) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("got %.0f units a second, want %.0f to %.0f", got, least, most)
	}
}

func wantWaiting(t *testing.T, p *Pacer, words string) {
	t.Helper()
	if got := p.Waiting(); !strings.Contains(got, words) {
		t.Errorf("waiting because %q, want %q", got, words)
	}
}

func TestCapsCoverIndexesAndCanChange(t *testing.T) {
	m := &model{}
	simulate(t, m, Caps{WCU: 1000}, func(t *testing.T, p *Pacer) {
		wantRate(t, 2*m.measure(10*time.Second), 970, 1030)
		wantWaiting(t, p, "capped at 1000")
		p.SetCaps(Caps{WCU: 1})
		wantRate(t, 2*m.measure(10*time.Second), 0, 10)
		p.SetCaps(Caps{WCU: 3000})
		wantRate(t, 2*m.measure(2*time.Second), 2900, 3100)
		p.Pause()
		time.Sleep(10 * time.Millisecond)
		wantRate(t, m.measure(time.Hour), 0, 0)
		wantWaiting(t, p, "paused")
		p.Resume()
		wantRate(t, 2*m.measure(4*time.Second), 2900, 3150)
	})
}

func TestAloneItTakesWhatIsGranted(t *testing.T) {
	for name, c := range map[string]struct {
		model *model
		want  string
	}{
		"table":      {&model{declared: true, table: tokens{rate: 2000}, index: tokens{rate: 9000}}, "capacity of table t"},
		"index":      {&model{declared: true, table: tokens{rate: 9000}, index: tokens{rate: 2000}}, "capacity of index x"},
		"undeclared": {&model{table: tokens{rate: 2000}}, "capacity of table t was throttled"},
		"hot key":    {&model{declared: true, hot: true, exclusive: true, table: tokens{rate: 2000}}, "capacity of table t"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.model, Caps{}, func(t *testing.T, p *Pacer) {
				wantRate(t, c.model.measure(20*time.Second), 1800, 2110) // with a second of burst
				wantWaiting(t, p, c.want)
			})
		})
	}
}

func TestItYieldsToTheApplicationAndComesBack(t *testing.T) {
	m := &model{declared: true, table: tokens{rate: 1000}}
	simulate(t, m, Caps{}, func(t *testing.T, p *Pacer) {
		m.setApplication(500)
		wantRate(t, m.measure(10*time.Minute), 450, 505) // long, since the pacer probes at random
		wantWaiting(t, p, "yielding")
		m.setApplication(0)
		t.Log(m.appThrottled, "of", m.appWrites, "writes were throttled")
		if part := float64(m.appThrottled) / float64(m.appWrites); part > 0.001 {
			t.Errorf("%d of the application's %d writes were throttled", m.appThrottled, m.appWrites)
		}
		p.Pause() // Saves the test the requests of the climb.
		time.Sleep(6 * time.Minute)
		p.Resume()
		wantRate(t, m.measure(10*time.Second), 900, 1000)
	})
}

func TestAloneItUsesAllThatAutoscalingAdds(t *testing.T) {
	m := &model{declared: true, table: tokens{rate: 500}}
	simulate(t, m, Caps{}, func(t *testing.T, _ *Pacer) {
		wantRate(t, m.measure(20*time.Second), 450, 500)
		m.setLimit(2000)
		time.Sleep(redescribe)
		wantRate(t, m.measure(10*time.Second), 1800, 2000)
	})
}

func TestItFollowsAutoscaling(t *testing.T) {
	for name, c := range map[string]struct{ application, from, to float64 }{
		"up, beside an application":   {500, 1000, 2000},
		"down, alone":                 {0, 2000, 500},
		"down, beside an application": {500, 2000, 1000},
	} {
		t.Run(name, func(t *testing.T) {
			m := &model{declared: true, table: tokens{rate: c.from}}
			simulate(t, m, Caps{}, func(t *testing.T, _ *Pacer) {
				m.setApplication(c.application)
				time.Sleep(redescribe - time.Second)
				m.setLimit(c.to)
				time.Sleep(2 * time.Second)
				spare := c.to - c.application
				wantRate(t, m.measure(10*time.Second), 0.6*spare, 1.15*spare)
			})
		})
	}
}

func TestOnDemandItStartsFromWarmThroughputAndClimbs(t *testing.T) {
	describe := func(account string, warm int64) *types.TableDescription {
		return &types.TableDescription{
			TableArn:       new("arn:aws:dynamodb:us-east-1:" + account + ":table/t"),
			WarmThroughput: &types.TableWarmThroughputDescription{ReadUnitsPerSecond: new(3 * warm), WriteUnitsPerSecond: &warm},
		}
	}
	p := New(dynamodb.New(dynamodb.Options{}))
	tab := p.table("t")
	if tab.setLimits(describe("000000000000", 4000), 1); !math.IsInf(p.WriteRate("t"), 1) {
		t.Errorf("an emulator's new table is held to %v", p.WriteRate("t"))
	}
	tab.setLimits(describe("111122223333", 4000), 1)
	wantRate(t, p.WriteRate("t"), 2000, 2000)
	wantRate(t, p.ReadRate("t"), 6000, 6000)

	p.SetExclusive("t")
	wantRate(t, p.WriteRate("t"), 4000, 4000)
	wantRate(t, p.ReadRate("t"), 6000, 6000)
	p.SetExclusive()

	m := tab.resource("")[write]
	for range 30 * 60 {
		m.consume(time.Now(), m.rate)
		m.adjust(time.Now())
	}
	wantRate(t, p.WriteRate("t"), 3990, 4010)
	tab.setLimits(describe("111122223333", 20_000), 4)
	wantRate(t, p.WriteRate("t"), 2500, 2510) // One of four workers, which has climbed by itself.
}

func TestAGuessIsTakenBackByAHotPartition(t *testing.T) {
	p := New(dynamodb.New(dynamodb.Options{}))
	p.SetExclusive("t")
	now, tab := time.Now(), p.table("t")
	m := tab.resource("")[write]
	m.setLimit(now, 10_000, 0, 1)
	tab.unexplained(now, now, write)
	now = now.Add(time.Second)
	if tab.unexplained(now, now, write); m.rate > 7000 {
		t.Errorf("unprocessed items left the rate at %v", m.rate)
	}
	now = now.Add(time.Second)
	tab.hot(now, now, write, "")
	tab.unexplained(now, now, write)
	if m.adjust(now); m.rate != share*m.limit {
		t.Errorf("a hot partition holds the table to %v", m.rate)
	}
}
