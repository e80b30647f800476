// Package formats holds the tests that today's code opens what an earlier release
// stored: histories, items, cursors, and stages that stopped in the middle of a step.
// Read stages_test.go first.
//
// Commit 35952a4 wrote everything under testdata/format1 and testdata/every_phase, from
// the declarations in these tests. Users have the same data, so never edit or regenerate
// those files. If a test here fails, mend the code.
package formats
