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

// addWebhook adds an acknowledged event about the effect at effectIndex.
func addWebhook(b *builder, effectIndex int, eventType string) {
	m := &b.Messages[b.AddMessage(history.Webhook, "POST /events")]
	m.Status, m.Request, m.Call = 200, eventType, &history.Call{Parent: b.Effects[effectIndex].ID, EventType: eventType}
}

func addLookupWithCapturedAmount(b *builder, amount int64) {
	b.AddLookup(history.RecordDone)
	b.Lookups[len(b.Lookups)-1].Records[0].CapturedAmount = &amount
}

// addLostResponseWithEvent adds a payment that stays pending, whose event arrives before or after the resend that returns its result.
func addLostResponseWithEvent(b *builder, isEventEarly bool) {
	b.Settings.SettleTimeout = time.Second
	attempt := b.StartAttempt(b.AddPayment("k1"))
	b.InjectFault(b.AddCallWithEffect(history.Charge, "a"), "lose-reply", "")
	b.Messages[0].Status = 0
	if isEventEarly {
		addWebhook(b, 0, "succeeded")
	}
	b.AddCall(history.Charge, "a")
	if !isEventEarly {
		addWebhook(b, 0, "succeeded")
	}
	b.FinishAttempt(attempt, 202, firstID)
	b.AddLookup(history.RecordPending)
}

func TestACauseIsInferredOnlyWithItsEvidence(t *testing.T) {
	for _, testCase := range []struct {
		name string
		// expectedEvidence is empty if there must be no diagnosis.
		expectedEvidence string
		buildHistory     func(b *builder)
	}{
		{"a refusal after a hidden outcome", "The fault of line 3 hid the call's outcome, no later call revealed it, and line 4 reports a failure.",
			func(b *builder) { addFaultedPayment(b, "", "timeout", 402) }},
		{"a refusal that the provider gave to a later call", "", func(b *builder) {
			attempt := b.StartAttempt(addFaultedPayment(b, "a", "lose-reply", 502))
			b.Messages[b.AddCall(history.Charge, "b")].Status = 422
			b.FinishAttempt(attempt, 402, "")
		}},
		{"a retry with the first id and a new call", "The calls of lines 2 and 5 were sent for two attempts that got the same id, with no fault between them.", func(b *builder) {
			paymentIndex := b.AddPayment("k1")
			addSuccess(b, paymentIndex, "a", firstID)
			addSuccess(b, paymentIndex, "b", firstID)
		}},
		{"a lost connection in an open transaction", "The transaction of line 2 was open during the call of line 3, and ended without a commit (line 4).", func(b *builder) {
			paymentIndex := b.AddPayment("k1")
			attempt := b.StartAttempt(paymentIndex)
			addUncommittedInsert(b)
			b.AddCallWithEffect(history.Charge, "a")
			b.InjectFault(b.AddMessage(history.Store, "UPDATE orders SET status = ?"), "drop", "")
			b.FinishAttempt(attempt, 503, "")
			addSuccess(b, paymentIndex, "b", firstID)
		}},
		{"two workers", "Two instances sent the calls of lines 3 and 4 in the background, and no message had failed.", func(b *builder) {
			b.FinishAttempt(b.StartAttempt(b.AddPayment("k1")), 202, firstID)
			b.Operations[0].Baseline.IsAsync = true
			b.AddCallWithEffect(history.Charge, "")
			b.Instance = 1
			b.AddCallWithEffect(history.Charge, "")
		}},
		{"two workers after a pause that has ended", "Two instances sent the calls of lines 7 and 8 in the background, and no message had failed.", func(b *builder) {
			paymentIndex := b.AddPayment("k1")
			b.Operations[paymentIndex].Baseline.IsAsync = true
			attempt := b.StartAttempt(paymentIndex)
			pauseIndex := b.InjectFault(b.AddMessage(history.Store, "INSERT INTO jobs VALUES (?)"), "pause", "before")
			b.FinishAttempt(b.StartAttempt(paymentIndex), 202, firstID)
			b.ReleaseFault(pauseIndex)
			b.FinishAttempt(attempt, 202, firstID)
			b.AddCallWithEffect(history.Charge, "")
			b.Instance = 1
			b.AddCallWithEffect(history.Charge, "")
		}},
		{"an excess by a refund that follows the concurrent ones", "", func(b *builder) {
			addSuccess(b, b.AddPayment("k1"), "", firstID)
			addRefund := func(key string) int { return b.AddOperation(history.OperationRefund, history.Refund, key) }
			addRace(b, addRefund("k2"), addRefund("k3"), history.Store)
			addSuccess(b, addRefund("k4"), "", secondID)
			for i := 1; i < len(b.Operations); i++ {
				b.Operations[i].Amount, b.Effects[i].Amount = 700, 700
			}
		}},
		{"a capture of the whole amount", "The call of line 5 has the payment's amount, and not that of line 4.", func(b *builder) {
			addSuccess(b, b.AddOperation(history.OperationAuthorize, history.Hold, "k1"), "", firstID)
			captureIndex := b.AddOperation(history.OperationCapture, history.Capture, "k2")
			b.Operations[captureIndex].Amount, b.Operations[captureIndex].ParentAmount = 1200, 2000
			addSuccess(b, captureIndex, "", secondID)
		}},
		{"an event before the result", "The last event (line 4) was acknowledged before the call returned its result (line 5), and the record stayed open (line 7).",
			func(b *builder) { addLostResponseWithEvent(b, true) }},
		{"an event after the result", "", func(b *builder) { addLostResponseWithEvent(b, false) }},
		{"an excess after an event", "The call of line 2 and the event of line 4 report one effect, and nothing else repeats it.", func(b *builder) {
			addSuccess(b, b.AddPayment("k1"), "", firstID)
			addWebhook(b, 0, "succeeded")
			addLookupWithCapturedAmount(b, 4000)
		}},
		{"an excess after an event and a retry", "", func(b *builder) {
			paymentIndex := b.AddPayment("k1")
			addSuccess(b, paymentIndex, "", firstID)
			addWebhook(b, 0, "succeeded")
			b.FinishAttempt(b.StartAttempt(paymentIndex), 201, firstID)
			addLookupWithCapturedAmount(b, 4000)
		}},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			b := historytest.NewBuilder()
			testCase.buildHistory(b)
			findings := properties.EvaluateHistory(b.History).Findings
			require.NotEmpty(t, findings)
			diagnosis := cause.InferDiagnosis(b.History, findings[0])
			if testCase.expectedEvidence == "" {
				assert.Nil(t, diagnosis)
			} else if assert.NotNil(t, diagnosis, findings[0]) {
				assert.Equal(t, testCase.expectedEvidence, diagnosis.Evidence)
			}
		})
	}
}
