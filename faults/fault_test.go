package faults_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

func TestEachFaultHasItsEffectOnSenderAndReceiver(t *testing.T) {
	const deliveryEvent = "/charges k"
	for _, test := range []struct {
		kind        faults.Kind
		variantName string
		// role defaults to the provider.
		role           history.Role
		expectedResult string
		expectedEvents []string
	}{
		{kind: faults.Drop, expectedResult: disconnectedResult},
		{kind: faults.Drop, variantName: "reset", role: history.Client, expectedResult: disconnectedResult},
		{kind: faults.LoseReply, expectedResult: disconnectedResult, expectedEvents: []string{deliveryEvent}},
		{kind: faults.LoseReply, variantName: "reset", role: history.Client, expectedResult: disconnectedResult, expectedEvents: []string{deliveryEvent}},
		{kind: faults.Timeout, role: history.Client, expectedResult: disconnectedResult, expectedEvents: []string{deliveryEvent, "hang-up"}},
		{kind: faults.Truncate, variantName: "request", expectedResult: disconnectedResult},
		{kind: faults.Truncate, variantName: "answer", expectedResult: truncatedResult, expectedEvents: []string{deliveryEvent}},
		{kind: faults.Duplicate, role: history.Client, expectedResult: "201 response 2", expectedEvents: []string{deliveryEvent, deliveryEvent}},
		{kind: faults.Duplicate, role: history.Webhook, expectedResult: "201 response 2", expectedEvents: []string{deliveryEvent, deliveryEvent}},
		{kind: faults.ErrorBefore, expectedResult: "503 error"},
		{kind: faults.ErrorBefore, variantName: "429", expectedResult: "429 error"},
		{kind: faults.ErrorAfter, expectedResult: "500 error", expectedEvents: []string{deliveryEvent}},
		{kind: faults.ErrorAfter, variantName: "502", expectedResult: "502 <html><head><title>502 Bad Gateway</title></head><body><h1>502 Bad Gateway</h1></body></html>", expectedEvents: []string{deliveryEvent}},
		{kind: faults.ErrorAfter, variantName: "503", expectedResult: "503 error", expectedEvents: []string{deliveryEvent}},
		{kind: faults.ErrorAfter, variantName: "gateway-503", expectedResult: "503 upstream connect error or disconnect/reset before headers. reset reason: connection termination", expectedEvents: []string{deliveryEvent}},
		{kind: faults.ErrorAfter, variantName: "504", expectedResult: "504 error", expectedEvents: []string{deliveryEvent}},
		{kind: faults.ErrorAfter, variantName: "garbage", expectedResult: "201 <html><body>Please wait</body></html>", expectedEvents: []string{deliveryEvent}},
		{kind: faults.Decline, expectedResult: "201 response 1", expectedEvents: []string{deliveryEvent + " decline"}},
		{kind: faults.Pending, variantName: "fail", expectedResult: "201 response 1", expectedEvents: []string{deliveryEvent + " pending-fail"}},
		{kind: faults.Pause, expectedResult: "201 response 2", expectedEvents: []string{"concurrent", deliveryEvent}},
		{kind: faults.Pause, variantName: faults.After, expectedResult: "201 response 1", expectedEvents: []string{deliveryEvent, "concurrent"}},
		{kind: faults.HangUp, expectedResult: "201 response 3", expectedEvents: []string{"hang-up", "idle", deliveryEvent}},
		{kind: faults.Freeze, expectedResult: "201 response 2", expectedEvents: []string{"freeze", deliveryEvent}},
		{kind: faults.Freeze, variantName: faults.After, expectedResult: "201 response 1", expectedEvents: []string{deliveryEvent, "freeze"}},
		{kind: faults.Kill, expectedResult: disconnectedResult, expectedEvents: []string{"kill"}},
		{kind: faults.Kill, variantName: faults.After, expectedResult: disconnectedResult, expectedEvents: []string{deliveryEvent, "kill"}},
		{kind: faults.Kill, variantName: faults.After, role: history.Client, expectedResult: "201 response 1", expectedEvents: []string{deliveryEvent, "kill"}},
	} {
		fault := faults.Fault{Kind: test.kind, Variant: test.variantName, Link: cmp.Or(test.role, history.Provider)}
		t.Run(fault.String()+" at "+string(fault.Link), func(t *testing.T) {
			f := newFixture(t, fault.Link, testTimeout)
			f.armFault(fault)
			assert.Empty(t, f.getFirstFaultRecord().Activations, "activations before the request")

			assert.Equal(t, test.expectedResult, f.postRequest("/charges", "k"))
			assert.Equal(t, test.expectedEvents, f.getEvents())
			assert.Contains(t, f.postRequest("/charges", "k"), "201 response", "the fault is injected once")
			assert.Len(t, f.getFirstFaultRecord().Activations, 1)
		})
	}
}

func TestTimeout(t *testing.T) {
	t.Run("the response is withheld until the sender times out", func(t *testing.T) {
		f := newFixture(t, history.Provider, testTimeout)
		f.armFault(faults.Fault{Kind: faults.Timeout})
		response := make(chan string)
		go func() { response <- f.postRequest("/charges", "k") }()
		f.waitUntil(func(state faults.State) bool { return state.LastFaultAt != 0 })
		f.cancelRequest()
		assert.Equal(t, disconnectedResult, <-response)
		assert.Equal(t, []string{"/charges k"}, f.getEvents())
		assert.False(t, f.getFirstFaultRecord().IsUnexercised)
	})
	t.Run("a sender that does not time out gets the response, and the fault is unexercised", func(t *testing.T) {
		f := newFixture(t, history.Provider, time.Millisecond)
		f.armFault(faults.Fault{Kind: faults.Timeout, IsPersistent: true})
		assert.Equal(t, "201 response 1", f.postRequest("/charges", "k"))
		assert.True(t, f.getFirstFaultRecord().IsUnexercised)
		f.postRequest("/charges", "k")
		assert.Len(t, f.getFirstFaultRecord().Activations, 1)
	})
}

func TestLateRequestArrivesAfterItsRetry(t *testing.T) {
	for _, variantName := range []string{"", "settled"} {
		f := newFixture(t, history.Provider, testTimeout)
		f.armFault(faults.Fault{Kind: faults.Late, Variant: variantName})
		assert.Equal(t, disconnectedResult, f.postRequest("/charges", "first"))
		assert.Empty(t, f.getEvents())
		assert.Equal(t, "201 response 1", f.postRequest("/charges", "retry"))
		if variantName == "settled" {
			assert.Equal(t, []string{"/charges retry"}, f.getEvents())
			assert.Equal(t, 1, f.ReleaseLateRequests())
		}
		f.waitUntil(func(state faults.State) bool { return state.LateRequestCount == 0 })
		assert.Equal(t, []string{"/charges retry", "/charges first"}, f.getEvents())
		assert.NotZero(t, f.getFirstFaultRecord().Activations[0].ReleasedAt)
	}
}

func TestRecordedStatusEqualsTheStatusThatTheSenderReceived(t *testing.T) {
	f := newFixture(t, history.Provider, testTimeout)
	f.armFault(faults.Fault{Kind: faults.Decline})
	f.armFault(faults.Fault{Kind: faults.ErrorAfter})
	f.postRequest("/charges", "k")
	f.postRequest("/charges", "k")
	assert.Equal(t, []string{"/charges k decline", "/charges k"}, f.getEvents())

	messages, recordedFaults := f.CopyRecords()
	require.Len(t, messages, 2)
	assert.Equal(t, []int{500, 201}, []int{messages[0].Status, messages[1].Status})
	for _, recordedFault := range recordedFaults {
		require.Len(t, recordedFault.Activations, 1, recordedFault.Fault)
		assert.Equal(t, 0, recordedFault.Activations[0].Index)
	}
}

func TestUnsupportedFaultIsRejected(t *testing.T) {
	for expected, fault := range map[string]faults.Fault{
		`"duplicate" does not support link "provider"`: {Kind: faults.Duplicate, Link: history.Provider},
		`"drop" has no variant "gently"`:               {Kind: faults.Drop, Variant: "gently", Link: history.Client},
		`has no variant "503" on link "store"`:         {Kind: faults.ErrorBefore, Variant: "503", Link: history.Store},
		`unknown fault "crash"`:                        {Kind: faults.Crash, Link: history.Store},
		`does not support link ""`:                     {Kind: faults.Drop},
		"count from 1":                                 {Kind: faults.Drop, Link: history.Store, Occurrence: -1},
		"injected after the response":                  {Kind: faults.Drop, Link: history.Store, IsPoll: true},
		"needs a provider, registry or peer":                 {Kind: faults.Drop, Link: history.Store, IsPersistent: true},
	} {
		assert.ErrorContains(t, fault.CheckFields(), expected)
	}
}
