package history

// ReportChannel is the way in which a provider reports a late outcome. It is empty if the service can't learn of the outcome.
type ReportChannel string

// The channels.
const (
	ByWebhook   ReportChannel = "webhook"
	ByStatement ReportChannel = "statement"
)

// HasFailedLate reports whether the effect succeeded and then failed.
func (e Effect) HasFailedLate() bool { return e.LateOutcomeAt != 0 && e.State == EffectFailed }

// IsDisputed reports whether the customer's bank has taken back the effect's amount.
func (e Effect) IsDisputed() bool { return e.LateOutcomeAt != 0 && e.State != EffectFailed }

// IsPartiallyApproved reports whether the provider approved less than the requested Amount.
func (e Effect) IsPartiallyApproved() bool { return e.ApprovedAmount != 0 }

// GetApprovedAmount returns the amount that the effect moves or holds if it succeeds.
func (e Effect) GetApprovedAmount() int64 {
	if e.IsPartiallyApproved() {
		return e.ApprovedAmount
	}
	return e.Amount
}
