package store_test

// The first release's examples of the client made their tables with internal packages.
// This file makes them as a user would.

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/migrations"
)

func deploy(ctx context.Context) (*dynamodb.Client, error) {
	config := aws.Config{Region: "us-east-1", BaseEndpoint: new(os.Getenv("ENDPOINT")), Credentials: credentials.NewStaticCredentialsProvider("local", "local", "")}
	history, err := Model.Next(nil, "shop", ap.NextOptions{})
	fatal(err)
	runner, err := migrations.New(migrations.Config{History: history, Stage: design.Stage{Name: "local"}, AWS: config})
	fatal(err)
	return dynamodb.NewFromConfig(config), failure(runner.Up(ctx, migrations.UpOptions{}))
}

func failure[T any](_ T, err error) error { return err }

func is(t *testing.T, err, want error) {
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}
