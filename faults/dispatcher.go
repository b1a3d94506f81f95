package faults

import (
	"net/http"
	"sync"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// LinkDescriptor describes one link to the dispatcher. Each function may be nil.
type LinkDescriptor struct {
	Role history.Role
	// LinkName is the name of the provider, gateway or store.
	LinkName string
	Instance int
	// ParseRequest returns the message name and the parsed call of a provider request or a webhook.
	ParseRequest func(*link.Request) (name string, call *history.Call)
	// GetEffectID returns the id of the ledger entry that a provider's response reports.
	GetEffectID func(*link.Response) string
	// ForceOutcome sets the mock provider's outcome for exchange, such as "decline" or "pending-fail".
	ForceOutcome func(exchange link.Exchange, outcome string)
	// BuildError returns the provider's error response for a status.
	BuildError func(status int) (http.Header, []byte)
	// BuildSavedError returns the 500 that the provider saves under a key, or its replay.
	BuildSavedError func(isReplay bool) (http.Header, []byte)
	// BuildExcerpt truncates and redacts a body.
	BuildExcerpt func([]byte) string
	// RedactName redacts a message's name before faults are matched against it, so a saved plan holds the redacted name.
	RedactName func(string) string
}

// CorrelateFunc returns the recorder of the plan that a call belongs to, and the index of its order.
// The recorder is nil if that plan has ended.
type CorrelateFunc func(*history.Call) (recorder *MessageRecorder, orderIndex int, isFound bool)

// MessageDispatcher passes each message of one stack to the recorder of the plan that it belongs to.
type MessageDispatcher struct {
	backgroundTraffic *BackgroundTraffic
	correlateCall     CorrelateFunc
	startTime         history.Time

	mu sync.Mutex
	// exclusiveRecorder belongs to the plan that has exclusive use of the stack.
	exclusiveRecorder *MessageRecorder
	// expectedRequests holds the client requests that a rule has claimed, by client address.
	expectedRequests map[string]*trackedMessage
	lastPollTimes    map[pollKey]history.Time
	// These fields count the harness's lookups, setup calls and idle observations that are in progress.
	lookupCount, setupCallCount, idleObserverCount int
}

// NewMessageDispatcher returns the dispatcher of a stack.
func NewMessageDispatcher(backgroundTraffic *BackgroundTraffic, correlateCall CorrelateFunc) *MessageDispatcher {
	return &MessageDispatcher{
		backgroundTraffic: backgroundTraffic, correlateCall: correlateCall, startTime: history.Now(),
		expectedRequests: map[string]*trackedMessage{}, lastPollTimes: map[pollKey]history.Time{},
	}
}

func (d *MessageDispatcher) updateState(update func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	update()
}

// SetExclusiveRecorder passes the messages that identify no order, such as store statements, to recorder. A nil recorder disables this.
func (d *MessageDispatcher) SetExclusiveRecorder(recorder *MessageRecorder) {
	d.updateState(func() { d.exclusiveRecorder = recorder })
}

// RunLookup runs a lookup of the harness. Its statements are not recorded.
func (d *MessageDispatcher) RunLookup(lookup func()) {
	d.endReplicaLag()
	d.updateState(func() {
		if d.idleObserverCount > 0 {
			d.backgroundTraffic.idleLookupCount.Add(1)
		}
	})
	d.runWithCounter(&d.lookupCount, lookup)
}

// RunSetupCalls runs the calls that create an order. Their statements are excluded from fault injection and recording.
func (d *MessageDispatcher) RunSetupCalls(calls func()) {
	d.endReplicaLag()
	d.runWithCounter(&d.setupCallCount, calls)
}

// ObserveIdleTraffic classifies the messages that the service sends during observe as background traffic.
// No operation may be in flight.
func (d *MessageDispatcher) ObserveIdleTraffic(observe func()) {
	d.runWithCounter(&d.idleObserverCount, observe)
}

func (d *MessageDispatcher) runWithCounter(counter *int, runActivity func()) {
	d.updateState(func() { *counter++ })
	defer d.updateState(func() { *counter-- })
	runActivity()
}

// ExpectClientRequest applies a claimed rule to the next request from clientAddress, which is attempt attemptIndex of recorder's plan.
func (d *MessageDispatcher) ExpectClientRequest(clientAddress string, recorder *MessageRecorder, rule *Rule, attemptIndex int) (cancel func()) {
	d.updateState(func() {
		d.expectedRequests[clientAddress] = &trackedMessage{recorder: recorder, rule: rule, attemptIndex: attemptIndex}
	})
	return func() { d.updateState(func() { delete(d.expectedRequests, clientAddress) }) }
}

// NewInterceptor returns the interceptor of the link that descriptor describes.
func (d *MessageDispatcher) NewInterceptor(descriptor LinkDescriptor) link.Interceptor {
	if descriptor.Role == history.Client {
		return &clientInterceptor{d, &descriptor}
	}
	return &serviceInterceptor{d, &descriptor}
}

// clientInterceptor handles the client link, whose requests the executor records as attempts.
type clientInterceptor struct {
	dispatcher *MessageDispatcher
	link       *LinkDescriptor
}

func (c *clientInterceptor) InterceptRequest(request *link.Request) link.MessageObserver {
	var message *trackedMessage
	c.dispatcher.updateState(func() {
		message = c.dispatcher.expectedRequests[request.SenderAddress]
		delete(c.dispatcher.expectedRequests, request.SenderAddress)
	})
	if message == nil {
		return nil
	}
	message.link = c.link
	message.recorder.updateState(func() { message.recorder.activeFaultCount++ })
	return message
}

// serviceInterceptor handles a provider, registry, webhook, store or peer link.
type serviceInterceptor struct {
	dispatcher *MessageDispatcher
	link       *LinkDescriptor
}

func (s *serviceInterceptor) InterceptRequest(request *link.Request) link.MessageObserver {
	d := s.dispatcher
	d.mu.Lock()
	recorder, isLookupRunning, isIdle := d.exclusiveRecorder, d.lookupCount > 0, d.idleObserverCount > 0
	if d.setupCallCount > 0 {
		recorder = nil
	}
	d.mu.Unlock()

	message := history.Message{Role: s.link.Role, Link: s.link.LinkName, Instance: s.link.Instance, Name: request.Name, Order: history.Unattributed}
	message.RetryKey = request.RetryKey
	message.IsOneWay, message.IsDelivery = request.IsOneWay, request.IsDelivery
	if s.link.ParseRequest != nil {
		message.Name, message.Call = s.link.ParseRequest(request)
		if orderRecorder, orderIndex, isFound := d.correlateCall(message.Call); isFound {
			recorder, message.Order = orderRecorder, orderIndex
		}
	}
	if s.link.RedactName != nil {
		message.Name = s.link.RedactName(message.Name)
	}
	if d.backgroundTraffic.IsPoll(message.Name) {
		d.updateState(func() { d.lastPollTimes[pollKey{message.Instance, message.Name}] = history.Now() })
	}
	switch {
	case message.Order != history.Unattributed && recorder != nil:
	case isIdle && message.Order == history.Unattributed && (isLookupRunning || recorder == nil):
		return &backgroundObserver{d.backgroundTraffic, message.Name, isLookupRunning}
	case recorder == nil, isLookupRunning && d.backgroundTraffic.isLookupMessage(message.Name), d.backgroundTraffic.getMessage(message.Name).class == periodicMessage:
		return nil
	}
	if s.link.BuildExcerpt != nil {
		message.Request = s.link.BuildExcerpt(request.Body)
		if request.HTTP != nil {
			message.RequestLine = request.HTTP.Method + " " + s.link.BuildExcerpt([]byte(request.HTTP.URL.RequestURI()))
		}
	}
	return recorder.trackMessage(s.link, message, d.backgroundTraffic)
}
