package faults

import (
	"context"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// Kill sends SIGKILL to the instance at the message. It is activated once that instance's connections have closed.
const Kill Kind = "kill"

var killKind = FaultKind{
	name:   Kill,
	roles:  allRoles,
	traits: KillsProcess | HidesOutcome | RestartsWork,
	variants: []variant{
		{name: Before, description: Description{Position: AtService, Text: "killed before delivery"}},
		{name: After, traits: AfterDelivery | StartsPair, description: Description{Position: AtService, Text: "killed after delivery"}},
	},
	injectIntoMessage: injectKill,
	cases: []Case{
		{roles: inboundRoles, Variant: After, Rank: 4},
		{roles: calleeRoles, Variant: After, Rank: 2, IsQuick: true, IsEssential: true},
		{roles: calleeRoles, Variant: Before, Rank: 2, IsQuick: true},
		{roles: storeRole, Variant: After, Rank: 4},
		{roles: storeRole, Variant: Before, Rank: 5},
		{usage: InRecovery, roles: allRoles, Variant: After},
	},
}

func injectKill(ctx context.Context, in *injection, exchange link.Exchange) {
	if in.message.IsOneWay {
		// The instance doesn't wait for this message, so its next messages would race with the kill.
		defer in.recorder.BlockInstance(in.link.Instance)()
	}
	if in.isAfterDelivery && !in.deliverRequest(ctx, exchange) {
		return
	}
	killedAt := history.Now()
	if !in.controller.KillInstance(ctx, in.link.Instance, exchange.WatchSenderDisconnect()) {
		return
	}
	in.recordActivationAt(killedAt)
	// A response that the service has already written still reaches its recipient.
	if in.isAfterDelivery && slices.Contains(inboundRoles, in.link.Role) {
		in.forwardResponse(exchange)
	}
}
