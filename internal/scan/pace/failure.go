package pace

import (
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

// failure is what an attempt's error means for pacing and retries.
type failure struct {
	kind    failureKind
	reasons []reason
	charged bool // it consumed capacity that the reply does not state
}

type failureKind int

const (
	final     failureKind = iota // success, or an error that a retry would repeat
	throttled                    // retried without end
	transient                    // retried a bounded number of times
)

// reason is one of DynamoDB's throttling reasons.
type reason struct {
	table, index string
	hot          bool
}

func classify(err error) failure {
	class := ddb.Classify(err)
	if class == ddb.Throttled {
		return failure{kind: throttled, reasons: throttlingReasons(err)}
	}
	_, cancelled := errors.AsType[*types.TransactionCanceledException](err)
	f := failure{charged: cancelled || class == ddb.ConditionFailed}
	if class.Retryable() {
		f.kind = transient
	}
	return f
}

// throttlingReasons returns none for a cancelled transaction, which gives none.
func throttlingReasons(err error) (reasons []reason) {
	var given []types.ThrottlingReason
	if e, ok := errors.AsType[*types.ProvisionedThroughputExceededException](err); ok {
		given = e.ThrottlingReasons
	} else if e, ok := errors.AsType[*types.ThrottlingException](err); ok {
		given = e.ThrottlingReasons
	} else if e, ok := errors.AsType[*types.RequestLimitExceeded](err); ok {
		given = e.ThrottlingReasons
	}
	for _, r := range given {
		_, path, _ := strings.Cut(aws.ToString(r.Resource), ":table/")
		table, index, _ := strings.Cut(path, "/index/")
		reasons = append(reasons, reason{table, index, strings.Contains(aws.ToString(r.Reason), "KeyRange")})
	}
	return reasons
}
