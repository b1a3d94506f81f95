package cause_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/cause"
	"github.com/paytwice/paytwice/internal/report/historytest"
	"github.com/paytwice/paytwice/properties"
)

type builder = historytest.Builder

const firstID, secondID = "pay_0000001", "pay_0000002"

// addSuccess adds an attempt that takes effect and receives status 201.
func addSuccess(b *builder, operation int, key, id string) {
	attempt := b.StartAttempt(operation)
	b.AddCallWithEffect(b.Operations[operation].Baseline.Effects[0], key)
	b.FinishAttempt(attempt, 201, id)
}

// addFaultedPayment adds a payment that has a fault injected at its charge, and whose attempt receives status.
func addFaultedPayment(b *builder, key, fault string, status int) (paymentIndex int) {
	paymentIndex = b.AddPayment("k1")
	attempt := b.StartAttempt(paymentIndex)
	b.InjectFault(b.AddCallWithEffect(history.Charge, key), fault, "")
	b.FinishAttempt(attempt, status, "")
	return paymentIndex
}

// addFaultAtResend adds an attempt that receives status, after the first fault was injected into its resend of the key "a".
func addFaultAtResend(b *builder, paymentIndex, status int) {
	attempt := b.StartAttempt(paymentIndex)
	b.Faults[0].Activations = append(b.Faults[0].Activations, history.FaultActivation{Index: b.AddCall(history.Charge, "a")})
	b.FinishAttempt(attempt, status, "")
}

func TestRestartedBatchIsNotDiagnosedAsAnIgnoredKey(t *testing.T) {
	b := historytest.NewBuilder()
	paymentIndex := b.AddPayment("k1")
	b.Operations[paymentIndex].Baseline.PeriodCount = 2
	attempt := b.StartAttempt(paymentIndex)
	for _, key := range []string{"a", "b", "c", "d"} {
		b.AddCallWithEffect(history.Charge, key)
	}
	b.Effects[1].State = history.EffectFailed
	b.FinishAttempt(attempt, 201, firstID)
	diagnosis := cause.InferDiagnosis(b.History, properties.EvaluateHistory(b.History).Findings[0])
	require.NotNil(t, diagnosis)
	assert.Contains(t, diagnosis.Cause, "restarts the operation from its first call")
}

func addUncommittedInsert(b *builder) {
	messageIndex := b.AddMessage(history.Store, "INSERT INTO orders VALUES (?)")
	b.Messages[messageIndex].IsInTransaction = true
}

// addKeyReuse adds a payment, then a modified payment with the same key whose response has firstID.
func addKeyReuse(b *builder, modifyOperation func(*history.Operation)) {
	addSuccess(b, b.AddPayment("k1"), "", firstID)
	secondPaymentIndex := b.AddPayment("k1")
	b.Operations[secondPaymentIndex].PayloadDigest = "changed"
	modifyOperation(&b.Operations[secondPaymentIndex])
	b.FinishAttempt(b.StartAttempt(secondPaymentIndex), 201, firstID)
}

// addRace pauses pausedOperation at a message on the link of role while concurrentOperation runs.
func addRace(b *builder, pausedOperation, concurrentOperation int, role history.Role) {
	attempt := b.StartAttempt(pausedOperation)
	effect := b.Operations[pausedOperation].Baseline.Effects[0]
	pauseIndex := b.InjectFault(b.AddMessage(role, "the paused message"), "pause", "before")
	b.Instance = 1
	addSuccess(b, concurrentOperation, "", "other_00001")
	b.Instance = 0
	b.ReleaseFault(pauseIndex)
	b.AddCallWithEffect(effect, "")
	b.FinishAttempt(attempt, 201, "held_000001")
}

// The histories are derived from each defect's mechanism, not from the flawed service, whose own tests cover its lessons.
func TestInferDiagnosis(t *testing.T) {
	for _, testCase := range []struct {
		expectedLesson string
		buildHistory   func(b *builder)
	}{
		{"key-ignored", func(b *builder) {
			paymentIndex := b.AddPayment("k1")
			addSuccess(b, paymentIndex, "", firstID)
			addSuccess(b, paymentIndex, "", secondID)
		}},
		{"moving-fingerprint", func(b *builder) {
			paymentIndex := b.AddPayment("k1")
			addSuccess(b, paymentIndex, "", firstID)
			b.End += history.Time(2 * time.Second)
			addSuccess(b, paymentIndex, "", secondID)
		}},
		{"order-paid-twice", func(b *builder) {
			b.Settings.IsOncePerOrder = true
			addSuccess(b, b.AddPayment("k1"), "", firstID)
			addSuccess(b, b.AddPayment("k2"), "", secondID)
		}},
		{"payload-unchecked", func(b *builder) { addKeyReuse(b, func(o *history.Operation) { o.Amount++ }) }},
		{"partial-fingerprint", func(b *builder) { addKeyReuse(b, func(o *history.Operation) { o.ChangedField = "$.currency" }) }},
		{"path-unchecked", func(b *builder) { addKeyReuse(b, func(o *history.Operation) { o.Route = "POST /other" }) }},
		{"fresh-provider-key", func(b *builder) { addSuccess(b, addFaultedPayment(b, "a", "lose-reply", 502), "b", firstID) }},
		{"unavailable-as-refusal", func(b *builder) {
			addSuccess(b, addFaultedPayment(b, "a", "error-after", 502), "b", firstID)
			b.Messages[0].Status = 503
		}},
		{"unavailable-as-refusal", func(b *builder) {
			addSuccess(b, addFaultedPayment(b, "a", "error-after", 502), "a", firstID)
			b.Messages[0].Status, b.Messages[1].Link = 503, "backup"
		}},
		{"conflict-as-refusal", func(b *builder) { addFaultAtResend(b, addFaultedPayment(b, "a", "key-in-use", 500), 402) }},
		{"saved-error-new-key", func(b *builder) {
			paymentIndex := addFaultedPayment(b, "a", "saved-error", 500)
			addFaultAtResend(b, paymentIndex, 500)
			addSuccess(b, paymentIndex, "b", firstID)
		}},
		{"not-found-as-proof", func(b *builder) {
			paymentIndex := addFaultedPayment(b, "a", "lose-reply", 502)
			queryIndex := b.AddCall("", "")
			b.Messages[queryIndex].Name, b.Messages[queryIndex].Status = "GET /charges", 404
			addSuccess(b, paymentIndex, "b", firstID)
		}},
		{"sdk-generated-key", func(b *builder) {
			paymentIndex := addFaultedPayment(b, "a", "lose-reply", 502)
			b.AddCall(history.Charge, "a")
			addSuccess(b, paymentIndex, "b", firstID)
		}},
		{"released-on-error", func(b *builder) { addSuccess(b, addFaultedPayment(b, "", "error-after", 502), "", firstID) }},
		{"hangup-cancels", func(b *builder) { addSuccess(b, addFaultedPayment(b, "", "hang-up", 0), "", firstID) }},
		{"timeout-as-failure", func(b *builder) { addFaultedPayment(b, "", "timeout", 402) }},
		{"blind-failover", func(b *builder) {
			addSuccess(b, addFaultedPayment(b, "a", "timeout", 502), "a", firstID)
			b.Messages[1].Link = "backup"
		}},
		{"charge-in-transaction", func(b *builder) {
			attempt := b.StartAttempt(b.AddPayment("k1"))
			addUncommittedInsert(b)
			b.AddCallWithEffect(history.Charge, "")
			b.InjectFault(b.AddMessage(history.Store, "COMMIT"), "error-before", "40001")
			b.AddCallWithEffect(history.Charge, "")
			b.FinishAttempt(attempt, 201, firstID)
		}},
		{"charge-then-save", func(b *builder) {
			attempt := b.StartAttempt(b.AddPayment("k1"))
			b.AddCallWithEffect(history.Charge, "")
			b.InjectFault(b.AddMessage(history.Store, "SET balance:?"), "drop", "")
			b.AddCallWithEffect(history.Charge, "")
			b.FinishAttempt(attempt, 201, firstID)
		}},
		{"fail-open", func(b *builder) {
			paymentIndex := b.AddPayment("k1")
			addSuccess(b, paymentIndex, "", firstID)
			attempt := b.StartAttempt(paymentIndex)
			b.InjectFault(b.AddMessage(history.Store, "GET key:?"), "drop", "")
			b.AddCallWithEffect(history.Charge, "")
			b.FinishAttempt(attempt, 201, secondID)
		}},
		{"local-lock", func(b *builder) {
			paymentIndex := b.AddPayment("k1")
			addRace(b, paymentIndex, paymentIndex, history.Store)
		}},
		{"check-then-insert", func(b *builder) {
			paymentIndex := b.AddPayment("k1")
			addRace(b, paymentIndex, paymentIndex, history.Store)
			b.Attempts[1].Instance, b.Messages[1].Instance = 0, 0
		}},
		{"key-saved-last", func(b *builder) {
			paymentIndex := b.AddPayment("k1")
			addRace(b, paymentIndex, paymentIndex, history.Provider)
		}},
		{"refund-race", func(b *builder) {
			addSuccess(b, b.AddPayment("k1"), "", firstID)
			addRace(b, b.AddOperation(history.OperationRefund, history.Refund, "k2"), b.AddOperation(history.OperationRefund, history.Refund, "k3"), history.Store)
		}},
		{"pending-as-success", func(b *builder) {
			paymentIndex := b.AddPayment("k1")
			attempt := b.StartAttempt(paymentIndex)
			b.InjectFault(b.AddCall(history.Charge, ""), "drop", "")
			b.FinishAttempt(attempt, 502, "")
			b.FinishAttempt(b.StartAttempt(paymentIndex), 201, firstID)
		}},
		{"unknown-as-success", func(b *builder) {
			attempt := b.StartAttempt(b.AddPayment("k1"))
			b.InjectFault(b.AddCall(history.Charge, ""), "error-before", "429")
			b.FinishAttempt(attempt, 201, firstID)
		}},
		{"job-claim-lost", func(b *builder) {
			b.Settings.SettleTimeout = time.Second
			b.FinishAttempt(b.StartAttempt(b.AddPayment("k1")), 202, firstID)
			b.InjectFault(b.AddMessage(history.Store, "SELECT * FROM claim_job()"), "lose-reply", "")
		}},
		{"memory-queue", func(b *builder) {
			b.Settings.SettleTimeout = time.Second
			b.FinishAttempt(b.StartAttempt(b.AddPayment("k1")), 202, firstID)
			b.InjectFault(b.AddCall(history.Charge, ""), "kill", "before")
		}},

		// There is no diagnosis if several defects, or no known defect, would produce the history.
		{"", func(b *builder) { addSuccess(b, addFaultedPayment(b, "", "kill", 0), "", firstID) }},
		{"", func(b *builder) {
			attempt := b.StartAttempt(b.AddPayment("k1"))
			b.AddCallWithEffect(history.Charge, "")
			b.AddCallWithEffect(history.Charge, "")
			b.FinishAttempt(attempt, 201, firstID)
		}},
		{"", func(b *builder) {
			addSuccess(b, b.AddPayment("k1"), "", firstID)
			addSuccess(b, b.AddOperation(history.OperationRefund, history.Refund, "k2"), "", "refund_0001")
			addSuccess(b, b.AddOperation(history.OperationRefund, history.Refund, "k3"), "", "refund_0002")
		}},
	} {
		t.Run(testCase.expectedLesson, func(t *testing.T) {
			b := historytest.NewBuilder()
			testCase.buildHistory(b)
			findings := properties.EvaluateHistory(b.History).Findings
			require.NotEmpty(t, findings)
			diagnosis := cause.InferDiagnosis(b.History, findings[0])
			if testCase.expectedLesson == "" {
				assert.Nil(t, diagnosis)
			} else if assert.NotNil(t, diagnosis, findings[0]) {
				assert.Equal(t, testCase.expectedLesson, diagnosis.Lesson)
			}
		})
	}
}
