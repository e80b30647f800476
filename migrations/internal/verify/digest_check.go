package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/schema"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

const acceptByUp = "run `up --accept-loss`"

// Check refuses if items have changed since one of these digests. A name of 0 is no digest.
func (c Digests) Check(ctx context.Context, names ...int64) error {
	var found design.Findings
	for _, name := range names {
		if name == 0 {
			continue
		}
		changed, err := c.check(ctx, name)
		if err != nil {
			return err
		}
		found = append(found, changed...)
	}
	return found.Err()
}

func (c Digests) check(ctx context.Context, name int64) (design.Findings, error) {
	stored, err := c.Ledger.Digest(ctx, name)
	if err != nil {
		return nil, err
	}
	if stored == nil {
		return protocol.Refusal("seal-missing", "a cutover with --close-stream was cut short before it had read the side that it left, so a later write there cannot be seen",
			"make sure that nothing has written there, and "+c.GoOn), nil
	}
	d, err := c.Ledger.Design(ctx, stored.Design)
	if err != nil {
		return nil, err
	}
	s, err := c.Begin(protocol.Digest{Name: name, Of: d, Digest: *stored})
	if err != nil {
		return nil, err
	}
	var tables []string
	for _, t := range s.tables() {
		tables = append(tables, stored.Tables[t.Name])
	}
	// A table that was left and then deleted has no write to save.
	if len(tables) == 1 {
		if id, err := c.TableID(ctx, tables[0]); id == "" && !call.Denied(err) {
			return nil, err
		}
	}
	if err := s.scanResuming(ctx); err != nil {
		return nil, err
	}
	changed, err := s.digest.Subtract(stored.Sum, time.Now())
	if changed == 0 || err != nil {
		return nil, err
	}
	event := "the cutover of step"
	if stored.Whole != "" {
		event = "the contract step"
	}
	f := design.Finding{
		Code: "late-write", Message: fmt.Sprintf("since %s %d, at least %d of the items that it left in %s were written or deleted, and the application has not seen that",
			event, stored.Step, changed, strings.Join(tables, " and ")),
		Fix: "stop the writer, repeat what matters through the store, and " + c.GoOn,
	}
	if f.Keys, err = s.changedItems(ctx); call.Stopped(err) {
		err = nil // The finding matters more than its keys.
	}
	return design.Findings{f}, err
}

// changedItems names the changed items that the digest can single out.
func (s *Sum) changedItems(ctx context.Context) (keys []design.ItemKey, err error) {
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

// IfReadable runs read on a retained table, and reports whether it did. The table may have
// been deleted, and its grants may have left the stack with it, which is only a warning.
func (c Verifier) IfReadable(ctx context.Context, table string, read func() error) (bool, error) {
	live, err := schema.Describe(ctx, c.Client, table)
	if err == nil && !live.Exists() {
		return false, nil
	}
	if err == nil {
		err = read()
	}
	if !call.Denied(err) {
		return true, err
	}
	c.Warn(protocol.Warning("table-unwatched", fmt.Sprintf("the retained table %s could not be checked for later writes: %v", table, err),
		"allow dynamodb:DescribeTable and dynamodb:Scan on it; or "+acceptByUp+", which stops watching it"))
	return false, nil
}
