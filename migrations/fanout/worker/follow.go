package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/keyshift-dev/keyshift/internal/deploy"
	"github.com/keyshift-dev/keyshift/migrations"
)

// follower is invoked every minute. Each invocation reports the mirror's lag. The one that finds
// the lease free then follows the streams until its time is nearly up.
type follower struct {
	runner *migrations.Runner
	config migrations.Config
	model  string
	log    io.Writer
}

func (f follower) follow(ctx context.Context) error {
	mirror, err := f.runner.Mirror(ctx)
	if err != nil {
		return err
	}
	if seconds, known := lag(mirror); known {
		if err := f.report(seconds); err != nil {
			return err
		}
	}
	if mirror == nil {
		return nil
	}
	_, err = migrations.Follow(ctx, f.config, migrations.FollowOptions{Model: f.model, For: usable(ctx)})
	if _, held := errors.AsType[*migrations.LeaseHeldError](err); held {
		return nil
	}
	return err
}

// lag returns the metric to report: 0 if there is no mirror, and the age of the last checkpoint
// while the mirror is not yet ready.
func lag(m *migrations.MirrorStatus) (seconds float64, known bool) {
	switch {
	case m == nil:
		return 0, true
	case m.LagSeconds != nil:
		return *m.LagSeconds, true
	}
	return max(0, time.Since(m.Seen).Seconds()), !m.Ready && !m.Seen.IsZero()
}

// report logs a line in CloudWatch's embedded metric format, which needs no permission.
func (f follower) report(seconds float64) error {
	ledger, err := json.Marshal(f.config.Stage.LedgerName(f.model))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f.log,
		`{"_aws":{"Timestamp":%d,"CloudWatchMetrics":[{"Namespace":%q,"Dimensions":[[%[3]q]],"Metrics":[{"Name":%[4]q,"Unit":"Seconds"}]}]},%[3]q:%[5]s,%[4]q:%.1[6]f}`+"\n",
		time.Now().UnixMilli(), deploy.LagNamespace, deploy.LagDimension, deploy.LagMetric, ledger, seconds)
	return err
}
