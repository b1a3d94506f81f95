package service

// partialAsFull records the requested amount when the provider has approved only a part of it.
type partialAsFull struct{ *service }

// buildSuccess needs only the provider's id, since the amount is already stored.
func (s partialAsFull) buildSuccess(r providerResponse) outcome {
	return outcome{state: succeeded, providerID: r.ID}
}
