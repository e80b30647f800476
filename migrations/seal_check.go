package migrations

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// What a finding about a loss gives as the way on.
const (
	acceptAgain = "run the command again with --accept-loss"
	acceptByUp  = "run `up --accept-loss`"
)

// sealCheck looks for writes to sides that stores have left.
type sealCheck struct {
	*call
	// holder is [sealer.holder].
	holder *session
	goOn   string
}

// unbroken refuses if a side has been written since a switch left it, unless that
// loss is accepted.
func (s *session) unbroken(ctx context.Context, acceptLoss bool, names ...int64) error {
	if acceptLoss {
		return nil
	}
	return sealCheck{s.call, s, acceptAgain}.all(ctx, names...)
}

// all refuses if any of these seals is broken. A name of 0 is no seal.
func (c sealCheck) all(ctx context.Context, names ...int64) error {
	var found design.Findings
	for _, name := range names {
		if name == 0 {
			continue
		}
		broken, err := c.one(ctx, name)
		if err != nil {
			return err
		}
		found = append(found, broken...)
	}
	return found.Err()
}

func (c sealCheck) one(ctx context.Context, name int64) (design.Findings, error) {
	stored, err := c.ledger.Seal(ctx, name)
	if err != nil {
		return nil, err
	}
	if stored == nil {
		return refusal("seal-missing", "a switch with --close-stream was cut short before it had read the side that it left, so a later write there cannot be seen",
			"make sure that nothing has written there, and "+c.goOn), nil
	}
	d, err := c.ledger.Design(ctx, stored.Design)
	if err != nil {
		return nil, err
	}
	s := &sealer{call: c.call, holder: c.holder, Seal: *stored, name: name, stored: true}
	if s.codec, err = codec.Compile(d); err != nil {
		return nil, err
	}
	// A table that was left and then deleted has no write to save, as with a retained one.
	if tables := s.tables(); len(tables) == 1 {
		if id, err := s.tableID(ctx, s.Tables[tables[0].Name]); id == "" && !denied(err) {
			return nil, err
		}
	}
	if err := s.sum(ctx); err != nil {
		return nil, err
	}
	changed, err := s.digest.Subtract(s.Digest, time.Now())
	if changed == 0 || err != nil {
		return nil, err
	}
	var tables []string
	for _, t := range s.tables() {
		tables = append(tables, s.Tables[t.Name])
	}
	event := "the switch of step"
	if s.Whole != "" {
		event = "the contract step"
	}
	f := design.Finding{
		Code: "late-write", Message: fmt.Sprintf("since %s %d, at least %d of the items that it left in %s were written or deleted, and the application has not seen that",
			event, s.Step, changed, strings.Join(tables, " and ")),
		Fix: "stop the writer, repeat what matters through the store, and " + c.goOn,
	}
	if f.Keys, err = s.blame(ctx); stopped(err) {
		err = nil // The finding matters more than its keys.
	}
	return design.Findings{f}, err
}

// blame names the changed items that the digest can single out.
func (s *sealer) blame(ctx context.Context) (keys []design.ItemKey, err error) {
	for _, t := range s.tables() {
		scan, err := s.newScan(ctx, t)
		if err != nil {
			return keys, err
		}
		blamed, err := s.digest.Blamed(ctx, scan, t, s.covered(t))
		if keys = append(keys, blamed...); err != nil {
			return keys, err
		}
	}
	slices.SortFunc(keys, func(a, b design.ItemKey) int { return strings.Compare(a.String(), b.String()) })
	return keys, nil
}
