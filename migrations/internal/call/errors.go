package call

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/smithy-go"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ledger"
	"github.com/keyshift-dev/keyshift/internal/scan/bulk"
	"github.com/keyshift-dev/keyshift/migrations/internal/protocol"
)

// ErrOutOfTime is migrations.ErrOutOfTime.
var ErrOutOfTime = errors.New("stopped before the work was done: run the same command again to go on")

// ErrScanLost is migrations.ErrScanLost.
var ErrScanLost error = scanLostError{}

type scanLostError struct{}

func (scanLostError) Error() string {
	return "stopped in work that cannot be resumed: run the command again, with time for all of it"
}
func (scanLostError) Unwrap() error { return ErrOutOfTime }

// Stopped reports whether work on items ended because the call must stop.
func Stopped(err error) bool { return errors.Is(err, bulk.ErrStopped) }

// Unsaved returns [ErrScanLost] if err cut short a scan that has no checkpoints.
func Unsaved(err error) error {
	if Stopped(err) || errors.Is(err, ErrOutOfTime) {
		return ErrScanLost
	}
	return err
}

// Explain replaces the ways in which the lower layers notice a stop, or a lost lease, with
// the errors that package migrations documents.
func Explain(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return context.Cause(ctx)
	case Stopped(err):
		return ErrOutOfTime
	case errors.Is(err, ledger.ErrRouteChanged), errors.Is(err, ledger.ErrRouteMoved):
		return ledger.ErrLeaseLost
	}
	return err
}

// Denied reports whether IAM refused a request.
func Denied(err error) bool {
	refused, ok := errors.AsType[smithy.APIError](err)
	return ok && refused.ErrorCode() == "AccessDeniedException"
}

// CodeDrift is the code of the finding that a live table is not as its design has it.
const CodeDrift = "drift"

// TableLost is the refusal for a table that is gone.
func TableLost(name string) design.Findings {
	return protocol.Refusal(CodeDrift, fmt.Sprintf("table %s does not exist", name),
		"check the stage's names, account and Region; if it was deleted, restore it from a backup under that name and run `baseline`; do not make an empty one in its place")
}

// Split returns the findings of an error that is [design.Findings], and any other error as it is.
func Split(err error) (design.Findings, error) {
	if found, ok := errors.AsType[design.Findings](err); ok {
		return found, nil
	}
	return nil, err
}
