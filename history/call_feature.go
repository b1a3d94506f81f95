package history

// CallFeature is a bit set of the behaviours that a provider may show for one call. A fault that needs one is injected only
// into the calls that have it.
type CallFeature uint16

// The features.
const (
	// RejectsDuplicates: a request with the call's key gets 409 while the call is in flight.
	RejectsDuplicates CallFeature = 1 << iota
	// SavesErrors: a 500 is saved under the call's key.
	SavesErrors
	// ReportsStatus: a 2xx is a success only if the status field of its body says so.
	ReportsStatus
	// QueriesState: the call only reads the provider's objects.
	QueriesState
	// LagsBehindWrites: the query's result may omit recent objects.
	LagsBehindWrites
	// CanFailLate, CanBeDisputed: the call's success may be taken back after the service has recorded it. These are the late outcomes.
	CanFailLate
	CanBeDisputed
	// CanBePartiallyApproved: the call may succeed for a part of its amount.
	CanBePartiallyApproved
	// ExpiresKey: a plan can outlast the time for which the provider keeps the call's key.
	ExpiresKey
	// RejectsDuplicatesWith422: the rejection of RejectsDuplicates can also have the status 422.
	RejectsDuplicatesWith422
	// CanBeReturned: the provider has a second event for a late failure, which reports that the recipient's bank returned the money.
	CanBeReturned
)

// OptionalOutcomes are the features that a described provider has only if its target file enables them.
const OptionalOutcomes = CanFailLate | CanBeDisputed | CanBePartiallyApproved
