package link

// ReceiverOptions describe what a link's protocol doesn't show about its receiver. Each field is optional.
type ReceiverOptions struct {
	// HasUnknownRoutes makes an HTTP link infer each message's route from its path, and whether it is read-only from its method.
	HasUnknownRoutes bool
	// OnPreparedTransaction is called when the receiver has completed the first phase of a two-phase commit.
	OnPreparedTransaction func()
	// PauseReplica is set if the receiver is a read replica. It returns nil if the replica could not be paused.
	PauseReplica func() (resume func())
}

// PauseReplica stops the receiver from applying its primary's writes until resume is called.
// resume is nil if the receiver is not a read replica, or could not be paused.
func (l *Link) PauseReplica() (resume func()) {
	if l.config.PauseReplica == nil {
		return nil
	}
	return l.config.PauseReplica()
}
