package faults

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/paytwice/paytwice/internal/link"
)

// messageClass is the reason for which a service sends a message while no operation is in flight.
// If a name was observed in several classes, the highest applies.
type messageClass int

const (
	// periodicMessage has a result that can't show whether it found work, as a status query or a read of statistics has.
	periodicMessage messageClass = iota + 1
	// periodicWriteMessage may write, and returns data while the service is idle. It is a heartbeat or a job claim
	// in a function or script, and has found work if the shape of its result differs from those of its idle results.
	periodicWriteMessage
	// pollMessage neither returns nor changes data while the service is idle.
	pollMessage
)

// backgroundMessage holds the observations of one message name.
type backgroundMessage struct {
	class messageClass
	// idleShapes are the shapes of a periodicWriteMessage's idle results. They all have the same VariableCount.
	idleShapes []link.ResultShape
	// hasFoundWork is set once a periodicWriteMessage has had another result during a plan.
	hasFoundWork bool
	// isInfrequent marks a poll whose interval exceeds the settle timeout, so that no operation can depend on its timer.
	isInfrequent bool
	// periodicCount counts the non-empty results on an idle stack, and lookupCount the possible writes during lookups.
	periodicCount, lookupCount int
	// isLookupRead is set if the message was read-only during a lookup.
	isLookupRead bool
}

// addPeriodicResult keeps only the shapes with the fewest variables, because a claim may return a scheduled job while no operation
// is in flight. A single result doesn't classify the message, because a startup job may use a statement of an operation.
func (m *backgroundMessage) addPeriodicResult(shape link.ResultShape) {
	switch {
	case shape == link.ResultShape{}:
	case len(m.idleShapes) == 0 || shape.VariableCount < m.idleShapes[0].VariableCount:
		m.idleShapes = []link.ResultShape{shape}
	case shape.VariableCount == m.idleShapes[0].VariableCount && !slices.Contains(m.idleShapes, shape):
		m.idleShapes = append(m.idleShapes, shape)
	}
	if m.periodicCount++; m.periodicCount > 1 && len(m.idleShapes) > 0 {
		m.class = max(m.class, periodicWriteMessage)
	} else if m.periodicCount > 1 {
		m.class = max(m.class, periodicMessage)
	}
}

// BackgroundTraffic classifies the messages that a service sends while no operation is in flight.
// All stacks of a check share it.
type BackgroundTraffic struct {
	mu            sync.RWMutex
	messageByName map[string]backgroundMessage
	// idleLookupCount counts the lookups during which messages were classified.
	idleLookupCount atomic.Int64
}

// NewBackgroundTraffic returns an empty classification, which the dispatchers populate while their stacks are idle.
func NewBackgroundTraffic() *BackgroundTraffic {
	return &BackgroundTraffic{messageByName: map[string]backgroundMessage{}}
}

func (b *BackgroundTraffic) getMessage(name string) backgroundMessage {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.messageByName[name]
}

func (b *BackgroundTraffic) updateMessage(name string, update func(*backgroundMessage)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	message := b.messageByName[name]
	update(&message)
	b.messageByName[name] = message
}

// IsPoll reports whether the idle service sends the named statement, and its result shows whether it has found work.
func (b *BackgroundTraffic) IsPoll(name string) bool {
	return b.getMessage(name).class >= periodicWriteMessage
}

// isLookupMessage reports whether the harness's lookups cause the named message. An operation's delayed write may coincide
// with a lookup, so a write must have occurred in more than a quarter of the lookups.
func (b *BackgroundTraffic) isLookupMessage(name string) bool {
	message := b.getMessage(name)
	return message.class == 0 && (message.isLookupRead || 4*int64(message.lookupCount) > b.idleLookupCount.Load())
}

// classifyResult reports whether the response to the named message shows that it has found no work.
func (b *BackgroundTraffic) classifyResult(name string, response *link.Response) (isIdleResult bool) {
	message := b.getMessage(name)
	if message.class != periodicWriteMessage || response.IsEmpty {
		return response.IsEmpty
	}
	isIdleResult = slices.Contains(message.idleShapes, response.Shape)
	if !isIdleResult && !message.hasFoundWork {
		b.updateMessage(name, func(m *backgroundMessage) { m.hasFoundWork = true })
	}
	return isIdleResult
}

// ListPeriodicMessages returns the names of the messages that have only had their idle results, which aren't empty.
// They belong to no flow, so no fault is injected into them.
func (b *BackgroundTraffic) ListPeriodicMessages() []string {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.messageByName)), func(name string) bool {
		message := b.messageByName[name]
		return message.class != periodicMessage && message.class != periodicWriteMessage || message.hasFoundWork
	})
}

// backgroundObserver classifies one message of an idle stack by its response.
type backgroundObserver struct {
	backgroundTraffic *BackgroundTraffic
	name              string
	isLookupRunning   bool
}

func (*backgroundObserver) GetScript() link.Script { return nil }

func (o *backgroundObserver) HandleResponse(response *link.Response) {
	if response == nil {
		return
	}
	o.backgroundTraffic.updateMessage(o.name, func(message *backgroundMessage) {
		switch {
		case o.isLookupRunning && response.IsReadOnly:
			message.isLookupRead = true
		case o.isLookupRunning:
			message.lookupCount++
		case response.IsEmpty:
			message.class = pollMessage
		default:
			message.addPeriodicResult(response.Shape)
		}
	})
}
