package target

import (
	"time"

	"github.com/paytwice/paytwice/internal/matcher"
	"github.com/paytwice/paytwice/internal/template"
)

// Contract holds the service's guarantees about idempotency keys. An omitted guarantee is not checked.
type Contract struct {
	// InFlight, Mismatch and Replayed classify responses and may overlap.
	// Replayed may match a client error: some services reject a duplicate request and return the first result's id.
	InFlight, Mismatch, Replayed matcher.List
	// IsOncePerOrder guarantees that an order is paid once, even with different keys.
	IsOncePerOrder bool
	// HasIdenticalReplay guarantees the same response bytes on every replay.
	HasIdenticalReplay bool
	// SavesErrors is true if a client error is replayed; nil if unspecified.
	SavesErrors *bool
	// IgnoresPayload allows a key that is reused with another payload to return the first result instead of an error.
	IgnoresPayload bool
	// MaxCallCount is the maximum number of calls to one provider route per client attempt; zero for no limit.
	MaxCallCount int
	// KeyRetention is the time for which the service keeps a key; zero if unspecified.
	KeyRetention time.Duration
	// IgnoredPaths lists request fields that may differ between retries.
	IgnoredPaths []template.Path
}

// IgnoresField reports whether the contract allows changedField, a changeable field of operation, to differ between retries.
func (c Contract) IgnoresField(operation Operation, changedField string) bool {
	return operation.IsFieldSelected(changedField, c.IgnoredPaths)
}
