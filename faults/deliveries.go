package faults

import (
	"slices"

	"github.com/paytwice/paytwice/history"
)

// DeliveryState describes the messages that brokers have delivered during a plan.
type DeliveryState struct {
	HasDeliveries bool
	// UnackedCount counts those that a consumer is processing, or that a broker will deliver again.
	UnackedCount int
	// AwaitsRedelivery means that a fault has closed the connection of a delivery, and that no redelivery has followed.
	AwaitsRedelivery bool
}

// GetDeliveryState returns the recorder's current DeliveryState.
func (r *MessageRecorder) GetDeliveryState() (state DeliveryState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, message := range r.messages {
		state.HasDeliveries = state.HasDeliveries || message.IsDelivery || message.UnackedDelta > 0
		// The ack of an earlier plan's delivery must not cancel a later delivery of this plan.
		state.UnackedCount = max(0, state.UnackedCount+message.UnackedDelta)
	}
	for _, fault := range r.faults {
		if fault.Role != history.Store || !HasTrait(fault, FailsRequest) || len(fault.Activations) == 0 || fault.Activations[0].Index < 0 {
			continue
		}
		messages := r.messages[fault.Activations[0].Index:]
		isRedelivered := slices.ContainsFunc(messages[1:], func(m history.Message) bool { return m.IsRedelivery })
		state.AwaitsRedelivery = state.AwaitsRedelivery || messages[0].IsDelivery && !isRedelivered
	}
	return state
}
