package constructs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	cdk "github.com/aws/constructs-go/constructs/v10"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/infra"
)

// Grant adds what the access needs to the policy of a function or role, in any stack. It covers
// every step of the history, whichever step the app is synthesized at.
//
// A running store follows a migration to new tables and indexes without a deploy. So after
// `migrate new`, deploy the grantee's stack before `up` applies the step. A policy from
// [Stack.Share] needs no such care.
func (d *Deployment) Grant(grantee awsiam.IGrantable, access ...Access) error {
	statements, err := d.needs(d.options.Finished, len(d.history), access)
	if err != nil {
		return err
	}
	_, err = addToPolicy(grantee, statements)
	return err
}

// needs returns the statements that the access needs from the time that a stage has finished one
// step until it has finished the last.
func (d *Deployment) needs(finished, last int, access []Access) ([]awsiam.PolicyStatement, error) {
	p := newPermissions(d.Stage)
	p.dataSteps, p.model = d.hasDataSteps(), decl.Of(d.model, nil)
	for _, a := range access {
		if a.check != nil {
			if err := a.check(d.model); err != nil {
				return nil, fmt.Errorf("grant access: %w", err)
			}
		}
		designs := reachable(d.history, finished, last)
		if a.everyStep {
			designs = reachable(d.history, 0, len(d.history))
		}
		for _, routed := range designs {
			a.need(p, routed)
		}
	}
	if p.refusal != nil {
		return nil, fmt.Errorf("grant access: %w", p.refusal)
	}
	return d.statements(p), nil
}

func (d *Deployment) hasDataSteps() bool {
	return slices.ContainsFunc(d.history, func(s *design.Step) bool { return s.Data != nil })
}

// addToPolicy adds the statements to the grantee's policy, and returns the resources that a user
// of those permissions must depend on.
func addToPolicy(grantee awsiam.IGrantable, statements []awsiam.PolicyStatement) ([]cdk.IDependable, error) {
	var policies []cdk.IDependable
	for _, s := range statements {
		result := grantee.GrantPrincipal().AddToPrincipalPolicy(s)
		if !*result.StatementAdded {
			return nil, errors.New("grant access: the grantee has no policy to add to: give a function, role, user or group")
		}
		policies = append(policies, result.PolicyDependable)
	}
	return policies, nil
}

// policyName includes the Region, since IAM policies are shared by all the Regions of an account.
var policyName = regexp.MustCompile(`^[\w.-]{1,40}$`)

// Share adds a managed policy to the stack of the tables, which roles in other stacks can
// [Deployment.Attach] by name. It allows what the access needs before, during and after the
// stack's step, so each `up --deploy` updates it before any store needs more. By default IAM
// allows a role 10 managed policies, of 6,144 characters each.
func (s *Stack) Share(name string, access ...Access) error {
	d, id := s.deployment, infra.LogicalID("Policy", name)
	if !policyName.MatchString(name) || s.Stack.Node().TryFindChild(&id) != nil {
		return fmt.Errorf("share %q: give each policy a name of its own, of up to 40 letters, digits and _.-", name)
	}
	statements, err := d.needs(d.Step-1, d.Step, access)
	if err != nil {
		return err
	}
	awsiam.NewManagedPolicy(s.Stack, &id, &awsiam.ManagedPolicyProps{ManagedPolicyName: d.policyName(name), Statements: &statements})
	return nil
}

// Attach gives a role the policy that [Stack.Share] made under this name. The
// stack of the tables must be deployed first.
func (d *Deployment) Attach(role awsiam.IRole, name string) {
	id := infra.LogicalID("Keyshift", *role.Node().Path()+"/"+d.stackName()+"/"+name)
	role.AddManagedPolicy(awsiam.ManagedPolicy_FromManagedPolicyName(role.Stack(), &id, d.policyName(name)))
}

// policyName holds the Region, since the Regions of an account share its policies.
func (d *Deployment) policyName(name string) *string {
	return new(d.stackName() + "-" + d.region() + "-" + name)
}
