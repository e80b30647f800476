package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/console"
	"github.com/keyshift-dev/keyshift/internal/deploy"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/migrations/fanout"
)

// session is a command's connection to a stage.
type session struct {
	stage   design.Stage
	history design.History
	aws     aws.Config
	runner  *migrations.Runner
}

// online returns the action of a command that needs a stage. It runs the checks of the
// command's flags before it connects, so that a wrong command line starts nothing.
func (a *app) online(run func(context.Context, *session) error, checks ...func(design.History) error) func(*cobra.Command, []string) error {
	return a.console.Action(func(ctx context.Context, _ []string) (err error) {
		s := new(session)
		if s.stage, err = a.optionalStage(); err != nil {
			return err
		}
		if err := a.checkPlace(s.stage); err != nil {
			return err
		}
		if s.history, err = a.history(); err != nil {
			return err
		}
		for _, check := range checks {
			if err := check(s.history); err != nil {
				return err
			}
		}
		var release func()
		if s.aws, release, err = a.connect(ctx, s.stage, a.endpoint); err != nil {
			return err
		}
		defer release()
		if s.runner, err = a.newRunner(ctx, s); err != nil {
			return err
		}
		return withExitCode(mentionTemplates(s.stage, run(ctx, s)))
	})
}

// checkPlace checks the flags that say where the command works.
func (a *app) checkPlace(stage design.Stage) error {
	switch {
	case stage.Name == "":
		return console.Usage("name a stage with --stage or $%s: one of %s", stageVariable, strings.Join(a.stageNames(), ", "))
	case a.workers > 0 && !a.distributed:
		return console.Usage("--workers needs --distributed")
	case (a.distributed || a.spill != fanout.Location{}) && stage.Local() && a.endpoint == "":
		return console.Usage("--spill and --distributed need AWS, and the stage local is on this machine: leave them out, or name another stage")
	}
	return nil
}

// connect returns the AWS settings that reach a stage. The local stage reads none of the user's.
func (a *app) connect(ctx context.Context, stage design.Stage, endpoint string, options ...func(*config.LoadOptions) error) (_ aws.Config, release func(), _ error) {
	if stage.Local() {
		return a.console.Local(endpoint, workDir())
	}
	c, err := console.UserConfig(ctx, stage.Region, endpoint, options...)
	if errors.Is(err, console.ErrNoRegion) {
		err = fmt.Errorf("stage %s has no Region: give it one in the project's stages, or set AWS_REGION", stage.Name)
	}
	return c, func() {}, err
}

// newRunner returns the session's runner, with the S3 bucket and the Lambda workers that the flags ask for.
func (a *app) newRunner(ctx context.Context, s *session) (*migrations.Runner, error) {
	model := a.project.Model
	cdk := func(d migrations.Deployment) deploy.Command {
		// The CDK must deploy to the Region and endpoint in which the runner looks for the stack.
		env := []string{"AWS_REGION=" + s.aws.Region}
		if a.endpoint != "" {
			env = append(env, "AWS_ENDPOINT_URL="+a.endpoint)
		}
		return deploy.Command{Model: model.Name(), Stage: d.Stage, Step: d.Step, Import: d.Import, Live: d.Live, Dir: cdkDir(), Env: env}
	}
	c := migrations.Config{
		History: s.history, Stage: s.stage, AWS: s.aws, Transforms: model.Transforms(), WorkDir: workDir(),
		Events: func(e migrations.Event) {
			if e.Phase != migrations.PhaseDone {
				a.console.Progress(progressOf(e))
			}
		},
		Deploy:        func(ctx context.Context, d migrations.Deployment) error { return cdk(d).Run(ctx, a.console.Stderr()) },
		DeployCommand: func(d migrations.Deployment) string { return cdk(d).String() },
	}
	if err := useTemplates(&c, model.Name()); err != nil {
		return nil, err
	}
	switch {
	case a.distributed:
		fleet, err := fanout.Open(ctx, s.aws, fanout.Options{Model: model.Name(), Stage: s.stage.Name, Workers: a.workers})
		if err != nil {
			return nil, err
		}
		c.Fleet, c.Spill = fleet, fleet.Spill
	case a.spill != fanout.Location{}:
		bucket := fanout.NewBucket(s.aws, a.spill)
		if err := bucket.Check(ctx); err != nil {
			return nil, err
		}
		c.Spill = bucket
	}
	return migrations.New(c)
}

func progressOf(e migrations.Event) console.Progress {
	task := string(e.Phase)
	if e.Step > 0 {
		task = fmt.Sprintf("step %d %s", e.Step, task)
	}
	if e.Pass > 1 {
		task += fmt.Sprintf(" (pass %d)", e.Pass)
	}
	return console.Progress{Task: task, Done: e.Done, Total: e.Total, Rate: e.Rate, SecondsLeft: e.SecondsLeft, Waiting: e.Waiting}
}

// withExitCode gives the runner's errors their exit codes.
func withExitCode(err error) error {
	if w, ok := errors.AsType[*migrations.WaitingError](err); ok {
		return &console.Failure{Exit: console.ExitWaiting, Code: "waiting", Message: w.Reason, Fix: w.Next, Detail: w}
	}
	if l, ok := errors.AsType[*migrations.LeaseHeldError](err); ok {
		return &console.Failure{Exit: console.ExitFailed, Code: "busy", Message: l.Error(), Detail: l}
	}
	if errors.Is(err, migrations.ErrUnknownName) {
		return console.Usage("%v", err)
	}
	if errors.Is(err, migrations.ErrScanLost) {
		return console.Stopped("the work is not done, and the next run must begin this part of it again",
			"run the command again, and let it finish: lengthen or leave out --for, if you gave it")
	}
	if errors.Is(err, migrations.ErrOutOfTime) {
		return console.Stopped("the work is not done, and its progress is saved", "run the same command again")
	}
	return err
}
