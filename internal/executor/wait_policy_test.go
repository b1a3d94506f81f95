package executor

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

func TestGetSettleTimeoutDependsOnFirmness(t *testing.T) {
	const second = time.Second
	for _, testCase := range []struct {
		firmness                  properties.Firmness
		declaredTimeout, expected time.Duration
	}{
		{properties.Permanent, 8 * second, 0},
		{properties.Standing, 0, 2 * second},
		{properties.Standing, 8 * second, 8 * second},
		{properties.Tolerated, 0, second},
		{properties.Tolerated, 8 * second, 2 * second},
		{properties.Unfinished, 0, 10 * second},
		{properties.Unfinished, second, 2 * second},
		{properties.Indeterminate, 8 * second, 12 * second},
	} {
		assert.Equal(t, testCase.expected, GetSettleTimeout(testCase.declaredTimeout, testCase.firmness), "%+v", testCase)
	}
}

func TestGetTimeoutWaitsOnlyForResolvableFindings(t *testing.T) {
	const idleThreshold, shortTimeout, standingTimeout, unfinishedTimeout = 30 * time.Millisecond, 2 * time.Second, 8 * time.Second, 12 * time.Second
	h := &history.History{Settings: history.TargetSettings{SettleTimeout: 8 * time.Second}, Orders: []history.Order{{Name: "A"}, {Name: "B"}}}
	type findings = []properties.Finding
	var (
		permanentFinding  = properties.Finding{Property: properties.NoDoubleCapture}
		standingFinding   = properties.Finding{Firmness: properties.Standing, Orders: []int{0}, Summary: "standing"}
		unfinishedFinding = properties.Finding{Firmness: properties.Unfinished, Orders: []int{1}}
		noResponseFinding = properties.Finding{Firmness: properties.Unfinished, Rule: properties.RuleNoResponse}
		toleratedFinding  = properties.Finding{Firmness: properties.Tolerated, Summary: "tolerated"}
	)
	useDefaults := func(*waitPolicy) {}
	confirmAllFindings := func(p *waitPolicy) { p.isConfirmed = func(properties.Finding) bool { return true } }
	expireAllFindings := func(p *waitPolicy) { p.expiredSummaries = []string{"tolerated", "standing"} }
	setFocusProperty := func(p *waitPolicy) { p.FocusProperty = properties.NoDoubleCapture }
	for _, testCase := range []struct {
		name      string
		findings  findings
		configure func(*waitPolicy)
		expected  time.Duration
	}{
		{"no finding", nil, useDefaults, 0},
		{"permanent finding", findings{permanentFinding}, useDefaults, 0},
		{"the longest timeout applies", findings{permanentFinding, unfinishedFinding, standingFinding}, useDefaults, unfinishedTimeout},
		{"focus property violated", findings{permanentFinding, unfinishedFinding}, setFocusProperty, 0},
		{"focus property not violated", findings{unfinishedFinding}, setFocusProperty, unfinishedTimeout},
		{"focus property violated within a step", findings{permanentFinding, unfinishedFinding}, func(p *waitPolicy) { setFocusProperty(p); p.step = 1 }, shortTimeout},
		{"finding of another order", findings{standingFinding, unfinishedFinding}, func(p *waitPolicy) { p.orderName = "A" }, standingTimeout},
		{"missing response without retries", findings{noResponseFinding}, useDefaults, 0},
		{"missing response with retries", findings{noResponseFinding}, func(p *waitPolicy) { p.shouldRetry = true }, unfinishedTimeout},
		{"confirmed standing finding", findings{standingFinding}, confirmAllFindings, 5 * idleThreshold},
		{"confirmed unfinished finding", findings{unfinishedFinding}, confirmAllFindings, shortTimeout},
		{"tolerated finding", findings{toleratedFinding}, useDefaults, shortTimeout},
		{"expired tolerated finding", findings{toleratedFinding}, expireAllFindings, 0},
		{"expired standing finding", findings{standingFinding}, expireAllFindings, standingTimeout},
		{"stop condition", findings{unfinishedFinding}, func(p *waitPolicy) { p.stopCondition = func(faults.State) bool { return false } }, 10 * idleThreshold},
		{"unfinished work during a freeze", findings{unfinishedFinding}, func(p *waitPolicy) { p.step, p.awaitsTakeover = 1, true }, unfinishedTimeout},
		{"standing finding during a freeze", findings{standingFinding}, func(p *waitPolicy) { p.step, p.awaitsTakeover = 1, true }, shortTimeout},
		{"short timeouts", findings{unfinishedFinding}, func(p *waitPolicy) { p.HasShortTimeouts = true }, shortTimeout},
		{"standing finding in discovery", findings{standingFinding}, func(p *waitPolicy) { p.IsDiscovery = true }, 0},
		{"discovery step", findings{unfinishedFinding}, func(p *waitPolicy) { p.IsDiscovery, p.step = true, 1 }, unfinishedTimeout},
		{"discovery step with a fault", findings{unfinishedFinding}, func(p *waitPolicy) { p.IsDiscovery, p.step, p.hasFaults = true, 1, true }, shortTimeout},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			policy := waitPolicy{idleThreshold: idleThreshold, isConfirmed: func(properties.Finding) bool { return false }}
			testCase.configure(&policy)
			assert.Equal(t, testCase.expected, policy.getTimeout(h, testCase.findings))
		})
	}
}

func TestDecideActionStopsOnlyAfterAStableCurrentObservation(t *testing.T) {
	const timeout, expiredDuration = 2 * time.Second, 3 * time.Second
	for _, testCase := range []struct {
		name     string
		state    waitState
		expected waitAction
	}{
		{"settled", waitState{isStable: true}, stopWaiting},
		{"no finding, but a message is in flight", waitState{}, continueWaiting},
		{"no finding, but detached work", waitState{isStable: true, mayHaveDetachedWork: true}, waitForIdle},
		{"within the timeout", waitState{timeout: timeout, sinceProgress: timeout, isStable: true, isLookupCurrent: true}, continueWaiting},
		{"timeout expired", waitState{timeout: timeout, sinceProgress: expiredDuration, isStable: true, isLookupCurrent: true}, stopWaiting},
		{"timeout expired with a stale lookup", waitState{timeout: timeout, sinceProgress: expiredDuration, isStable: true}, continueWaiting},
		{"timeout expired while the ledger changes", waitState{timeout: timeout, sinceProgress: expiredDuration, isLookupCurrent: true}, continueWaiting},
		{"timeout expired before the fake clock has covered it", waitState{timeout: timeout, sinceProgress: expiredDuration, isStable: true, isLookupCurrent: true, hasFakeTimeLeft: true}, continueWaiting},
		{"progress extends the wait", waitState{timeout: timeout, sinceStart: 5 * timeout, isStable: true, isLookupCurrent: true}, continueWaiting},
		{"the extension is bounded", waitState{timeout: timeout, sinceStart: 5*timeout + 1}, stopWaiting},
		{"a service that is never stable", waitState{sinceStart: 6 * time.Second}, stopWaiting},
	} {
		assert.Equal(t, testCase.expected, testCase.state.decideAction(), testCase.name)
	}
}

func TestHasProgressedIgnoresFailedRetries(t *testing.T) {
	emptyHistory := &history.History{}
	assert.False(t, hasProgressed(emptyHistory, &history.History{Attempts: []history.Attempt{{Status: http.StatusConflict}}}))
	assert.True(t, hasProgressed(emptyHistory, &history.History{Attempts: []history.Attempt{{Status: http.StatusTooManyRequests}}}))
	success := history.Attempt{Status: http.StatusCreated, Class: history.Succeeded}
	successHistory := &history.History{Attempts: []history.Attempt{success}}
	assert.True(t, hasProgressed(emptyHistory, successHistory))
	assert.False(t, hasProgressed(successHistory, &history.History{Attempts: []history.Attempt{success, success}}))
	assert.True(t, hasProgressed(emptyHistory, &history.History{Lookups: []history.LookupResult{{}}}))
	assert.True(t, hasProgressed(emptyHistory, &history.History{Effects: []history.Effect{{ID: "charge"}}}))
}
