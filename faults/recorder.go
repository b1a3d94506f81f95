package faults

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/paytwice/paytwice/history"
)

// maxMessageCount bounds the history of a service that sends messages in an endless loop.
const maxMessageCount = 5000

// Limits bound the faults whose end depends on the sender.
type Limits struct {
	// SenderTimeout is the maximum duration for which a response is withheld while its sender stays connected.
	SenderTimeout time.Duration
	// MaxActivations is the maximum number of activations of a persistent fault.
	MaxActivations int
}

// MessageRecorder records the messages and faults of one plan, and holds its armed rules.
type MessageRecorder struct {
	ctx    context.Context
	limits Limits
	// settledSignal is closed once the plan's operations have settled.
	settledSignal chan struct{}

	mu       sync.Mutex
	step     int
	messages []history.Message
	faults   []history.InjectedFault
	rules    []*Rule
	// completionSignalByRole holds the channels that are closed when the next message on a link of each role completes.
	completionSignalByRole map[history.Role]chan struct{}
	withheldResponses      map[*withheldResponse]bool
	senderWait             SenderWait
	block                  *instanceBlock
	// replicaLagEnds holds, by fault index, the function that ends each fault in progress with the trait DelaysReplica.
	replicaLagEnds map[int]func()
	// State documents these fields.
	hasPauseTimedOut                                  bool
	openCallCount, activeFaultCount, lateRequestCount int
	lastActivityAt                                    history.Time
	changeSignal                                      chan struct{}
}

// NewMessageRecorder returns the recorder of a plan. Canceling ctx releases every held message.
func NewMessageRecorder(ctx context.Context, limits Limits) *MessageRecorder {
	return &MessageRecorder{
		ctx: ctx, limits: limits, settledSignal: make(chan struct{}),
		completionSignalByRole: map[history.Role]chan struct{}{}, withheldResponses: map[*withheldResponse]bool{}, lastActivityAt: history.Now(),
		replicaLagEnds: map[int]func(){},
	}
}

// updateState runs update under the lock, and records activity.
func (r *MessageRecorder) updateState(update func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	update()
	r.recordActivityLocked()
}

func (r *MessageRecorder) recordActivityLocked() {
	r.lastActivityAt = history.Now()
	if r.changeSignal != nil {
		close(r.changeSignal)
		r.changeSignal = nil
	}
}

// RecordActivity records activity that crossed none of the service's links, such as a client's attempt.
func (r *MessageRecorder) RecordActivity() { r.updateState(func() {}) }

// RecordMessage records a request that the harness sends to the service outside any link. It counts as in flight until completeMessage is called.
func (r *MessageRecorder) RecordMessage(message history.Message) (completeMessage func(status int, response string)) {
	var index int
	r.updateState(func() {
		message.Step, message.Start = r.step, history.Now()
		index, r.messages, r.openCallCount = len(r.messages), append(r.messages, message), r.openCallCount+1
	})
	return func(status int, response string) {
		r.updateState(func() {
			r.messages[index].End, r.messages[index].Status, r.messages[index].Response = history.Now(), status, response
			r.openCallCount--
		})
	}
}

// BeginStep starts the given step; 0 is the recovery phase. It disarms the rules of the previous step,
// except the persistent rules that have been activated.
func (r *MessageRecorder) BeginStep(step int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.step = step
	r.rules = slices.DeleteFunc(r.rules, func(rule *Rule) bool {
		rule.isArmed = rule.isArmed && rule.activationCount > 0
		return !rule.isArmed
	})
}

// ArmFault adds a rule that injects fault into a message of the current step.
func (r *MessageRecorder) ArmFault(fault Fault, controller PlanController) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fault.Variant = fault.GetVariant()
	r.rules = append(r.rules, &Rule{
		Fault: fault, isAfterDelivery: fault.HasTrait(AfterDelivery), controller: controller, faultIndex: len(r.faults), isArmed: true,
		isAbbreviated: fault.Link == history.Store && fault.Message != "" && fault.Message == GetSelector(history.Message{Role: fault.Link, Name: fault.Message}),
	})
	r.faults = append(r.faults, fault.buildRecord(r.step))
}

// appendActivation returns the index of the new activation in its fault. The caller holds the lock.
func (r *MessageRecorder) appendActivation(faultIndex int, activatedAt history.Time, messageIndex int) int {
	r.faults[faultIndex].Activations = append(r.faults[faultIndex].Activations, history.FaultActivation{At: activatedAt, Index: messageIndex})
	return len(r.faults[faultIndex].Activations) - 1
}

// ReleaseLateRequests releases the late requests, and returns their number. It is called once the plan's operations have settled.
func (r *MessageRecorder) ReleaseLateRequests() (requestCount int) {
	// A released request may be delivered before the state can be read.
	defer close(r.settledSignal)
	return r.GetState().LateRequestCount
}

// State is a snapshot of the work in progress in a plan.
type State struct {
	// UnmatchedFaultCount counts the faults of the step that have not matched a message yet.
	UnmatchedFaultCount int
	// OpenCallCount counts the provider calls in flight that have no fault.
	OpenCallCount int
	// ActiveFaultCount counts the faults in progress, except late requests.
	ActiveFaultCount int
	// LateRequestCount counts the late requests that have not been delivered.
	LateRequestCount int
	// LastActivityAt is the time of the last activity.
	LastActivityAt history.Time
	// LastFaultAt is the last time at which a fault was activated or released, or the current time while a response is withheld.
	LastFaultAt history.Time
	// SenderWait describes the timeout faults that have ended.
	SenderWait SenderWait
	// HasPauseTimedOut means that the sender of a paused message disconnected before the end of the pause.
	HasPauseTimedOut bool
	// ChangeSignal is closed at the next activity.
	ChangeSignal <-chan struct{}
}

// GetState returns the recorder's current state.
func (r *MessageRecorder) GetState() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changeSignal == nil {
		r.changeSignal = make(chan struct{})
	}
	state := State{
		OpenCallCount: r.openCallCount, ActiveFaultCount: r.activeFaultCount, LateRequestCount: r.lateRequestCount,
		LastActivityAt: r.lastActivityAt, HasPauseTimedOut: r.hasPauseTimedOut, ChangeSignal: r.changeSignal,
	}
	if state.SenderWait = r.senderWait; len(r.withheldResponses) > 0 {
		state.LastFaultAt = history.Now()
	}
	for _, rule := range r.rules {
		if rule.isArmed && rule.activationCount == 0 && rule.Link != history.Client {
			state.UnmatchedFaultCount++
		}
	}
	for _, fault := range r.faults {
		for _, activation := range fault.Activations {
			state.LastFaultAt = max(state.LastFaultAt, activation.At, activation.ReleasedAt)
		}
	}
	return state
}

// CopyRecords returns a copy of the messages and faults that have been recorded.
func (r *MessageRecorder) CopyRecords() ([]history.Message, []history.InjectedFault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	faults := slices.Clone(r.faults)
	for i := range faults {
		faults[i].Activations = slices.Clone(faults[i].Activations)
	}
	return slices.Clone(r.messages), faults
}

// ClaimClientRule returns the rule that applies to the client's next request of the step, or nil.
func (r *MessageRecorder) ClaimClientRule() *Rule {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rule := range r.rules {
		if request := (&history.Message{Role: history.Client, Name: rule.Message}); rule.matchesMessage(request) && rule.claimMessage(request, 1) {
			return rule
		}
	}
	return nil
}
