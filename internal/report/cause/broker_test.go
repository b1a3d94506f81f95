package cause_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/cause"
	"github.com/paytwice/paytwice/internal/report/historytest"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/properties"
)

func addBrokerMessage(b *builder, name string, details history.BrokerDetails) (messageIndex int) {
	messageIndex = b.AddMessage(history.Store, name)
	b.Messages[messageIndex].BrokerDetails = details
	return messageIndex
}

// buildDeliveredPayment returns a payment that was published and has been delivered.
func buildDeliveredPayment() *builder {
	b := historytest.NewBuilder()
	paymentIndex := b.AddPayment("k1")
	b.Operations[paymentIndex].Baseline.IsAsync, b.Operations[paymentIndex].Baseline.IsPublished = true, true
	b.FinishAttempt(b.StartAttempt(paymentIndex), 202, "")
	addBrokerMessage(b, "basic.deliver jobs", history.BrokerDetails{IsOneWay: true, IsDelivery: true, UnackedDelta: 1})
	return b
}

func TestEarlyAckIsDiagnosed(t *testing.T) {
	b := buildDeliveredPayment()
	b.InjectFault(addBrokerMessage(b, "basic.ack jobs", history.BrokerDetails{IsOneWay: true, UnackedDelta: -1}), "kill", "after")
	diagnosis := cause.InferDiagnosis(b.History, properties.EvaluateHistory(b.History).Findings[0])
	require.NotNil(t, diagnosis)
	assert.Contains(t, diagnosis.Cause, "acknowledges its message before the work is complete")
}

func TestChargeAfterRedeliveryIsDiagnosed(t *testing.T) {
	b := buildDeliveredPayment()
	b.AddCallWithEffect(history.Charge, "a")
	b.InjectFault(addBrokerMessage(b, "basic.ack jobs", history.BrokerDetails{IsOneWay: true}), "drop", "")
	addBrokerMessage(b, "basic.deliver jobs", history.BrokerDetails{IsOneWay: true, IsDelivery: true, IsRedelivery: true})
	b.AddCallWithEffect(history.Charge, "b")
	diagnosis, lines := cause.InferWithTimeline(b.History, properties.EvaluateHistory(b.History).Findings[0])
	require.NotNil(t, diagnosis)
	assert.Contains(t, diagnosis.Cause, "delivers again")
	assert.True(t, slices.ContainsFunc(lines, func(line timeline.Line) bool {
		return line.Text == "basic.deliver jobs, redelivered" && line.From.Role == history.Store
	}))
	assert.Equal(t, "confirmed", lines[1].Text)
}
