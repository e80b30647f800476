package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/go-json-experiment/json"

	"github.com/keyshift-dev/keyshift/bench/events"
)

// stored is an item as the check reads it, with no code of any contender's.
type stored map[string]struct {
	S, N string
	BOOL *bool
}

// check compares what a contender left with the events, which it generates again. An item may hold further attributes.
func (t *trial) check(ctx context.Context) error {
	if t.Task == dump {
		return t.checkDump()
	}
	left := 0
	for i := range t.Events.Count {
		if t.stays(t.Events.At(i)) {
			left++
		}
	}
	want := left
	if t.Task.copies() {
		want *= 2
	}
	out, err := t.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &t.target})
	if err != nil {
		return err
	}
	// Each right item has a key of its own, which its event and its side decide. So the right number of them is all of them.
	if got := int(*out.Table.ItemCount); got != want {
		return fmt.Errorf("%s has %d items, not %d", t.target, got, want)
	}
	it := stored{}
	err = t.server.Each(t.target, func(text []byte) error {
		clear(it)
		if err := json.Unmarshal(text, &it); err != nil {
			return err
		}
		if _, right := t.eventOf(it); !right {
			return fmt.Errorf("%s has a wrong item: %.500s", t.target, text)
		}
		return nil
	})
	if err != nil {
		return err
	}
	var entries int64
	for _, x := range out.Table.GlobalSecondaryIndexes {
		if aws.ToString(x.IndexName) == t.index {
			entries = aws.ToInt64(x.ItemCount)
		}
	}
	if entries != int64(left) {
		return fmt.Errorf("%s has %d entries, not %d", t.index, entries, left)
	}
	return nil
}

// checkDump checks that the contender's output has each event once, as the member "Item" of a line of JSON.
func (t *trial) checkDump() error {
	file, err := os.Open(t.programs.stdout())
	if err != nil {
		return err
	}
	defer file.Close()
	seen, count, lines := make([]bool, t.Events.Count), 0, bufio.NewScanner(file)
	lines.Buffer(nil, 4<<20)
	for lines.Scan() {
		var line struct{ Item stored }
		if err := json.Unmarshal(lines.Bytes(), &line); err != nil {
			return err
		}
		if line.Item == nil {
			continue
		}
		i, right := t.eventOf(line.Item)
		if !right || seen[i] {
			return fmt.Errorf("the dump has a wrong or repeated item: %.500s", lines.Bytes())
		}
		seen[i], count = true, count+1
	}
	if err := lines.Err(); err != nil || count == t.Events.Count {
		return err
	}
	return fmt.Errorf("the dump has %d items, not %d", count, t.Events.Count)
}

// stays reports whether the task leaves an event in the table.
func (t *trial) stays(e events.Event) bool {
	return t.Task != purge || e.Sport == "football" || e.Sport == "baseball"
}

// eventOf returns the number of an item's event, and whether the item is what the task should make of that event.
func (t *trial) eventOf(it stored) (i int, right bool) {
	date, err := strconv.ParseInt(it["eventDate"].N, 10, 64)
	if i = events.Number(date); err != nil || i < 0 || i >= t.Events.Count {
		return 0, false
	}
	e := t.Events.At(i)
	if t.Task == rewrite {
		e.ID *= 100
	}
	if !t.stays(e) || date != e.Date || it["eventId"].N != strconv.FormatInt(e.ID, 10) || it["homeTeam"].S != e.HomeTeam || it["awayTeam"].S != e.AwayTeam ||
		it["city"].S != e.City || it["country"].S != e.Country || it["sport"].S != e.Sport || it["notes"].S != e.Notes {
		return i, false
	}
	switch home := it["isHomeEvent"].BOOL; {
	case t.Task == inPlace:
		// Contenders may join and escape the parts as they like, so look for the runs of letters and digits.
		key, country := it[t.indexKey].S, strings.Fields(e.Country)
		return i, strings.Contains(key, e.Sport) && strings.Contains(key, country[len(country)-1])
	case !t.Task.copies():
		return i, true
	case home == nil:
		return i, false
	case *home:
		return i, it["team"].S == e.HomeTeam
	}
	return i, it["team"].S == e.AwayTeam
}
