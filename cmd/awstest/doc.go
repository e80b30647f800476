// Package awstest checks, in an AWS account of yours, the claims that emulators
// cannot: the step guard, the grants, an index build and the state machine. Its
// test has the build tag aws, and CONTRIBUTING.md says how to run it.
package awstest
