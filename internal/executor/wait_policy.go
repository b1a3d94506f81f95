package executor

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// This file decides when to stop waiting. It does no I/O and reads no clock.

// GetSettleTimeout returns how long a finding may persist after the last state change.
// declaredTimeout is the target's `settle`, or 0.
func GetSettleTimeout(declaredTimeout time.Duration, firmness properties.Firmness) time.Duration {
	switch {
	case firmness == properties.Permanent:
		return 0
	case firmness == properties.Standing:
		return properties.GetProcessingTimeout(declaredTimeout)
	case firmness == properties.Tolerated:
		return min(cmp.Or(declaredTimeout, time.Second), 2*time.Second)
	case declaredTimeout == 0:
		return 10 * time.Second
	default:
		// The margin allows for a higher load than that under which `settle` was measured.
		return declaredTimeout + max(time.Second, declaredTimeout/2)
	}
}

// The default limits of a timeout fault exceed the timeouts in common use: 80 s in Stripe's SDKs, and 30 s at a store.
const (
	defaultMaxCallTimeout  = 90 * time.Second
	defaultMaxStoreTimeout = 35 * time.Second
)

// GetMaxSenderTimeout returns how long a timeout fault of plan waits for its sender to time out.
// declaredTimeout is the target's `max-timeout`, or 0.
func GetMaxSenderTimeout(declaredTimeout time.Duration, plan scenarios.Plan) time.Duration {
	if slices.ContainsFunc(plan.ListFaults(), func(f scenarios.Fault) bool { return f.HasTrait(faults.AwaitsSenderTimeout) && f.Link != history.Store }) {
		return cmp.Or(declaredTimeout, defaultMaxCallTimeout)
	}
	return cmp.Or(declaredTimeout, defaultMaxStoreTimeout)
}

// settleOptions configure one call of waitUntilSettled.
type settleOptions struct {
	// shouldRetry enables resending the operations without a final response, unless they are abandoned.
	shouldRetry bool
	// orderName, unless it is "", restricts the wait to one order.
	orderName string
	// step is the number under which retries are recorded. It is 0 after the last step.
	step int
	// stopCondition, if set, ends the wait early.
	stopCondition func(faults.State) bool
	// hasNoNewFaults means that no fault has fired since the service last settled.
	hasNoNewFaults bool
	// awaitsTakeover means that an instance is suspended, so unfinished work may be waiting for its lease to expire.
	awaitsTakeover bool
}

// waitPolicy holds the inputs, other than the findings, that determine the timeout of a wait.
type waitPolicy struct {
	RunOptions
	settleOptions
	hasFaults        bool
	idleThreshold    time.Duration
	isConfirmed      func(properties.Finding) bool
	expiredSummaries []string
}

// getTimeout returns the maximum time to wait for findings to be resolved, or 0 if no finding is resolvable.
func (p waitPolicy) getTimeout(h *history.History, findings []properties.Finding) (timeout time.Duration) {
	violatesFocus := func(f properties.Finding) bool { return f.Property == p.FocusProperty && f.IsViolation(h.Settings) }
	isFocusViolated := p.step == 0 && slices.ContainsFunc(findings, violatesFocus)
	for _, f := range findings {
		switch {
		case isFocusViolated && !violatesFocus(f):
		case p.orderName != "" && !slices.ContainsFunc(f.Orders, func(i int) bool { return h.Orders[i].Name == p.orderName }):
		case !p.shouldRetry && f.Rule == properties.RuleNoResponse:
			// Only a retry can resolve this finding.
		default:
			timeout = max(timeout, p.getFindingTimeout(h.Settings.SettleTimeout, f))
		}
	}
	return timeout
}

func (p waitPolicy) getFindingTimeout(declaredTimeout time.Duration, f properties.Finding) time.Duration {
	timeout, shortTimeout := GetSettleTimeout(declaredTimeout, f.Firmness), GetSettleTimeout(declaredTimeout, properties.Tolerated)
	// The verdict no longer depends on a finding that is confirmed.
	if isConfirmed := p.isConfirmed(f); isConfirmed && f.Firmness == properties.Standing {
		timeout = min(timeout, 5*p.idleThreshold)
	} else if isConfirmed {
		timeout = min(timeout, shortTimeout)
	}
	switch {
	case f.Firmness == properties.Tolerated && slices.Contains(p.expiredSummaries, f.Summary):
		return 0
	case p.stopCondition != nil:
		// A random fault may select a message that is never sent.
		return min(timeout, 10*p.idleThreshold)
	case p.IsDiscovery && f.Firmness == properties.Standing && (p.ValidatesTarget || f.Rule != properties.RuleBalance):
		// The plans after discovery determine whether the finding persists. But a delayed change of the balance would be counted in the next plan.
		return 0
	case p.awaitsTakeover && f.Firmness == properties.Unfinished:
		return timeout
	case p.HasShortTimeouts, p.step != 0 && (!p.IsDiscovery || p.hasFaults):
		return min(timeout, shortTimeout)
	default:
		return timeout
	}
}

// waitState describes a wait after one observation of the service.
type waitState struct {
	// timeout is the result of waitPolicy.getTimeout.
	timeout time.Duration
	// sinceStart counts from the start of the wait or the last fault. sinceProgress also restarts at each state change.
	sinceStart, sinceProgress time.Duration
	// copyCount is the plan's highest `copies`. A worker may take one timeout for each copy.
	copyCount int
	// isStable means that the ledger didn't change during the observation, and that no message is in flight.
	isStable bool
	// isLookupCurrent means that the observation didn't reuse earlier lookups for the orders with findings.
	isLookupCurrent bool
	// mayHaveDetachedWork means that the service was recently active, possibly on a request that no client waits for.
	mayHaveDetachedWork bool
	// hasFakeTimeLeft means that the fake clock hasn't yet advanced by the target's `settle`.
	hasFakeTimeLeft bool
}

// waitAction is the action that follows an observation.
type waitAction int

const (
	continueWaiting waitAction = iota
	// waitForIdle waits until the service is idle, and then repeats the lookups of all orders.
	waitForIdle
	stopWaiting
)

func (s waitState) decideAction() waitAction {
	switch {
	case s.sinceStart > time.Duration(5+s.copyCount)*max(s.timeout, time.Second):
		// Progress extends the wait, which prevents false positives on a loaded machine, but not indefinitely.
		return stopWaiting
	case !s.isStable, s.timeout > 0 && (s.sinceProgress <= s.timeout || !s.isLookupCurrent || s.hasFakeTimeLeft):
		return continueWaiting
	case s.timeout == 0 && s.mayHaveDetachedWork:
		return waitForIdle
	default:
		return stopWaiting
	}
}

// hasProgressed reports whether the ledger, the records or an account changed between two observations, or a retry received a 429 or its
// operation's first final response.
func hasProgressed(previousHistory, currentHistory *history.History) bool {
	hasNewResponse := slices.ContainsFunc(currentHistory.Attempts[len(previousHistory.Attempts):], func(a history.Attempt) bool {
		return a.Status == http.StatusTooManyRequests || isFinal(a.Class) && !slices.ContainsFunc(previousHistory.Attempts, func(earlier history.Attempt) bool {
			return earlier.Operation == a.Operation && isFinal(earlier.Class)
		})
	})
	return hasNewResponse || len(previousHistory.Lookups) != len(currentHistory.Lookups) || !areEffectsEqual(previousHistory.Effects, currentHistory.Effects) ||
		!slices.EqualFunc(previousHistory.Accounts, currentHistory.Accounts, func(a, b history.AccountBalance) bool { return a.After == b.After })
}

// hasDetachedRequest reports whether a fault may have left a request running that no client waits for.
func hasDetachedRequest(h *history.History) bool {
	return slices.ContainsFunc(h.Faults, func(f history.InjectedFault) bool {
		return len(f.Activations) > 0 && (faults.HasTrait(f, faults.SuspendsProcess|faults.DisconnectsClient|faults.DeliversLate|faults.ChangesOutcomeLater) || f.Role == history.Webhook || f.Role == history.Customer)
	})
}

// getBackoff returns the delay before the next observation or retry.
func getBackoff(round int) time.Duration {
	return min(4*time.Millisecond<<min(2*round, 16)/4, 80*time.Millisecond+time.Duration(round)*5*time.Millisecond, 500*time.Millisecond)
}

// getScaledBackoff extends getBackoff if a round's requests took roundCost, so that waiting uses little of a slow service's CPU.
func getScaledBackoff(round int, roundCost time.Duration) time.Duration {
	return max(getBackoff(round), min(time.Duration(2*round)*roundCost, 20*roundCost, 2*time.Second))
}
