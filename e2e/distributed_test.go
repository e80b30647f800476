//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	gocmp "github.com/google/go-cmp/cmp"

	"github.com/keyshift-dev/keyshift/e2e/moto"
	"github.com/keyshift-dev/keyshift/examples/sports"
	"github.com/keyshift-dev/keyshift/internal/emulator/emulatortest"
	"github.com/keyshift-dev/keyshift/internal/emulator/faults"
)

// command is one run of the real CLI, on a machine of its own.
type command struct {
	*exec.Cmd
	t       *testing.T
	printed strings.Builder
}

func (c *cloud) start(t *testing.T, binary, args string) *command {
	cmd := &command{t: t, Cmd: exec.CommandContext(t.Context(), binary, append(strings.Fields(args), "--stage=local", "--endpoint="+c.url)...)}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = t.TempDir(), moto.Env(c.url), &cmd.printed, &cmd.printed
	check(t, cmd.Start())
	return cmd
}

func (c *command) exits(code int, texts ...string) {
	c.t.Helper()
	err := c.Wait()
	c.t.Logf("%s: %v\n%s", c.Args[1:], err, &c.printed)
	if c.ProcessState.ExitCode() != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(c.printed.String(), text) }) {
		c.t.Fatalf("want exit code %d, and %q", code, texts)
	}
}

// once calls f when the first request of a kind arrives, and then lets it go on.
func (c *cloud) once(op string, f func()) {
	c.dynamo.On(faults.Match{Op: op, Times: 1}, faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
		f()
		return next(r)
	}))
}

// The runs share one stage, and each goes on from where the last one ended.
func TestDistributed(t *testing.T) {
	t.Parallel()
	c, programs := newCloud(t), t.TempDir()
	binary, dataSteps := filepath.Join(programs, "migrate"), filepath.Join(programs, "data_step")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", programs, "../cmd/migrate", "./testdata/data_step").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	const up = "up --distributed --workers=2"
	c.start(t, binary, "up --to=1").exits(0)
	events := slices.Collect(sports.Generate(1, 1200))
	putEvents(t, events)

	t.Log("A segment always fails, while the command is first interrupted and then killed.")
	c.dynamo.On(faults.Match{Op: "Scan", When: func(r faults.Request) bool { return r.Contains(`"Segment":1,`) && r.Contains("ConsistentRead") }},
		faults.Fail("AccessDeniedException", "this segment is out of bounds"))
	for _, end := range []struct {
		signal os.Signal
		code   int
	}{{os.Interrupt, 5}, {os.Kill, -1}} {
		gate := faults.NewGate()
		c.dynamo.On(faults.Match{Op: "BatchWriteItem"}, faults.HoldRequest(gate))
		run := c.start(t, binary, up)
		<-gate.Arrived()
		check(t, run.Process.Signal(end.signal))
		run.exits(end.code)
		c.function.Kill()
		gate.Release()
	}
	if n := c.stops.Load(); n != 1 {
		t.Errorf("%d executions were stopped, want the interrupted one", n)
	}
	c.start(t, binary, up).exits(1, "did not finish segment 1 of EVENT", "this segment is out of bounds")

	t.Log("The segment is mended, Lambda throttles, and a worker is killed.")
	c.dynamo.Clear()
	c.function.Killed.Store(0)
	c.once("BatchWriteItem", func() {
		c.function.Throttle.Store(1) // It meets the retry of the worker.
		c.function.Kill()
	})
	c.start(t, binary, up).exits(0)
	if c.function.Killed.Load() == 0 || c.function.Throttle.Load() != 0 {
		t.Errorf("%d workers were killed, and %d throttles are unused", c.function.Killed.Load(), c.function.Throttle.Load())
	}
	wantAlternate(t, events)

	t.Log("The command uses S3 alone.")
	c.start(t, binary, "verify --spill=s3://"+spillBucket+"/a/prefix").exits(0, "all are right")
	c.start(t, binary, "verify --spill=s3://no-such-bucket").exits(1, "NoSuchBucket")
	left, err := c.s3.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: new(spillBucket)})
	check(t, err)
	if len(left.Contents) > 0 {
		t.Errorf("%d spill files are left", len(left.Contents))
	}

	t.Log("Workers purge and rewrite, one of them is killed, and the rewrite is taken back.")
	c.function.Binary = dataSteps
	c.function.Killed.Store(0)
	c.dynamo.On(faults.Match{Op: "TransactWriteItems", Times: 1, When: func(r faults.Request) bool { return r.Contains(`"old#`) && !r.Contains(`"Delete"`) }},
		faults.Func(func(r faults.Request, next func(faults.Request) faults.Reply) faults.Reply {
			defer c.function.Kill()
			return next(r)
		}))
	c.start(t, dataSteps, up).exits(0)
	kept := slices.DeleteFunc(slices.Clone(events), func(e sports.Event) bool { return e.ID%4 == 0 })
	if c.function.Killed.Load() == 0 || len(kept) == len(events) {
		t.Errorf("%d workers were killed, and %d events purged", c.function.Killed.Load(), len(events)-len(kept))
	}
	rewritten := slices.Clone(kept)
	for i := range rewritten {
		rewritten[i].ID *= 100
	}
	wantAlternate(t, rewritten)
	c.start(t, dataSteps, "abort --distributed --workers=2").exits(0)
	wantAlternate(t, kept)
}

func putEvents(t *testing.T, events []sports.Event) {
	client := emulatortest.Client(t)
	for batch := range slices.Chunk(events, 25) {
		var writes []types.WriteRequest
		for _, e := range batch {
			item, err := attributevalue.MarshalMap(e)
			check(t, err)
			writes = append(writes, types.WriteRequest{PutRequest: &types.PutRequest{Item: item}})
		}
		_, err := client.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{"EVENT": writes}})
		check(t, err)
	}
}

// wantAlternate is the oracle: each event once for each of its teams, and nothing else.
func wantAlternate(t *testing.T, events []sports.Event) {
	type row struct {
		sports.Event
		Team   string `dynamodbav:"team"`
		AtHome bool   `dynamodbav:"isHomeEvent"`
	}
	var want, got []string
	for _, e := range events {
		want = append(want, fmt.Sprint(row{e, e.Home, true}), fmt.Sprint(row{e, e.Away, false}))
	}
	for pages := dynamodb.NewScanPaginator(emulatortest.Client(t), &dynamodb.ScanInput{TableName: new("EVENT_ALTERNATE")}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		check(t, err)
		var rows []row
		check(t, attributevalue.UnmarshalListOfMaps(page.Items, &rows))
		for _, r := range rows {
			got = append(got, fmt.Sprint(r))
		}
	}
	slices.Sort(want)
	slices.Sort(got)
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("EVENT_ALTERNATE (-want +got):\n%.3000s", diff)
	}
}
