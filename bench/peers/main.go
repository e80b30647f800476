// Command peers holds the programs that a good engineer would write in Keyshift's place. None of them checkpoints,
// verifies, or follows writes made while it runs.
//
//	peers -endpoint URL -source TABLE -target TABLE [-file FILE] NAME/TASK
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"maps"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

const batchSize = 25

type item = map[string]types.AttributeValue

type job struct {
	config         aws.Config
	source, target string
	file           string
}

func main() {
	log.SetFlags(0)
	var j job
	endpoint := flag.String("endpoint", "", "the URL of the benchmark endpoint")
	flag.StringVar(&j.source, "source", "", "the EVENT table")
	flag.StringVar(&j.target, "target", "", "the table to write to")
	flag.StringVar(&j.file, "file", "", "the file to load")
	flag.Parse()
	j.config = config(*endpoint)
	run := map[string]func(context.Context, job) error{
		"script/move": script, "script/dump": dump, "loop/move": loop, "loop/load": load,
		"conditional/in-place": backfill, "conditional/rewrite": rewrite, "conditional/purge": purge,
	}[flag.Arg(0)]
	err := errors.New("usage: peers -endpoint URL -source TABLE -target TABLE [-file FILE] NAME/TASK")
	if run != nil && *endpoint != "" {
		err = run(context.Background(), j)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// config keeps a connection for each worker, and retries throttles soon and for long. With the SDK's defaults a bulk job
// would redial, sleep for seconds, and die when the retry quota ran out.
func config(endpoint string) aws.Config {
	return aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: &endpoint,
		Credentials:  credentials.NewStaticCredentialsProvider("local", "local", ""),
		HTTPClient: awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost = 2*writers, 2*writers
		}),
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.RateLimiter, o.MaxAttempts = ratelimit.None, 1000
				o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
			})
		},
	}
}

// copies turns an event into its two EVENT_ALTERNATE items. Only the home copy has City-Index's sort key.
func copies(event item) (home, away item) {
	home, away = event, maps.Clone(event)
	home["team"], home["isHomeEvent"] = event["homeTeam"], &types.AttributeValueMemberBOOL{Value: true}
	away["team"], away["isHomeEvent"] = event["awayTeam"], &types.AttributeValueMemberBOOL{Value: false}
	home["cityDate"] = event["eventDate"]
	return home, away
}
