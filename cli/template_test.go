package cli_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/schema"
)

func TestTemplateScripts(t *testing.T) {
	t.Parallel()
	endpoint, client := emulatortest.Endpoint(t), emulatortest.Client(t)
	cmds := commands(client)
	// apply creates the missing tables of the CloudFormation template that the last command printed.
	cmds["apply"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		var template struct {
			Resources map[string]struct{ Properties dynamodb.CreateTableInput }
		}
		ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &template))
		for _, r := range template.Resources {
			table := r.Properties
			if table.TableName == nil {
				continue
			}
			if table.StreamSpecification != nil {
				table.StreamSpecification.StreamEnabled = new(true)
			}
			live, err := schema.Describe(t.Context(), client, *table.TableName)
			if ts.Check(err); !live.Exists() {
				_, err = client.CreateTable(t.Context(), &table)
				ts.Check(err)
			}
		}
	}
	// await-file FILE REGEXP waits until a program in the background has written a match.
	cmds["await-file"] = func(ts *testscript.TestScript, _ bool, args []string) {
		for deadline := time.Now().Add(time.Minute); ts.Exec("grep", "-q", args[1], args[0]) != nil; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				ts.Fatalf("%s never matched:\n%s", args[0], ts.ReadFile(args[0]))
			}
		}
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/template", RequireExplicitExec: true, Cmds: cmds,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "ENDPOINT="+endpoint, "PREFIX="+emulatortest.Name(t), "AWS_ACCESS_KEY_ID=local", "AWS_SECRET_ACCESS_KEY=local",
				"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=http://127.0.0.1:9")
			return nil
		},
	})
}
