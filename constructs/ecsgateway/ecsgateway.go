// Package ecsgateway runs Keyshift's gateway beside a container of an ECS task. It is apart from package
// constructs because the CDK's ECS library takes long to compile.
package ecsgateway

import (
	"cmp"
	"errors"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecs"
	"github.com/aws/jsii-runtime-go"

	"github.com/keyshift-dev/keyshift/constructs"
)

// Options says which gateway to run. Speaks and Image are required.
type Options struct {
	// Speaks is the number of the step whose layout the program uses.
	Speaks int
	// Port is the gateway's, on loopback: 8001.
	Port int
	// Image holds the project's migrate command and the usual certificates. Path is where the command is: "/migrate".
	Image awsecs.ContainerImage
	Path  string
	// Logging, if set, takes the gateway's messages.
	Logging awsecs.LogDriver
}

// Attach adds the gateway to a program's task, as a container that is healthy before the program starts and
// stops after it. It points the program's SDK at it, and grants the task's role every item call on the model's tables, at
// every step of the history. Deploy the task again after `migrate new` and before `up`.
func Attach(d *constructs.Deployment, program awsecs.ContainerDefinition, o Options) (awsecs.ContainerDefinition, error) {
	task := program.TaskDefinition()
	if mode := task.NetworkMode(); o.Image == nil || mode != awsecs.NetworkMode_AWS_VPC && mode != awsecs.NetworkMode_HOST {
		return nil, errors.New("attach the gateway: it needs an Image, and a task whose containers share loopback: use the network mode awsvpc")
	}
	g, err := d.GrantGateway(task.TaskRole(), constructs.GatewayOptions{Speaks: o.Speaks, Port: o.Port})
	if err != nil {
		return nil, err
	}
	path := cmp.Or(o.Path, "/migrate")
	gateway := task.AddContainer(new(*program.ContainerName()+"-gateway"), &awsecs.ContainerDefinitionOptions{
		Image: o.Image, EntryPoint: jsii.Strings(path), Command: jsii.Strings(g.Arguments...), Logging: o.Logging, MemoryReservationMiB: jsii.Number(64),
		Environment: &map[string]*string{"AWS_REGION": task.Stack().Region()},
		HealthCheck: &awsecs.HealthCheck{
			Command:  jsii.Strings(append([]string{"CMD", path}, g.Probe...)...),
			Interval: awscdk.Duration_Seconds(jsii.Number(10)), Retries: jsii.Number(6),
		},
	})
	program.AddContainerDependencies(&awsecs.ContainerDependency{Container: gateway, Condition: awsecs.ContainerDependencyCondition_HEALTHY})
	for name, value := range g.Environment {
		program.AddEnvironment(&name, &value)
	}
	return gateway, nil
}
