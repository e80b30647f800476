package fanout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
)

// Location is a folder in an S3 bucket.
type Location struct{ bucket, prefix string }

var locationURL = regexp.MustCompile(`^s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:/(.*))?$`)

// ParseLocation reads s3://bucket or s3://bucket/prefix.
func ParseLocation(url string) (Location, error) {
	parts := locationURL.FindStringSubmatch(url)
	if parts == nil {
		return Location{}, errors.New("give s3://BUCKET or s3://BUCKET/PREFIX")
	}
	l := Location{bucket: parts[1]}
	if prefix := strings.Trim(parts[2], "/"); prefix != "" {
		l.prefix = prefix + "/"
	}
	return l, nil
}

func (l Location) String() string { return "s3://" + l.bucket + "/" + l.prefix }

// Bucket is a [migrations.Storage] in S3. It reads and writes only under "spill/" in its location.
// The files hold the keys of items.
type Bucket struct {
	at     Location
	client *s3.Client
}

// attempts is how often a request is tried. The SDK's three are too few for a run of hours.
const attempts = 8

func persistent() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.MaxBackoff, o.RateLimiter = attempts, 5*time.Second, ratelimit.None
	})
}

// timed gives the SDK's HTTP client the time limit that it lacks.
func timed(client aws.HTTPClient) aws.HTTPClient {
	if buildable, ok := client.(*awshttp.BuildableClient); ok {
		return buildable.WithTimeout(2 * time.Minute)
	}
	return client
}

// NewBucket returns the storage at a location in the Region of c. It makes no request.
func NewBucket(c aws.Config, at Location) *Bucket {
	return &Bucket{at, s3.NewFromConfig(c, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil // An emulator has no host name for each bucket.
		o.Retryer, o.RetryMaxAttempts, o.HTTPClient = persistent(), 0, timed(o.HTTPClient)
		// S3 has no checksum for a range. Spill files carry their own.
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})}
}

// Check returns an error unless the bucket exists and may be listed, so that a
// command can fail before it does any work.
func (b *Bucket) Check(ctx context.Context) error {
	if _, err := b.List(ctx, "spill"); err != nil {
		return fmt.Errorf("the spill files need a bucket in the stage's Region that these credentials may use: %w", err)
	}
	return nil
}

// Put implements [migrations.Storage].
func (b *Bucket) Put(ctx context.Context, name string, data []byte) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.at.bucket, Key: new(b.at.prefix + name), Body: bytes.NewReader(data)})
	return b.failed(err)
}

// Read implements [migrations.Storage].
func (b *Bucket) Read(ctx context.Context, name string, offset int64, p []byte) error {
	if len(p) == 0 {
		return nil
	}
	var broken error
	for range attempts { // The SDK does not retry a body that breaks off.
		out, err := b.client.GetObject(ctx, &s3.GetObjectInput{
			Bucket: &b.at.bucket, Key: new(b.at.prefix + name), Range: new(fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1)),
		})
		if e, ok := errors.AsType[smithy.APIError](err); ok && (e.ErrorCode() == "NoSuchKey" || e.ErrorCode() == "InvalidRange") {
			return fs.ErrNotExist
		} else if err != nil {
			return b.failed(err)
		}
		_, broken = io.ReadFull(out.Body, p)
		_ = out.Body.Close() // All that matters has been read, or has failed.
		if broken == nil || aws.ToInt64(out.ContentLength) < int64(len(p)) {
			return broken
		}
	}
	// The cause is not wrapped, or the caller would take it for the end of a damaged file.
	return b.failed(errors.New("the download keeps breaking off: " + broken.Error()))
}

// List implements [migrations.Storage].
func (b *Bucket) List(ctx context.Context, folder string) (names []string, err error) {
	err = b.walk(ctx, folder, new("/"), func(objects []types.Object) error {
		for _, o := range objects {
			names = append(names, strings.TrimPrefix(*o.Key, b.at.prefix+folder+"/"))
		}
		return nil
	})
	return names, err
}

// Remove implements [migrations.Storage].
func (b *Bucket) Remove(ctx context.Context, folder string) error {
	return b.walk(ctx, folder, nil, func(objects []types.Object) error {
		keys := make([]types.ObjectIdentifier, len(objects))
		for i, o := range objects {
			keys[i].Key = o.Key
		}
		out, err := b.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &b.at.bucket, Delete: &types.Delete{Objects: keys, Quiet: new(true)}})
		if err == nil && len(out.Errors) > 0 {
			err = fmt.Errorf("delete %s: %s", aws.ToString(out.Errors[0].Key), aws.ToString(out.Errors[0].Message))
		}
		return err
	})
}

// walk calls use with each page of a folder's objects: up to 1,000, which is also
// the most that one request deletes.
func (b *Bucket) walk(ctx context.Context, folder string, delimiter *string, use func([]types.Object) error) error {
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.at.bucket, Prefix: new(b.at.prefix + folder + "/"), Delimiter: delimiter})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err == nil && len(page.Contents) > 0 {
			err = use(page.Contents)
		}
		if err != nil {
			return b.failed(err)
		}
	}
	return nil
}

func (b *Bucket) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", b.at, err)
}
