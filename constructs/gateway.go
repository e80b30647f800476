package constructs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/infra"
	"github.com/keyshift-dev/keyshift/internal/ledger"
)

// GatewayOptions says which gateway runs beside a program. Speaks is required.
type GatewayOptions struct {
	// Speaks is the number of the step whose layout the program uses.
	Speaks int
	// Port is the gateway's, on loopback: 8001.
	Port int
	// Package is the Go package of the project's migrate command, from which a function's
	// extension is built: "./cmd/migrate".
	Package string
}

func (o GatewayOptions) port() string { return strconv.Itoa(cmp.Or(o.Port, 8001)) }

// Gateway says how to run a gateway beside a program.
type Gateway struct {
	// Arguments start it, and Probe checks its health. Both are for the project's migrate command.
	Arguments, Probe []string
	// Environment is what the program needs, to send its requests there.
	Environment map[string]string
}

// AttachGateway gives a function, in any language, the gateway as a Lambda extension. It points the function's
// SDK at it, and grants the function's role every item call on the model's tables, at every step of the history. As with
// [Deployment.Grant], deploy the function again after `migrate new` and before `up`.
func (d *Deployment) AttachGateway(function awslambda.Function, o GatewayOptions) error {
	g, err := d.GrantGateway(function, o)
	if err != nil {
		return err
	}
	stack, architecture := function.Stack(), function.Architecture()
	goarch := map[string]string{"x86_64": "amd64", "arm64": "arm64"}[*architecture.Name()]
	id := infra.LogicalID("KeyshiftGateway", *function.Node().Path())
	dir, err := d.build(stack, *function.Node().Addr(), cmp.Or(o.Package, "./cmd/migrate"), goarch)
	if err != nil {
		return err
	}
	// A layer's file named bootstrap would be taken for the function's runtime. Nothing is built for a stack that is not deployed.
	if err := os.Rename(filepath.Join(dir, "bootstrap"), filepath.Join(dir, "keyshift-migrate")); err != nil && *stack.BundlingRequired() {
		return err
	}
	// Lambda runs each file in /opt/extensions with no arguments.
	const name = "keyshift-gateway"
	words := []string{"#!/bin/sh\nexec /opt/keyshift-migrate"}
	for _, word := range append(g.Arguments, "--lambda-extension", name) {
		words = append(words, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	script := strings.Join(words, " ")
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "extensions"), 0o755), os.WriteFile(filepath.Join(dir, "extensions", name), []byte(script+"\n"), 0o755)); err != nil {
		return err
	}
	function.AddLayers(awslambda.NewLayerVersion(stack, &id, &awslambda.LayerVersionProps{
		Code: awslambda.Code_FromAsset(&dir, nil), CompatibleArchitectures: &[]awslambda.Architecture{architecture},
	}))
	for name, value := range g.Environment {
		function.AddEnvironment(&name, &value, nil)
	}
	return nil
}

// GrantGateway allows a role what a gateway does, and says how to run one. It is for a program that is neither a
// function nor, as package ecsgateway handles, a container of an ECS task.
func (d *Deployment) GrantGateway(grantee awsiam.IGrantable, o GatewayOptions) (*Gateway, error) {
	if d.history.Step(o.Speaks) == nil {
		return nil, fmt.Errorf("attach the gateway: Speaks is %d, and the history has steps 1 to %d", o.Speaks, len(d.history))
	}
	statements, err := d.needs(d.options.Finished, len(d.history), []Access{{need: func(p *permissions, routed *design.Design) {
		for i := range routed.Tables {
			t := &routed.Tables[i]
			p.allow(t, "", slices.Concat(itemActions(), []string{"Query", "Scan", "DescribeTable"})...)
			for _, x := range t.Indexes {
				p.allow(t, "/index/"+x.Name, "Query", "Scan")
			}
		}
	}}})
	if err != nil {
		return nil, err
	}
	notes := d.tableStatement([]string{"GetItem", "PutItem", "UpdateItem", "ConditionCheckItem"}, d.ledgerName())
	notes.AddCondition(new("ForAllValues:StringLike"), map[string][]string{"dynamodb:LeadingKeys": {ledger.GatewayPartition + "*"}})
	_, err = addToPolicy(grantee, append(statements, notes))
	return &Gateway{
		Arguments:   []string{"gateway", "--stage", d.Stage.Name, "--speaks", strconv.Itoa(o.Speaks), "--port", o.port()},
		Probe:       []string{"gateway", "--probe", "--port", o.port()},
		Environment: map[string]string{"AWS_ENDPOINT_URL_DYNAMODB": "http://127.0.0.1:" + o.port()},
	}, err
}
