package timeline

import (
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// exchange is a request and its response, on any link.
type exchange struct {
	sourceLane, destinationLane, serviceLane Lane
	startTime, endTime                       history.Time
	requestExcerpt, responseExcerpt          string
	// requestText and responseText are the texts of the lines. responseText is empty for a success on the service's outbound
	// links.
	requestText, responseText string
	hasNoResponse, isOneWay   bool
	// note is the result of the request, which took effect at effectTime.
	note          string
	effectTime    history.Time
	changesLedger bool
	isEvidence    bool
	activations   []activation
	// requestReference selects the first line, and responseReference the last.
	requestReference, responseReference Reference
}

// activation is one activation of an injected fault.
type activation struct {
	history.InjectedFault
	history.FaultActivation
	// references selects the fault if this is its first activation.
	references []Reference
}

func newActivation(h *history.History, faultIndex, activationIndex int) activation {
	result := activation{InjectedFault: h.Faults[faultIndex], FaultActivation: h.Faults[faultIndex].Activations[activationIndex]}
	if activationIndex == 0 {
		result.references = []Reference{{FirstActivation, faultIndex}}
	}
	return result
}

func (b *builder) listActivations(isClientLink bool, index int) []activation {
	var activations []activation
	for faultIndex, fault := range b.history.Faults {
		for activationIndex, faultActivation := range fault.Activations {
			if faultActivation.Index == index && (fault.Role == history.Client) == isClientLink {
				activations = append(activations, newActivation(b.history, faultIndex, activationIndex))
			}
		}
	}
	return activations
}

func (b *builder) addExchange(e exchange) {
	lines := []Line{{Kind: Request, From: e.sourceLane, To: e.destinationLane, Text: e.requestText, IsEvidence: e.isEvidence, IsExchangeStart: true, timestamp: e.startTime}}
	lines[0].references = []Reference{e.requestReference}
	// deliveryIndex is the index of the line on which the request is delivered.
	deliveryIndex, hasResponseLine := 0, false
	for _, faultActivation := range e.activations {
		description := faults.DescribeActivation(faultActivation.InjectedFault, faultActivation.FaultActivation)
		if e.isOneWay && faults.HasTrait(faultActivation.InjectedFault, faults.LosesResponse) {
			description.Text = "it arrives, and the connection is lost"
		}
		line := e.buildFaultLine(faultActivation, description)
		// A message that was only paused still receives a response.
		hasResponseLine = hasResponseLine || !faults.HasTrait(faultActivation.InjectedFault, faults.CreatesRace) && (description.Position == faults.AtResponse || description.IsLost)
		isDeliveredLate := e.effectTime > faultActivation.ReleasedAt && faultActivation.ReleasedAt > faultActivation.At
		isKilledBeforeDelivery := faults.HasTrait(faultActivation.InjectedFault, faults.KillsProcess) && !faults.HasTrait(faultActivation.InjectedFault, faults.AfterDelivery)
		lines[0].IsLost = lines[0].IsLost || description.Position == faults.AtRequest && description.IsLost || isKilledBeforeDelivery || isDeliveredLate
		if description.Position == faults.AtRequest && !lines[0].IsFault {
			lines[0].IsFault, lines[0].Note, lines[0].references = true, line.Text, append(lines[0].references, line.references...)
		} else {
			lines = append(lines, line)
		}
		if description.ReleaseText != "" && faultActivation.ReleasedAt > faultActivation.At {
			line.references = nil
			line.IsFault, line.IsLost, line.Text, line.timestamp = false, false, description.ReleaseText, max(faultActivation.ReleasedAt, line.timestamp)
			if description.Position == faults.AtRequest {
				deliveryIndex = len(lines)
				line.Text = description.ReleaseText + ": " + e.requestText
			}
			lines = append(lines, line)
		}
		// A call that is paused during a disconnect or a freeze takes effect only afterwards.
		if deliveryIndex == 0 && isDeliveredLate {
			deliveryIndex = len(lines)
			lines = append(lines, Line{Kind: Request, From: e.sourceLane, To: e.destinationLane, Text: "arrives: " + e.requestText, timestamp: e.effectTime})
		}
	}
	if line := &lines[deliveryIndex]; e.note != "" && !line.IsFault && !line.IsLost {
		lines[0].IsEvidence = false
		line.Note, line.ChangesLedger, line.IsEvidence = e.note, e.changesLedger, e.isEvidence
	}
	if e.responseText != "" && !hasResponseLine {
		responseTime := max(e.endTime, e.startTime)
		if !e.hasNoResponse {
			responseTime = max(responseTime, lines[len(lines)-1].timestamp)
		}
		lines = append(lines, Line{Kind: Response, From: e.destinationLane, To: e.sourceLane, Text: e.responseText, IsLost: e.hasNoResponse, timestamp: responseTime})
	}
	lastLine := &lines[len(lines)-1]
	lastLine.references = append(lastLine.references, e.responseReference)
	for _, line := range lines {
		line.RequestExcerpt, line.ResponseExcerpt = e.requestExcerpt, e.responseExcerpt
		b.addLine(line)
	}
}

func (e exchange) buildFaultLine(faultActivation activation, description faults.Description) Line {
	line := Line{Kind: Event, From: e.destinationLane, IsFault: true, Text: "FAULT: " + description.Text, IsLost: description.IsLost, timestamp: max(faultActivation.At, e.startTime)}
	line.references = faultActivation.references
	switch description.Position {
	case faults.AtRequest:
		line.Kind, line.From, line.To = Request, e.sourceLane, e.destinationLane
	case faults.AtResponse:
		line.Kind, line.From, line.To = Response, e.destinationLane, e.sourceLane
		line.timestamp = max(line.timestamp, e.effectTime)
	case faults.AtService:
		line.From = e.serviceLane
	case faults.AtClient:
		line.From = clientLane
	}
	return line
}
