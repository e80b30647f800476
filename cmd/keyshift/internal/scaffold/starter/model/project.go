package model

import (
	"embed"
	"io/fs"

	"github.com/keyshift-dev/keyshift/design"
)

//go:embed history
var files embed.FS

// History holds the frozen steps.
var History, _ = fs.Sub(files, "history") // fails only for a malformed name

// Stages lists where the model is deployed, besides the built-in local stage.
// Give each its Account and Region, and a migration refuses to run anywhere else.
// Quick shortens a migration's wait from 20 minutes to 20 seconds, at a risk that suits
// development only: see design.Timing.
var Stages = []design.Stage{{Name: "dev", Timing: design.Timing{Quick: true}}, {Name: "prod"}}
