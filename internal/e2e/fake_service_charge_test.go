package e2e

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	providerTimeout   = 300 * time.Millisecond
	maxRetryDelay     = 250 * time.Millisecond
	secondChargeDelay = 600 * time.Millisecond
)

// startPayment records a payment and charges it, even if its client disconnects. The caller holds mu.
func (s *fakeService) startPayment(p *payment) {
	s.payments, p.responseReady = append(s.payments, p), make(chan struct{})
	if s.ctx.Err() == nil {
		s.workers.Go(func() { s.chargeUntilSuccess(p) })
	}
}

func (s *fakeService) chargeUntilSuccess(p *payment) {
	signalAttempt := sync.OnceFunc(func() { close(p.responseReady) })
	key, wasRejected := p.ProviderKey, false
	// Without a backoff, the retries of all parallel tests overload the process, and keep each other timing out.
	for retryDelay := 5 * time.Millisecond; s.env["PROVIDER_URL"] != ""; retryDelay = min(2*retryDelay, maxRetryDelay) {
		startTime := time.Now()
		status := s.sendCharge(p, key)
		if status == http.StatusOK {
			break
		}
		if s.Flaw == abandonsCharge {
			p.isAbandoned = true
			signalAttempt()
			return
		}
		if wasRejected = status == http.StatusServiceUnavailable; s.Flaw == freshProviderKey || s.Flaw == newKeyOnTimeout && time.Since(startTime) >= s.getProviderTimeout() {
			key = rand.Text()
		}
		initialNudgeCount, shouldWaitForNudge := s.countNudges(), s.WaitsForNudge && status != 0
		if shouldWaitForNudge {
			signalAttempt()
		}
		for s.sleepUnlessClosed(retryDelay) && shouldWaitForNudge && s.countNudges() == initialNudgeCount {
			continue
		}
		if s.ctx.Err() != nil {
			return
		}
	}
	s.mu.Lock()
	p.Status = "succeeded"
	s.mu.Unlock()
	signalAttempt()
	if wasRejected && s.Flaw == lateSecondCharge && s.sleepUnlessClosed(secondChargeDelay) {
		s.sendCharge(p, rand.Text())
	}
}

func (s *fakeService) getProviderTimeout() time.Duration {
	return cmp.Or(s.ProviderTimeout, providerTimeout)
}

// countNudges returns the number of empty lines that have been appended to the file NUDGE.
func (s *fakeService) countNudges() int {
	lines, _ := os.ReadFile(s.env["NUDGE"])
	return len(lines)
}

func (s *fakeService) sleepUnlessClosed(duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-s.ctx.Done():
		return false
	}
}

func (s *fakeService) sendCharge(p *payment, key string) (status int) {
	body := jsonObject{"amount": json.Number(p.Amount), "currency": "EUR"}
	if !s.OmitsReference {
		body["reference"] = p.Reference
	}
	if s.LeaksSecrets {
		body["description"] = p.LeakedSecrets
	}
	if s.ExtraRoute != "" && s.callProvider(http.MethodGet, s.ExtraRoute, "", nil) != http.StatusOK {
		return 0
	}
	encodedBody, _ := json.Marshal(body)
	return s.callProvider(http.MethodPost, "/charges", key, encodedBody)
}

// callProvider returns the status code of the provider's response, or 0 if the response is missing or incomplete.
func (s *fakeService) callProvider(method, path, key string, body []byte) (status int) {
	request, _ := http.NewRequestWithContext(s.ctx, method, s.env["PROVIDER_URL"]+path, bytes.NewReader(body))
	request.Header, request.Close = http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {key}}, true
	response, err := (&http.Client{Timeout: s.getProviderTimeout()}).Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if responseBody, err := io.ReadAll(response.Body); err != nil || !json.Valid(responseBody) {
		return 0
	}
	return response.StatusCode
}
