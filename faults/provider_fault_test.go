package faults_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

func newProviderFixture(t *testing.T, kind faults.Kind) *fixture {
	f := newFixture(t, history.Provider, testTimeout)
	f.armFault(faults.Fault{Kind: kind})
	return f
}

func TestKeyInUseRejectsResendsUntilTheFirstCallCompletes(t *testing.T) {
	f := newProviderFixture(t, faults.KeyInUse)
	assert.Equal(t, "201 response 1", f.postRequest("/refunds", ""), "a call without a key has no duplicate")
	assert.Equal(t, disconnectedResult, f.postRequest("/charges", "a"))
	for range maxActivations - 1 {
		assert.Equal(t, []string{"/refunds"}, f.getEvents())
		assert.Equal(t, "409 error", f.postRequest("/charges", "a"))
	}
	f.waitUntil(func(state faults.State) bool { return state.LateRequestCount == 0 })
	assert.Equal(t, []string{"/refunds", "/charges a"}, f.getEvents())
	assert.Equal(t, "201 response 3", f.postRequest("/charges", "a"))

	record := f.getFirstFaultRecord()
	assert.True(t, faults.DescribeActivation(record, record.Activations[0]).IsLost)
	assert.Contains(t, faults.DescribeActivation(record, record.Activations[1]).Text, "409")
}

func TestKeyInUseCompletesTheFirstCallWhenTheKeyChanges(t *testing.T) {
	f := newProviderFixture(t, faults.KeyInUse)
	assert.Equal(t, "x..", f.sendCallsAndEncodeResults("/charges a", "/charges a", "/charges b"))
	f.waitUntil(func(state faults.State) bool { return state.LateRequestCount == 0 })
	assert.ElementsMatch(t, []string{"/charges a", "/charges b"}, f.getEvents())
}

func TestSavedErrorOutlastsTheActivationLimitAndAnotherKey(t *testing.T) {
	f := newProviderFixture(t, faults.SavedError)
	assert.Equal(t, "500 replay: false", f.postRequest("/charges", "a"))
	assert.Equal(t, "201 response 2", f.postRequest("/charges", "b"))
	for range 2 * maxActivations {
		assert.Equal(t, "500 replay: true", f.postRequest("/charges", "a"))
	}
	assert.Len(t, f.getFirstFaultRecord().Activations, maxActivations)
}

func TestRetryAfterLastsForItsDelayWithoutBlockingAResend(t *testing.T) {
	f := newProviderFixture(t, faults.RetryAfter)
	assert.Equal(t, "429 error", f.postRequest("/charges", "a"))
	assert.Regexp(t, "^201", f.postRequest("/charges", "a"))
	assert.ElementsMatch(t, []string{"/charges a", "idle"}, f.getEvents())
	assert.NotZero(t, f.getFirstFaultRecord().Activations[0].ReleasedAt)
}

func TestUnknownStatusIsRequestedFromTheProviderOnce(t *testing.T) {
	f := newProviderFixture(t, faults.UnknownStatus)
	f.sendCallsAndEncodeResults("/charges a", "/charges a")
	assert.Equal(t, []string{"/charges a unknown-status", "/charges a"}, f.getEvents())
}

func TestQueryFaultsCoverEveryQueryAndNoOtherCall(t *testing.T) {
	f := newProviderFixture(t, faults.FailedQuery)
	for range maxActivations / 2 {
		assert.Regexp(t, "^201", f.postRequest("/charges", "a"))
		assert.Equal(t, "500 error", f.postRequest("/queries", "a"))
		assert.Equal(t, "500 error", f.postRequest("/queries", "b"))
	}
	assert.Regexp(t, "^201", f.postRequest("/queries", "a"))

	f = newProviderFixture(t, faults.StaleQuery)
	f.sendCallsAndEncodeResults("/queries a", "/charges a", "/queries b")
	assert.Equal(t, []string{"/queries a stale-query", "/charges a", "/queries b stale-query"}, f.getEvents())
}
