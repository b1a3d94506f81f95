package timeline

import (
	"cmp"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

func (a activation) stopsProcess() bool {
	return faults.DescribeFault(a.InjectedFault).Position == faults.AtService
}

func (b *builder) addLinkFaults() {
	for faultIndex, fault := range b.history.Faults {
		for activationIndex, faultActivation := range fault.Activations {
			if faultActivation.Index >= 0 {
				continue
			}
			description := faults.DescribeFault(fault)
			if description.IsLost {
				// This line marks the start of the fault. Each lost message has a separate line.
				description.Text = "from now on, " + description.Text
			}
			line := Line{Kind: Event, From: b.getFaultLane(fault), IsFault: true, Text: "FAULT: " + description.Text, timestamp: faultActivation.At}
			line.references = newActivation(b.history, faultIndex, activationIndex).references
			if description.Position == faults.AtService {
				line.From = b.getServiceLane(0)
			}
			b.addLine(line)
			if description.ReleaseText != "" && faultActivation.ReleasedAt > faultActivation.At {
				b.addLine(Line{Kind: Event, From: line.From, Text: description.ReleaseText, timestamp: faultActivation.ReleasedAt})
			}
		}
	}
}

func (b *builder) getFaultLane(fault history.InjectedFault) Lane {
	if i := slices.IndexFunc(b.history.Messages, func(m history.Message) bool { return m.Role == fault.Role }); i >= 0 {
		return b.getPeerLane(fault.Role, cmp.Or(fault.LinkName, b.history.Messages[i].Link))
	}
	return b.getPeerLane(cmp.Or(fault.Role, history.Client), "")
}
