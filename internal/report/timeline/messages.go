package timeline

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/properties"
)

func (b *builder) addMessages() {
	isNearFault, peerIndexes := b.selectStoreMessages(), b.listRelevantMessages(history.Peer)
	for i, m := range b.history.Messages {
		messageExchange := exchange{
			sourceLane: b.getServiceLane(m.Instance), destinationLane: b.getPeerLane(m.Role, m.Link), serviceLane: b.getServiceLane(m.Instance),
			startTime: m.Start, endTime: m.End, requestExcerpt: formatMessageRequest(m), responseExcerpt: m.Response,
			requestReference: Reference{MessageRequest, i}, responseReference: Reference{MessageResponse, i},
			requestText: m.Name,
			isEvidence:  slices.Contains(b.finding.Messages, i),
			activations: b.listActivations(false, i),
		}
		if m.Status >= 300 {
			messageExchange.responseText = strconv.Itoa(m.Status)
		}
		isCited := b.isAnyCited(messageExchange.requestReference, messageExchange.responseReference)
		switch {
		case m.Role == history.Store:
			if !isNearFault[i] && !isCited {
				continue
			}
			messageExchange.requestText = AbbreviateStatement(m.Name)
			if m.IsEmpty && len(messageExchange.activations) == 0 {
				messageExchange.note = "no rows"
				if m.Response == "nil" {
					messageExchange.note = m.Response
				}
			}
			messageExchange.setBrokerDetails(m)
		case m.Role == history.Peer:
			if !isCited && len(messageExchange.activations) == 0 && !slices.Contains(peerIndexes, i) {
				continue
			}
			messageExchange.note = statusPrefixPattern.FindString(m.Response)
		case !isCited && !b.includesOrder(m.Order) && !slices.ContainsFunc(messageExchange.activations, activation.stopsProcess):
			continue
		case !isCited && m.Order == history.Unattributed && len(messageExchange.activations) == 0 && m.Effect == "":
			// Omit background traffic, such as reconciliation queries.
			continue
		case m.Role == history.Browser:
			messageExchange.sourceLane, messageExchange.destinationLane, messageExchange.requestText = b.getPeerLane(history.Customer, string(history.Customer)), messageExchange.sourceLane, EscapeText(m.Name)
		case m.Role == history.Customer:
			b.setCallDetails(&messageExchange, m)
			messageExchange.sourceLane, messageExchange.destinationLane = messageExchange.destinationLane, b.getPeerLane(history.Provider, string(history.Provider))
		case m.Role == history.Webhook:
			if !isCited && len(messageExchange.activations) == 0 && b.isLedgerSufficient() && !b.isConcurrentEvent(m) {
				continue
			}
			messageExchange.sourceLane, messageExchange.destinationLane, messageExchange.requestText = messageExchange.destinationLane, messageExchange.sourceLane, b.describeWebhook(i)
		default:
			b.setCallDetails(&messageExchange, m)
		}
		b.addExchange(messageExchange)
	}
}

// formatMessageRequest returns the method and path or the statement of m, followed by its key and its body.
func formatMessageRequest(m history.Message) string {
	text := cmp.Or(m.RequestLine, m.Name)
	if m.Call != nil && m.Call.Key != "" {
		text += "\nkey: " + m.Call.Key
	}
	return strings.TrimSpace(text + "\n" + m.Request)
}

// statusPrefixPattern matches the receiver's status in Message.Response, if it is a success.
var statusPrefixPattern = regexp.MustCompile(`^2\d\d`)

var statusFieldPattern = regexp.MustCompile(`"status": ?"(\w{1,30})"`)

// originTexts precede the effect in the description of an extra event.
var originTexts = map[history.EventOrigin]string{
	history.ForgedEvent: "BAD SIGNATURE, about the", history.UnsignedEvent: "NO SIGNATURE, about the", history.ForeignEvent: "about ANOTHER",
}

// isConcurrentEvent reports whether webhook is an extra event, or arrived while a fault held a message.
func (b *builder) isConcurrentEvent(webhook history.Message) bool {
	return webhook.Call != nil && webhook.Call.Origin != "" || slices.ContainsFunc(b.history.Faults, func(fault history.InjectedFault) bool {
		return slices.ContainsFunc(fault.Activations, func(a history.FaultActivation) bool { return a.At < webhook.Start && webhook.Start < a.ReleasedAt })
	})
}

// describeWebhook describes the webhook at index by its effect and, if present, its type or the status field of its excerpt.
func (b *builder) describeWebhook(index int) string {
	m := b.history.Messages[index]
	text := m.Name
	if i := slices.IndexFunc(b.history.Effects, func(e history.Effect) bool { return m.Call != nil && e.ID == m.Call.Parent }); i >= 0 {
		call := b.history.Effects[i].Call
		if m.Call.Origin == history.ForeignEvent {
			call.Key = "" // the service never sent that object's call
		}
		text = "about the " + b.describeCall(call, m.Order)
	}
	if m.Call != nil && m.Call.EventType != "" {
		text += ": " + m.Call.EventType
	} else if statusMatch := statusFieldPattern.FindStringSubmatch(m.Request); statusMatch != nil {
		text += ": " + statusMatch[1]
	}
	if m.Call != nil && m.Call.Origin != "" {
		return originTexts[m.Call.Origin] + strings.TrimPrefix(text, "about the")
	}
	if m.Request != "" && slices.ContainsFunc(b.history.Messages[:index], func(earlierMessage history.Message) bool { return earlierMessage.Request == m.Request }) {
		text += ", again"
	}
	return text
}

// isLedgerSufficient reports whether the finding is a duplicate effect that the provider calls show without the webhooks.
func (b *builder) isLedgerSufficient() bool {
	isDuplicate := b.finding.Property == properties.NoDoubleCapture || b.finding.Property == properties.NoDoubleEffect
	return isDuplicate && len(b.finding.Effects) > 1 && !slices.ContainsFunc(b.history.Faults, func(fault history.InjectedFault) bool { return fault.Role == history.Webhook })
}

func (b *builder) setCallDetails(callExchange *exchange, m history.Message) {
	if m.Call == nil || m.Call.Kind == "" {
		return
	}
	callExchange.requestText = b.describeCall(*m.Call, m.Order)
	if i := slices.IndexFunc(b.history.Effects, func(e history.Effect) bool { return e.ID == m.Effect }); i >= 0 {
		e := b.history.Effects[i]
		callExchange.note, callExchange.changesLedger = describeInitialState(e)
		if e.IsPartiallyApproved() {
			callExchange.note += ": " + b.formatAmount(e.ApprovedAmount, e.Currency, e.Order)
		}
		callExchange.effectTime = e.At
		callExchange.isEvidence = callExchange.isEvidence || slices.Contains(b.finding.Effects, i)
	} else if m.Call.Key != "" && m.Status/100 == 2 {
		callExchange.note = "replayed"
	}
}

func (b *builder) describeCall(call history.Call, order int) string {
	return b.formatCall(call, b.formatAmount(call.Amount, call.Currency, order))
}

// formatAmount omits the currency, unless the order's requests and provider calls have different currencies.
func (b *builder) formatAmount(amount int64, currency string, order int) string {
	text := formatCallAmount(b.history, history.Call{Amount: amount, Currency: currency}, order)
	isOtherCurrency := func(otherCurrency string, otherOrder int) bool {
		return otherOrder == order && order != history.Unattributed && !money.AreCurrenciesCompatible(otherCurrency, b.history.Orders[order].Currency)
	}
	if slices.ContainsFunc(b.history.Effects, func(e history.Effect) bool { return isOtherCurrency(e.Currency, e.Order) }) ||
		slices.ContainsFunc(b.history.Operations, func(o history.Operation) bool { return isOtherCurrency(o.Currency, o.Order) }) {
		return text
	}
	return trimCurrency(text)
}

// formatCall formats a provider call: "charge 20.00, key p1".
func (aliases *Aliases) formatCall(call history.Call, formattedAmount string) string {
	text := string(call.Kind)
	if call.Amount != 0 {
		text += " " + formattedAmount
	}
	if call.Key != "" {
		text += ", key " + aliases.getKeyAlias(call.Key)
	}
	return text
}

// describeInitialState describes the state of e when it was created.
func describeInitialState(e history.Effect) (note string, changesLedger bool) {
	if e.State == history.EffectPending || e.SettledAt > e.At {
		return "pending", false
	}
	return describeSettledState(e)
}

func describeSettledState(e history.Effect) (note string, changesLedger bool) {
	switch {
	case e.State == history.EffectFailed && !e.HasFailedLate():
		return "declined", false
	case e.Kind == history.Hold:
		return "money held", true
	case e.Kind == history.Void:
		return "hold released", true
	case e.Kind == history.Reverse:
		return "reversed", true
	case e.Kind == history.Post:
		return "posted", true
	default:
		return "money moved", true
	}
}

// addLedgerEvents adds the effects that no recorded call created, and the settlement of pending effects.
func (b *builder) addLedgerEvents() {
	for i, e := range b.history.Effects {
		if !b.includesOrder(e.Order) {
			continue
		}
		lane := b.getPeerLane(history.Provider, e.Provider)
		if e.Kind == history.Post && !e.IsProviderPosting {
			lane = b.getPeerLane(history.Registry, e.Provider)
		}
		line := Line{Kind: Event, From: lane, Text: b.describeCall(e.Call, e.Order), IsEvidence: slices.Contains(b.finding.Effects, i), timestamp: e.At}
		if !slices.ContainsFunc(b.history.Messages, func(m history.Message) bool { return m.Effect == e.ID }) {
			line.Note, line.ChangesLedger = describeInitialState(e)
			b.addLine(line)
		}
		if e.State != history.EffectPending && e.SettledAt > e.At {
			line.Text, line.timestamp = "the pending "+string(e.Kind)+" settles", e.SettledAt
			line.Note, line.ChangesLedger = describeSettledState(e)
			b.addLine(line)
		}
		if e.LateOutcomeAt != 0 {
			line.Text, line.timestamp = "the "+string(e.Kind)+" fails after its success", e.LateOutcomeAt
			if e.IsDisputed() {
				line.Text = "the customer disputes the " + string(e.Kind)
			}
			line.Note, line.ChangesLedger, line.references = "money moved back", true, []Reference{{LateOutcome, i}}
			b.addLine(line)
		}
	}
}
