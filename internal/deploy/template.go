package deploy

import (
	"fmt"
	"strings"

	"github.com/keyshift-dev/keyshift/design"
)

// StepVariable is the Terraform variable with which a person confirms the step to apply.
const StepVariable = "keyshift_step"

// TemplateCommand is what a person runs to take a stage's tables to a step with a template.
type TemplateCommand struct {
	Tool                 design.Tool
	Model, Stage, Region string
	Step                 int
	// Import says that CloudFormation must take tables that exist already into the stack.
	Import bool
	// Live, if not empty, is a [Live] as JSON.
	Live string
}

// String returns the commands as one line for a POSIX shell.
func (c TemplateCommand) String() string {
	stack := StackName(c.Model, c.Stage)
	printing := fmt.Sprintf("migrate template --stage %s --step %d --format %s", shellWord(c.Stage), c.Step, c.Tool)
	if c.Live != "" {
		printing += " --live " + shellWord(c.Live)
	}
	// A command that fails must not leave an empty file, which would ask for every table to go.
	save := func(file string) string { return fmt.Sprintf("%s > %s.new && mv %[2]s.new %[2]s", printing, file) }
	if c.Tool == design.Terraform {
		return fmt.Sprintf("%s && terraform apply -var %s=%d", save(stack+".tf"), StepVariable, c.Step)
	}
	aws := func(command, format string, args ...any) string {
		return fmt.Sprintf("aws cloudformation %s --region %s --stack-name %s ", command, shellWord(c.Region), stack) + fmt.Sprintf(format, args...)
	}
	commands := []string{save(stack + ".json")}
	if !c.Import {
		return commands[0] + " && " + aws("deploy", "--template-file %s.json --parameter-overrides %s=%d", stack, StepParameter, c.Step)
	}
	// Only a change set can import tables by their names. Its type depends on whether the stack exists.
	name := fmt.Sprintf("--change-set-name keyshift-%d", c.Step)
	kind := `"$(` + aws("describe-stacks", ">/dev/null 2>&1") + ` && echo UPDATE || echo CREATE)"`
	return strings.Join(append(commands,
		aws("create-change-set", "%s --change-set-type %s --template-body file://%s.json --import-existing-resources", name, kind, stack),
		aws("wait change-set-create-complete", "%s", name),
		aws("execute-change-set", "%s", name)), " && ")
}

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
