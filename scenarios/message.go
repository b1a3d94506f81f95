package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// maxOccurrences bounds the number of messages with one name in a step that are fault points, since a loop may send hundreds.
const maxOccurrences = 8

// MessageRef identifies one message of a flow.
type MessageRef struct {
	Role history.Role
	// LinkName is set only if the flow sends this message on several links of the role.
	// Otherwise faults select the role, because a service may balance its calls among providers.
	LinkName string
	Name     string
	// Occurrence counts from 1 on the selected links.
	Occurrence int
	// Effect is the effect that a provider call requests, or empty for a status query.
	Effect history.EffectKind
	// IsIntermittent means that some fault-free run of the flow lacks the message, and IsRare that at least half of them do.
	IsIntermittent, IsRare bool

	// receiver is the provider or store that received the message in the first fault-free run.
	receiver string
	// features are those of a provider call.
	features history.CallFeature
	// roleOccurrence counts from 1 on all links of the role.
	roleOccurrence int
	isPoll         bool
	// isWrite means that the message isn't read-only, and returned or changed data.
	isWrite bool
	// isReadOnly and isInTransaction are those of history.Message.
	isReadOnly, isInTransaction bool
	// isRetriedByDriver means that the store's driver hides a single failure from the service.
	isRetriedByDriver bool
	// isOneWay and isDelivery are those of history.BrokerDetails.
	isOneWay, isDelivery bool
	segmentPosition
	// isBeforeResponse means that the client is still waiting for its response.
	isBeforeResponse bool
	// isInherited marks a message that precedes the call with a forced outcome, so the default flow has it too.
	isInherited bool
	eventRelation
	// followsLateOutcome means that an effect had failed late or been disputed when the message started.
	followsLateOutcome bool
}

func (m MessageRef) String() string {
	if m.Role == history.Client {
		return "the client's request"
	}
	if m.Occurrence > 1 {
		return fmt.Sprintf("%s (%d)", m.getKey(), m.Occurrence)
	}
	return m.getKey().String()
}

// mayMoveMoney reports whether the message is a provider call with an effect, or a write to another of the user's services.
func (m MessageRef) mayMoveMoney() bool { return m.Effect != "" || m.Role == history.Peer && m.isWrite }

// messageKey is equal for all occurrences of a message.
type messageKey struct {
	link faults.LinkID
	name string
}

func (k messageKey) String() string { return k.link.String() + " " + k.name }

func (m MessageRef) getKey() messageKey {
	return messageKey{faults.LinkID{Role: m.Role, Name: m.LinkName}, m.Name}
}

func (m MessageRef) getRoleKey() messageKey { return messageKey{faults.LinkID{Role: m.Role}, m.Name} }

// buildFault returns a fault at this message, or on its link if the fault covers a whole link.
func (m MessageRef) buildFault(faultCase faults.Case) Fault {
	fault := faults.Fault{
		Kind: faultCase.Kind, Variant: faultCase.Variant, Link: m.Role, LinkName: m.LinkName, IsPersistent: faultCase.IsPersistent, StepCount: faultCase.StepCount,
	}
	if !fault.HasTrait(faults.CoversLink) {
		fault.Message, fault.IsPoll = m.Name, m.isPoll
		if m.Occurrence > 1 {
			fault.Occurrence = m.Occurrence
		}
	}
	return Fault{Fault: fault}
}

// canInjectFault reports whether a fault that was built for a message is enabled and can take effect at that message.
func (s *ServiceProfile) canInjectFault(fault Fault, message MessageRef) bool {
	if fault.IsPersistent && message.Role == history.Store && !message.isRetriedByDriver {
		return false
	}
	return s.allowsFault(fault) && fault.CheckFields() == nil && fault.SupportsFeatures(message.features) &&
		(!message.isOneWay || !fault.HasTrait(responseTraits)) &&
		(message.isBeforeResponse || !fault.HasTrait(faults.DisconnectsClient))
}

// buildFaults returns a fault for each of cases that can be injected at message.
func (s *ServiceProfile) buildFaults(cases []faults.Case, message MessageRef) (injectableFaults []Fault) {
	for _, faultCase := range cases {
		if fault := message.buildFault(faultCase); s.canInjectFault(fault, message) {
			injectableFaults = append(injectableFaults, fault)
		}
	}
	return injectableFaults
}

// listStepMessages returns the messages of one step of a history in start order, not yet numbered.
func listStepMessages(h *history.History, step int, isPoll func(name string) bool) (refs []MessageRef) {
	var respondedAt history.Time
	if index := slices.IndexFunc(h.Attempts, func(attempt history.Attempt) bool { return attempt.Step == step }); index >= 0 && !h.IsPublished(h.Attempts[index]) {
		respondedAt = h.Attempts[index].End
	}
	// A poll is recorded only once its result is known, so h.Messages is not in start order.
	for _, message := range slices.SortedStableFunc(slices.Values(h.Messages), func(a, b history.Message) int { return cmp.Compare(a.Start, b.Start) }) {
		ref := MessageRef{
			Role: message.Role, Name: message.Name, receiver: message.Link,
			isPoll:           message.Role == history.Store && isPoll(message.Name),
			isWrite:          !message.IsEmpty && !message.IsReadOnly,
			isReadOnly:       message.IsReadOnly,
			isInTransaction:  message.IsInTransaction,
			isBeforeResponse: message.End != 0 && message.End < respondedAt,
		}
		ref.isRetriedByDriver = message.RetryKey != ""
		ref.isOneWay, ref.isDelivery = message.IsOneWay, message.IsDelivery
		ref.eventRelation = getEventRelation(h, message)
		if message.Call != nil && message.Role != history.Webhook {
			ref.Effect, ref.features = message.Call.Kind, message.Call.Features
		}
		ref.followsLateOutcome = followsLateOutcome(h, message)
		// A transaction is rolled back whether or not a fault is injected into its ROLLBACK, unless it has been prepared.
		isRollback := strings.HasPrefix(message.Name, "ROLLBACK") && !strings.HasPrefix(message.Name, "ROLLBACK PREPARED")
		if message.Step == step && message.Role != history.Browser && (!ref.isPoll || !message.IsEmpty) && !isRollback {
			refs = append(refs, ref)
		}
	}
	return refs
}

// numberMessages sets the occurrences, separately on each link for the role keys in isPerLink,
// and omits the messages past maxOccurrences.
func numberMessages(refs []MessageRef, isPerLink map[messageKey]bool) (numberedRefs []MessageRef) {
	occurrenceCounts := map[messageKey]int{}
	for _, ref := range refs {
		occurrenceCounts[ref.getRoleKey()]++
		if isPerLink[ref.getRoleKey()] {
			ref.LinkName = ref.receiver
			occurrenceCounts[ref.getKey()]++
		}
		if ref.Occurrence, ref.roleOccurrence = occurrenceCounts[ref.getKey()], occurrenceCounts[ref.getRoleKey()]; ref.Occurrence <= maxOccurrences {
			numberedRefs = append(numberedRefs, ref)
		}
	}
	return numberedRefs
}

// findMultiLinkMessages returns the role keys of the messages that cross several links, with the same count per link in every run.
func findMultiLinkMessages(runs [][]MessageRef) map[messageKey]bool {
	receivers := map[messageKey][][]string{}
	for i, refs := range runs {
		for _, ref := range refs {
			if receivers[ref.getRoleKey()] == nil {
				receivers[ref.getRoleKey()] = make([][]string, len(runs))
			}
			receivers[ref.getRoleKey()][i] = append(receivers[ref.getRoleKey()][i], ref.receiver)
		}
	}
	isMultiLink := map[messageKey]bool{}
	for key, namesByRun := range receivers {
		firstRunNames := slices.Sorted(slices.Values(namesByRun[0]))
		isMultiLink[key] = len(firstRunNames) > 1 && firstRunNames[0] != firstRunNames[len(firstRunNames)-1] &&
			!slices.ContainsFunc(namesByRun, func(names []string) bool { return !slices.Equal(firstRunNames, slices.Sorted(slices.Values(names))) })
	}
	return isMultiLink
}

// findSlowPolls returns the statements whose number of empty results differs among runs.
// They are polls whose interval is too long to be observed on an idle stack. A statement that has a result before the client's
// response in every run isn't a poll: its empty result is that of a repeated write.
func findSlowPolls(runs []*history.History, step int) map[string]bool {
	emptyCounts := map[string][]int{}
	for i, h := range runs {
		for _, message := range h.Messages {
			if message.Step == step && message.IsEmpty {
				if emptyCounts[message.Name] == nil {
					emptyCounts[message.Name] = make([]int, len(runs))
				}
				emptyCounts[message.Name][i]++
			}
		}
	}
	isPoll := map[string]bool{}
	for name, counts := range emptyCounts {
		isAsynchronous := slices.ContainsFunc(runs, func(h *history.History) bool {
			return !slices.ContainsFunc(listStepMessages(h, step, func(string) bool { return true }), func(ref MessageRef) bool {
				return ref.Name == name && ref.isBeforeResponse
			})
		})
		isPoll[name] = isAsynchronous && slices.Min(counts) != slices.Max(counts)
	}
	return isPoll
}
