package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
)

// Part is a share of a job that another process can do. It travels as JSON, and holds no item's
// data.
type Part struct {
	Kind PartKind `json:"kind"`
	// Table is the index in [Job.Tables] of the table whose segments are scanned.
	Table int `json:"table"`
	// Units are segments or partitions.
	Units []int `json:"units"`
	// Join is a random name for one run's joins, which tells their checkpoints from older ones.
	Join string `json:"join,omitempty"`
}

// PartKind is what is to be done with the units of a [Part].
type PartKind string

const (
	writePart PartKind = "sweep" // segments of a scan that writes
	readPart  PartKind = "scan"  // segments to read for a comparison
	joinPart  PartKind = "join"  // partitions of a comparison
)

// Crew divides a part among other processes, has each call [Job.Do], and returns when they have
// ended. It reports whether any saw a collision. Only the checkpoints say what was done, whether or
// not there is an error.
type Crew func(context.Context, *Counts, Part) (collided bool, err error)

// name names some units of a part in a message. table is the physical name of the part's table.
func (p Part) name(table string, units ...int) string {
	const most = 20
	noun, list := "segment", strings.ReplaceAll(strings.Trim(fmt.Sprint(units[:min(len(units), most)]), "[]"), " ", ", ")
	if p.Kind == joinPart {
		noun = "partition"
	}
	if len(units) > 1 {
		noun += "s"
	}
	if len(units) > most {
		list += fmt.Sprintf(" and %d more", len(units)-most)
	}
	if p.Kind == joinPart {
		return fmt.Sprintf("%s %s of the comparison", noun, list)
	}
	return fmt.Sprintf("%s %s of %s", noun, list, table)
}

// Finish gives the crew the units of a part that are left, and fails if any are still left
// afterwards. table is the physical name of the part's table, for that error.
func (c Crew) Finish(ctx context.Context, counts *Counts, part Part, table string, left func() ([]int, error)) (collided bool, err error) {
	if part.Units, err = left(); err != nil || len(part.Units) == 0 {
		return false, err
	}
	collided, cause := c(ctx, counts, part)
	if errors.Is(cause, bulk.ErrStopped) {
		return collided, cause
	}
	undone, err := left()
	if err != nil || len(undone) == 0 {
		return collided, err
	}
	if cause == nil {
		cause = errors.New("they gave no reason, so they crashed, or were stopped or never started: see their logs")
	}
	return collided, fmt.Errorf("the workers did not finish %s; all else is saved, so mend the cause and run the command again: %w", part.name(table, undone...), cause)
}

// scanByCrew has the crew scan the table at this index of [Job.Tables].
func (s *Scan) scanByCrew(ctx context.Context, table int) (tally Tally, _ error) {
	t := s.tables()[table]
	segments, err := s.segments(ctx, t)
	if err != nil {
		return tally, err
	}
	resuming := true
	collided, err := s.Crew.Finish(ctx, s.Counts, Part{Kind: writePart, Table: table}, s.Physical(t), func() (left []int, err error) {
		saved, err := s.checkpoints(ctx)
		tally = Tally{}
		for segment := range segments {
			c := saved[segmentUnit(t, segment)]
			if tally.add(c.Tally); !c.Cursor.Done {
				left = append(left, segment)
			}
			if resuming {
				s.resume(c.Cursor)
			}
		}
		resuming = false
		return left, err
	})
	s.collisions.found = s.collisions.found || collided
	return tally, err
}

// scanByCrew has the crew read the table at this index of [Job.Tables] into the working files.
func (p *Comparison) scanByCrew(ctx context.Context, table int) error {
	t := p.tables()[table]
	segments, err := p.segments(ctx, t)
	if err != nil {
		return err
	}
	scanned, _ := p.files.Scanned(t.Name)
	p.Counts.Resumed.Add(scanned)
	stale := false
	_, err = p.Crew.Finish(ctx, p.Counts, Part{Kind: readPart, Table: table}, p.Physical(t), func() ([]int, error) {
		if stale { // The workers' cursors are in the files that they have added.
			if err := p.openFiles(ctx); err != nil {
				return nil, err
			}
		}
		stale = true
		return p.files.Unscanned(t.Name, segments), nil
	})
	return err
}

// joinByCrew has the crew join every partition, and reports the findings that they stored.
func (p *Comparison) joinByCrew(ctx context.Context) (total Tally, err error) {
	part, files := Part{Kind: joinPart, Join: rand.Text()}, p.files.ID()
	var saved map[string]checkpoint
	_, err = p.Crew.Finish(ctx, p.Counts, part, "", func() (left []int, err error) {
		saved, err = p.checkpoints(ctx)
		for partition := range spill.Partitions {
			if !saved[partitionUnit(partition)].isJoined(files, part.Join) {
				left = append(left, partition)
			}
		}
		return left, err
	})
	for partition := 0; partition < spill.Partitions && err == nil; partition++ {
		c := saved[partitionUnit(partition)]
		total.add(c.Tally)
		err = c.Joined.replay(ctx, p.Spill, p.Report)
	}
	return total, err
}
