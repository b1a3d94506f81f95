package executor

import "maps"

// OrderIdentity holds the reference of a plan's first order and the values of the plan's keys, with which another run
// sends the same operation.
type OrderIdentity struct {
	reference string
	keys      map[string]string
}

// GetIdentity returns the identity of an execution that has created an order and isn't released.
func (e *Execution) GetIdentity() OrderIdentity {
	return OrderIdentity{(*e.references.Load())[0], maps.Clone(e.keys)}
}
