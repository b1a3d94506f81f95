package history

// Role is the type of link that a message crossed.
type Role string

// The roles of links.
const (
	Client   Role = "client"
	Provider Role = "provider"
	Registry Role = "registry"
	Webhook  Role = "webhook"
	Store    Role = "store"
	// Peer is another of the user's own services, which the service calls over HTTP.
	Peer Role = "peer"
	// Customer is the customer at the provider. Browser is the customer's return to the service, which gets no fault.
	Customer Role = "customer"
	Browser  Role = "browser"
)

// HoldsServiceState reports whether the receiver is part of the system under test. Its messages identify no order.
func (r Role) HoldsServiceState() bool { return r == Store || r == Peer }

// Message is one request and its response on a link.
type Message struct {
	Role Role `json:"role"`
	// Link is the provider's, store's or peer's name.
	Link string `json:"link"`
	// Name is a method and route, a command, or a statement without its values.
	Name     string `json:"name"`
	Step     int    `json:"step,omitempty"`
	Instance int    `json:"instance,omitempty"`
	Start    Time   `json:"start"`
	End      Time   `json:"end,omitempty"`
	// RequestLine, Request and Response are redacted excerpts, for display. RequestLine is the method and URI of an HTTP request.
	RequestLine string `json:"requestLine,omitempty"`
	Request     string `json:"request,omitempty"`
	Response    string `json:"answer,omitempty"`
	// Status is the HTTP status that the sender received.
	Status int `json:"status,omitempty"`
	// IsEmpty is set if a store message neither returned nor changed any data, or is a poll that found no work.
	IsEmpty bool `json:"empty,omitempty"`
	// IsReadOnly is set if a store or peer message can't have changed any data.
	IsReadOnly bool `json:"readOnly,omitempty"`
	// IsInTransaction is set if a store message left a transaction open.
	IsInTransaction bool  `json:"inTransaction,omitempty"`
	Call            *Call `json:"call,omitempty"`
	// RetryKey is set if the store's driver retries the message by itself, and is equal for those retries.
	RetryKey string `json:"retryKey,omitempty"`
	BrokerDetails
	// Order is the index of a provider call's order, or Unattributed.
	Order int `json:"order,omitempty"`
	// Effect is the id of the ledger entry that the call created.
	Effect string `json:"effect,omitempty"`
}

// InjectedFault is one fault of the plan, with its activations.
type InjectedFault struct {
	Fault string `json:"fault"`
	// Detail is the fault's variant, such as "503", "before" or "reset". It ends in "persistent" if the fault repeats.
	Detail string `json:"detail,omitempty"`
	Role   Role   `json:"role"`
	// LinkName is set if the fault selects one link of that role.
	LinkName string `json:"link,omitempty"`
	// Name is the name of the targeted message.
	Name string `json:"name,omitempty"`
	Step int    `json:"step"`
	// Activations is empty if no message matched, and may have several entries if the fault is persistent.
	Activations []FaultActivation `json:"hits,omitempty"`
	// IsUnexercised is set if the message was held for the maximum time and the sender didn't time out.
	IsUnexercised bool `json:"unexercised,omitempty"`
}

// FaultActivation is one injection of a fault.
type FaultActivation struct {
	At Time `json:"at"`
	// ReleasedAt is the time at which a held message was released.
	ReleasedAt Time `json:"until,omitempty"`
	// Index is an index into Attempts on the client link, and into Messages on other links. It is -1 for an outage.
	Index int `json:"index"`
}
