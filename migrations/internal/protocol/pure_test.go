package protocol_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/keyshift-dev/keyshift/internal/testkit"
)

// A turn is run again after each event, so it must give the same actions each time.
func TestTheProtocolMakesNoRequestAndReadsNoClock(t *testing.T) {
	t.Parallel()
	impure := regexp.MustCompile(`context\.Context|time\.(Now|Since|Until|After|Sleep)\b|\brand\.|\bos\.|\bgo func|ledger\.(Ledger|Lease|Restart)\b|aws-sdk`)
	for _, pattern := range []string{"*.go", "../kinds/*.go"} {
		names := testkit.Must(filepath.Glob(pattern))(t)
		if len(names) == 0 {
			t.Errorf("no file matches %s", pattern)
		}
		for _, name := range names {
			if found := impure.Find(testkit.Must(os.ReadFile(name))(t)); found != nil && !strings.HasSuffix(name, "_test.go") {
				t.Errorf("%s uses %s", name, found)
			}
		}
	}
}
