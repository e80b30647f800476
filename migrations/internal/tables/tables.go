// Package tables looks at a stage's live tables and its CloudFormation stack, and brings
// them to a step. It changes no item and never writes the route.
//
// survey.go compares tables with a step, integrity.go checks them against the ledger, and
// Deploy.go closes the gaps.
package tables

import "github.com/keyshift-dev/keyshift/migrations/internal/call"

// Tables is a stage's tables, as one call sees them.
type Tables struct {
	*call.Call
	// MayDeploy lets the call update the stack.
	MayDeploy bool
	// deployed is the step that the call deployed last, or 0.
	deployed int
}
