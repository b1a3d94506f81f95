package history

// StateResponse is the latest response to the state request of a custom property, for one order.
type StateResponse struct {
	Property string `json:"property"`
	Order    int    `json:"order"`
	// Status is a 2xx or 404, unless Error is set.
	Status int `json:"status,omitempty"`
	// Body is the whole body, redacted.
	Body string `json:"body,omitempty"`
	// Error is the reason why the request failed.
	Error string `json:"error,omitempty"`
}
