package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paytwice/paytwice"
)

// The independent defects of a legacyService.
const (
	newKeyOnServerError flaw = "new key on a server error"
	newKeyOnNoResponse  flaw = "new key on a missing response"
	referenceUnchecked  flaw = "reference unchecked"
	amountUnchecked     flaw = "amount unchecked"
	// lockWaitExpires charges again if a duplicate has waited for lockWaitTimeout.
	lockWaitExpires flaw = "lock wait expires"
)

// lockWaitTimeout exceeds the pause that a search derives from the latency of an idle machine.
const lockWaitTimeout = 150 * time.Millisecond

type legacyRequest struct {
	Amount    int64  `json:"amount"`
	Reference string `json:"reference"`
}

type legacyPayment struct {
	legacyRequest
	id string
	// completionSignal is closed once the provider has confirmed the charge.
	completionSignal chan struct{}
}

// legacyService can have several defects at once, unlike fakeService.
type legacyService struct {
	flaws       []flaw
	providerURL string
	// paymentsByKey maps each idempotency key to a *legacyPayment.
	paymentsByKey sync.Map
}

func newLegacyHandler(flaws ...flaw) func(paytwice.Env) http.Handler {
	return func(env paytwice.Env) http.Handler {
		return &legacyService{flaws: flaws, providerURL: env["PROVIDER_URL"]}
	}
}

func (s *legacyService) hasFlaw(f flaw) bool { return slices.Contains(s.flaws, f) }

func (s *legacyService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request legacyRequest
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		writeError(w, http.StatusBadRequest, "invalid JSON")
		return
	}
	value, isKeyUsed := s.paymentsByKey.LoadOrStore(r.Header.Get("Idempotency-Key"), &legacyPayment{request, "pay_" + rand.Text(), make(chan struct{})})
	p := value.(*legacyPayment)
	if p.Amount != request.Amount && !s.hasFlaw(amountUnchecked) || p.Reference != request.Reference && !s.hasFlaw(referenceUnchecked) {
		writeError(w, http.StatusUnprocessableEntity, "payload mismatch")
		return
	}
	if !isKeyUsed {
		s.chargePayment(p, p.id)
		close(p.completionSignal)
	}
	select {
	case <-p.completionSignal:
	case <-time.After(lockWaitTimeout):
		if !s.hasFlaw(lockWaitExpires) {
			writeError(w, http.StatusConflict, "in flight")
			return
		}
		s.chargePayment(p, rand.Text())
	}
	writeJSON(w, http.StatusCreated, jsonObject{"id": p.id})
}

// chargePayment retries until the provider confirms the charge, or until no fault of a plan can still be active.
func (s *legacyService) chargePayment(p *legacyPayment, providerKey string) {
	for range 100 {
		request, _ := http.NewRequest(http.MethodPost, s.providerURL+"/charges", strings.NewReader(fmt.Sprintf(`{"amount": %d, "reference": %q}`, p.Amount, p.Reference)))
		// On a reused connection, the transport would resend the request itself.
		request.Header, request.Close = http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {providerKey}}, true
		response, err := http.DefaultClient.Do(request)
		if err == nil {
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return
			}
		}
		if err != nil && s.hasFlaw(newKeyOnNoResponse) || err == nil && response.StatusCode >= http.StatusInternalServerError && s.hasFlaw(newKeyOnServerError) {
			providerKey = rand.Text()
		}
		time.Sleep(20 * time.Millisecond)
	}
}
