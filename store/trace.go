package store

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/tracing"
)

// tracerOf returns nil unless the client has a tracer provider.
func tracerOf(client *dynamodb.Client) tracing.Tracer {
	switch provider := client.Options().TracerProvider; provider.(type) {
	case nil, tracing.NopTracerProvider, *tracing.NopTracerProvider:
		return nil
	default:
		return provider.Tracer("github.com/keyshift-dev/keyshift/store")
	}
}

// span is the span of one operation, or the zero span if nothing is traced.
type span struct{ tracing.Span }

// trace begins a span, within which the SDK's own spans then lie. The subject is an entity or a pattern, or "".
func (db *DB) trace(ctx context.Context, op, subject string) (context.Context, span) {
	if db.tracer == nil {
		return ctx, span{}
	}
	ctx, s := db.tracer.StartSpan(ctx, strings.TrimSpace("keyshift."+op+" "+subject))
	s.SetProperty("db.operation.name", op)
	s.SetProperty("keyshift.model", db.model.Name())
	if subject != "" {
		s.SetProperty("keyshift.subject", subject)
	}
	return ctx, span{s}
}

// end ends the span, and returns err. An error's text holds keys, so the span gets only its kind.
func (s span) end(err error) error {
	if s.Span == nil {
		return err
	}
	if err != nil {
		s.SetProperty("error.type", errorType(err))
		s.SetStatus(tracing.SpanStatusError)
	}
	s.End()
	return err
}

func errorType(err error) string {
	for _, kind := range []struct {
		error
		name string
	}{
		{ErrUnknownOutcome, "ErrUnknownOutcome"}, {ErrNotFound, "ErrNotFound"}, {ErrConditionFailed, "ErrConditionFailed"}, {ErrTaken, "ErrTaken"},
		{ErrInvalid, "ErrInvalid"}, {ErrBusy, "ErrBusy"}, {ErrNotLive, "ErrNotLive"}, {ErrTooOld, "ErrTooOld"},
	} {
		if errors.Is(err, kind.error) {
			return kind.name
		}
	}
	return "_OTHER"
}
