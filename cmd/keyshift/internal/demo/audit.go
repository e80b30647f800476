package demo

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/console"
)

// item is an item of either table. In the old one, Team and IsHome are absent.
type item struct {
	sports.Event
	Team   string `dynamodbav:"team"`
	IsHome bool   `dynamodbav:"isHomeEvent"`
}

// contents holds the items of both tables, by event.
type contents map[sports.EventKey]map[item]bool

// audit compares the tables with the application's own record. It shares no
// code with the store or the migration.
func (d *demo) audit(ctx context.Context, loaded []sports.Event, writes []write) error {
	found := contents{}
	for _, t := range d.history.Head().Design.Tables {
		if err := found.scan(ctx, d.client, d.stage.TableName(&t)); err != nil {
			return err
		}
	}
	lost, others := found.compare(loaded, writes)
	r := &d.result
	r.Lost = lost
	var failure error
	for _, w := range writes {
		if r.SlowestWrite = max(r.SlowestWrite, w.took.Seconds()); w.err != nil {
			r.Failed, failure = r.Failed+1, cmp.Or(failure, w.err)
		}
	}
	r.Acknowledged = len(writes) - r.Failed
	style := console.Green
	if lost > 0 {
		style = console.Red
	}
	d.row("acknowledged", fmt.Sprintf("%s of %s", console.Number(r.Acknowledged), console.Count(len(writes), "write")), "", console.Plain)
	d.row("lost", "", console.Number(lost), style)
	d.row("slowest write", console.Seconds(r.SlowestWrite), "", console.Plain)
	if lost > 0 || others > 0 {
		return fmt.Errorf("%s and %s are not as they should be, which is a fault in Keyshift: please report it", console.Count(lost, "write"), console.Count(others, "other event"))
	}
	if failure != nil {
		return fmt.Errorf("%s failed, the first with: %w", console.Count(r.Failed, "write"), failure)
	}
	return nil
}

func (c contents) scan(ctx context.Context, client *dynamodb.Client, table string) error {
	pages := dynamodb.NewScanPaginator(client, &dynamodb.ScanInput{TableName: &table, ConsistentRead: aws.Bool(true)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		var items []item
		if err := attributevalue.UnmarshalListOfMaps(page.Items, &items); err != nil {
			return err
		}
		for _, it := range items {
			if c[it.Key()] == nil {
				c[it.Key()] = map[item]bool{}
			}
			c[it.Key()][it] = true
		}
	}
	return nil
}

// itemsOf returns an event's item in the old table and its two in the new.
func itemsOf(e *sports.Event) map[item]bool {
	if e == nil {
		return nil
	}
	return map[item]bool{{Event: *e}: true, {*e, e.Home, true}: true, {*e, e.Away, false}: true}
}

// compare counts the acknowledged writes that the tables do not show, and the other events that are
// changed, missing or unexpected.
func (c contents) compare(loaded []sports.Event, writes []write) (lost, others int) {
	known := map[sports.EventKey]bool{}
	for _, w := range writes {
		if known[w.key] = true; w.err == nil && !maps.Equal(c[w.key], itemsOf(w.event)) {
			lost++
		}
	}
	for _, e := range loaded {
		if !known[e.Key()] && !maps.Equal(c[e.Key()], itemsOf(&e)) {
			others++
		}
		known[e.Key()] = true
	}
	for key := range c {
		if !known[key] {
			others++
		}
	}
	return lost, others
}
