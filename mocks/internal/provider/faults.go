package provider

import "time"

// UnknownStatus is a status that no vendor documents.
const UnknownStatus = "deferred_for_screening"

// QueryLag is the age below which a stale query omits an object. Stripe's search normally lags by up to a minute.
const QueryLag = time.Minute

// ForcesUnknownStatus reports whether OutcomeHeader requests a call that fails after a 2xx with UnknownStatus.
func (r *Request) ForcesUnknownStatus() bool { return r.Header.Get(OutcomeHeader) == "unknown-status" }

// ForcesReturn reports whether OutcomeHeader requests the late failure of history.CanBeReturned.
func (r *Request) ForcesReturn() bool { return r.Header.Get(OutcomeHeader) == "late-failure-returned" }

// ForcesStaleResult reports whether OutcomeHeader requests a query result that lags by QueryLag.
func (r *Request) ForcesStaleResult() bool { return r.Header.Get(OutcomeHeader) == "stale-query" }
