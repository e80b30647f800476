package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

const assumed = `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>READER</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>
<SessionToken>token</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`

// otherAccount serves STS and DynamoDB for an account in which the user may only assume the role reader, and that may only read.
func otherAccount(t *testing.T, endpoint string) string {
	t.Helper()
	dynamo := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(endpoint))(t))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signedBy := func(key string) bool { return strings.Contains(r.Header.Get("Authorization"), "Credential="+key+"/") }
		_, op, isDynamo := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		switch {
		case isDynamo && signedBy("READER") && !strings.Contains(op, "Write") && !strings.HasPrefix(op, "Put") && !strings.HasPrefix(op, "Update") && !strings.HasPrefix(op, "Delete"):
			dynamo.ServeHTTP(w, r)
		case isDynamo:
			http.Error(w, `{"__type":"AccessDeniedException","message":"only the role may read"}`, http.StatusBadRequest)
		case signedBy("USER") && r.FormValue("Action") == "AssumeRole" && strings.HasSuffix(r.FormValue("RoleArn"), ":role/reader"):
			fmt.Fprint(w, assumed)
		default:
			http.Error(w, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>not that role</Message></Error></ErrorResponse>`, http.StatusForbidden)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestACopyReadsAnotherAccountThroughARole(t *testing.T) {
	t.Parallel()
	endpoint := emulatortest.Endpoint(t)
	account := otherAccount(t, endpoint)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/role", RequireExplicitExec: true, Cmds: commands(emulatortest.Client(t)),
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "ENDPOINT="+endpoint, "ACCOUNT="+account, "PREFIX="+emulatortest.Name(t),
				"AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL="+account, "AWS_ACCESS_KEY_ID=USER", "AWS_SECRET_ACCESS_KEY=secret")
			return nil
		},
	})
}
