// Package migrations takes a stage through the steps of a history while its
// application runs: it copies or backfills the data, verifies it, and changes
// the route that stores follow.
//
// All state is in the stage's ledger, so any call may be cut short at any point
// and made again, from any machine.
//
// A call that ran and refused returns [design.Findings], a [*WaitingError],
// [ErrOutOfTime] or a [*LeaseHeldError]. The result beside such an error is not
// nil, and says what was done before it.
package migrations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/spill"
	"github.com/keyshift-dev/keyshift/migrations/internal/call"
)

// Config says what a [Runner] migrates. History, Stage and AWS are required.
type Config struct {
	History design.History
	Stage   design.Stage
	AWS     aws.Config
	// Transforms are the functions that the history's steps name.
	Transforms design.Transforms

	// WorkDir holds spill files and rejects files. It defaults to ".keyshift".
	WorkDir string
	// Spill, if set, holds the spill files in place of WorkDir.
	Spill Storage
	// Fleet, if set, does the scans and comparisons of a call that holds the lease, but
	// not those that a mirror makes while it follows. Its workers must have the same Spill.
	Fleet Fleet
	// Holder names this runner to one that finds its lease taken. It defaults to
	// the user, host and process ID.
	Holder string
	// Events, if set, is told of progress: at each change of phase, and several
	// times a second within one. Calls do not overlap, and must return quickly.
	Events func(Event)
	// Deploy brings the stage's stack to a step. It is called under
	// [UpOptions.Deploy], and never for the local stage.
	Deploy func(context.Context, Deployment) error
	// DeployCommand returns the command with which a person does the same. Without
	// it, messages name `up --deploy`.
	DeployCommand func(Deployment) string

	watchRoom int // in bytes; only tests set it
}

// Deployment asks for the stack of a stage at one step.
type Deployment struct {
	Stage string `json:"stage"`
	Step  int    `json:"step"`
	// Import says that some of the step's tables exist outside the stack, as the step has
	// them, and that the deploy must take them in: `cdk deploy --import-existing-resources`.
	Import bool `json:"import,omitempty"`
	// Live, if not empty, is for the CDK app's context key "live". With it, the template
	// asks for no less capacity than the tables have now.
	Live string `json:"live,omitempty"`
}

// Runner migrates one stage. It is safe for concurrent use.
type Runner struct {
	config Config
	setup  call.Setup
}

// New returns a runner. It makes no request.
func New(c Config) (*Runner, error) {
	if len(c.History) == 0 {
		return nil, errors.New("the history has no step: run `new` to freeze the first")
	}
	return newRunner(c, c.History.Head().Design.Model)
}

func newRunner(c Config, model string) (*Runner, error) {
	client := dynamodb.NewFromConfig(c.AWS, ledger.Persistent)
	waits := c.Stage.Waits()
	switch {
	case c.Stage.Name == "":
		return nil, errors.New("the stage has no name")
	case min(waits.RouteLease, waits.Margin, waits.Landing, waits.RunnerLease) < 0:
		return nil, fmt.Errorf("stage %s has a negative duration in its Timing", c.Stage.Name)
	case c.Stage.Local() && client.Options().BaseEndpoint == nil:
		return nil, errors.New("the stage local needs the endpoint of an emulator: its short waits are not safe on AWS")
	case c.Fleet != nil && c.Spill == nil:
		return nil, errors.New("a Fleet needs a Spill that its workers share")
	}
	c.WorkDir = cmp.Or(c.WorkDir, ".keyshift")
	if c.Spill == nil {
		c.Spill = spill.Dir(c.WorkDir)
	}
	if c.Holder == "" {
		c.Holder = thisProcess()
	}
	setup := call.Setup{AWS: c.AWS, Waits: waits, Client: client, Ledger: &ledger.Ledger{Client: client, Table: c.Stage.LedgerName(model)}, Spill: c.Spill}
	if c.Deploy != nil {
		setup.RunDeploy = func(ctx context.Context, d call.Deployment) error { return c.Deploy(ctx, Deployment(d)) }
	}
	if c.DeployCommand != nil {
		setup.DescribeDeploy = func(d call.Deployment) string { return c.DeployCommand(Deployment(d)) }
	}
	return &Runner{c, setup}, nil
}

func thisProcess() string {
	name := "someone"
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname() // A name with no host still serves.
	return fmt.Sprintf("%s@%s (process %d)", name, host, os.Getpid())
}
