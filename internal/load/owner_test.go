package load_test

import (
	"strings"
	"testing"

	"github.com/keyshift-dev/keyshift/internal/itemfile"
	"github.com/keyshift-dev/keyshift/internal/load"
)

func TestAnItemThatAReshapeMadeIsLoaded(t *testing.T) {
	t.Parallel()
	const text = `{"id": {"S": "a"}, "price": {"N": "1"}, "keyshift:owner": {"M": {"pk": {"S": "x"}}}}`
	r, err := load.Run(t.Context(), configure(t, history(t), 1), itemfile.ReadStream("scan", strings.NewReader(text)))
	if err != nil || r.Written != 1 || len(r.Findings) > 0 {
		t.Errorf("got %+v, %v", r, err)
	}
}
