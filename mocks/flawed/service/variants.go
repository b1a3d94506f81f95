package service

import "context"

// Variant is the service with some of its methods overridden.
type Variant struct {
	Name string
	// Properties are the properties that this flaw may violate. A correct variant has none.
	Properties []string
	wrap       func(*service) overridable
}

// Run runs the command "migrate" or "serve", with settings from getenv.
func (v Variant) Run(ctx context.Context, command string, getenv func(string) string) error {
	s, err := newService(ctx, getenv)
	if err != nil {
		return err
	}
	s.variant = v.wrap(s)
	return s.runCommand(ctx, command)
}

func wrapAs[V interface {
	~struct{ *service }
	overridable
}](s *service) overridable {
	return V{s}
}

const (
	doubleCapture    = "no-double-capture"
	doubleEffect     = "no-double-effect"
	lostOperation    = "no-lost-operation"
	mismatchRejected = "mismatch-rejected"
	stableReplay     = "stable-replay"
	distinctKeys     = "distinct-keys"
	booksAgree       = "books-agree"
	withinLimits     = "within-limits"
	politeRetries    = "polite-retries"
	secretsLogged    = "no-secrets-logged"
)

// Variants lists the flaws, then the correct service and the alternative correct designs.
var Variants = []Variant{
	{"key-ignored", []string{doubleCapture, doubleEffect, stableReplay, mismatchRejected}, wrapAs[keyIgnored]},
	{"check-then-insert", []string{doubleCapture, doubleEffect, stableReplay, mismatchRejected}, wrapAs[checkThenInsert]},
	{"key-saved-last", []string{doubleCapture, doubleEffect, stableReplay, mismatchRejected}, wrapAs[keySavedLast]},
	{"local-lock", []string{doubleCapture, doubleEffect, stableReplay, mismatchRejected}, wrapAs[localLock]},
	{"lease-expires", []string{doubleCapture, doubleEffect, stableReplay}, wrapAs[leaseExpires]},
	{"orphaned-claim", []string{lostOperation}, wrapAs[orphanedClaim]},
	{"fail-open", []string{doubleCapture, doubleEffect, stableReplay, mismatchRejected}, wrapAs[failOpen]},
	{"payload-unchecked", []string{mismatchRejected}, wrapAs[payloadUnchecked]},
	{"partial-fingerprint", []string{mismatchRejected}, wrapAs[partialFingerprint]},
	{"path-unchecked", []string{mismatchRejected}, wrapAs[pathUnchecked]},
	{"moving-fingerprint", []string{doubleCapture, doubleEffect, stableReplay, mismatchRejected}, wrapAs[movingFingerprint]},
	{"shared-keys", []string{distinctKeys}, wrapAs[sharedKeys]},
	{"merged-by-content", []string{distinctKeys}, wrapAs[mergedByContent]},
	{"released-on-error", []string{doubleCapture, doubleEffect, stableReplay}, wrapAs[releasedOnError]},
	{"hangup-cancels", []string{doubleCapture, doubleEffect, stableReplay}, wrapAs[hangupCancels]},
	{"mismatch-500", []string{mismatchRejected}, wrapAs[mismatch500]},
	{"pending-as-success", []string{booksAgree, stableReplay, lostOperation}, wrapAs[pendingAsSuccess]},
	{"duplicate-refused", []string{stableReplay, booksAgree}, wrapAs[duplicateRefused]},
	{"decline-forgotten", []string{stableReplay, booksAgree, mismatchRejected}, wrapAs[declineForgotten]},
	{"fresh-provider-key", []string{doubleCapture, doubleEffect}, wrapAs[freshProviderKey]},
	{"sdk-generated-key", []string{doubleCapture, doubleEffect}, wrapAs[sdkGeneratedKey]},
	{"order-paid-twice", []string{doubleCapture, doubleEffect}, wrapAs[orderPaidTwice]},
	{"fresh-client-key", []string{doubleCapture, doubleEffect, stableReplay}, wrapAs[freshClientKey]},
	{"shared-provider-key", []string{booksAgree, lostOperation, politeRetries}, wrapAs[sharedProviderKey]},
	{"decline-replayed", []string{distinctKeys}, wrapAs[declineReplayed]},
	{"charge-then-save", []string{doubleCapture, doubleEffect}, wrapAs[chargeThenSave]},
	{"charge-in-transaction", []string{doubleCapture, doubleEffect, booksAgree, lostOperation}, wrapAs[chargeInTransaction]},
	{"commit-retried", []string{booksAgree, withinLimits, doubleCapture, doubleEffect}, wrapAs[commitRetried]},
	{"timeout-as-failure", []string{booksAgree}, wrapAs[timeoutAsFailure]},
	{"unknown-as-success", []string{booksAgree, lostOperation, withinLimits}, wrapAs[unknownAsSuccess]},
	{"blind-failover", []string{doubleCapture, doubleEffect}, wrapAs[blindFailover]},
	{"unavailable-as-refusal", []string{doubleCapture, doubleEffect}, wrapAs[unavailableAsRefusal]},
	{"conflict-as-refusal", []string{booksAgree}, wrapAs[conflictAsRefusal]},
	{"saved-error-new-key", []string{doubleCapture, doubleEffect}, wrapAs[savedErrorNewKey]},
	{"success-by-default", []string{booksAgree, lostOperation}, wrapAs[successByDefault]},
	{"throttled-call-rescheduled", []string{doubleCapture, doubleEffect}, wrapAs[throttledCallRescheduled]},
	{"not-found-as-proof", []string{doubleCapture, doubleEffect}, wrapAs[notFoundAsProof]},
	{"query-error-as-failure", []string{booksAgree}, wrapAs[queryErrorAsFailure]},
	{"refund-race", []string{withinLimits}, wrapAs[refundRace]},
	{"resumed-in-full", []string{booksAgree, politeRetries}, wrapAs[resumedInFull]},
	{"lost-update", []string{booksAgree, withinLimits, lostOperation}, wrapAs[lostUpdate]},
	{"limit-before-key", []string{stableReplay, booksAgree}, wrapAs[limitBeforeKey]},
	{"float-amount", []string{booksAgree}, wrapAs[floatAmount]},
	{"capture-race", []string{withinLimits, doubleCapture}, wrapAs[captureRace]},
	{"capture-after-void", []string{withinLimits}, wrapAs[captureAfterVoid]},
	{"orphaned-hold", []string{booksAgree}, wrapAs[orphanedHold]},
	{"webhook-twice", []string{booksAgree, withinLimits, doubleCapture, doubleEffect}, wrapAs[webhookTwice]},
	{"stale-webhook", []string{lostOperation, withinLimits, booksAgree, stableReplay}, wrapAs[staleWebhook]},
	{"webhook-race", []string{booksAgree, withinLimits}, wrapAs[webhookRace]},
	{"early-webhook", []string{lostOperation}, wrapAs[earlyWebhook]},
	{"signature-unchecked", []string{booksAgree, lostOperation}, wrapAs[signatureUnchecked]},
	{"foreign-webhook", []string{booksAgree, lostOperation}, wrapAs[foreignWebhook]},
	{"late-failure-ignored", []string{booksAgree}, wrapAs[lateFailureIgnored]},
	{"refund-after-dispute", []string{withinLimits}, wrapAs[refundAfterDispute]},
	{"partial-as-full", []string{booksAgree}, wrapAs[partialAsFull]},
	{"memory-queue", []string{lostOperation}, wrapAs[memoryQueue]},
	{"job-claim-lost", []string{lostOperation}, wrapAs[jobClaimLost]},
	{"first-page-only", []string{lostOperation}, wrapAs[firstPageOnly]},
	{"pool-deadlock", []string{lostOperation}, wrapAs[poolDeadlock]},
	{"job-before-commit", []string{lostOperation}, wrapAs[jobBeforeCommit]},
	{"retry-storm", []string{politeRetries}, wrapAs[retryStorm]},
	{"card-in-log", []string{secretsLogged}, wrapAs[cardInLog]},

	{"none", nil, func(s *service) overridable { return s }},
	{"duplicate-waits", nil, wrapAs[duplicateWaits]},
	{"replay-current", nil, wrapAs[replayCurrent]},
	{"replay-conflict", nil, wrapAs[replayConflict]},
	{"key-in-body", nil, wrapAs[keyInBody]},
	{"durable-queue", nil, wrapAs[durableQueue]},
	{"error-saved", nil, wrapAs[errorSaved]},
}
