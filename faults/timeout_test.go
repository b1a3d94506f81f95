package faults_test

import (
	"bufio"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

func TestDriverThatKeepsItsConnectionHasTimedOut(t *testing.T) {
	const command, driverTimeout = "SET key OK\r\n", 100 * time.Millisecond
	for _, shouldResend := range []bool{false, true} {
		t.Run(fmt.Sprint("resend=", shouldResend), func(t *testing.T) {
			t.Parallel()
			f, _ := newEchoStoreFixture(t, faults.Limits{SenderTimeout: testTimeout})
			f.dispatcher.SetExclusiveRecorder(f.MessageRecorder)
			f.armFault(faults.Fault{Kind: faults.Timeout})
			conn, attemptStart := f.openStoreConnection(), history.Now()
			fmt.Fprint(conn, command)
			f.waitUntil(func(state faults.State) bool { return state.LastFaultAt != 0 })
			<-time.After(driverTimeout)
			if shouldResend {
				fmt.Fprint(conn, command)
			} else {
				f.RecordClientResponse(attemptStart)
			}
			line, err := bufio.NewReader(conn).ReadString('\n')
			require.NoError(t, err)
			assert.Equal(t, "+OK\r\n", line, "the response arrives late")
			assert.False(t, f.getFirstFaultRecord().IsUnexercised)
			assert.False(t, f.GetState().SenderWait.HasReachedLimit)
		})
	}
}
