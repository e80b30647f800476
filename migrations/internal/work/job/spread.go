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

// Part is some of a job's units, all of one kind. It holds no item's data.
type Part struct {
	Kind PartKind `json:"kind"`
	// Table is an index of [Job.Tables], for segments.
	Table int `json:"table"`
	// Units are segments or partitions.
	Units []int `json:"units"`
	// Join is random, and names one run's joins.
	Join string `json:"join,omitempty"`
}

// PartKind is what is to be done with the units of a [Part].
type PartKind string

const (
	sweepPart PartKind = "sweep"
	scanPart  PartKind = "scan"
	joinPart  PartKind = "join"
)

// Crew has other processes call [Job.Do] on a part, in any division, and returns
// when they have ended. Neither an error nor the lack of one says what is done.
type Crew func(context.Context, *Counts, Part) (twins bool, err error)

// name names units of a part in a message.
func (p Part) name(j *Job, units ...int) string {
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
	return fmt.Sprintf("%s %s of %s", noun, list, j.Tables()[p.Table])
}

// delegate gives the crew the units that are left, and fails unless none is afterwards.
func (j *Job) delegate(ctx context.Context, part Part, left func() ([]int, error)) (twins bool, err error) {
	if part.Units, err = left(); err != nil || len(part.Units) == 0 {
		return false, err
	}
	twins, cause := j.Crew(ctx, j.Counts, part)
	if errors.Is(cause, bulk.ErrStopped) {
		return twins, cause
	}
	undone, err := left()
	if err != nil || len(undone) == 0 {
		return twins, err
	}
	if cause == nil {
		cause = errors.New("they gave no reason, so they crashed, or were stopped or never started: see their logs")
	}
	return twins, fmt.Errorf("the workers did not finish %s; all else is saved, so mend the cause and run the command again: %w", part.name(j, undone...), cause)
}

// spread is [Sweep.Run] by the crew.
func (s *Sweep) spread(ctx context.Context) (Tally, error) {
	var total Tally
	for table, t := range s.tables() {
		segments, err := s.Segments(ctx, table)
		if err != nil {
			return total, err
		}
		var tally Tally
		resuming := true
		twins, err := s.delegate(ctx, Part{Kind: sweepPart, Table: table}, func() (left []int, err error) {
			saved, err := s.checkpoints(ctx)
			tally = Tally{}
			for segment := range segments {
				c := saved[segmentUnit(t, segment)]
				if tally.add(c.Tally); !c.Cursor.Done {
					left = append(left, segment)
				}
				if resuming {
					s.Counts.Resumed.Add(c.Cursor.Items)
				}
			}
			resuming = false
			return left, err
		})
		if total.add(tally); err != nil {
			return total, err
		}
		s.twins.found = s.twins.found || twins
	}
	return total, nil
}

// spread is the whole pass by the crew. A scan's cursors are in the working files.
func (p *Pass) spread(ctx context.Context) (Tally, error) {
	for table, t := range p.tables() {
		segments, err := p.Segments(ctx, table)
		if err != nil {
			return Tally{}, err
		}
		scanned, _ := p.files.Scanned(t.Name)
		p.Counts.Resumed.Add(scanned)
		stale := false
		_, err = p.delegate(ctx, Part{Kind: scanPart, Table: table}, func() (_ []int, err error) {
			if stale {
				if p.files, err = p.openFiles(ctx); err != nil {
					return nil, err
				}
			}
			stale = true
			return p.files.Unscanned(t.Name, segments), nil
		})
		if err != nil {
			return Tally{}, err
		}
	}
	if err := p.checkDeletes(ctx); err != nil {
		return Tally{}, err
	}
	return p.spreadJoins(ctx)
}

func (p *Pass) spreadJoins(ctx context.Context) (total Tally, err error) {
	part, files := Part{Kind: joinPart, Join: rand.Text()}, p.files.ID()
	var saved map[string]checkpoint
	_, err = p.delegate(ctx, part, func() (left []int, err error) {
		saved, err = p.checkpoints(ctx)
		for partition := range spill.Partitions {
			if !saved[partitionUnit(partition)].stands(files, part.Join) {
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
