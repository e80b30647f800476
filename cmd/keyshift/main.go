// Command keyshift does what needs no project: it runs the demo, starts a new
// project, imports existing tables, and serves the emulator.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/keyshift-dev/keyshift/internal/console"
)

func main() {
	c := console.New()
	root := &cobra.Command{
		Use:   "keyshift",
		Short: "Change the keys of a live DynamoDB table without losing a write",
		Long: `Keyshift derives DynamoDB keys from access patterns, and moves live data when they change.
This program does what needs no project. Each project has its own migrate command.`,
		Example: `  keyshift demo
  keyshift init orders --module example.com/orders`,
	}
	root.AddCommand(demoCommand(c), emulatorCommand(c), gatewayCommand(c), initCommand(c), importCommand(c))
	os.Exit(c.Execute(root, os.Args[1:]))
}
