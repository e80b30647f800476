package console

import (
	"errors"
	"fmt"

	"github.com/keyshift-dev/keyshift/design"
)

// The exit codes.
const (
	ExitDone      = 0
	ExitFailed    = 1 // it could not run
	ExitUsage     = 2
	ExitFindings  = 3
	ExitWaiting   = 4 // for a deploy or a person
	ExitOutOfTime = 5 // run it again
)

// Failure is an error that chooses its exit code. A design.Findings error exits 3,
// and any other error exits 1.
type Failure struct { //nolint:errname // It is also the JSON of a wait, which is no error.
	Exit int `json:"-"`
	// Code is a stable word for the kind of failure.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Fix is what to do next. It is empty if the message already says.
	Fix string `json:"fix"`
	// Detail holds the values in the message, for scripts.
	Detail any `json:"detail,omitempty"`
}

func (f *Failure) Error() string { return f.Message }

// Usage returns the error for a wrong command line. The console adds a command to try.
func Usage(format string, args ...any) error {
	return &Failure{Exit: ExitUsage, Code: "usage", Message: fmt.Sprintf(format, args...)}
}

// Stopped returns the error for work that ended early, and that another run will finish.
func Stopped(message, fix string) error {
	return &Failure{Exit: ExitOutOfTime, Code: "stopped", Message: message, Fix: fix}
}

var errInterrupted = Stopped("interrupted before the work was done", "run the same command again")

// besidesFindings removes the findings from a joined error, and returns what is left.
func besidesFindings(err error) (rest error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			rest = errors.Join(rest, besidesFindings(one))
		}
	} else if _, found := errors.AsType[design.Findings](err); !found {
		rest = err
	}
	return rest
}

func asFailure(err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok || err == nil {
		return f
	}
	return &Failure{Exit: ExitFailed, Code: "failed", Message: err.Error(), Fix: requestFix(err)}
}

func (c *Console) printFailure(f *Failure) {
	switch f.Exit {
	case ExitWaiting:
		c.stderr.styled(Yellow, "waiting: ")
	case ExitOutOfTime:
		c.stderr.styled(Yellow, "stopped: ")
	default:
		c.stderr.styled(Red, "error: ")
	}
	c.stderr.print(f.Message + "\n")
	if f.Fix != "" {
		c.stderr.print("next: " + f.Fix + "\n")
	}
}
