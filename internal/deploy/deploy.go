// Package deploy runs `cdk deploy` on a stage's stack (deploy.go). It also holds the names that the
// constructs, the migrate command and the Lambda workers must agree on. It does not link the CDK.
package deploy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/keyshift-dev/keyshift/design"
)

const (
	// StageContext is the CDK context key that names the stage to synthesize.
	StageContext = "stage"
	// StepContext is the CDK context key that gives the step's number.
	StepContext = "step"
	// StepParameter is the stack's parameter whose only allowed value is its step.
	StepParameter = "KeyshiftStep"
	// GuardOutput begins the name of each stack output that says what is deployed: the step, and the
	// physical name of each table.
	GuardOutput = "Deployed"
	// UnitsOutput begins the name of each stack output that holds the autoscaled units that the template
	// gives a table and its GSIs. The value is a [Live] as JSON, with only Asked set.
	UnitsOutput = "Provisioned"
	// LiveContext is the CDK context key that holds a [Live] as JSON.
	LiveContext = "live"
)

var (
	notInStackName = regexp.MustCompile(`[^A-Za-z0-9-]`)
	plainWord      = regexp.MustCompile(`^[\w./:=@-]+$`)
)

// StackName returns the name and construct ID of the stack that holds a model's tables in a stage. If it
// must replace a character that CloudFormation forbids, it adds a hash, so that two names never become
// one.
func StackName(model, stage string) string {
	name := "keyshift-" + model + "-" + stage
	if legal := notInStackName.ReplaceAllString(name, "-"); legal != name {
		sum := sha256.Sum256([]byte(name))
		return fmt.Sprintf("%s-%x", legal, sum[:4])
	}
	return name
}

// Live is the capacity that a deploy must not lower, for each table and GSI. Its keys are from
// [design.Resource.String].
type Live map[string]LiveCapacity

// LiveCapacity is what one table or GSI has now: the units that autoscaling has given it,
// and its warm throughput.
type LiveCapacity struct {
	Units design.Throughput `json:"units,omitzero"`
	Warm  design.Throughput `json:"warm,omitzero"`
	// Asked is the units in the deployed template, if the stack has an output for them.
	Asked design.Throughput `json:"asked,omitzero"`
}

// Command is one `cdk deploy`, which takes a stage's stack to a step.
type Command struct {
	Model, Stage string
	Step         int
	// Import takes tables that exist already into the stack.
	Import bool
	// Live, if not empty, is the value of [LiveContext].
	Live string

	// Dir is the directory of cdk.json. It defaults to the working directory.
	Dir string
	// Flags are further arguments of cdk, and Env further variables as KEY=value.
	Flags, Env []string
}

func (c Command) args() []string {
	stack, step := StackName(c.Model, c.Stage), strconv.Itoa(c.Step)
	args := []string{
		"deploy", stack, "--exclusively",
		"-c", StageContext + "=" + c.Stage, "-c", StepContext + "=" + step,
		"--parameters", StepParameter + "=" + step,
	}
	if c.Live != "" {
		args = append(args, "-c", LiveContext+"="+c.Live)
	}
	if c.Import {
		args = append(args, "--import-existing-resources")
	}
	return append(args, c.Flags...)
}

// String returns the command for a person to paste into a POSIX shell.
func (c Command) String() string {
	words := []string{"cdk"}
	for _, arg := range c.args() {
		words = append(words, shellWord(arg))
	}
	return strings.Join(words, " ")
}

// Run runs the command, asking no questions, and copies all that it prints to
// output. CloudFormation does not wait for an index to be built, so Run does
// not. Ending ctx stops cdk, but not an update that CloudFormation has begun.
func (c Command) Run(ctx context.Context, output io.Writer) error {
	cmd := exec.CommandContext(ctx, "cdk", append(c.args(), "--require-approval=never", "--no-notices")...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, output, output
	cmd.Env = append(append(os.Environ(), "CDK_DISABLE_CLI_TELEMETRY=true"), c.Env...)
	cmd.WaitDelay = 2 * time.Second // The app that cdk started may outlive it, and hold the output open.
	err := cmd.Run()
	switch {
	case err == nil:
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("deploy step %d: install the CDK CLI with `npm install -g aws-cdk`: %w", c.Step, err)
	case ctx.Err() != nil:
		return fmt.Errorf("stopped waiting for stack %s, whose update may go on: %w", StackName(c.Model, c.Stage), context.Cause(ctx))
	}
	return fmt.Errorf("`%s` failed; mend the cause that it printed, and run this again: %w", c, err)
}
