// Package worker is the Lambda function that does the work of `up --distributed`, and that keeps a
// mirror up to date on a schedule. Each project has a cmd/worker of its own that calls [Main],
// because the function must link the project's Go functions. Read worker.go first.
package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambda/messages"
	"github.com/aws/aws-sdk-go-v2/config"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/deploy"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/migrations/fanout"
)

// Project is what the function works on. Give it the same values as the project's cli.Project.
type Project struct {
	Model   *ap.Model
	History fs.FS
	Stages  []design.Stage
}

// spare is the time that an invocation keeps at its end, to reach a checkpoint and report.
const spare = 30 * time.Second

// Main serves Lambda's invocations, and does not return. The environment variables that the
// constructs set tell it the stage, and whether to follow a mirror.
func Main(p Project) {
	c, err := p.config(context.Background())
	var runner *migrations.Runner
	if err == nil {
		runner, err = migrations.New(c)
	}
	switch {
	case err != nil: // If the function failed to start instead, the command would not learn why.
		lambda.Start(func() error { return refused(err) })
	case os.Getenv(deploy.FollowVariable) != "":
		lambda.Start(follower{runner, c, p.Model.Name(), os.Stdout}.follow)
	default:
		lambda.Start(func(ctx context.Context, t migrations.Task) (migrations.Shift, error) { return work(ctx, runner, t) })
	}
}

func (p Project) config(ctx context.Context) (c migrations.Config, err error) {
	if p.Model == nil || p.History == nil {
		return c, errors.New("the worker.Project needs a Model and a History")
	}
	c = migrations.Config{Transforms: p.Model.Transforms(), WorkDir: os.TempDir(), Holder: "the Lambda function " + os.Getenv("AWS_LAMBDA_FUNCTION_NAME")}
	if c.Stage, err = design.FindStage(p.Stages, os.Getenv(deploy.StageVariable)); err != nil {
		return c, err
	}
	if c.History, err = design.ReadHistory(p.History); err != nil {
		return c, err
	}
	if c.AWS, err = config.LoadDefaultConfig(ctx); err != nil {
		return c, err
	}
	location, err := fanout.ParseLocation(os.Getenv(deploy.SpillVariable))
	if err != nil {
		return c, fmt.Errorf("$%s: %w", deploy.SpillVariable, err)
	}
	c.Spill = fanout.NewBucket(c.AWS, location)
	return c, nil
}

func work(ctx context.Context, runner *migrations.Runner, t migrations.Task) (migrations.Shift, error) {
	ctx, cancel := context.WithTimeout(ctx, usable(ctx))
	defer cancel()
	shift, err := runner.Work(ctx, t)
	log.Printf("round %s, worker %d: %s of %d units: more %t, error %v", t.Round, t.Worker, t.Kind, len(t.Units), shift.More, err)
	if errors.Is(err, migrations.ErrRefused) {
		return shift, refused(err)
	}
	return shift, err
}

// usable returns how much of an invocation's time may go to work.
func usable(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline() // Lambda always sets one.
	left := time.Until(deadline)
	return left - min(spare, left/2)
}

func refused(err error) error {
	return messages.InvokeResponse_Error{Type: deploy.RefusedError, Message: err.Error()}
}
