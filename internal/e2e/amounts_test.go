package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
)

const depositYAML = `
service:
  settle: 1s
  env: {PROVIDER_URL: "${provider.url}"}
provider: {effects: {charge: POST /charges}}
lookup: {request: "GET /payments?reference=${ref}", amount: $.amount, status: {done: succeeded}}
balance: {request: GET /balance, amount: $.balance}
operations:
  pay:
    request: POST /payments
    json: {amount: "${amount}", currency: EUR, reference: "${ref}"}
`

type deposit struct {
	ID        string `json:"id"`
	Amount    int64  `json:"amount"`
	Currency  string `json:"currency"`
	Reference string `json:"reference"`
	Status    string `json:"status"`
}

// depositResults are the provider call, the records and the balance change of one deposit.
type depositResults struct {
	charge      deposit
	records     []deposit
	credit      int64
	creditDelay time.Duration
}

// depositService is an idempotent service that serializes its requests. modifyResults changes the results of each deposit.
type depositService struct {
	providerURL   string
	modifyResults func(*depositResults)

	mu                 sync.Mutex
	depositByKey       map[string]deposit
	recordsByReference map[string][]deposit
	creditsByTime      map[*time.Time]int64
}

func getDepositOptions(modifyResults func(*depositResults)) paytwice.Options {
	return paytwice.Options{Stacks: 4, Plans: new(0), Faults: []faults.Family{faults.OnClient}, Handler: func(env paytwice.Env) http.Handler {
		return &depositService{
			providerURL: env["PROVIDER_URL"], modifyResults: modifyResults,
			depositByKey: map[string]deposit{}, recordsByReference: map[string][]deposit{}, creditsByTime: map[*time.Time]int64{},
		}
	}}
}

func (s *depositService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request deposit
	if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&request) != nil {
		writeError(w, http.StatusBadRequest, "invalid JSON")
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r.Method == http.MethodPost:
		s.handleDeposit(w, r.Header.Get("Idempotency-Key"), request)
	case r.URL.Path == "/payments":
		writeJSON(w, http.StatusOK, append([]deposit{}, s.recordsByReference[r.FormValue("reference")]...))
	default:
		var balance int64
		for creditTime, credit := range s.creditsByTime {
			if time.Since(*creditTime) >= 0 {
				balance += credit
			}
		}
		writeJSON(w, http.StatusOK, jsonObject{"balance": balance})
	}
}

func (s *depositService) handleDeposit(w http.ResponseWriter, key string, request deposit) {
	request.Status = "succeeded"
	if savedDeposit, exists := s.depositByKey[key]; exists {
		if request.ID = savedDeposit.ID; request != savedDeposit {
			writeError(w, http.StatusUnprocessableEntity, "payload mismatch")
			return
		}
	} else {
		request.ID = rand.Text()
		results := depositResults{charge: request, records: []deposit{request}, credit: request.Amount}
		s.modifyResults(&results)
		body, _ := json.Marshal(results.charge)
		if response, err := http.Post(s.providerURL+"/charges", "application/json", bytes.NewReader(body)); err == nil {
			response.Body.Close()
		}
		s.depositByKey[key], s.creditsByTime[new(time.Now().Add(results.creditDelay))] = request, results.credit
		s.recordsByReference[request.Reference] = append(s.recordsByReference[request.Reference], results.records...)
	}
	writeJSON(w, http.StatusCreated, request)
}

func TestAnUndeclaredDifferenceStopsTheCheckAndItsPrintedLinePasses(t *testing.T) {
	t.Parallel()
	for name, testCase := range map[string]struct {
		modifyResults                        func(*depositResults)
		expectedFigures, expectedDeclaration string
	}{
		"hundredfold charge": {func(r *depositResults) { r.charge.Amount *= 100 }, `requested 20\.\d\d EUR, but its charge is for 20\d\d\.00 EUR`, "provider: {rate: 100}"},
		"surcharge":          {func(r *depositResults) { r.charge.Amount += 100 }, `requested 20\.\d\d EUR, but its charge is for 21\.\d\d EUR`, "provider: {fixed: 100}"},
		"other currency":     {func(r *depositResults) { r.charge.Currency = "USD" }, `requested 20\.\d\d EUR, but its charge is for 20\.\d\d USD`, "provider: {currency: USD}"},
		"two credits":        {func(r *depositResults) { r.credit *= 2 }, `changed the balance by 4\d\.\d\d EUR instead of 20\.\d\d EUR`, "balance: {rate: 2}"},
		"no credit":          {func(r *depositResults) { r.credit = 0 }, `left the balance unchanged`, "balance: unchanged"},
		"two records":        {func(r *depositResults) { r.records = append(r.records, deposit{ID: rand.Text(), Status: "succeeded"}) }, `added 2 records to the lookup instead of 1`, "records: 2"},
		"hundredfold record": {func(r *depositResults) { r.records[0].Amount *= 100 }, `but its record is for 20\d\d\.00 EUR`, "lookup: {rate: 100}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			message, expectedLine := getSetupError(t, depositYAML, getDepositOptions(testCase.modifyResults)), "    expect: {"+testCase.expectedDeclaration+"}"
			assert.Regexp(t, testCase.expectedFigures, message)
			require.Contains(t, message, "\n"+expectedLine)
			requirePass(t, runCheck(t, depositYAML+message[strings.Index(message, expectedLine):], getDepositOptions(testCase.modifyResults)))
		})
	}
}

func TestASingleCurrencyServicePassesInItsCurrency(t *testing.T) {
	t.Parallel()
	requirePass(t, runCheck(t, depositYAML, getDepositOptions(func(r *depositResults) { r.charge.Currency = "EUR" })))
}

func TestDeclaredFeesPassWithADelayedCreditAndNoReference(t *testing.T) {
	t.Parallel()
	requirePass(t, runCheck(t, depositYAML+"    expect: {provider: {fixed: 16}, balance: [credit, {percent: -1.5, rounding: down}]}", getDepositOptions(func(r *depositResults) {
		// The surcharge equals the difference between two consecutive orders' amounts.
		r.charge = deposit{Amount: r.charge.Amount + 16, Currency: r.charge.Currency}
		r.credit, r.creditDelay = r.credit-r.credit*15/1000, 150*time.Millisecond
	})))
}

func TestAPassNamesEachUncheckedAmount(t *testing.T) {
	t.Parallel()
	report := runCheck(t, strings.Replace(depositYAML, `"${amount}"`, "999", 1)+"    expect: {provider: any}", getDepositOptions(func(*depositResults) {}))
	requirePass(t, report)
	assert.Contains(t, formatReport(report), "Any provider amount of pay passes: the target sets")
	assert.Contains(t, formatReport(report), "Any balance amount of pay passes, because its request has none")
}
