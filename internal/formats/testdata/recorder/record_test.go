package formats_test

// This file wrote ../every_phase. It is kept as the method, and today's code never
// compiles it. Put it and stages_model_test.go in a new folder of commit 35952a4,
// and run that folder's test with KEYSHIFT_TEST_ENDPOINT set to an empty emulator.

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

func TestRecord(t *testing.T) {
	const managed = "hold cutover back abort hold cutover up"
	for _, j := range []struct {
		name        string
		first, next app
		foreign     bool
		commands    string
	}{
		{"move", firstApp(), movedApp(), false, managed},
		{"move_within", sharing(keyOf), movedWithinApp(), false, managed},
		{"in_place", firstApp(), inPlaceApp(), false, managed},
		{"mirror", firstApp(), movedApp(), true, "hold reads back switch back switch-back abort hold close-stream up"},
		{"mirror_in_place", firstApp(), inPlaceApp(), true, "hold reads back switch back abort hold close-stream up"},
		{"reshape", firstApp(), reshapedApp(), false, "hold abort hold switch up"},
	} {
		t.Run(j.name, func(t *testing.T) {
			ctx := t.Context()
			h := must(j.first.Next(nil, "orders", ap.NextOptions{}))
			h = must(j.next.Next(h, "change", ap.NextOptions{}))
			h = must(j.next.Next(h, "tidy", ap.NextOptions{Contract: true}))
			config := migrations.Config{
				History: h, Transforms: j.next.Transforms(), WorkDir: t.TempDir(), Holder: "ci",
				Stage: design.Stage{Name: design.LocalName, Prefix: "released-", ForeignWriters: j.foreign},
				AWS: aws.Config{
					Region: "us-east-1", BaseEndpoint: new(os.Getenv("KEYSHIFT_TEST_ENDPOINT")),
					Credentials: credentials.NewStaticCredentialsProvider("local", "local", ""),
				},
			}
			r := &recorder{config: config, client: dynamodb.NewFromConfig(config.AWS), plain: must(migrations.New(config)), taken: map[string]bool{}}
			defer r.deleteTables(ctx)
			must(r.plain.Up(ctx, migrations.UpOptions{To: 1}))
			r.fill(ctx, j.first)

			config.AWS.HTTPClient = r
			runner := must(migrations.New(config))
			for i, command := range strings.Fields(j.commands) {
				r.command = fmt.Sprint(i+1, " ", command)
				var err error
				switch command {
				case "hold", "up":
					_, err = runner.Up(ctx, migrations.UpOptions{Hold: command == "hold", Released: true})
				case "abort":
					_, err = runner.Abort(ctx, migrations.AbortOptions{})
				default:
					_, err = runner.Cutover(ctx, migrations.CutoverOptions{
						Reads: command == "reads", Back: strings.HasSuffix(command, "back"), CloseStream: command == "close-stream",
						WritersStopped: strings.HasPrefix(command, "switch") || command == "close-stream",
					})
				}
				if _, waits := errors.AsType[*migrations.WaitingError](err); err != nil && !waits {
					t.Fatal(command, ": ", err)
				}
			}
			var file bytes.Buffer
			zip := gzip.NewWriter(&file)
			must(zip.Write(r.archive.Bytes()))
			must(0, zip.Close())
			must(0, os.WriteFile(j.name+".txtar.gz", file.Bytes(), 0o644))
		})
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type recorder struct {
	config  migrations.Config
	client  *dynamodb.Client
	plain   *migrations.Runner
	command string

	oneAtATime sync.Mutex
	taken      map[string]bool
	last       map[string]string
	archive    bytes.Buffer
}

func (r *recorder) fill(ctx context.Context, a app) {
	db := must(store.Open(ctx, r.client, a.Model, r.config.Stage))
	for _, o := range storedOrders {
		must(0, a.put(ctx, db, o))
	}
	for _, item := range r.scan(ctx, "released-orders") {
		item["legacy"] = &types.AttributeValueMemberS{Value: "kept"}
		must(r.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: new("released-orders"), Item: item}))
	}
}

// Do sends the runner's requests one at a time, and cuts its scans to three items a
// page. It takes a snapshot after each write of the route, and after the first
// checkpoint under each route.
func (r *recorder) Do(request *http.Request) (*http.Response, error) {
	r.oneAtATime.Lock()
	defer r.oneAtATime.Unlock()
	_, call, _ := strings.Cut(request.Header.Get("X-Amz-Target"), ".")
	body := string(must(io.ReadAll(request.Body)))
	if call == "Scan" {
		var scan map[string]any
		must(0, json.Unmarshal([]byte(body), &scan))
		scan["Limit"] = 3
		body = string(must(json.Marshal(scan)))
	}
	request.Body, request.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	response, err := http.DefaultClient.Do(request)
	if err == nil && (call == "PutItem" || call == "TransactWriteItems") {
		if strings.Contains(body, `"nonce"`) && strings.Contains(body, `"sk":{"S":"route"}`) {
			r.snapshot(context.Background(), "")
		} else if strings.Contains(body, `"pk":{"S":"checkpoints"}`) && strings.Contains(body, `#0"`) {
			r.snapshot(context.Background(), " checkpointed")
		}
	}
	return response, err
}

func text(v types.AttributeValue) string {
	if s, ok := v.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}

func (r *recorder) snapshot(ctx context.Context, suffix string) {
	route := must((&ledger.Ledger{Client: r.client, Table: "released-shop-ledger"}).Route(ctx))
	name := fmt.Sprintf("command %s, route %d: step %d applied", r.command, route.Version, route.Step)
	if m := route.Open; m != nil {
		name = fmt.Sprintf("command %s, route %d: step %d %s", r.command, route.Version, m.Step, m.Phase)
		flags := map[string]bool{
			"repaired": m.Repaired, "watched": m.Watched != 0, "back": m.Back, "marked": m.Marked != 0,
			"closed": len(m.Closed) > 0, "reads": route.Queries != "", "frozen": route.Frozen,
		}
		for _, flag := range slices.Sorted(maps.Keys(flags)) {
			if flags[flag] {
				name += " " + flag
			}
		}
	}
	if name += suffix; r.taken[name] {
		return
	}
	r.taken[name] = true

	entries := map[string]string{"status": string(must(json.Marshal(must(r.plain.Status(ctx)))))}
	for file, data := range must(r.config.History.Files()) {
		line := bytes.NewBuffer(bytes.TrimSpace(data))
		if file != "HEAD" {
			line = new(bytes.Buffer)
			must(0, json.Compact(line, data))
		}
		entries["history "+file] = line.String()
	}
	for _, table := range must(r.client.ListTables(ctx, &dynamodb.ListTablesInput{})).TableNames {
		entries["table "+table] = r.describe(ctx, table)
		for _, item := range r.scan(ctx, table) {
			entries[fmt.Sprint("item ", table, " ", text(item["pk"]), " ", text(item["sk"]))] = string(must(attributevalue.MarshalMapJSON(item)))
		}
	}
	must(0, filepath.WalkDir(r.config.WorkDir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			entries["file "+must(filepath.Rel(r.config.WorkDir, path))] = base64.StdEncoding.EncodeToString(must(os.ReadFile(path)))
		}
		return err
	}))

	fmt.Fprintf(&r.archive, "-- %s --\n", name)
	names := slices.Concat(slices.Collect(maps.Keys(entries)), slices.Collect(maps.Keys(r.last)))
	slices.Sort(names)
	for _, entry := range slices.Compact(names) {
		if entries[entry] != r.last[entry] {
			fmt.Fprintf(&r.archive, "%s\t%s\n", entry, entries[entry])
		}
	}
	r.last = entries
}

func (r *recorder) describe(ctx context.Context, table string) string {
	d := must(r.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &table})).Table
	request := dynamodb.CreateTableInput{TableName: &table, AttributeDefinitions: d.AttributeDefinitions, KeySchema: d.KeySchema, BillingMode: types.BillingModePayPerRequest}
	if s := d.StreamSpecification; s != nil && *s.StreamEnabled {
		request.StreamSpecification = s
	}
	for _, index := range d.GlobalSecondaryIndexes {
		request.GlobalSecondaryIndexes = append(request.GlobalSecondaryIndexes, types.GlobalSecondaryIndex{IndexName: index.IndexName, KeySchema: index.KeySchema, Projection: index.Projection})
	}
	return string(must(json.Marshal(request)))
}

func (r *recorder) scan(ctx context.Context, table string) []map[string]types.AttributeValue {
	return must(r.client.Scan(ctx, &dynamodb.ScanInput{TableName: &table, ConsistentRead: new(true)})).Items
}

func (r *recorder) deleteTables(ctx context.Context) {
	for _, table := range must(r.client.ListTables(ctx, &dynamodb.ListTablesInput{})).TableNames {
		must(r.client.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &table}))
	}
}
