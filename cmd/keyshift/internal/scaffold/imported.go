package scaffold

import (
	"fmt"
	"maps"
	"path"
	"regexp"
)

// importedTest is the test of a project with imported tables. It names no entity, so it suits any model.
const importedTest = `package model_test

import (
	"testing"

	"github.com/keyshift-dev/keyshift/keyshifttest"

	%q
)

func TestDesign(t *testing.T) {
	keyshifttest.HistoryIsCurrent(t, model.Model, model.History, model.Stages...)
}
`

var (
	firstCommands = regexp.MustCompile("(?s)```sh\n.*?```\n")
	aboutOrders   = regexp.MustCompile(`(?s)To replace the orders.*?\n\n`)
)

const adoptCommands = "```sh\n" + `go tool migrate new adopt                       # freezes the imported declarations as step 1
go tool migrate baseline --stage dev --deploy   # checks every item, and adopts the tables
go tool migrate report > design.html
` + "```\n"

// adopt puts other declarations in place of the starter's. It leaves the history
// empty, since a person should read them before they are frozen.
func (f files) adopt(module, declarations string) {
	maps.DeleteFunc(f, func(name string, _ []byte) bool {
		return name == "orders.json" || path.Dir(name) == "model/history" && path.Ext(name) != ".md"
	})
	f["model/model.go"] = []byte(declarations)
	f["model/model_test.go"] = fmt.Appendf(nil, importedTest, module+"/model")
	f["README.md"] = aboutOrders.ReplaceAll(firstCommands.ReplaceAllLiteral(f["README.md"], []byte(adoptCommands)), nil)
}
