package accesspatterns_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/codec"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

func TestItemsThatAWriteWouldRespellAreNamed(t *testing.T) {
	t.Parallel()
	type visit struct {
		ticketID
		Email   string
		Home    struct{ City string }
		Day     time.Time `dynamodbav:"day,layout=2006-01-02"`
		Seen    time.Time `dynamodbav:"seen,millis"`
		Serial  float64   `dynamodbav:"serial"`
		Made    string    `dynamodbav:"made"`
		Changed int64     `dynamodbav:"changed"`
	}
	m := ticketsOf[visit, ticketID](ap.Created("made"), ap.Updated("changed")).Model()
	d, err := m.Design(nil)
	if err != nil {
		t.Fatal(err)
	}
	compiled, err := codec.Compile(d)
	if err != nil {
		t.Fatal(err)
	}
	for attributes, want := range map[string]string{
		`"changed": {"N": "1714557600123"}`:                          "another unit",
		`"made": {"S": "2024-05-01 10:00:00"}`:                       "another unit",
		`"email": {"S": "a"}`:                                        `reads only "Email"`,
		`"Home": {"M": {"city": {"S": "a"}}}`:                        "another letter case",
		`"day": {"S": "2024-05-01T10:00:00Z"}`:                       "lose digits",
		`"seen": {"S": "2024-05-01T10:00:00.123456Z"}`:               "lose digits",
		`"serial": {"N": "1714557600123456789"}`:                     "lose digits",
		`"changed": {"N": "1714557600"}, "made": {"S": ""}`:          "",
		`"email": {"S": "a"}, "Email": {"S": "b"}`:                   "",
		`"seen": {"S": "2024-05-01T12:00:00.12+02:00"}`:              "",
		`"serial": {"N": "1.30000000000000004"}`:                     "",
		`"serial": {"N": "1e30"}, "day": {"S": "2024-05-01"}`:        "",
		`"made": {"S": "2024-05-01T10:00:00.000Z"}, "x": {"N": "1"}`: "",
	} {
		var record wire.Item
		if err := json.Unmarshal([]byte(`{"id": {"S": "a"}, `+attributes+`}`), &record); err != nil {
			t.Fatal(err)
		}
		err := codec.CheckRecord(m.Transforms(), compiled.Entity("ticket"), record)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", attributes, err, want)
		}
	}
}
