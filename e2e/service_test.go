//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/e2e/moto"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/internal/testkit"
)

// tools gives the page its programs. `keyshift init` points the project at the checkout, gives its stage the waits
// of the stage local, and adds the service's two releases. migrate is `go tool migrate`, but is not linked again for each new step.
const tools = `go -C "$CHECKOUT" build -ldflags '-s -w' -o "$PWD/bin/real" ./cmd/keyshift
cat >bin/keyshift <<'END'
#!/bin/sh -e
[ "$1" = init ] || exec real "$@"
real "$@" --replace "$CHECKOUT"
for release in v1 v2; do mkdir "$2/$release" && cp "$DATA/server.js" "$2/$release"; done
echo 'package model
func init() { t := &Stages[len(Stages)-1].Timing; t.RouteLease, t.Margin, t.Landing = 1e9, 25e7, 1e9 }' >"$2/model/timing.go"
END
cat >bin/migrate <<'END'
#!/bin/bash -e
[ .migrate -nt model/model.go ] || go build -ldflags '-s -w' -o .migrate ./cmd/migrate
exec ./.migrate --history model/history "$@"
END
cat >bin/terraform <<'END'
#!/bin/sh -e
step=${3#*=}
grep -q aws_dynamodb_table keyshift.tf
migrate template --step "$step" --format cloudformation | node-with-libraries "$DATA/apply.js"
END
chmod +x bin/*`

func TestANodeServiceFollowsTheGatewaysPage(t *testing.T) {
	t.Parallel()
	service := emulator.New(emulator.Options{}).Service()
	aws := testkit.Must(wire.Listen(t.Context(), 0, service))(t)
	defer aws.Close()
	for _, r := range []wire.Request{
		{Op: "CreateTable", Body: []byte(`{"TableName":"orders","BillingMode":"PAY_PER_REQUEST","KeySchema":[{"AttributeName":"id","KeyType":"HASH"}],
			"AttributeDefinitions":[{"AttributeName":"id","AttributeType":"S"}],"StreamSpecification":{"StreamEnabled":true,"StreamViewType":"NEW_AND_OLD_IMAGES"}}`)},
		{Op: "PutItem", Body: []byte(`{"TableName":"orders","Item":{"id":{"S":"first"},"customer":{"S":"ann"},"total":{"N":"12"}}}`)},
	} {
		if reply := service(r); !reply.OK() {
			t.Fatalf("%s", reply.Body)
		}
	}
	s, checkout := newShell(t), testkit.Must(filepath.Abs(".."))(t)
	s.env = append(append(s.env, moto.Env(aws.URL)...), "CHECKOUT="+checkout, "DATA="+filepath.Join(checkout, "e2e/testdata/service"),
		"PATH="+filepath.Join(s.dir, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	s.run(0, tools)

	// The page's ports may be taken, and its waits are those of AWS.
	changes, page := []string{"go tool migrate", "migrate", "sleep 180", "sleep 6", " node ", " node-with-libraries "}, filepath.Join(s.dir, "gateway.md")
	var free []*wire.Listener
	for _, port := range []string{"8001", "8002"} {
		l := testkit.Must(wire.Listen(t.Context(), 0, http.NotFoundHandler()))(t)
		free, changes = append(free, l), append(changes, port, strings.TrimPrefix(l.URL, "http://127.0.0.1:"))
	}
	for _, l := range free {
		l.Close()
	}
	text := testkit.Must(os.ReadFile("../docs/how-to/gateway.md"))(t)
	testkit.OK(t, os.WriteFile(page, []byte(strings.NewReplacer(changes...).Replace(string(text))), 0o600))
	s.follow(page)

	s.enter("kill %4 %3")
	want := 1
	for _, release := range []string{"v1", "v2"} {
		want += testkit.Must(strconv.Atoi(s.run(0, "cat "+release+"/count")))(t)
	}
	if items := testkit.Items(t, dynamodb.NewFromConfig(emulator.InProcess(service)), "prod-orders-by-customer"); len(items) != want {
		t.Errorf("the new table has %d orders, of %d", len(items), want)
	}
}
