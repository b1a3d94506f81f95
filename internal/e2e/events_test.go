package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
)

const walletYAML = `
service:
  durable: false
  settle: 1s
  env: {PROVIDER_URL: "${provider.url}", SECRET: "${provider.secret}"}
provider: {preset: stripe, webhook: POST /webhooks}
balance: {request: GET /balance, amount: $.balance}
lookup: {request: "GET /payments?reference=${ref}", items: "$.data[*]", status: {done: succeeded, failed: failed}}` + payYAML

// The flaws of a walletService.
const (
	requestRacesEvent    flaw = "request races event"
	handlerRacesResponse flaw = "handler races response"
	eventHidesNewKey     flaw = "event hides new key"
	eventsNeedOrder      flaw = "events need order"
	signatureIgnored     flaw = "signature ignored"
	eventMatchedByAmount flaw = "event matched by amount"
	workerRacesItself    flaw = "worker races itself"
)

type topUp struct {
	ID        string `json:"id"`
	Status    string `json:"status"`
	Amount    int64  `json:"amount"`
	Reference string `json:"reference"`

	hasChargeEvent bool
}

// walletService credits top-ups that it charges through Stripe, on the call's response or on its event, whichever is first.
type walletService struct {
	*http.ServeMux
	env    paytwice.Env
	flaw   flaw
	client *http.Client
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu          sync.Mutex
	topUpsByKey map[string]*topUp
	balance     int64
}

func newWalletService(env paytwice.Env, injectedFlaw flaw) *walletService {
	s := &walletService{
		ServeMux: http.NewServeMux(), env: env, flaw: injectedFlaw, topUpsByKey: map[string]*topUp{},
		client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Second},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.HandleFunc("POST /payments", s.handleTopUp)
	s.HandleFunc("POST /webhooks", s.handleEvent)
	s.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		topUps := []*topUp{}
		for _, t := range s.topUpsByKey {
			if t.Reference == r.FormValue("reference") {
				topUps = append(topUps, t)
			}
		}
		writeJSON(w, http.StatusOK, struct {
			Data    []*topUp `json:"data"`
			Balance int64    `json:"balance"`
		}{topUps, s.balance})
	})
	return s
}

func (s *walletService) Close() error {
	s.cancel()
	s.tasks.Wait()
	return nil
}

func (s *walletService) handleTopUp(w http.ResponseWriter, r *http.Request) {
	request := &topUp{ID: rand.Text(), Status: "pending"}
	if json.NewDecoder(r.Body).Decode(request) != nil {
		writeError(w, http.StatusBadRequest, "invalid body")
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	if s.topUpsByKey[key] == nil {
		s.topUpsByKey[key] = request
		s.tasks.Go(func() { s.runCharge(request) })
	}
	if t := s.topUpsByKey[key]; t.Amount == request.Amount && t.Reference == request.Reference {
		writeJSON(w, http.StatusAccepted, t)
	} else {
		writeError(w, http.StatusUnprocessableEntity, "key reused")
	}
}

// runCharge calls the provider until the top-up's outcome is known.
func (s *walletService) runCharge(t *topUp) {
	for providerKey := t.ID; s.ctx.Err() == nil && s.isPending(t); time.Sleep(400 * time.Millisecond) {
		if s.flaw == workerRacesItself {
			// Each tick starts a run, whether or not the previous one has ended.
			s.tasks.Go(func() { s.chargeOnce(t, rand.Text()) })
		} else if statusCode := s.chargeOnce(t, providerKey); statusCode >= http.StatusInternalServerError && s.flaw == eventHidesNewKey {
			providerKey = rand.Text()
		}
	}
}

func (s *walletService) chargeOnce(t *topUp, providerKey string) (statusCode int) {
	statusCode, status := s.callProvider("POST", "", providerKey, url.Values{
		"amount": {fmt.Sprint(t.Amount)}, "currency": {"eur"}, "confirm": {"true"}, "off_session": {"true"},
		"payment_method": {"pm_card_visa"}, "metadata[top_up]": {t.ID},
	})
	if statusCode == http.StatusPaymentRequired {
		s.finishTopUp(t, "failed", false)
	} else if status == "succeeded" && s.flaw != eventsNeedOrder {
		s.finishTopUp(t, status, s.flaw == requestRacesEvent)
	}
	return statusCode
}

func (s *walletService) callProvider(method, query, providerKey string, form url.Values) (statusCode int, status string) {
	request, _ := http.NewRequestWithContext(s.ctx, method, s.env["PROVIDER_URL"]+"/v1/payment_intents"+query, strings.NewReader(form.Encode()))
	request.Header = http.Header{"Authorization": {"Bearer sk_test_1"}, "Idempotency-Key": {providerKey}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := s.client.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	var intent struct{ Status string }
	_ = json.NewDecoder(response.Body).Decode(&intent)
	return response.StatusCode, intent.Status
}

func (s *walletService) isPending(t *topUp) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return t.Status == "pending"
}

// finishTopUp applies status to a pending top-up. If hasGap, a provider call separates the check from the update.
func (s *walletService) finishTopUp(t *topUp, status string, hasGap bool) {
	if hasGap = hasGap && s.isPending(t); hasGap {
		s.callProvider("GET", "?limit=1", "", nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.Status == "pending" || hasGap {
		if t.Status = status; status == "succeeded" {
			s.balance += t.Amount
		}
	}
}

func (s *walletService) handleEvent(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var event struct {
		Type string
		Data struct {
			Object struct {
				Amount   int64
				Metadata map[string]string
			}
		}
	}
	isSigned := webhook.ValidatePayload(body, r.Header.Get("Stripe-Signature"), s.env["SECRET"]) == nil
	if json.Unmarshal(body, &event) != nil || !isSigned && s.flaw != signatureIgnored {
		writeError(w, http.StatusBadRequest, "invalid event")
		return
	}
	// The delay lets the call's response arrive first, unless a plan stages the opposite order.
	time.Sleep(10 * time.Millisecond)
	var match *topUp
	var isOutOfOrder bool
	s.mu.Lock()
	for _, t := range s.topUpsByKey {
		if object := event.Data.Object; t.ID == object.Metadata["top_up"] || s.flaw == eventMatchedByAmount && t.Amount == object.Amount {
			match, t.hasChargeEvent = t, t.hasChargeEvent || event.Type == "charge.succeeded"
			isOutOfOrder = !t.hasChargeEvent && s.flaw == eventsNeedOrder
		}
	}
	s.mu.Unlock()
	if match != nil && event.Type == "payment_intent.payment_failed" {
		s.finishTopUp(match, "failed", false)
	} else if match != nil && event.Type == "payment_intent.succeeded" && !isOutOfOrder {
		s.finishTopUp(match, "succeeded", s.flaw == handlerRacesResponse)
	}
}

func checkWallet(t *testing.T, injectedFlaw flaw) *paytwice.Report {
	return runCheck(t, walletYAML, paytwice.Options{
		Profile: "full", Plans: new(0), Faults: []faults.Family{faults.OnProvider}, Stacks: 8, Out: t.TempDir(),
		Handler: func(env paytwice.Env) http.Handler { return newWalletService(env, injectedFlaw) },
	})
}

func TestACorrectWalletWithstandsEveryEventFault(t *testing.T) {
	t.Parallel()
	report := checkWallet(t, "")
	requirePass(t, report)
	var labels []string
	for _, point := range report.Sweep.Map {
		labels = append(labels, point.Fault)
	}
	assert.Subset(t, labels, []string{"extra-event forged", "extra-event foreign", "withhold reversed", "withhold burst", "withhold until settled"})
}

func TestTheSweepFindsEachEventAndWorkerFlaw(t *testing.T) {
	t.Parallel()
	// On a busy machine, a race or a late event can occur by chance in an earlier plan. Only an extra event needs its own fault.
	expectedPlanTexts := map[flaw]string{signatureIgnored: "with: forged", eventMatchedByAmount: "with: foreign"}
	for _, injectedFlaw := range []flaw{
		requestRacesEvent, handlerRacesResponse, eventHidesNewKey, eventsNeedOrder, signatureIgnored, eventMatchedByAmount, workerRacesItself,
	} {
		t.Run(string(injectedFlaw), func(t *testing.T) {
			t.Parallel()
			report := checkWallet(t, injectedFlaw)
			require.Equal(t, paytwice.VerdictViolation, report.Verdict, formatReport(report))
			var plans string
			for _, violation := range report.Violations {
				plans += readFile(t, violation.Plan)
			}
			assert.Contains(t, plans, expectedPlanTexts[injectedFlaw], formatReport(report))
		})
	}
}
