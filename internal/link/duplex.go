package link

// duplexCodec is a protocolCodec whose messages go in both directions, and whose responses aren't in the order of the requests.
// It correlates them itself, and intercepts the receiver's messages in relayResponses.
type duplexCodec interface {
	// dispatchMessage forwards the last result of readRequest, or runs script on it unless script is nil.
	dispatchMessage(m *message, script Script)
}

// HasConsumer reports whether a connected sender has subscribed to a broker's queue, or has polled one.
func (l *Link) HasConsumer() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.connections {
		if c.isConsumer.Load() && !isClosed(c.senderClosed) {
			return true
		}
	}
	return false
}
