//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/e2e/moto"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

type (
	orgFirst struct {
		Org string `dynamodbav:"org"`
		ID  string `dynamodbav:"id"`
	}
	idFirst struct {
		ID  string `dynamodbav:"id"`
		Org string `dynamodbav:"org"`
	}
	owner struct {
		Owner string `dynamodbav:"owner"`
	}
	owned struct {
		orgFirst
		owner
		Hits int `dynamodbav:"hits,omitempty"`
	}
)

// programsModel declares the tables of testdata/gateway as a release has them: keyed by first and then by second.
// Three get a new table. The tickets share theirs, so they get new keys in it, and its index lists each of them twice.
func programsModel[Key any](release, first, second string) *ap.Model {
	m := ap.NewModel("programs")
	declare := func(name string, table *ap.Table, options ...ap.EntityOption) {
		ap.NewQuery[owner, ap.Unordered](ap.NewEntity[owned, Key](table, name, options...), name+"_by_owner")
	}
	generic, natural, byOwner := ap.Key(ap.S("pk"), ap.S("sk")), ap.Key(ap.S(first), ap.S(second)), ap.GSI("owner", ap.S("owner"))
	table := func(name string, key ap.TableOption) *ap.Table {
		return m.Table(name, ap.Named(name+release), key, byOwner)
	}
	desk := m.Table("desk", generic, ap.GSI("owner", ap.S("gsi1pk"), ap.S("gsi1sk")))
	ap.NewEntity[owner, owner](desk, "agent", ap.Mark("__edb_e__", "agent"), ap.Template("pk", "$desk#owner_{owner:lower}"), ap.Template("sk", "$agent_1"))
	declare("ticket", desk, ap.Mark("__edb_e__", "ticket"), ap.Mark("__edb_v__", "1"),
		ap.Template("pk", fmt.Sprintf("$desk#%s_{%[1]s:lower}", first)), ap.Template("sk", fmt.Sprintf("$ticket_1#%s_{%[1]s:lower}", second)),
		ap.Template("gsi1pk", "$desk#owner_{owner:lower}"), ap.Template("gsi1sk", "$ticket_1#id_{id:lower}"))
	declare("garage", table("garage", generic), ap.Mark("_et", "Car"), ap.Template("pk", "CAR#{"+first+"}"), ap.Template("sk", "{"+second+"}"))
	declare("kennel", table("kennel", natural))
	declare("notes", table("notes", natural))
	return m
}

// totals is what a program says after each round.
type totals struct {
	Table           string
	Rounds, Records int
}

// programsRelease is a gateway process, and the Node and Python programs behind it.
type programsRelease struct {
	t       *testing.T
	gateway *exec.Cmd
	inputs  []io.Closer
	running sync.WaitGroup

	mu     sync.Mutex
	latest map[string]totals
}

func startRelease(t *testing.T, keyshift, prefix, release string) *programsRelease {
	t.Helper()
	r := &programsRelease{t: t, latest: map[string]totals{}}
	r.gateway = exec.CommandContext(t.Context(), keyshift, "gateway", "--model", "programs", "--stage", "local", "--prefix", prefix,
		"--endpoint", emulatortest.Endpoint(t), "--speaks", release, "--port", "0")
	log := bufio.NewReader(testkit.Must(r.gateway.StderrPipe())(t))
	testkit.OK(t, r.gateway.Start())
	line, _ := log.ReadString('\n')
	url := regexp.MustCompile(`http://127\.0\.0\.1:(\d+)`).FindStringSubmatch(line)
	if url == nil {
		t.Fatalf("the gateway says %s", line)
	}
	testkit.OK(t, exec.CommandContext(t.Context(), keyshift, "gateway", "--probe", "--port", url[1]).Run())

	// moto needs boto3, so its Python has it.
	python := filepath.Join(filepath.Dir(testkit.Must(filepath.EvalSymlinks(testkit.Must(exec.LookPath("moto_server"))(t)))(t)), "python")
	for program, file := range map[string]string{"node-with-libraries": "programs.js", python: "program.py"} {
		cmd := exec.CommandContext(t.Context(), program, filepath.Join("testdata", "gateway", file))
		// With no retries, any error that the gateway gives fails the program.
		cmd.Env = slices.Concat(os.Environ(), moto.Env(nowhere), []string{
			"AWS_ENDPOINT_URL_DYNAMODB=" + url[0], "AWS_DEFAULT_REGION=us-east-1", "AWS_MAX_ATTEMPTS=1", "PREFIX=" + prefix, "RELEASE=" + release,
		})
		var stderr bytes.Buffer
		cmd.Stderr, r.inputs = &stderr, append(r.inputs, testkit.Must(cmd.StdinPipe())(t))
		out := json.NewDecoder(testkit.Must(cmd.StdoutPipe())(t))
		testkit.OK(t, cmd.Start())
		r.running.Go(func() {
			for now := (totals{}); out.Decode(&now) == nil; {
				r.mu.Lock()
				r.latest[now.Table] = now
				r.mu.Unlock()
			}
			if err := cmd.Wait(); err != nil {
				t.Errorf("%s of release %s: %v\n%s", file, release, err, &stderr)
			}
		})
	}
	t.Cleanup(r.running.Wait)
	return r
}

func (r *programsRelease) totals() map[string]totals {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.latest)
}

// works waits until each program has done so many more rounds that the gateway's lease on the route has been renewed.
func (r *programsRelease) works() {
	r.t.Helper()
	before := r.totals()
	for _, table := range []string{"desk", "garage", "kennel", "notes"} {
		for r.totals()[table].Rounds < before[table].Rounds+6 {
			if time.Sleep(50 * time.Millisecond); r.t.Failed() {
				r.t.FailNow()
			}
		}
	}
}

func (r *programsRelease) stop() {
	r.t.Helper()
	for _, input := range r.inputs {
		_ = input.Close() // A program that has failed is reported already.
	}
	r.running.Wait()
	testkit.OK(r.t, errors.Join(r.gateway.Process.Signal(syscall.SIGTERM), r.gateway.Wait()))
}

// ElectroDB, DynamoDB-Toolbox, Dynamoose and boto3 programs run through a change of their tables' keys.
func TestUnchangedProgramsRunThroughAKeyChange(t *testing.T) {
	t.Parallel()
	ctx, keyshift, stage := t.Context(), filepath.Join(t.TempDir(), "keyshift"), testkit.LocalStage(t)
	testkit.OK(t, exec.CommandContext(ctx, "go", "build", "-o", keyshift, "../cmd/keyshift").Run())
	second := programsModel[idFirst]("2", "id", "org")
	h := testkit.Next(t, second, testkit.Next(t, programsModel[orgFirst]("1", "org", "id"), nil, ap.NextOptions{}), ap.NextOptions{})
	h = testkit.Next(t, second, h, ap.NextOptions{Contract: true})
	runner := testkit.Must(migrations.New(migrations.Config{History: h, Stage: stage, AWS: emulatortest.Config(t), WorkDir: t.TempDir()}))(t)
	waitsFor := func(o migrations.UpOptions) migrations.Awaited {
		t.Helper()
		_, err := runner.Up(ctx, o)
		if waiting, ok := errors.AsType[*migrations.WaitingError](err); ok {
			return waiting.For
		}
		testkit.OK(t, err)
		return ""
	}

	waitsFor(migrations.UpOptions{To: 1})
	old := startRelease(t, keyshift, stage.Prefix, "1")
	old.works()
	if got := waitsFor(migrations.UpOptions{Hold: true}); got != migrations.AwaitCutover {
		t.Fatalf("up --hold waits for %q", got)
	}
	newer := startRelease(t, keyshift, stage.Prefix, "2")
	newer.works()
	for _, back := range []bool{false, true, false} {
		testkit.Must(runner.Cutover(ctx, migrations.CutoverOptions{Back: back}))(t)
		old.works()
	}
	newer.works()
	if _, err := runner.Up(ctx, migrations.UpOptions{}); !strings.Contains(fmt.Sprint(err), "a gateway still serves the layout of step 1") {
		t.Fatalf("beside the old release, the contract step gives %v", err)
	}
	old.stop()
	for waitsFor(migrations.UpOptions{}) != "" {
		time.Sleep(time.Second)
	}
	newer.works()
	newer.stop()

	for table, a := range old.totals() {
		b := newer.totals()[table]
		var records []owned
		if table != "desk" {
			table += "2"
		}
		testkit.OK(t, attributevalue.UnmarshalListOfMaps(testkit.Items(t, emulatortest.Client(t), stage.Prefix+table), &records))
		hits := 0
		for _, r := range records {
			hits += r.Hits
		}
		if hits != a.Rounds+b.Rounds || len(records) != 1+a.Records+b.Records {
			t.Errorf("%s has %d records and a count of %d, after %+v and %+v", table, len(records), hits, a, b)
		}
	}
}
