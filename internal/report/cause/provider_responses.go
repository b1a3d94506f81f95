package cause

import (
	"net/http"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// providerResponseRules recognize a provider's response that the service misinterprets. They precede the more general rules.
var providerResponseRules = []rule{
	{"success-by-default", "A status that the service doesn't know is treated as a success.", (*analysis).isSuccessWithoutEffect,
		func(a *analysis) evidence {
			return citeLines("The provider's response (line #) reported no success, and the service's (line #) did.",
				referToFault(a.findFault(history.Provider, faults.ReturnsUnknownStatus)), referToResponse(a.findSuccessWithoutEffect()))
		}},
	{"conflict-as-refusal", "The provider's rejection of a duplicate is treated as a refusal, although the first call with that key is still running.",
		func(a *analysis) bool { return a.hasFaultAtResend(faults.LocksKey) }, citeConflictAsRefusal},
	{"", "A declined call restarts the operation from its first call, which had already succeeded.",
		requireDuplicateCalls(func(a *analysis, _ *duplicateCalls) bool {
			return a.Operations[a.involvedOperations[0]].Baseline.PeriodCount > 1 && a.hasEffect(isDeclined) && a.isServiceFaultFree()
		}),
		func(a *analysis) evidence {
			return citeLines("After the decline of line #, the calls start again (line #).", a.referToEffect(isDeclined), a.referToEffect(func(e history.Effect) bool {
				return a.hasEffect(func(earlier history.Effect) bool { return isDeclined(earlier) && earlier.At < e.At })
			}))
		}},
	{"saved-error-new-key", "A 500 that the provider replays is treated as proof that the call did nothing, and it is sent again under a new key.",
		requireDuplicateCalls(func(a *analysis, d *duplicateCalls) bool {
			return d.hasNewKey() && a.hasFaultAtResend(faults.SavesResponse)
		}), citeDuplicateCalls("The call of line # and its resend both got the saved 500, and line # has a new key.")},
	{"throttled-call-rescheduled", "A throttled call is retried by two separate paths, under different keys.",
		requireDuplicateCalls(func(a *analysis, d *duplicateCalls) bool { return d.hasNewKey() && len(a.firedFaults) == 1 }),
		citeFaultAndCalls("The only fault is the throttling of line #, and the calls of lines # and # have different keys.", selectFault("", faults.RequestsDelay))},
	{"not-found-as-proof", "A query that doesn't find a call is treated as proof that the call did nothing.",
		requireDuplicateCalls(func(*analysis, *duplicateCalls) bool { return true }), citeEmptyQuery},
	{"query-error-as-failure", "A failed status query is treated as a failed payment.", (*analysis).isEffectUnrecorded,
		func(a *analysis) evidence {
			queryFault := a.findFaultFunc(func(f firedFault) bool {
				return f.isOnLink(history.Provider) && f.hasTrait(faults.FailsRequest) && f.Index >= 0 && isQuery(a.Messages[f.Index])
			})
			return citeLines("The query failed (line #), and the service then reported a failure (line #).", referToFault(queryFault), a.referToReportedFailure())
		}},
}

func citeConflictAsRefusal(a *analysis) evidence {
	activations := a.findFault(history.Provider, faults.LocksKey).Activations
	conflictReference := referToMessageResponse(activations[1].Index)
	switch {
	case a.isEffectUnrecorded():
		return citeLines("After the rejection of line #, the service reported a failure (line #).", conflictReference, a.referToReportedFailure())
	// An SDK that generates its own key retries a 409 too, so only a new key after the first 409 shows this defect.
	case a.duplicateCalls != nil && a.duplicateCalls.hasNewKey() && len(activations) == 2:
		return citeLines("After one rejection (line #), the call of line # has a new key.", conflictReference, referToMessage(a.duplicateCalls.secondCall.Index))
	}
	return missingEvidence
}

// hasFaultAtResend reports whether a provider fault with one of traits was injected into a call and into its resend.
func (a *analysis) hasFaultAtResend(traits faults.Trait) bool {
	fault := a.findFault(history.Provider, traits)
	return fault != nil && len(fault.Activations) > 1
}

func isQuery(m history.Message) bool {
	return m.Role != history.Webhook && m.Call != nil && m.Call.Kind == "" && strings.HasPrefix(m.Name, http.MethodGet)
}

// citeEmptyQuery cites a query between the two calls that returned 404 or a stale result.
func citeEmptyQuery(a *analysis) evidence {
	d := a.duplicateCalls
	queryIndex := findLastIndex(a.Messages[:d.secondCall.Index], func(m history.Message) bool {
		return isQuery(m) && m.Start > d.firstCall.Start && (m.Status == http.StatusNotFound || m.Status == http.StatusOK && a.findFault(history.Provider, faults.CoversQueries) != nil)
	})
	return citeLines("The query of line # didn't find the call of line #, and line # repeats that call.", referToMessage(queryIndex), referToMessage(d.firstCall.Index), referToMessage(d.secondCall.Index))
}
