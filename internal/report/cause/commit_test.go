package cause_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/cause"
	"github.com/paytwice/paytwice/internal/report/historytest"
	"github.com/paytwice/paytwice/properties"
)

func TestALostCommitIsTheCauseOnlyIfItSucceededAndAFailureIsReported(t *testing.T) {
	for _, testCase := range []struct {
		commitResponse string
		status         int
		isDiagnosed    bool
	}{{"ok", 402, true}, {"ok", 503, false}, {"ERROR NoSuchTransaction", 402, false}} {
		b := historytest.NewBuilder()
		attemptIndex := b.StartAttempt(b.AddPayment("k1"))
		commitIndex := b.AddMessage(history.Store, "COMMIT after db.payments.insert()")
		b.Messages[commitIndex].Response = testCase.commitResponse
		b.InjectFault(commitIndex, "lose-reply", "reset persistent")
		b.FinishAttempt(attemptIndex, testCase.status, "")
		diagnosis := cause.InferDiagnosis(b.History, properties.Finding{Property: properties.BooksAgree, Rule: properties.RuleBalance, Orders: []int{0}, Attempts: []int{attemptIndex}})
		assert.Equal(t, testCase.isDiagnosed, diagnosis != nil && diagnosis.Cause == "A COMMIT with an unknown result is treated as failed.", testCase)
	}
}
