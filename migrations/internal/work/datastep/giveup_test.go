package datastep_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestAnAbortCanGiveUpARecordThatNoStoreCouldWrite(t *testing.T) {
	withTicket(t, purgeTickets, func(w *world) {
		w.spoil(func(item design.Item) { item["owner"] = &types.AttributeValueMemberS{} }) // An index's key cannot be empty.
		w.mustUp()
		_, err := w.runner().Abort(w.Context(), migrations.AbortOptions{})
		if found := w.refusal(err); len(found) != 1 || !strings.Contains(found[0].Fix, "abort --accept-loss") {
			w.Fatalf("got %v", found)
		}
		r := testkit.Must(w.runner().Abort(w.Context(), migrations.AbortOptions{AcceptLoss: true}))(w)
		s := testkit.Must(w.runner().Status(w.Context()))(w)
		if len(named(r.Findings, "record-not-restored")) != 1 || s.Step != 1 || s.Migration != nil {
			w.Fatalf("got %+v, and the status is %+v", r, s)
		}
	})
}
