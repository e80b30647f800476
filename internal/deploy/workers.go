package deploy

import (
	"crypto/sha256"
	"fmt"
)

// What the constructs, the CLI and the Lambda function agree on.
const (
	// MaxWorkers is the most Lambda workers that the state machine runs at once.
	MaxWorkers = 64
	// SpillTag is the state machine's tag that holds the s3:// URL of its spill files.
	SpillTag = "keyshift:spill"
	// StageVariable is the environment variable that names the function's stage.
	StageVariable = "KEYSHIFT_STAGE"
	// SpillVariable is the environment variable that holds the URL of its spill files.
	SpillVariable = "KEYSHIFT_SPILL"
	// FollowVariable is set in a function that follows a mirror.
	FollowVariable = "KEYSHIFT_FOLLOW"
	// RefusedError is the error type with which the function tells the state machine not to retry.
	RefusedError = "Keyshift.Refused"
	// LagNamespace is the CloudWatch namespace of a mirror's lag.
	LagNamespace = "Keyshift"
	// LagMetric is the name of that metric.
	LagMetric = "MirrorLag"
	// LagDimension is its dimension, which holds the ledger's name.
	LagDimension = "Ledger"
)

// WorkersName returns the name of the workers' stack and of its state machine,
// which may have 80 characters.
func WorkersName(model, stage string) string {
	const suffix, most = "-workers", 80
	name := StackName(model, stage)
	if len(name+suffix) > most {
		sum := sha256.Sum256([]byte(name))
		name = fmt.Sprintf("%s-%x", name[:most-len(suffix)-9], sum[:4])
	}
	return name + suffix
}
