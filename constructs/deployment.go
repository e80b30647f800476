package constructs

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/deploy"
	"github.com/keyshift-dev/keyshift/internal/infra"
)

// Deployment is a project in one stage at one step. Its fields are for reading.
type Deployment struct {
	App   awscdk.App
	Stage design.Stage
	Step  int

	model   *ap.Model
	history design.History
	options Options
	live    deploy.Live
}

// Deployment reads the stage and the step from the app's context keys "stage" and "step", which
// default to "local" and the last step. It adds nothing to the app. If the history is damaged or
// does not serve the model, the error is [design.Findings].
//
// `migrate up` also sets the key "live" to the tables' present capacity, so that a deploy lowers
// neither autoscaled units nor warm throughput. A bare `cdk deploy` lacks it. It can lower units
// to the declared peak, or fail on a Warm that a table has outgrown.
func (p Project) Deployment(app awscdk.App) (*Deployment, error) {
	if p.Model == nil || p.History == nil {
		return nil, errors.New("the project needs a Model and a History")
	}
	d := &Deployment{App: app, model: p.Model}
	var err error
	if d.Stage, err = design.FindStage(p.Stages, contextValue(app, deploy.StageContext, design.LocalName)); err != nil {
		return nil, err
	}
	if d.history, err = design.ReadHistory(p.History); err != nil {
		return nil, err
	}
	if err := p.Model.Check(d.history, d.Stage).Err(); err != nil {
		return nil, err
	}
	step := contextValue(app, deploy.StepContext, strconv.Itoa(len(d.history)))
	if d.Step, err = strconv.Atoi(step); err != nil || d.history.Step(d.Step) == nil {
		return nil, fmt.Errorf("there is no step %q: give a number from 1 to %d, or leave out `-c %s` for the last", step, len(d.history), deploy.StepContext)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Options)) {
		if _, err := design.FindStage(p.Stages, name); err != nil {
			return nil, fmt.Errorf("the project's Options: %w", err)
		}
	}
	if err := json.Unmarshal([]byte(contextValue(app, deploy.LiveContext, "{}")), &d.live); err != nil {
		return nil, fmt.Errorf("the context %q must be as `migrate up` printed it: %w", deploy.LiveContext, err)
	}
	d.options = p.Options[d.Stage.Name].orElse(d.Stage.Deploy)
	if err := errors.Join(d.checkOptions(), infra.CheckNames(d.history, d.Stage)); err != nil {
		return nil, err
	}
	return d, nil
}

func contextValue(app awscdk.App, key, otherwise string) string {
	if value := app.Node().TryGetContext(&key); value != nil {
		return fmt.Sprint(value)
	}
	return otherwise
}

func (d *Deployment) checkOptions() error {
	o := d.options
	if o.Finished != 0 && d.history.Step(o.Finished) == nil {
		return fmt.Errorf("stage %s cannot have finished step %d of %d: correct Options.Finished", d.Stage.Name, o.Finished, len(d.history))
	}
	if *awscdk.Token_IsUnresolved(o.KeyARN) {
		return nil
	}
	return infra.CheckKey(d.Stage.Name, o.KeyARN)
}

func (d *Deployment) stackName() string  { return deploy.StackName(d.model.Name(), d.Stage.Name) }
func (d *Deployment) ledgerName() string { return d.Stage.LedgerName(d.model.Name()) }
