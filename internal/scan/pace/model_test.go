package pace

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

// model is a table with one index, behind a transport, for tests on a fake clock.
// It takes puts of 10 units, which cost the index as much.
type model struct {
	declared  bool // DescribeTable tells the limits
	exclusive bool // the pacer is told that no application writes
	hot       bool // puts of the key "hot" are throttled

	mu           sync.Mutex
	table, index tokens
	random       *rand.Rand
	appRate      float64
	appNext      time.Time
	appWrites    int
	appThrottled int
	granted      float64 // to the pacer, on the table
}

const putUnitsEach = 10

// tokens is a limit with a second of burst. A rate of zero is no limit.
type tokens struct {
	rate, left float64
	at         time.Time
}

func (b *tokens) has(now time.Time) bool {
	b.left, b.at = min(b.rate, b.left+b.rate*now.Sub(b.at).Seconds()), now
	return b.rate == 0 || b.left > 0
}

// catchUp plays the application's writes, which come at random, until now.
func (m *model) catchUp() {
	for m.appRate > 0 && m.appNext.Before(time.Now()) {
		if m.appWrites++; m.table.has(m.appNext) {
			m.table.left--
		} else {
			m.appThrottled++
		}
		m.appNext = m.appNext.Add(time.Duration(m.random.ExpFloat64() / m.appRate * float64(time.Second)))
	}
}

func (m *model) setApplication(rate float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.catchUp()
	m.appRate, m.appNext, m.random = rate, time.Now(), rand.New(rand.NewPCG(1, 1))
}

func (m *model) setLimit(rate float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.catchUp()
	m.table.rate = rate
}

// measure returns the units a second that the pacer gets over the coming time.
func (m *model) measure(d time.Duration) float64 {
	m.mu.Lock()
	before := m.granted
	m.mu.Unlock()
	time.Sleep(d)
	m.mu.Lock()
	defer m.mu.Unlock()
	return (m.granted - before) / d.Seconds()
}

func (m *model) Do(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	time.Sleep(2 * time.Millisecond)
	status, reply := m.answer(r.Header.Get("X-Amz-Target"), body)
	time.Sleep(3 * time.Millisecond)
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(reply))}, err
}

func (m *model) answer(target string, body []byte) (int, string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.catchUp()
	switch now := time.Now(); {
	case strings.HasSuffix(target, "DescribeTable") && !m.declared:
		return http.StatusOK, `{"Table":{}}`
	case strings.HasSuffix(target, "DescribeTable"):
		return http.StatusOK, fmt.Sprintf(`{"Table":{"ProvisionedThroughput":{"WriteCapacityUnits":%.0f},"GlobalSecondaryIndexes":`+
			`[{"IndexName":"x","ProvisionedThroughput":{"WriteCapacityUnits":%.0f}}]}}`, m.table.rate, m.index.rate)
	case m.hot && bytes.Contains(body, []byte(`"hot"`)):
		return refusal("TableWriteKeyRangeThroughputExceeded", "t")
	case !m.table.has(now):
		return refusal("TableWriteProvisionedThroughputExceeded", "t")
	case !m.index.has(now):
		return refusal("IndexWriteProvisionedThroughputExceeded", "t/index/x")
	}
	m.table.left -= putUnitsEach
	m.index.left -= putUnitsEach
	m.granted += putUnitsEach
	return http.StatusOK, `{"ConsumedCapacity":{"TableName":"t","CapacityUnits":20,"Table":{"CapacityUnits":10},"GlobalSecondaryIndexes":{"x":{"CapacityUnits":10}}}}`
}

func refusal(reason, resource string) (int, string) {
	return http.StatusBadRequest, fmt.Sprintf(`{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException",`+
		`"ThrottlingReasons":[{"reason":%q,"resource":"arn:aws:dynamodb:us-east-1:000000000000:table/%s"}]}`, reason, resource)
}
