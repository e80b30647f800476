// Package constructs turns a model's history into AWS CDK resources: a [Stack] of its tables at one
// step, and grants and stream subscriptions for functions in other stacks. To add the tables to an
// app of your own, call [Project.Deployment] and then [Deployment.NewStack].
//
// Like the CDK, it starts Node, must be used from one goroutine, and panics if the CDK refuses
// something. [Main] turns such a panic into a message.
//
// In the source, read project.go first, and then stack.go and grant.go.
package constructs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

// Project is what a CDK app deploys. Model and History are required.
type Project struct {
	Model *ap.Model
	// History holds the history's files in its root.
	History fs.FS
	// Stages lists the stages besides the built-in "local".
	Stages []design.Stage
	// Options holds the options of each stage that has any, by its name.
	Options map[string]Options
}

// Options are the settings of a stage that only its infrastructure needs. KeyARN, Tags and
// AlarmTopicARN default to those in the stage's Deploy.
type Options struct {
	// KeyARN is the KMS key that encrypts the tables and the ledger, in place
	// of the one that AWS owns. Grants cover it.
	KeyARN string
	// Tags go on all that the stack holds.
	Tags map[string]string
	// AlarmTopicARN is an SNS topic. With one, there are alarms on the throttles
	// of each table and GSI, and on records that a subscription gives up on.
	AlarmTopicARN string
	// StreamARNs gives the streams of tables that another stack owns, by their
	// names in the design, for [Deployment.Subscribe].
	StreamARNs map[string]string
	// Finished is a step that the stage is known to have finished. Grants then
	// leave out what was removed by the contract steps up to it.
	Finished int
	// Disposable lets the data be deleted with its stack: it turns off retention,
	// deletion protection and point-in-time recovery.
	Disposable bool
}

// orElse fills in the settings that o leaves out from those in the stage's Deploy.
func (o Options) orElse(d design.Deploy) Options {
	o.KeyARN, o.AlarmTopicARN = cmp.Or(o.KeyARN, d.KeyARN), cmp.Or(o.AlarmTopicARN, d.AlarmTopicARN)
	if o.Tags == nil {
		o.Tags = d.Tags
	}
	return o
}

// Main is a whole CDK app. It adds the stack of the stage and step that the
// context names, calls each of more to add anything else, and synthesizes. If
// that fails, it prints why and ends the process with status 1. Use the CDK
// only within more, not before Main.
//
// Main hides jsii's end-of-life banner for Node 20, which the CDK still supports, unless
// JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION is set.
func Main(p Project, more ...func(*Deployment, *Stack) error) {
	if err := synthesize(p, more); err != nil {
		fmt.Fprintln(os.Stderr, "keyshift:", err)
		os.Exit(1)
	}
}

func synthesize(p Project, more []func(*Deployment, *Stack) error) (err error) {
	// The CDK supports Node 20, and jsii would print a banner about it.
	const silence = "JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION"
	if _, set := os.LookupEnv(silence); !set {
		if err := os.Setenv(silence, "20"); err != nil {
			return err
		}
		jsii.Close() // It read the environment at start-up, and reads it again when next used.
	}
	defer jsii.Close()
	defer func() {
		if p := recover(); p != nil {
			if _, bug := p.(runtime.Error); bug {
				panic(p)
			}
			err = fmt.Errorf("the CDK, which runs on Node, failed: %v", p)
		}
	}()
	d, err := p.Deployment(awscdk.NewApp(nil))
	if err != nil {
		return err
	}
	tables := d.NewStack()
	for _, add := range more {
		err = errors.Join(err, add(d, tables))
	}
	if err == nil {
		d.App.Synth(nil)
	}
	return err
}
