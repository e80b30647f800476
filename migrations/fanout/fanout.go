// Package fanout runs a migration on more than one machine. The flags --spill and --distributed use
// it, and so can a Go program that runs migrations itself:
//
//   - A [Bucket], as [migrations.Config.Spill], keeps a verification's working files in S3, so that
//     a run on another machine can resume from them.
//   - A [Fleet], as [migrations.Config.Fleet], has Step Functions and Lambda do the work on items.
//
// A worker stops at a checkpoint before Lambda's time limit, and is invoked again. One that crashes
// is retried from its last checkpoint. The workers share the caps and each table's capacity equally.
// They stop when the runner stops, or when its lease has been silent for 30 seconds.
//
// The Lambda function itself is in package worker. Read fanout.go first.
package fanout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/keyshift-dev/keyshift/internal/deploy"
	"github.com/keyshift-dev/keyshift/migrations"
)

const (
	// DefaultWorkers is how many workers run at once, unless [Options] says otherwise.
	DefaultWorkers = 8
	// MaxWorkers is the most that the state machine runs at once.
	MaxWorkers = deploy.MaxWorkers
)

// Fleet is a [migrations.Fleet] that runs on the state machine which constructs.NewWorkers deploys.
type Fleet struct {
	// Spill is where the workers keep their working files. Give it to the runner as
	// [migrations.Config.Spill].
	Spill *Bucket

	client  *sfn.Client
	machine string // ARN
	workers int
}

// Options say which state machine [Open] looks for.
type Options struct {
	Model, Stage string
	// Workers is how many work at once. Zero is [DefaultWorkers].
	Workers int
}

// Open finds a stage's state machine and bucket, in the account and Region of c.
func Open(ctx context.Context, c aws.Config, o Options) (*Fleet, error) {
	if o.Workers < 0 || o.Workers > MaxWorkers {
		return nil, fmt.Errorf("there cannot be %d workers: give 1 to %d", o.Workers, MaxWorkers)
	}
	caller, err := sts.NewFromConfig(c).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return nil, fmt.Errorf("find the account of the workers: %w", err)
	}
	at, err := arn.Parse(aws.ToString(caller.Arn))
	if err != nil {
		return nil, fmt.Errorf("find the account of the workers: %w", err)
	}
	name := deploy.WorkersName(o.Model, o.Stage)
	at.Service, at.Region, at.Resource = "states", c.Region, "stateMachine:"+name
	f := &Fleet{machine: at.String(), workers: cmp.Or(o.Workers, DefaultWorkers), client: sfn.NewFromConfig(c, func(o *sfn.Options) {
		o.Retryer, o.RetryMaxAttempts, o.HTTPClient = persistent(), 0, timed(o.HTTPClient)
	})}
	out, err := f.client.ListTagsForResource(ctx, &sfn.ListTagsForResourceInput{ResourceArn: &f.machine})
	var tags []types.Tag
	if _, missing := errors.AsType[*types.ResourceNotFound](err); err == nil {
		tags = out.Tags
	} else if !missing {
		return nil, fmt.Errorf("look for the state machine %s: %w", f.machine, err)
	}
	i := slices.IndexFunc(tags, func(t types.Tag) bool { return aws.ToString(t.Key) == deploy.SpillTag })
	if i < 0 {
		return nil, fmt.Errorf("stage %s has no workers in %s: call NewWorkers in the CDK app, and deploy the stack %s", o.Stage, c.Region, name)
	}
	location, err := ParseLocation(aws.ToString(tags[i].Value))
	if err != nil {
		return nil, fmt.Errorf("the tag %s of %s: %w", deploy.SpillTag, f.machine, err)
	}
	f.Spill = NewBucket(c, location)
	return f, f.Spill.Check(ctx)
}

// Size implements [migrations.Fleet].
func (f *Fleet) Size() int { return f.workers }

// input is the input of an execution. The state machine runs the trial first, a task with no work,
// so that a function which cannot work at all fails the execution with its own error.
type input struct {
	Trial migrations.Task   `json:"trial"`
	Tasks []migrations.Task `json:"tasks"`
}

// Run implements [migrations.Fleet] with one execution, which it stops if it returns early.
func (f *Fleet) Run(ctx context.Context, tasks []migrations.Task) error {
	text, err := json.Marshal(input{tasks[0].Trial(), tasks})
	if err != nil {
		return err
	}
	// The call is not cancelled, because the execution might start anyway and could then not be
	// stopped. The execution's name makes a retry harmless.
	starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	started, err := f.client.StartExecution(starting, &sfn.StartExecutionInput{StateMachineArn: &f.machine, Name: &tasks[0].Round, Input: new(string(text))})
	if err != nil {
		return fmt.Errorf("start %s: %w", f.machine, err)
	}
	ended, err := f.await(ctx, started.ExecutionArn)
	if err != nil {
		f.stop(ctx, started.ExecutionArn)
		return fmt.Errorf("follow %s: %w", *started.ExecutionArn, err)
	}
	if ended.Status != types.ExecutionStatusSucceeded {
		return fmt.Errorf("%s ended as %s: %s %s", *started.ExecutionArn, ended.Status, aws.ToString(ended.Error), aws.ToString(ended.Cause))
	}
	return nil
}

func (f *Fleet) await(ctx context.Context, execution *string) (*sfn.DescribeExecutionOutput, error) {
	for wait := 200 * time.Millisecond; ; wait = min(wait+wait/4, 3*time.Second) {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(wait):
		}
		out, err := f.client.DescribeExecution(ctx, &sfn.DescribeExecutionInput{ExecutionArn: execution})
		// The call is eventually consistent, so a new execution may not be there yet.
		if _, unknown := errors.AsType[*types.ExecutionDoesNotExist](err); unknown && wait < 3*time.Second {
			continue
		}
		if err != nil || out.Status != types.ExecutionStatusRunning {
			return out, err
		}
	}
}

// stop tries to stop an execution. If that fails, the workers refuse their tasks once the runner
// has gone, and the execution ends by itself.
func (f *Fleet) stop(ctx context.Context, execution *string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_, _ = f.client.StopExecution(ctx, &sfn.StopExecutionInput{ExecutionArn: execution, Cause: new("The command that started it has stopped.")})
}
