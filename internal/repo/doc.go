// Package repo holds the tests of the repository as a whole: which package may import
// which (imports_test.go, to read first), what the public packages export, and whether
// the manual agrees with the code. To write the manual's generated parts again, run
//
//	go test ./internal/repo -run Reference -update
package repo
