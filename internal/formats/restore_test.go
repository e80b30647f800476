package formats_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/emulator"
	"github.com/keyshift-dev/keyshift/migrations"
	"github.com/keyshift-dev/keyshift/store"
)

// stage is a snapshot that was put on an emulator of its own.
type stage struct {
	snapshot
	config migrations.Config
	client *dynamodb.Client
}

// restore makes a stage from a snapshot, with the SDK alone. It changes only the
// positions in streams, since those name the shards of another server.
func restore(t *testing.T, s snapshot) *stage {
	t.Helper()
	aws := emulator.InProcess(emulator.New(emulator.Options{}).Service())
	st := &stage{s, migrations.Config{
		History: s.history(t), AWS: aws, WorkDir: t.TempDir(),
		Stage: design.Stage{Name: design.LocalName, Prefix: "released-"},
	}, dynamodb.NewFromConfig(aws)}
	// The ledger comes last, because its checkpoints name the streams of the others.
	ledger := st.config.Stage.LedgerName(st.config.History.Head().Design.Model)
	for table := range st.each("table") {
		if table != ledger {
			st.restoreTable(t, table)
		}
	}
	st.restoreTable(t, ledger)
	for name, data := range st.each("file") {
		path := filepath.Join(st.config.WorkDir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, fromBase64(t, data), 0o600))
	}
	return st
}

// restoreTable enables the stream last, so that the stream does not show the items as new writes.
func (st *stage) restoreTable(t *testing.T, table string) {
	t.Helper()
	request := fromJSON[dynamodb.CreateTableInput](t, st.entries["table "+table])
	stream := request.StreamSpecification
	request.StreamSpecification = nil
	_, err := st.client.CreateTable(t.Context(), &request)
	must(t, err)
	st.awaitActive(t, table)

	var puts []types.WriteRequest
	for key, text := range st.each("item " + table) {
		item, err := attributevalue.UnmarshalMapJSON([]byte(text))
		must(t, err)
		if strings.HasPrefix(key, "checkpoints ") {
			checkpoint := item["json"].(*types.AttributeValueMemberB)
			checkpoint.Value = []byte(st.atNewStreams(t, string(checkpoint.Value)))
		}
		puts = append(puts, types.WriteRequest{PutRequest: &types.PutRequest{Item: item}})
	}
	for batch := range slices.Chunk(puts, 25) {
		for left := map[string][]types.WriteRequest{table: batch}; len(left) > 0; {
			out, err := st.client.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{RequestItems: left})
			must(t, err)
			left = out.UnprocessedItems
		}
	}
	if stream != nil {
		_, err = st.client.UpdateTable(t.Context(), &dynamodb.UpdateTableInput{TableName: &table, StreamSpecification: stream})
		must(t, err)
		st.awaitActive(t, table)
	}
}

func (st *stage) awaitActive(t *testing.T, table string) *types.TableDescription {
	t.Helper()
	waiter := dynamodb.NewTableExistsWaiter(st.client, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay = 20*time.Millisecond, 100*time.Millisecond
	})
	out, err := waiter.WaitForOutput(t.Context(), &dynamodb.DescribeTableInput{TableName: &table}, time.Minute)
	must(t, err)
	return out.Table
}

var (
	// A position is the byte 1 and then gzipped JSON, in base64.
	storedPosition = regexp.MustCompile(`AR\+LC[\w+/=]+`)
	tableOfStream  = regexp.MustCompile(`:table/([^/]+)/stream/`)
)

// atNewStreams moves a checkpoint to the start of the restored tables' streams.
// Nothing wrote to the stage between its checkpoint and its snapshot.
func (st *stage) atNewStreams(t *testing.T, checkpoint string) string {
	t.Helper()
	return storedPosition.ReplaceAllStringFunc(checkpoint, func(old string) string {
		table := string(tableOfStream.FindSubmatch(gunzip(t, fromBase64(t, old)[1:]))[1])
		arn := st.awaitActive(t, table).LatestStreamArn
		if arn == nil {
			return old // A cutover has disabled the stream.
		}
		out, err := dynamodbstreams.NewFromConfig(st.config.AWS).DescribeStream(t.Context(), &dynamodbstreams.DescribeStreamInput{StreamArn: arn})
		must(t, err)
		var shards []string
		for _, shard := range out.StreamDescription.Shards {
			shards = append(shards, fmt.Sprintf(`%q:{"s":%[2]d,"o":%[2]d}`, *shard.ShardId, time.Now().Unix()/3600))
		}
		position := bytes.NewBuffer([]byte{1})
		zip := gzip.NewWriter(position)
		_, err = fmt.Fprintf(zip, `{"arn":%q,"shards":{%s}}`, *arn, strings.Join(shards, ","))
		must(t, err)
		must(t, zip.Close())
		return base64.StdEncoding.EncodeToString(position.Bytes())
	})
}

func (st *stage) open(t *testing.T, model *ap.Model) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), st.client, model, st.config.Stage)
	must(t, err)
	return db
}

// scan reads a table with the SDK. Its name is the one in the design.
func (st *stage) scan(t *testing.T, table string) []map[string]any {
	t.Helper()
	out, err := st.client.Scan(t.Context(), &dynamodb.ScanInput{TableName: new(st.config.Stage.Prefix + table), ConsistentRead: new(true)})
	must(t, err)
	var items []map[string]any
	must(t, attributevalue.UnmarshalListOfMaps(out.Items, &items))
	return items
}
