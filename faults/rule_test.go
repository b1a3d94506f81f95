package faults_test

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// sendCallsAndEncodeResults sends calls, each a path and a key, and returns "x" for each that is disconnected and "." for the others.
func (f *fixture) sendCallsAndEncodeResults(calls ...string) (encodedResults string) {
	for _, call := range calls {
		path, key, _ := strings.Cut(call, " ")
		if f.postRequest(path, key) == disconnectedResult {
			encodedResults += "x"
		} else {
			encodedResults += "."
		}
	}
	return encodedResults
}

func TestRuleSelectsItsMessage(t *testing.T) {
	const chargeWithKeyA, chargeWithKeyB, refund, query = "/charges a", "/charges b", "/refunds a", "/queries a"
	for name, test := range map[string]struct {
		fault    faults.Fault
		calls    []string
		expected string
	}{
		"by name":                          {faults.Fault{Message: "POST /charges"}, []string{refund, chargeWithKeyA, chargeWithKeyA}, ".x."},
		"by link name":                     {faults.Fault{LinkName: "bank"}, []string{chargeWithKeyA, chargeWithKeyA}, "x."},
		"on another link":                  {faults.Fault{LinkName: "wallet"}, []string{chargeWithKeyA, chargeWithKeyA}, ".."},
		"by occurrence":                    {faults.Fault{Message: "POST /charges", Occurrence: 2}, []string{chargeWithKeyA, refund, chargeWithKeyB, chargeWithKeyA}, "..x."},
		"any call that can move money":     {faults.Fault{}, []string{query, refund, chargeWithKeyA}, ".x."},
		"no matching message":              {faults.Fault{Message: "POST /voids"}, []string{chargeWithKeyA}, "."},
		"persistent until the key changes": {faults.Fault{IsPersistent: true}, []string{chargeWithKeyA, query, chargeWithKeyA, chargeWithKeyB, chargeWithKeyA}, "x.x.."},
		"persistent up to the limit":       {faults.Fault{IsPersistent: true}, []string{chargeWithKeyA, chargeWithKeyA, chargeWithKeyA, chargeWithKeyA, chargeWithKeyA}, "xxxx."},
	} {
		f := newFixture(t, history.Provider, testTimeout)
		test.fault.Kind = faults.LoseReply
		f.armFault(test.fault)
		assert.Equal(t, test.expected, f.sendCallsAndEncodeResults(test.calls...), name)
		assert.Len(t, f.getFirstFaultRecord().Activations, strings.Count(test.expected, "x"), name)
		for _, activation := range f.getFirstFaultRecord().Activations {
			assert.Equal(t, "x", test.expected[activation.Index:activation.Index+1], name)
		}
	}
}

func TestOnlyAnActivatedPersistentFaultOutlivesItsStep(t *testing.T) {
	f := newFixture(t, history.Provider, testTimeout)
	f.armFault(faults.Fault{Kind: faults.Drop, Message: "POST /charges", IsPersistent: true})
	f.armFault(faults.Fault{Kind: faults.Drop, Message: "POST /refunds", IsPersistent: true})
	assert.Equal(t, "x", f.sendCallsAndEncodeResults("/charges a"))
	assert.Equal(t, 1, f.GetState().UnmatchedFaultCount)
	f.BeginStep(2)
	assert.Equal(t, ".x", f.sendCallsAndEncodeResults("/refunds a", "/charges a"))
}

// newRedisFixture returns a fixture on a store link. Its receiver is a fake Redis in which only the list "full" has a job.
func newRedisFixture(t *testing.T) (f *fixture, popJob func(list string) (response string)) {
	f, _ = newStoreFixture(t, faults.Limits{}, func(line string) string { return map[string]string{"full": "$3\r\njob\r\n", "none": "$-1\r\n"}[line] })
	return f, func(list string) string {
		conn := f.openStoreConnection()
		fmt.Fprintf(conn, "*2\r\n$4\r\nLPOP\r\n$4\r\n%s\r\n", list)
		line, _ := bufio.NewReader(conn).ReadString('\n')
		return strings.TrimSpace(line)
	}
}

func TestFaultIsInjectedOnlyIntoANonEmptyPoll(t *testing.T) {
	f, popJob := newRedisFixture(t)
	f.dispatcher.SetExclusiveRecorder(f.MessageRecorder)
	f.armFault(faults.Fault{Kind: faults.LoseReply, IsPoll: true, Occurrence: 2})
	assert.Equal(t, []string{"$-1", "$3", "$-1", "", "$3"}, []string{popJob("none"), popJob("full"), popJob("none"), popJob("full"), popJob("full")})
	assert.Len(t, f.getFirstFaultRecord().Activations, 1)
}

func TestEmptyPollIsNotRecorded(t *testing.T) {
	f, popJob := newRedisFixture(t)
	f.dispatcher.ObserveIdleTraffic(func() { popJob("none") })
	f.dispatcher.SetExclusiveRecorder(f.MessageRecorder)
	popJob("none")
	popJob("full")
	messages, _ := f.CopyRecords()
	require.Len(t, messages, 1)
	assert.False(t, messages[0].IsEmpty)
}

func TestStoreFaultNeedsAnExclusiveStack(t *testing.T) {
	f, popJob := newRedisFixture(t)
	f.armFault(faults.Fault{Kind: faults.ErrorBefore})
	assert.Equal(t, "$3", popJob("full"))
	f.dispatcher.SetExclusiveRecorder(f.MessageRecorder)
	f.dispatcher.RunSetupCalls(func() {
		assert.Equal(t, "$3", popJob("full"), "the calls that create an order are excluded from fault injection")
	})
	assert.Regexp(t, "^-", popJob("full"))
}

// Saved plans depend on how Occurrence counts claimed messages.
func TestOccurrenceSkipsAMessageThatAnEarlierFaultClaimed(t *testing.T) {
	f := newFixture(t, history.Provider, testTimeout)
	f.armFault(faults.Fault{Kind: faults.LoseReply})
	f.armFault(faults.Fault{Kind: faults.Drop, Occurrence: 2})
	assert.Equal(t, "x.x.", f.sendCallsAndEncodeResults("/charges a", "/charges a", "/charges a", "/charges a"))
}
