package faults

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

func TestALookupOrASetupCallEndsEveryReplicaLag(t *testing.T) {
	pauseCount := 0
	replicaLink, err := link.Listen(link.Config{
		Protocol: link.Postgres, Dial: func(context.Context) (net.Conn, error) { return nil, net.ErrClosed },
		ReceiverOptions: link.ReceiverOptions{PauseReplica: func() func() {
			pauseCount++
			return func() { pauseCount-- }
		}},
	})
	require.NoError(t, err)
	defer replicaLink.Close()
	dispatcher, recorder := NewMessageDispatcher(NewBackgroundTraffic(), nil), NewMessageRecorder(t.Context(), Limits{})
	dispatcher.SetExclusiveRecorder(recorder)
	for _, runRead := range []func(func()){dispatcher.RunLookup, dispatcher.RunSetupCalls} {
		for range 2 {
			recorder.InjectIntoLinks(Fault{Kind: ReplicaLag, Link: history.Store}, []*link.Link{replicaLink})
		}
		require.True(t, pauseCount == 2 && recorder.IsReplicaLagging())
		runRead(func() { assert.False(t, pauseCount > 0 || recorder.IsReplicaLagging()) })
	}
}
