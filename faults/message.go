package faults

import (
	"context"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

const noAttempt = -1

// deliveryTimeout ends a delivery to which the receiver never responds.
const deliveryTimeout = 30 * time.Second

// trackedMessage observes one message of a plan, and runs the fault that claims it.
type trackedMessage struct {
	recorder *MessageRecorder
	link     *LinkDescriptor
	message  history.Message
	// attemptIndex is the index of the client attempt that sent this message, or noAttempt.
	attemptIndex int
	// recordNumber is the message's index in the recorder plus 1, or 0 until it is recorded.
	recordNumber int
	// isPoll marks a message that is recorded only if it finds work.
	isPoll            bool
	backgroundTraffic *BackgroundTraffic

	// outcomeRule has the trait ForcesOutcome, and rule is any other rule that claimed the message.
	outcomeRule, rule *Rule
	// claimNumber counts from 1 the messages that rule has claimed, up to this one.
	claimNumber int
	// pollRules can claim the message only if it finds work.
	pollRules []*Rule

	response *link.Response
	// senderStatus is the HTTP status that a fault returned to the sender.
	senderStatus int
	// isPredelivered means that the message was delivered for pollRules, before a rule claimed it.
	isPredelivered bool
	isLate         bool
	// isResponseLost is set, under the recorder's lock, when a toxic has closed the message's connection.
	isResponseLost bool
}

func (r *MessageRecorder) trackMessage(descriptor *LinkDescriptor, message history.Message, backgroundTraffic *BackgroundTraffic) link.MessageObserver {
	isPoll, isPeriodicWrite := backgroundTraffic.IsPoll(message.Name), backgroundTraffic.getMessage(message.Name).class == periodicWriteMessage
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.block != nil && r.block.instance == descriptor.Instance && !isPoll {
		return r.block
	}
	message.Step, message.Start = r.step, history.Now()
	m := &trackedMessage{recorder: r, link: descriptor, message: message, attemptIndex: noAttempt, isPoll: isPoll, backgroundTraffic: backgroundTraffic}
	for _, rule := range r.rules {
		switch {
		case !rule.matchesMessage(&message):
		case isPeriodicWrite && rule.Message == "" && !rule.IsPoll:
			// A heartbeat must not consume a fault that selects any statement of an operation.
		case rule.isAbbreviated && rule.Message != message.Name && rule.IsPoll != isPoll:
			// A poll and a statement of an operation may have the same verb and table.
		case rule.HasTrait(ForcesOutcome):
			if m.outcomeRule == nil && rule.claimMessage(&message, 1) {
				m.outcomeRule = rule
			}
		case rule.IsPoll:
			m.pollRules = append(m.pollRules, rule)
		case m.rule == nil && rule.claimMessage(&message, r.limits.MaxActivations):
			m.rule, m.claimNumber = rule, rule.activationCount
		}
	}
	m.adjustCounter(1)
	if !isPoll {
		m.recordMessageOnce()
		r.recordActivityLocked()
	}
	return m
}

func (m *trackedMessage) hasFault() bool { return m.rule != nil || m.outcomeRule != nil }

// adjustCounter adds delta to the recorder's counter for the message's category. The caller holds the lock.
// A statement with no fault is not counted, because it may block indefinitely, as a blocking queue read does.
func (m *trackedMessage) adjustCounter(delta int) {
	switch {
	case m.isLate:
		m.recorder.lateRequestCount += delta
	case m.hasFault():
		m.recorder.activeFaultCount += delta
	case m.message.Call != nil:
		m.recorder.openCallCount += delta
	}
}

// recordMessageOnce returns the index of the message in the recorder, or -1 past maxMessageCount. The caller holds the lock.
func (m *trackedMessage) recordMessageOnce() int {
	r := m.recorder
	if m.recordNumber == 0 && (len(r.messages) < maxMessageCount || m.hasFault()) {
		r.messages = append(r.messages, m.message)
		m.recordNumber = len(r.messages)
	}
	return m.recordNumber - 1
}

func (m *trackedMessage) GetScript() link.Script {
	if !m.hasFault() && m.pollRules == nil {
		return nil
	}
	return m.runScript
}

func (m *trackedMessage) runScript(exchange link.Exchange) {
	ctx := m.recorder.ctx
	if m.outcomeRule != nil {
		m.link.ForceOutcome(exchange, m.outcomeRule.formatOutcome())
	}
	if m.rule == nil && m.pollRules != nil {
		if !m.deliverRequest(ctx, exchange) {
			return
		}
		m.isPredelivered = true
		if !m.isIdleResult(m.response) {
			m.recorder.updateState(m.applyPollRules)
		}
	}
	if m.rule == nil {
		m.forwardMessage(ctx, exchange)
	} else {
		findKind(m.rule.Kind).injectIntoMessage(ctx, &injection{Rule: m.rule, trackedMessage: m}, exchange)
	}
}

func (m *trackedMessage) isIdleResult(response *link.Response) bool {
	return m.backgroundTraffic != nil && m.backgroundTraffic.classifyResult(m.message.Name, response)
}

func (m *trackedMessage) applyPollRules() {
	for _, rule := range m.pollRules {
		if rule.isArmed && m.rule == nil && rule.claimMessage(&m.message, m.recorder.limits.MaxActivations) {
			m.rule = rule
			m.adjustCounter(1)
		}
	}
}

// deliverRequest sends the request to the receiver, withholds the response, and reports whether the receiver responded.
func (m *trackedMessage) deliverRequest(ctx context.Context, exchange link.Exchange) bool {
	if m.isPredelivered {
		m.isPredelivered = false
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	response, err := exchange.DeliverRequest(ctx)
	if err != nil {
		// A blocking command, such as a queue read, must keep its connection when the plan ends.
		if ctx.Err() != nil && m.link.Role == history.Store {
			exchange.ForwardResponse()
		}
		return false
	}
	m.response = response
	if m.outcomeRule != nil {
		(&injection{Rule: m.outcomeRule, trackedMessage: m}).recordActivation()
	}
	return true
}

func (m *trackedMessage) forwardResponse(exchange link.Exchange) {
	select {
	case <-exchange.WatchSenderDisconnect():
	default:
		m.senderStatus = m.response.Status
	}
	exchange.ForwardResponse()
}

func (m *trackedMessage) forwardMessage(ctx context.Context, exchange link.Exchange) {
	if m.deliverRequest(ctx, exchange) {
		m.forwardResponse(exchange)
	}
}

func (m *trackedMessage) HandleResponse(response *link.Response) {
	completedMessage := m.completeMessage(response)
	r := m.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	m.adjustCounter(-1)
	if m.isPoll && !m.hasFault() && (response == nil || completedMessage.IsEmpty) {
		return
	}
	if m.attemptIndex == noAttempt && m.recordMessageOnce() >= 0 {
		completedMessage.End = history.Now()
		if m.isResponseLost {
			completedMessage.Status = 0
		}
		r.messages[m.recordNumber-1] = completedMessage
	}
	if completionSignal := r.completionSignalByRole[m.link.Role]; completionSignal != nil && !m.isLate {
		close(completionSignal)
		delete(r.completionSignalByRole, m.link.Role)
	}
	r.recordActivityLocked()
}

// completeMessage returns the message with the fields that depend on the receiver's response, which may be nil.
func (m *trackedMessage) completeMessage(response *link.Response) history.Message {
	message := m.message
	message.Status = m.senderStatus
	if response == nil {
		return message
	}
	message.Response, message.IsEmpty, message.IsReadOnly = response.Summary, m.isIdleResult(response), response.IsReadOnly
	message.IsInTransaction = response.IsInTransaction
	message.IsRedelivery, message.UnackedDelta = response.IsRedelivery, response.UnackedDelta
	if !m.hasFault() {
		message.Status = response.Status
	}
	if m.link.BuildExcerpt != nil {
		message.Response += " " + m.link.BuildExcerpt(response.Body)
	}
	if m.link.GetEffectID != nil {
		message.Effect = m.link.GetEffectID(response)
	}
	return message
}
