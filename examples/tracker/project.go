package tracker

import (
	"embed"
	"io/fs"

	"github.com/keyshift-dev/keyshift/design"
)

//go:embed history
var files embed.FS

// HistoryFiles holds the frozen steps, which `new` writes to the folder history.
var HistoryFiles, _ = fs.Sub(files, "history") // fails only for a malformed name

// History reads the frozen steps.
func History() (design.History, error) { return design.ReadHistory(HistoryFiles) }

// Stages lists where the model is deployed, besides the built-in local stage.
var Stages = []design.Stage{{Name: "dev"}, {Name: "prod"}}
