package constructs

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
)

// DeploymentOf stands in for a project whose declarations are not Go types.
func DeploymentOf(app awscdk.App, h design.History, step int) *Deployment {
	return &Deployment{App: app, Stage: design.Stage{Name: "prod"}, Step: step, model: ap.NewModel(h.Head().Design.Model), history: h}
}

// DeploymentIn is a deployment whose capacity has not been checked.
func DeploymentIn(app awscdk.App, m *ap.Model, h design.History, stage design.Stage, step int) *Deployment {
	return &Deployment{App: app, Stage: stage, Step: step, model: m, history: h, options: Options{}.orElse(stage.Deploy)}
}
