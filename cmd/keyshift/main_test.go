package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"keyshift": main}) }

var commands = map[string]func(*testscript.TestScript, bool, []string){
	// await waits for a file to hold a line, and sets ADDRESS to it.
	"await": func(ts *testscript.TestScript, _ bool, args []string) {
		for range 6000 {
			text, _ := os.ReadFile(ts.MkAbs(args[0]))
			if line, whole := strings.CutSuffix(string(text), "\n"); whole {
				ts.Setenv("ADDRESS", line)
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
		ts.Fatalf("nothing wrote %s", args[0])
	},
}

func TestScripts(t *testing.T) {
	t.Parallel()
	clone, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	endpoint := emulatortest.Endpoint(t)
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Cmds: commands, Setup: func(env *testscript.Env) error {
		env.Setenv("CLONE", clone)
		env.Setenv("ENDPOINT", endpoint)
		env.Setenv("PORT", endpoint[strings.LastIndex(endpoint, ":")+1:])
		return nil
	}})
}
