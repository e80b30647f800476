// Package testkit holds what Keyshift's own tests share with the packages that users
// test with, storetest and keyshifttest.
//
// stage.go deploys a stage on the emulator, and history.go freezes models. trial.go checks
// a design's answers against oracle.go, with records from generate.go.
package testkit

import "testing"

// OK fails the test if there is an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns a function that gives v, or fails the test with err: Must(f())(t).
func Must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		OK(t, err)
		return v
	}
}
