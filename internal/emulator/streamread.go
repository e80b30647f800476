package emulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"
	"github.com/zeebo/xxh3"

	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/ddb/request"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

const (
	iteratorLife = 15 * time.Minute
	maxRecords   = 1000
	// sequenceZeros ends every sequence number. As on AWS, they then fit no machine integer and differ in length.
	sequenceZeros = "00000000000000000000"
)

var (
	errIterator = ddb.Validationf("Invalid ShardIterator")
	errNoShard  = ddb.Errorf("ResourceNotFoundException", "Requested resource not found: Shard does not exist")
	errTrimmed  = ddb.Errorf("TrimmedDataAccessException", "The operation attempted to read past the oldest stream record in a shard")
)

func sequenceText(n uint64) *string { return new(strconv.FormatUint(n, 10) + sequenceZeros) }

// stream returns a stream as it is now, and dates the reply by its clock.
func (c *call) stream(arn *string) (*stream, error) {
	var broken request.Constraints
	if !broken.Require("streamArn", arn != nil) {
		return nil, broken.Err()
	}
	if !strings.HasPrefix(*arn, "arn:") || !strings.Contains(*arn, "/stream/") {
		return nil, ddb.Validationf("Invalid StreamArn: %.1024s", *arn)
	}
	if s := c.streams[*arn]; s != nil {
		if t := c.tables[s.Table]; t != nil {
			c.expire(t)
		}
		c.age(s)
	}
	s := c.streams[*arn]
	if s == nil {
		return nil, ddb.Errorf("ResourceNotFoundException", "Requested resource not found: Stream: %.1024s not found", *arn)
	}
	c.date = s.clock(c.now)
	return s, nil
}

func (c *call) listStreams(in *dynamodbstreams.ListStreamsInput) error {
	var arns []string
	for _, s := range slices.Collect(maps.Values(c.streams)) {
		if c.age(s); c.streams[s.ARN] != nil && (in.TableName == nil || *in.TableName == s.Table) {
			arns = append(arns, s.ARN)
		}
	}
	if arns == nil && in.TableName != nil {
		if _, err := c.named(in.TableName); err != nil {
			return err
		}
	}
	arns, last, err := listPage(arns, in.ExclusiveStartStreamArn, in.Limit)
	var listed []types.Stream
	for _, arn := range arns {
		s := c.streams[arn]
		listed = append(listed, types.Stream{StreamArn: &s.ARN, StreamLabel: &s.Label, TableName: &s.Table})
	}
	if c.reply.set("Streams", wire.Encode(listed)); last != nil {
		c.reply.set("LastEvaluatedStreamArn", wire.Encode(last))
	}
	return err
}

func (c *call) describeStream(in *dynamodbstreams.DescribeStreamInput) error {
	s, err := c.stream(in.StreamArn)
	if err != nil {
		return err
	}
	d := types.StreamDescription{
		StreamArn: &s.ARN, StreamLabel: &s.Label, TableName: &s.Table, CreationRequestDateTime: &s.Created,
		StreamStatus: types.StreamStatusEnabled, StreamViewType: types.StreamViewType(s.View), Shards: []types.Shard{},
	}
	if !s.Disabled.IsZero() {
		d.StreamStatus = types.StreamStatusDisabled
	}
	for _, key := range s.Keys {
		d.KeySchema = append(d.KeySchema, types.KeySchemaElement{AttributeName: key.AttributeName, KeyType: types.KeyType(key.KeyType)})
	}
	var ids []string
	for _, sh := range s.Shards {
		if in.ShardFilter == nil || aws.ToString(in.ShardFilter.ShardId) == sh.Parent {
			ids = append(ids, sh.ID)
		}
	}
	ids, d.LastEvaluatedShardId, err = listPage(ids, in.ExclusiveStartShardId, in.Limit)
	for _, id := range ids {
		sh := s.shard(id)
		listed := types.Shard{ShardId: &sh.ID, SequenceNumberRange: &types.SequenceNumberRange{StartingSequenceNumber: sequenceText(sh.Start)}}
		if sh.Parent != "" {
			listed.ParentShardId = &sh.Parent
		}
		if !sh.open() {
			listed.SequenceNumberRange.EndingSequenceNumber = sequenceText(sh.End)
		}
		d.Shards = append(d.Shards, listed)
	}
	c.reply.set("StreamDescription", wire.Encode(d))
	return err
}

func (c *call) getShardIterator(in *dynamodbstreams.GetShardIteratorInput) error {
	var broken request.Constraints
	broken.Require("shardId", in.ShardId != nil)
	broken.Require("shardIteratorType", in.ShardIteratorType != "")
	broken.OneOf("shardIteratorType", string(in.ShardIteratorType), "AFTER_SEQUENCE_NUMBER", "LATEST", "AT_SEQUENCE_NUMBER", "TRIM_HORIZON", "AT_TIMESTAMP")
	s, err := c.stream(in.StreamArn)
	if err := cmp.Or(broken.Err(), err); err != nil {
		return err
	}
	sh := s.shard(*in.ShardId)
	if sh == nil {
		return errNoShard
	}
	after, err := s.seek(sh, in, c.date)
	if err == nil {
		c.reply.set("ShardIterator", c.iterator(s, sh, after))
	}
	return err
}

// seek returns the sequence number after which an iterator starts.
func (s *stream) seek(sh *shard, in *dynamodbstreams.GetShardIteratorInput, now time.Time) (uint64, error) {
	if in.SequenceNumber != nil && !strings.HasSuffix(string(in.ShardIteratorType), "_SEQUENCE_NUMBER") {
		return 0, ddb.Validationf("A SequenceNumber may be given only with AT_SEQUENCE_NUMBER or AFTER_SEQUENCE_NUMBER")
	}
	switch in.ShardIteratorType {
	case types.ShardIteratorTypeTrimHorizon:
		return sh.Trimmed, nil
	case types.ShardIteratorTypeLatest:
		return s.Last, nil
	case types.ShardIteratorTypeAtTimestamp:
		if in.Timestamp == nil || in.Timestamp.After(now) {
			return 0, ddb.Validationf("A ShardIteratorType of AT_TIMESTAMP needs a Timestamp that is not in the future")
		}
		if i := sort.Search(len(sh.records), func(i int) bool { return !sh.records[i].At.Truncate(time.Second).Before(*in.Timestamp) }); i > 0 {
			return sh.records[i-1].Sequence, nil
		}
		return sh.Trimmed, nil
	default:
	}
	digits, _ := strings.CutSuffix(aws.ToString(in.SequenceNumber), sequenceZeros)
	after, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || *sequenceText(after) != *in.SequenceNumber || after < sh.Start || after > cmp.Or(sh.End, s.Last) {
		return 0, ddb.Validationf("Invalid SequenceNumber %.40q for the shard %s", aws.ToString(in.SequenceNumber), sh.ID)
	}
	if in.ShardIteratorType == types.ShardIteratorTypeAtSequenceNumber {
		after--
	}
	if after < sh.Trimmed {
		return 0, errTrimmed
	}
	return after, nil
}

// iterator returns, as JSON, text that holds all that GetRecords needs, so that it outlives a restart.
func (c *call) iterator(s *stream, sh *shard, after uint64) []byte {
	return wire.Encode(fmt.Sprintf("%s|%s|%d|%d|%x", s.ARN, sh.ID, after, c.date.Unix(), c.random.Uint32()))
}

// resolve reads an iterator, and returns the sequence number after which it starts.
func (c *call) resolve(iterator string) (s *stream, sh *shard, after uint64, _ error) {
	parts := strings.Split(iterator, "|")
	if len(parts) != 5 {
		return nil, nil, 0, errIterator
	}
	arn, id := parts[0], parts[1]
	after, badSequence := strconv.ParseUint(parts[2], 10, 64)
	issued, badTime := strconv.ParseInt(parts[3], 10, 64)
	if badSequence != nil || badTime != nil {
		return nil, nil, 0, errIterator
	}
	s, err := c.stream(&arn)
	if err != nil {
		return nil, nil, 0, err
	}
	switch sh = s.shard(id); {
	case c.date.Sub(time.Unix(issued, 0)) > iteratorLife:
		err = ddb.Errorf("ExpiredIteratorException", "Iterator expired. The iterator was created at time %s, and lasts 15 minutes", time.Unix(issued, 0).UTC().Format(time.UnixDate))
	case sh == nil:
		err = errNoShard
	case after < sh.Trimmed:
		err = errTrimmed
	}
	return s, sh, after, err
}

func (c *call) getRecords(in *dynamodbstreams.GetRecordsInput) error {
	var broken request.Constraints
	broken.Require("shardIterator", in.ShardIterator != nil)
	if request.Within(&broken, "limit", in.Limit, 1, maxRecords); broken != nil {
		return broken.Err()
	}
	s, sh, after, err := c.resolve(*in.ShardIterator)
	if err != nil {
		return err
	}
	unread := sh.records[sort.Search(len(sh.records), func(i int) bool { return sh.records[i].Sequence > after }):]
	var page [][]byte
	for size := 0; len(unread) > 0 && len(page) < int(cmp.Or(aws.ToInt32(in.Limit), maxRecords)); unread = unread[1:] {
		shown, own := s.show(unread[0])
		if size += own; size > pageSize && page != nil {
			break
		}
		page, after = append(page, shown), unread[0].Sequence
	}
	if c.reply.setArray("Records", page); sh.open() || len(unread) > 0 {
		c.reply.set("NextShardIterator", c.iterator(s, sh, after))
	}
	return nil
}

// show returns a record as GetRecords does, and its size. Its time is rounded down to the second.
func (s *stream) show(r *record) (_ []byte, size int) {
	name, was, now := "MODIFY", row{text: r.Old}.item(), row{text: r.New}.item()
	item := now
	if was == nil {
		name = "INSERT"
	} else if now == nil {
		name, item = "REMOVE", was
	}
	key := ddb.Item{}
	for _, element := range s.Keys {
		key[*element.AttributeName] = item[*element.AttributeName]
	}
	change := object(fmt.Appendf(nil, `{"ApproximateCreationDateTime":%d,"SequenceNumber":"%s","StreamViewType":"%s"`, r.At.Unix(), *sequenceText(r.Sequence), s.View))
	change.set("Keys", encode(key))
	if size = ddb.ItemSize(key); was != nil && strings.Contains(string(s.View), "OLD") {
		change.set("OldImage", r.Old)
		size += ddb.ItemSize(was)
	}
	if now != nil && strings.Contains(string(s.View), "NEW") {
		change.set("NewImage", r.New)
		size += ddb.ItemSize(now)
	}
	change.set("SizeBytes", strconv.AppendInt(nil, int64(size), 10))
	event := object(fmt.Appendf(nil, `{"eventID":"%016x%016x","eventName":"%s","eventVersion":"1.1","eventSource":"aws:dynamodb","awsRegion":"%s"`,
		xxh3.HashString(s.ARN), r.Sequence, name, Region))
	if event.set("dynamodb", change.close()); r.Expired {
		event.set("userIdentity", []byte(`{"PrincipalId":"dynamodb.amazonaws.com","Type":"Service"}`))
	}
	return event.close(), size
}
