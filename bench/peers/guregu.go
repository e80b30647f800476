package main

import (
	"context"

	"github.com/guregu/dynamo/v2"
	"golang.org/x/sync/errgroup"
)

const segments = 8

// inSegments scans a table with a goroutine for each segment.
func inSegments(ctx context.Context, scan func() *dynamo.Scan, work func(context.Context, dynamo.Iter) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for segment := range segments {
		group.Go(func() error { return work(ctx, scan().Segment(segment, segments).Consistent(true).Iter()) })
	}
	return group.Wait()
}

// script copies EVENT to EVENT_ALTERNATE with guregu/dynamo. It passes raw items, which is faster than structs and keeps
// every attribute.
func script(ctx context.Context, j job) error {
	db := dynamo.New(j.config)
	target := db.Table(j.target).Batch("team", "eventDate")
	return inSegments(ctx, db.Table(j.source).Scan, func(ctx context.Context, events dynamo.Iter) error {
		batch, size := target.Write(), 0
		for event := item(nil); events.Next(ctx, &event); event = nil {
			home, away := copies(event)
			batch.Put(home, away)
			if size += 2; size == 2*batchSize { // The library sends two full requests.
				if _, err := batch.Run(ctx); err != nil {
					return err
				}
				batch, size = target.Write(), 0
			}
		}
		if err := events.Err(); err != nil || size == 0 {
			return err
		}
		_, err := batch.Run(ctx)
		return err
	})
}

// backfill gives each event the key of a new index, unless the event has been changed or deleted since the scan.
func backfill(ctx context.Context, j job) error {
	table := dynamo.New(j.config).Table(j.source)
	return inSegments(ctx, table.Scan, func(ctx context.Context, events dynamo.Iter) error {
		var e struct {
			HomeTeam string `dynamo:"homeTeam"`
			Date     int64  `dynamo:"eventDate"`
			Sport    string `dynamo:"sport"`
			Country  string `dynamo:"country"`
		}
		for events.Next(ctx, &e) {
			err := table.Update("homeTeam", e.HomeTeam).Range("eventDate", e.Date).
				Set("sportCountry", e.Sport+"#"+e.Country).
				If("sport = ? AND country = ?", e.Sport, e.Country).
				Run(ctx)
			if err != nil && !dynamo.IsCondCheckFailed(err) {
				return err
			}
		}
		return events.Err()
	})
}

// rewrite multiplies each event's ID by 100, unless the ID has been changed or the event deleted since the scan.
func rewrite(ctx context.Context, j job) error {
	table := dynamo.New(j.config).Table(j.source)
	return inSegments(ctx, table.Scan, func(ctx context.Context, events dynamo.Iter) error {
		var e struct {
			HomeTeam string `dynamo:"homeTeam"`
			Date     int64  `dynamo:"eventDate"`
			ID       int64  `dynamo:"eventId"`
		}
		for events.Next(ctx, &e) {
			err := table.Update("homeTeam", e.HomeTeam).Range("eventDate", e.Date).Set("eventId", 100*e.ID).If("eventId = ?", e.ID).Run(ctx)
			if err != nil && !dynamo.IsCondCheckFailed(err) {
				return err
			}
		}
		return events.Err()
	})
}

// purge deletes the events of two sports, unless an event's sport has been changed since the scan. The scan returns only their keys.
func purge(ctx context.Context, j job) error {
	const unwanted = "sport IN (?, ?)"
	table := dynamo.New(j.config).Table(j.source)
	scan := func() *dynamo.Scan {
		return table.Scan().Filter(unwanted, "handball", "lacrosse").Project("homeTeam", "eventDate")
	}
	return inSegments(ctx, scan, func(ctx context.Context, events dynamo.Iter) error {
		var e struct {
			HomeTeam string `dynamo:"homeTeam"`
			Date     int64  `dynamo:"eventDate"`
		}
		for events.Next(ctx, &e) {
			err := table.Delete("homeTeam", e.HomeTeam).Range("eventDate", e.Date).If(unwanted, "handball", "lacrosse").Run(ctx)
			if err != nil && !dynamo.IsCondCheckFailed(err) {
				return err
			}
		}
		return events.Err()
	})
}
