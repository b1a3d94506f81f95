package history

// RecordState is the state of one of the service's records.
type RecordState string

// The states of a record. Every state except RecordPending is final.
const (
	RecordPending RecordState = "pending"
	RecordDone    RecordState = "done"
	RecordHeld    RecordState = "held"
	RecordVoided  RecordState = "voided"
	RecordFailed  RecordState = "failed"
	RecordParked  RecordState = "parked"
	// RecordListed is the state of every record if the lookup has no status field.
	RecordListed RecordState = "listed"
)

// LookupResult is the result of one lookup of one order.
type LookupResult struct {
	Order   int      `json:"order"`
	Start   Time     `json:"start"`
	End     Time     `json:"end"`
	Records []Record `json:"records"`
	// IsIncomplete is set if the lookup needs an id that the client never received, so records may be missing.
	IsIncomplete bool `json:"blind,omitempty"`
	// Error is the reason why the lookup failed.
	Error string `json:"error,omitempty"`
}

// Record is one of the service's own rows. An amount is nil if the lookup has no field for it.
type Record struct {
	ID             string      `json:"id,omitempty"`
	Status         string      `json:"status,omitempty"`
	State          RecordState `json:"state"`
	Amount         *int64      `json:"amount,omitempty"`
	CapturedAmount *int64      `json:"captured,omitempty"`
	RefundedAmount *int64      `json:"refunded,omitempty"`
}

// Balance is the service's balance before and after the plan, in minor units.
type Balance struct {
	Before int64 `json:"before"`
	After  int64 `json:"after"`
}

// Leak is a line of the service's output that contains a canary, with the canary masked.
type Leak struct {
	Order int `json:"order"`
	// SecretName identifies the canary, such as "card number".
	SecretName string `json:"what"`
	Line       string `json:"line"`
}

// InvariantResult is the last evaluation of one of the target's invariants.
type InvariantResult struct {
	Name string `json:"name"`
	// OffendingCount is the number of offending rows or values that no earlier plan on the stack has reported.
	OffendingCount int `json:"count,omitempty"`
	// Excerpts show the first of them.
	Excerpts []string `json:"excerpts,omitempty"`
	// Error is the reason why the evaluation failed.
	Error string `json:"error,omitempty"`
}
