package defect

import (
	"slices"
	"strings"
)

// Condition is one thing that a plan did, as "EVENT" or "EVENT at LOCATION": "server-error at provider POST /charges".
// The faults that a service can't distinguish have the same event. Baselines store these values.
type Condition string

const (
	locationSeparator  = " at "
	conditionSeparator = " + "
	emptyTriggerText   = "no fault"
)

// The events that aren't the name of a fault.
const (
	eventNoResponse  = "no-response"
	eventServerError = "server-error"
	eventClientError = "client-error"
	// eventInvalidResponse is a successful status with a body that can't be parsed.
	eventInvalidResponse = "invalid-response"
	// eventLongPause is a pause that outlasts a lease or a worker's interval.
	eventLongPause  = "long-pause"
	eventPersistent = "persistent"
	eventRace       = "race"
	// eventChanged is followed by the field, and eventReusedKey by what differs between the requests.
	eventChanged    = "changed"
	eventReusedKey  = "reused-key"
	eventSimilarKey = "similar-key"
	// eventRetry is a second attempt with the same payload.
	eventRetry      = "retry"
	eventAbandon    = "abandon"
	eventIdle       = "idle"
	eventCopies     = "copies"
	eventRedelivery = "redelivery"
)

// category groups the events that one defect commonly has in common. A later category takes precedence in a trigger.
type category int

const (
	noCategory category = iota
	payloadCategory
	raceCategory
	failureCategory
)

func newCondition(event string, location ...string) Condition {
	text := strings.TrimSuffix(event+locationSeparator+strings.TrimSpace(strings.Join(location, " ")), locationSeparator)
	return Condition(strings.ReplaceAll(text, conditionSeparator, "+"))
}

func (c Condition) getEvent() string {
	event, _, _ := strings.Cut(string(c), locationSeparator)
	return event
}

func (c Condition) getCategory() category {
	switch eventName, _, _ := strings.Cut(string(c), " "); eventName {
	case eventRetry, eventSimilarKey, eventAbandon, eventIdle, eventCopies, eventRedelivery:
		return noCategory
	case eventChanged, eventReusedKey:
		return payloadCategory
	case eventRace:
		return raceCategory
	default:
		return failureCategory
	}
}

// impliesCondition reports whether c equals other, or is the same event on the whole link of other's message.
func (c Condition) impliesCondition(other Condition) bool {
	_, location, _ := strings.Cut(string(c), locationSeparator)
	return c == other || location != "" && !strings.Contains(location, " ") && strings.HasPrefix(string(other), string(c)+" ")
}

// Trigger is a sorted set of conditions. The trigger of requests that are each sent once is empty.
type Trigger []Condition

func (t Trigger) String() string {
	if len(t) == 0 {
		return emptyTriggerText
	}
	texts := make([]string, len(t))
	for i, condition := range t {
		texts[i] = string(condition)
	}
	return strings.Join(texts, conditionSeparator)
}

// ParseTrigger is the inverse of Trigger.String. A condition that no run has is valid, and never met.
func ParseTrigger(text string) Trigger {
	var conditions []Condition
	for conditionText := range strings.SplitSeq(text, conditionSeparator) {
		if text != emptyTriggerText {
			conditions = append(conditions, Condition(strings.TrimSpace(conditionText)))
		}
	}
	return newTrigger(conditions)
}

// IncludesTrigger reports whether a run with the conditions of t meets every condition of other.
func (t Trigger) IncludesTrigger(other Trigger) bool {
	return !slices.ContainsFunc(other, func(required Condition) bool {
		return !slices.ContainsFunc(t, func(c Condition) bool { return c.impliesCondition(required) })
	})
}

// HasMissingResponse reports whether the sender of some message received no response.
func (t Trigger) HasMissingResponse() bool {
	return slices.ContainsFunc(t, func(c Condition) bool { return c.getEvent() == eventNoResponse })
}

// HasBurst reports whether many copies of a request were sent at once.
func (t Trigger) HasBurst() bool {
	return slices.Contains(t, eventCopies) && t.hasCategory(raceCategory)
}

func (t Trigger) getCategory() (result category) {
	for _, condition := range t {
		result = max(result, condition.getCategory())
	}
	return result
}

func (t Trigger) hasCategory(expected category) bool {
	return slices.ContainsFunc(t, func(c Condition) bool { return c.getCategory() == expected })
}

// hasSameEvents reports whether t has the category and each event of other, at any location.
func (t Trigger) hasSameEvents(other Trigger) bool {
	return t.getCategory() == other.getCategory() && !slices.ContainsFunc(other, func(required Condition) bool {
		return !slices.ContainsFunc(t, func(c Condition) bool { return c.getEvent() == required.getEvent() })
	})
}

// removeImpliedRetries returns the trigger of a run with the conditions t. The client retries by itself after most failures,
// so a retry distinguishes only the triggers without one.
func (t Trigger) removeImpliedRetries() Trigger {
	return slices.DeleteFunc(slices.Clone(t), func(c Condition) bool { return c.getEvent() == eventRetry && t.hasCategory(failureCategory) })
}
