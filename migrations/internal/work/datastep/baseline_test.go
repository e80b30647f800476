package datastep_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/testkit"
	"github.com/keyshift-dev/keyshift/migrations"
)

func TestARewriteIsNotAppliedAgainAfterItsLedgerIsRebuilt(t *testing.T) {
	simulate(t, 5, rewriteInCents, func(w *world) {
		w.mustUp()
		w.loseLedger()
		for _, to := range []int{0, 1} {
			if _, err := w.runner().Baseline(w.Context(), migrations.BaselineOptions{To: to, AcceptLoss: true}); w.refusal(err)[0].Code != "baseline-early" {
				w.Errorf("a baseline before the rewrite gives %v", err)
			}
		}
		testkit.Must(w.runner().Baseline(w.Context(), migrations.BaselineOptions{To: 2}))(w)
		if r := w.abort(); r.Step != 2 {
			w.Errorf("the abort put nothing back, and left the stage at step %d", r.Step)
		}
		w.mustUp()
		w.want(5, times100)
	})
}

func TestABaselineBeforeARewriteTakesTheOperatorsWord(t *testing.T) {
	simulate(t, 5, rewriteInCents, func(w *world) {
		w.loseLedger()
		testkit.Must(w.runner().Baseline(w.Context(), migrations.BaselineOptions{RewritesPending: true}))(w)
		w.mustUp()
		w.want(5, times100)
	})
}

func (w *world) loseLedger() {
	ledger := w.config.Stage.LedgerName("shop")
	for _, item := range testkit.Items(w, w.client, ledger) {
		testkit.Must(w.client.DeleteItem(w.Context(), &dynamodb.DeleteItemInput{TableName: &ledger, Key: design.Item{"pk": item["pk"], "sk": item["sk"]}}))(w)
	}
}
