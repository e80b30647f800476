package infra

import (
	"errors"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
)

// Tools lists the tools that a stack can be printed for.
func Tools() []design.Tool { return []design.Tool{design.Terraform, design.CloudFormation} }

// Template returns the stack as a file for a tool. Equal stacks give equal bytes.
func (s *Stack) Template(tool design.Tool) ([]byte, error) {
	if err := errors.Join(CheckNames(s.history, s.Stage), CheckKey(s.Stage.Name, s.Stage.Deploy.KeyARN)); err != nil {
		return nil, err
	}
	switch tool {
	case design.Terraform:
		return s.terraform()
	case design.CloudFormation:
		return s.cloudFormation()
	default:
		return nil, fmt.Errorf("there is no template for %q: use one of %v", tool, Tools())
	}
}
