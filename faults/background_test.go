package faults_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// newEchoStoreFixture returns a fixture whose receiver responds to an inline command with the command's last word.
func newEchoStoreFixture(t *testing.T, limits faults.Limits) (*fixture, *faults.BackgroundTraffic) {
	return newStoreFixture(t, limits, func(line string) string { return "+" + line[strings.LastIndex(line, " ")+1:] + "\r\n" })
}

// newStoreFixture returns a fixture on a Redis link. Its receiver writes the result of buildResponse for each line that it reads.
func newStoreFixture(t *testing.T, limits faults.Limits, buildResponse func(line string) string) (*fixture, *faults.BackgroundTraffic) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					fmt.Fprint(conn, buildResponse(lines.Text()))
				}
			}()
		}
	}()
	traffic := faults.NewBackgroundTraffic()
	f := &fixture{t: t, role: history.Store, MessageRecorder: faults.NewMessageRecorder(t.Context(), limits), dispatcher: faults.NewMessageDispatcher(traffic, nil)}
	f.startLink(link.Redis, listener.Addr().String(), faults.LinkDescriptor{Role: history.Store})
	return f, traffic
}

func (f *fixture) openStoreConnection() net.Conn {
	conn, err := net.Dial("tcp", f.link.Addr().String())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	require.NoError(f.t, conn.SetDeadline(time.Now().Add(testTimeout)))
	return conn
}

// sendCommands sends each command on its own connection, and returns the responses. A lost response is "".
func (f *fixture) sendCommands(commands ...string) (responses []string) {
	for _, command := range commands {
		conn := f.openStoreConnection()
		fmt.Fprintf(conn, "%s\r\n", command)
		line, _ := bufio.NewReader(conn).ReadString('\n')
		responses = append(responses, strings.Trim(line, "+\r\n"))
	}
	return responses
}

func TestClaimWithANonEmptyIdleResultGetsItsFaultWhenItFindsWork(t *testing.T) {
	f, traffic := newEchoStoreFixture(t, faults.Limits{})
	// The job in the second response is scheduled work, which must not become an idle result.
	f.dispatcher.ObserveIdleTraffic(func() { f.sendCommands("FCALL claim 0 0", "FCALL claim 0 job-1", "FCALL claim 0 0") })
	assert.True(t, traffic.IsPoll("FCALL claim"))

	f.dispatcher.SetExclusiveRecorder(f.MessageRecorder)
	f.armFault(faults.Fault{Kind: faults.LoseReply, Message: "FCALL claim", IsPoll: true})
	assert.Equal(t, []string{"0", "", "job-3"}, f.sendCommands("FCALL claim 0 0", "FCALL claim 0 job-2", "FCALL claim 0 job-3"))
	assert.Len(t, f.getFirstFaultRecord().Activations, 1)
	messages, _ := f.CopyRecords()
	assert.Len(t, messages, 2)
	assert.Empty(t, traffic.ListPeriodicMessages())
}

func TestHeartbeatAndPeriodicReadAreListedAndGetNoFault(t *testing.T) {
	f, traffic := newEchoStoreFixture(t, faults.Limits{})
	f.dispatcher.ObserveIdleTraffic(func() { f.sendCommands("INCR heartbeat 16", "LLEN jobs 0", "INCR heartbeat 17", "LLEN jobs 0") })
	f.dispatcher.SetExclusiveRecorder(f.MessageRecorder)
	f.armFault(faults.Fault{Kind: faults.LoseReply})
	assert.Equal(t, []string{"18", "5"}, f.sendCommands("INCR heartbeat 18", "LLEN jobs 5"))
	messages, _ := f.CopyRecords()
	assert.Empty(t, messages)
	assert.Equal(t, []string{"INCR heartbeat", "LLEN jobs"}, traffic.ListPeriodicMessages())
}

func TestWriteThatOccursOnceWhileIdleStillGetsItsFaults(t *testing.T) {
	f, traffic := newEchoStoreFixture(t, faults.Limits{})
	f.dispatcher.ObserveIdleTraffic(func() {
		f.sendCommands("SET startup OK")
		f.dispatcher.RunLookup(func() { f.sendCommands("SET delayed OK") })
		for range 4 {
			f.dispatcher.RunLookup(func() { f.sendCommands("SET session OK") })
		}
	})
	assert.Empty(t, traffic.ListPeriodicMessages())
	f.dispatcher.SetExclusiveRecorder(f.MessageRecorder)
	for _, name := range []string{"SET startup", "SET delayed", "SET session"} {
		f.armFault(faults.Fault{Kind: faults.Drop, Message: name})
	}
	f.dispatcher.RunLookup(func() {
		assert.Equal(t, []string{"", "", "OK"}, f.sendCommands("SET startup OK", "SET delayed OK", "SET session OK"))
	})
}

func TestInfrequentPollIsNoLongerAwaited(t *testing.T) {
	f, _ := newEchoStoreFixture(t, faults.Limits{})
	f.dispatcher.ObserveIdleTraffic(func() { f.sendCommands("FCALL hourly 0 0", "FCALL hourly 0 0") })
	f.dispatcher.SetExclusiveRecorder(f.MessageRecorder)
	f.sendCommands("FCALL hourly 0 job-1")
	startTime := history.Now()
	f.dispatcher.MarkInfrequentPolls(0, time.Hour)
	assert.False(t, f.dispatcher.HasPolledSince(startTime, 0))
	f.sendCommands("FCALL hourly 0 0")
	assert.True(t, f.dispatcher.HasPolledSince(startTime, 0))
	assert.False(t, f.dispatcher.HasPolledSince(startTime, 1))

	f.dispatcher.MarkInfrequentPolls(1, 0)
	assert.True(t, f.dispatcher.HasPolledSince(startTime, 1))
}
