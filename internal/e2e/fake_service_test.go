package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// serviceConfig configures a fakeService. The zero value selects the simplest correct service.
type serviceConfig struct {
	Flaw flaw
	// KeyHeader or KeyField, if set, names the header or body field that holds the key instead of Idempotency-Key.
	KeyHeader, KeyField string
	Contract            keyContract
	// UsesDecimalAmounts requires amounts in the format "20.00". MinAmount is the minimum amount in cents.
	UsesDecimalAmounts bool
	MinAmount          int64
	// IgnoredField is a field that may differ between retries.
	IgnoredField string
	// OmitsReference calls the provider without the order's reference.
	OmitsReference bool
	// ExtraRoute is an additional route of the provider, called before each charge.
	ExtraRoute string
	// WaitsForNudge delays the retry of a rejected charge until a line is appended to the file NUDGE.
	WaitsForNudge bool
	// ProviderTimeout, unless it is 0, replaces providerTimeout.
	ProviderTimeout time.Duration
	// LeaksSecrets writes all of the service's secrets to its responses, its log and its provider calls.
	LeaksSecrets bool
}

type flaw string

const (
	// retryApplied applies each retry, but rejects another payload, so that --fail-fast stops at no other property.
	retryApplied     flaw = "retry applied"
	payloadUnchecked flaw = "payload unchecked"
	sharedKeys       flaw = "callers share keys"
	freshProviderKey flaw = "fresh provider key"
	// newKeyOnTimeout changes the provider key only after a call has timed out.
	newKeyOnTimeout flaw = "new key on timeout"
	// hiddenDuplicate responds correctly to a retry, but stores a duplicate payment.
	hiddenDuplicate flaw = "hidden duplicate"
	// lateSecondCharge charges again secondChargeDelay after a charge that the provider initially rejected.
	lateSecondCharge flaw = "late second charge"
	failsOpen        flaw = "fails open"
)

type keyContract string

const (
	gocardless keyContract = "gocardless"
	yookassa   keyContract = "yookassa"
	// uniformConflict returns the same 409 response, without a payment ID, for a replay and for a mismatch.
	uniformConflict keyContract = "uniform conflict"
)

type payment struct {
	ID            string `json:"id"`
	Type          string `json:"type"`
	Status        string `json:"status"`
	Amount        string `json:"amount"`
	Reference     string `json:"reference"`
	LeakedSecrets string `json:"leaked,omitempty"`

	Caller, Key, Payload, ProviderKey string `json:",omitempty"`

	amountCents int64
	// isAbandoned is set before responseReady is closed, if the service has stopped charging the payment.
	isAbandoned bool
	// responseReady is closed when the response can be sent to the client.
	responseReady chan struct{}
}

// fakeService is a small payment service. It charges a provider if env sets PROVIDER_URL.
type fakeService struct {
	serviceConfig
	*http.ServeMux
	env     map[string]string
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu            sync.Mutex
	paymentsByKey map[string]*payment
	payments      []*payment
	shop          shop
}

func (config serviceConfig) newService(env map[string]string) *fakeService {
	s := &fakeService{serviceConfig: config, ServeMux: http.NewServeMux(), env: env, paymentsByKey: map[string]*payment{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.HandleFunc("POST /payments", s.handlePayment)
	s.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	s.addLookupRoutes()
	s.addShopRoutes()
	s.replayJournal()
	return s
}

func (s *fakeService) Close() error {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.workers.Wait()
	return nil
}

type jsonObject = map[string]any

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, jsonObject{"error": message})
}

func (s *fakeService) handlePayment(w http.ResponseWriter, r *http.Request) {
	rawBody, err := io.ReadAll(r.Body)
	var body jsonObject
	if err != nil || json.Unmarshal(rawBody, &body) != nil {
		writeError(w, http.StatusBadRequest, "invalid JSON")
		return
	}
	p := &payment{Caller: r.Header.Get("X-Merchant"), Key: r.Header.Get(cmp.Or(s.KeyHeader, "Idempotency-Key"))}
	if s.KeyField != "" {
		p.Key, _ = body[s.KeyField].(string)
	}
	p.Reference, _ = body["reference"].(string)
	p.Amount = fmt.Sprint(body["amount"])
	integerPart, fractionPart, hasDecimalPoint := strings.Cut(p.Amount, ".")
	_, isQuoted := body["amount"].(string)
	if p.amountCents, err = strconv.ParseInt(integerPart+fractionPart, 10, 64); err != nil || p.amountCents < s.MinAmount || p.Key == "" ||
		s.UsesDecimalAmounts != hasDecimalPoint || s.UsesDecimalAmounts != isQuoted || hasDecimalPoint && len(fractionPart) != 2 {
		writeError(w, http.StatusForbidden, "invalid amount or missing key")
		return
	}
	if s.LeaksSecrets {
		user, password, _ := r.BasicAuth()
		p.LeakedSecrets = fmt.Sprint(os.Getenv("SIGNING_SECRET"), " ", os.Getenv("INHERITED_TOKEN"), " ", user, " ", password, " ", r.URL.RawQuery, " ", r.Header, string(rawBody))
		if os.Getenv(serviceConfigVariable) != "" {
			fmt.Println(p.LeakedSecrets)
		}
	}
	delete(body, s.IgnoredField)
	p.Payload = fmt.Sprint(body)
	s.acceptPayment(w, r, p)
}

func (s *fakeService) acceptPayment(w http.ResponseWriter, r *http.Request, newPayment *payment) {
	recordKey, err := s.getRecordKey(newPayment)
	if err != nil {
		writeError(w, http.StatusServiceUnavailable, "store unavailable")
		return
	}
	s.mu.Lock()
	p, isKeyUsed := s.paymentsByKey[recordKey]
	if isKeyUsed && s.Flaw == retryApplied && p.Payload == newPayment.Payload {
		recordKey, isKeyUsed = rand.Text(), false
	}
	if !isKeyUsed {
		p, s.paymentsByKey[recordKey] = newPayment, newPayment
	}
	if !isKeyUsed || s.Flaw == hiddenDuplicate && p.Payload == newPayment.Payload {
		newPayment.ID, newPayment.ProviderKey, newPayment.Type, newPayment.Status = "pay_"+rand.Text(), rand.Text(), "payment", "pending"
		s.writeJournalEntry(newPayment)
		s.startPayment(newPayment)
	}
	isPending := p.Status == "pending"
	s.mu.Unlock()

	isMismatch := p.Payload != newPayment.Payload && s.Flaw != payloadUnchecked
	switch {
	case isKeyUsed && s.Contract == uniformConflict:
		writeError(w, http.StatusConflict, "duplicate")
	case isKeyUsed && s.Contract == gocardless:
		writeJSON(w, http.StatusConflict, jsonObject{"error": jsonObject{"errors": []jsonObject{{"links": jsonObject{"conflicting_resource_id": p.ID}}}}})
	case isMismatch && s.Contract == yookassa:
		writeError(w, http.StatusBadRequest, "payload mismatch")
	case isMismatch:
		writeError(w, http.StatusUnprocessableEntity, "payload mismatch")
	case isKeyUsed && isPending && s.Contract == yookassa:
		writeJSON(w, http.StatusAccepted, jsonObject{"type": "processing", "retry_after": 100})
	default:
		select {
		case <-p.responseReady:
			if p.isAbandoned {
				writeError(w, http.StatusBadGateway, "provider unavailable")
				return
			}
			writeJSON(w, http.StatusCreated, s.buildPaymentView(p))
		case <-r.Context().Done():
		}
	}
}

// getRecordKey returns the key under which a payment is stored.
func (s *fakeService) getRecordKey(p *payment) (string, error) {
	recordKey := p.Caller + "/" + p.Key
	switch {
	case s.Flaw == sharedKeys:
		return p.Key, nil
	case s.env["STORE"] == "":
		return recordKey, nil
	}
	recordKey, err := claimKey(s.env["STORE"], recordKey)
	if err != nil && s.Flaw == failsOpen {
		return rand.Text(), nil
	}
	return recordKey, err
}

func (s *fakeService) buildPaymentView(p *payment) payment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return payment{ID: p.ID, Type: p.Type, Status: p.Status, Amount: p.Amount, Reference: p.Reference, LeakedSecrets: p.LeakedSecrets}
}
