package mocks_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/mocks"
)

// bankTarget describes every route. The card "stuck" stays pending for longer than any test.
const bankTarget = `
service: {url: "http://127.0.0.1:1"}
operations: {pay: POST /pay}
x-bank: &bank
  deduplicates: Idempotency-Key
  effects:
    charge:
      request: POST /charges
      reply: {status: 201, json: {id: "txn-${id}", status: "${status}", amount: "${amount}"}}
      decline: {when: {fields: {$.card: declined}}}
      pending: {when: {fields: {$.card: [slow, slow-fails]}}, fails-when: {fields: {$.card: slow-fails}}, after: 1ms}
    hold:
      request: POST /holds
      pending: {when: {fields: {$.card: stuck}}, after: 1h}
    capture: POST /holds/${parent}/capture
    void: POST /holds/${parent}/void
    refund: {request: POST /refunds, parent: $.of, decline: {}, pending: {after: 1h}}
    reverse: POST /reversals
  ask: {request: "GET /calls?reference=${reference}"}
  statement: {request: GET /statement}
  stubs: [{request: "GET /customers/${name}", reply: {json: {hello: "${name}"}}}]
`

func parseProviders(t testing.TB, yaml string) []mockspec.Provider {
	t.Helper()
	parsedTarget, err := target.ParseContent("test", ".", []byte(bankTarget+yaml))
	require.NoError(t, err)
	return parsedTarget.Providers
}

type bankFixture struct{ *fixture }

// newBankFixture applies YAML overrides to bankTarget's provider, such as "enforces: false".
func newBankFixture(t *testing.T, overrides string) bankFixture {
	return bankFixture{newFixture(t, parseProviders(t, "provider: {<<: *bank, "+overrides+"}")...)}
}

func (f bankFixture) sendPost(path, body string, headers ...string) response {
	return f.sendRequest("provider", "POST "+path, body, headers...)
}

func (f bankFixture) sendGet(path string) response { return f.sendRequest("provider", "GET "+path, "") }

// requireNewEntry sends a POST that must create an entry, and returns the entry's id.
func (f bankFixture) requireNewEntry(path, body string, headers ...string) string {
	f.t.Helper()
	r := f.sendPost(path, body, headers...)
	require.NotEmpty(f.t, r.getEffectID(), r.body)
	return r.getEffectID()
}

// assertPostRejected sends a POST that must fail with the error code and create no entry.
func (f bankFixture) assertPostRejected(code, path, body string, headers ...string) {
	f.t.Helper()
	initialEffectCount := f.CountEffects()
	r := f.sendPost(path, body, headers...)
	assert.Equal(f.t, code, r.getField("$.error.code"), r.body)
	assert.Equal(f.t, 4, r.status/100)
	assert.Equal(f.t, initialEffectCount, f.CountEffects())
}

func newRefundBody(parent string, amount int) string {
	return fmt.Sprintf(`{"of":%q,"amount":%d}`, parent, amount)
}

func TestChargeIsRecorded(t *testing.T) {
	f := newBankFixture(t, "")
	changeSignal := f.WatchChanges()
	r := f.sendPost("/charges", `{"amount":2000,"currency":"eur","reference":"order-0001","note":["a b","for customer_77"]}`, formatKeyHeader("key-00001"))
	<-changeSignal
	assert.Equal(t, http.StatusCreated, r.status)
	assert.JSONEq(t, `{"id":"txn-`+r.getEffectID()+`","status":"succeeded","amount":2000}`, r.body)
	assert.Regexp(t, `^\w{12,}$`, r.getEffectID())

	effect, ok := f.GetEffect(r.getEffectID())
	require.True(t, ok)
	assert.ElementsMatch(t, []string{"key-00001", "order-0001", "customer_77"}, effect.Tokens)
	assert.Equal(t, history.Effect{
		Call: history.Call{
			Kind: history.Charge, Amount: 2000, Currency: "EUR", Reference: "order-0001", Key: "key-00001", PayloadDigest: effect.PayloadDigest, Tokens: effect.Tokens,
		},
		ID: r.getEffectID(), Provider: "provider", State: history.EffectDone, At: effect.At, SettledAt: effect.At,
	}, effect)
	assert.NotEqual(t, effect.ID, newBankFixture(t, "").requireNewEntry("/charges", `{"amount":1}`), "ids differ between sets")
}

func TestIdempotencyKeyReplaysTheFirstResult(t *testing.T) {
	f := newBankFixture(t, "")
	firstResponse := f.sendPost("/charges", `{"amount":1,"card":"ok"}`, formatKeyHeader("k"))
	replayResponse := f.sendPost("/charges", `{ "card":"ok", "amount":1 }`, formatKeyHeader("k"), formatOutcomeHeader("decline"))
	assert.Equal(t, firstResponse.body, replayResponse.body)
	assert.Empty(t, replayResponse.getEffectID())
	f.assertPostRejected("key_reused", "/charges", `{"amount":2,"card":"ok"}`, formatKeyHeader("k"))
	f.requireNewEntry("/refunds", newRefundBody(firstResponse.getField("$.id"), 1), formatKeyHeader("k"))

	declinedResponse := f.sendPost("/charges", `{"amount":3}`, formatKeyHeader("d"), formatOutcomeHeader("decline"))
	assert.Equal(t, http.StatusPaymentRequired, declinedResponse.status)
	assert.Equal(t, declinedResponse.body, f.sendPost("/charges", `{"amount":3}`, formatKeyHeader("d")).body)

	pendingResponse := f.sendPost("/charges", `{"amount":4,"card":"slow"}`, formatKeyHeader("p"))
	f.waitForEffect(pendingResponse.getEffectID(), isSettled)
	assert.Equal(t, pendingResponse.body, f.sendPost("/charges", `{"amount":4,"card":"slow"}`, formatKeyHeader("p")).body)

	f.requireNewEntry("/charges", `{"amount":5}`)
	f.requireNewEntry("/charges", `{"amount":5}`)
	assert.Equal(t, []string{
		"charge 1 succeeded", "refund 1 succeeded", "charge 3 failed", "charge 4 succeeded", "charge 5 succeeded", "charge 5 succeeded",
	}, f.summarizeLedger())
}

func TestConcurrentDuplicates(t *testing.T) {
	for overrides, expectedCount := range map[string]int{"": 1, "deduplicates: $.reference": 1, "deduplicates: none": 32} {
		f := newBankFixture(t, overrides)
		var senders sync.WaitGroup
		for range 32 {
			senders.Go(func() {
				assert.Equal(t, 201, f.sendPost("/charges", `{"amount":1,"reference":"r"}`, formatKeyHeader("k")).status)
			})
		}
		senders.Wait()
		assert.Equal(t, expectedCount, f.CountEffects(), overrides)
	}
}

func TestRejectionIsReplayedForItsKey(t *testing.T) {
	f := newBankFixture(t, "")
	chargeID := f.requireNewEntry("/charges", `{"amount":100}`)
	f.requireNewEntry("/refunds", `{"of":"`+chargeID+`","reference":"first"}`)
	f.assertPostRejected("amount_too_large", "/refunds", newRefundBody(chargeID, 100), formatKeyHeader("late"))
	f.requireNewEntry("/reversals", `{"reference":"first"}`)
	f.assertPostRejected("amount_too_large", "/refunds", newRefundBody(chargeID, 100), formatKeyHeader("late"))
	f.requireNewEntry("/refunds", newRefundBody(chargeID, 100), formatKeyHeader("fresh"))
}

func TestInvalidCallsHaveNoEffect(t *testing.T) {
	f := newBankFixture(t, "")
	for _, body := range []string{``, `{`, `{}`, `{"amount":-1}`, `{"amount":0}`, `{"amount":1.5}`, `{"amount":"x"}`, `{"amount":1e18}`} {
		f.assertPostRejected("invalid_amount", "/charges", body)
	}
	f.assertPostRejected("invalid_amount", "/refunds", `{"amount":{"value":1}}`)

	for status, body := range map[int]io.Reader{
		http.StatusBadRequest:            io.MultiReader(strings.NewReader("amount=20"), iotest.ErrReader(io.ErrUnexpectedEOF)),
		http.StatusRequestEntityTooLarge: strings.NewReader("amount=20&x=" + strings.Repeat("x", 1<<20)),
	} {
		r, w := newRequest("", "POST /charges", ""), httptest.NewRecorder()
		r.Body = io.NopCloser(body)
		f.GetHandler("provider").ServeHTTP(w, r)
		assert.Equal(t, status, w.Code)
	}
	assert.Zero(t, f.CountEffects())
}

func TestDecimalAmounts(t *testing.T) {
	f := newBankFixture(t, "amount: {decimal: 2, quoted: true}")
	assert.Contains(t, f.sendPost("/charges", `amount=20.5`).body, `"20.50"`)
	assert.Equal(t, []string{"charge 2050 succeeded"}, f.summarizeLedger())
}

func TestConditionsAndHeaderSelectTheOutcome(t *testing.T) {
	for _, tc := range []struct {
		card, forcedOutcome string
		status              int
		finalState          history.EffectState
	}{
		{"declined", "", 402, history.EffectFailed},
		{"declined", "pending", 402, history.EffectFailed},
		{"slow", "", 202, history.EffectDone},
		{"slow-fails", "pending", 202, history.EffectFailed},
		{"ok", "decline", 402, history.EffectFailed},
		{"ok", "pending", 202, history.EffectDone},
		{"ok", "pending-fail", 202, history.EffectFailed},
	} {
		f := newBankFixture(t, "")
		r := f.sendPost("/charges", `{"amount":1,"card":"`+tc.card+`"}`, formatOutcomeHeader(tc.forcedOutcome))
		assert.Equal(t, tc.status, r.status, tc)
		assert.Equal(t, tc.finalState, f.waitForEffect(r.getEffectID(), isSettled).State, tc)
	}
	f := newBankFixture(t, "")
	assert.Equal(t, "succeeded", f.sendPost("/holds", `{"amount":1}`, formatOutcomeHeader("decline")).getField("$.status"), "the route describes no decline")
}

func TestParseRequest(t *testing.T) {
	f := newBankFixture(t, "")
	holdID := f.requireNewEntry("/holds", `{"amount":9}`)
	parseRequest := func(requestLine, body string) (mocks.ParsedRequest, bool) {
		return f.ParseRequest("provider", newRequest("", requestLine, body, formatKeyHeader("k")), []byte(body))
	}
	parsedRequest, _ := parseRequest("POST /holds/"+holdID+"/capture", `{"amount":5}`)
	assert.Equal(t, mocks.ParsedRequest{Name: "POST /holds/{parent}/capture", Call: history.Call{
		Kind: history.Capture, Amount: 5, Parent: holdID, Key: "k", PayloadDigest: parsedRequest.Call.PayloadDigest, Tokens: []string{holdID},
		Features: history.RejectsDuplicates,
	}}, parsedRequest)
	parsedRequest, _ = parseRequest("POST /charges", `{}`)
	assert.True(t, parsedRequest.CanDecline && parsedRequest.CanPend)
	parsedRequest, _ = parseRequest("GET /calls?reference=r1", "")
	assert.Equal(t, "r1", parsedRequest.Call.Reference)
	assert.Empty(t, parsedRequest.Call.Kind)
	_, isKnownRoute := parseRequest("GET /elsewhere", "")
	assert.False(t, isKnownRoute)
	assert.Equal(t, 1, f.CountEffects())
}

func TestStubsAndUnknownRoutes(t *testing.T) {
	f := newBankFixture(t, "")
	assert.Equal(t, `a"b`, f.sendGet("/customers/a%22b").getField("$.hello"))
	assert.Equal(t, 404, f.sendGet("/v1/balance?x=1").status)
	f.sendGet("/v1/balance")
	require.Equal(t, []string{"GET /v1/balance"}, f.ListUnknownRoutes())

	providerYAML := "provider:\n  preset: stripe\n  " + strings.ReplaceAll(mocks.FormatStub(f.ListUnknownRoutes()[0]), "\n", "\n  ")
	assert.Equal(t, 200, newFixture(t, parseProviders(t, providerYAML)...).sendRequest("provider", "GET /v1/balance", "").status)
}

func TestRateLimit(t *testing.T) {
	providers := parseProviders(t, "provider: *bank")
	providers[0].Rate = 1e-6
	f := bankFixture{newFixture(t, providers...)}
	f.requireNewEntry("/charges", `{"amount":1}`)
	f.assertPostRejected("too_many_requests", "/charges", `{"amount":1}`)
}

func TestStatusQuery(t *testing.T) {
	f := newBankFixture(t, "")
	assert.Equal(t, 404, f.sendGet("/calls?reference=r").status)
	f.requireNewEntry("/charges", `{"amount":1,"reference":"r","card":"declined"}`)
	assert.Equal(t, "failed", f.sendGet("/calls?reference=r").getField("$.status"))
	succeededChargeID := f.requireNewEntry("/charges", `{"amount":1,"reference":"r"}`)
	f.requireNewEntry("/charges", `{"amount":1,"reference":"r","card":"declined"}`)
	assert.Equal(t, succeededChargeID, f.sendGet("/calls?reference=r").getField("$.id"), "a succeeded charge takes precedence over a later decline")
}

func TestStatementPaginatesAndFiltersByTime(t *testing.T) {
	f := newBankFixture(t, "")
	var ids []string
	for range 5 {
		ids = append(ids, f.requireNewEntry("/charges", `{"amount":1}`))
	}
	listIDs := func(query string) (actualIDs []string) {
		for cursor, hasMore := "", true; hasMore; hasMore = cursor != "" {
			page := f.sendGet("/statement?limit=2&after=" + cursor + query)
			require.Equal(t, 200, page.status, page.body)
			for i := 0; page.getField(fmt.Sprintf("$.data[%d].id", i)) != ""; i++ {
				actualIDs = append(actualIDs, page.getField(fmt.Sprintf("$.data[%d].id", i)))
			}
			cursor = page.getField("$.next")
		}
		return actualIDs
	}
	assert.Equal(t, ids, listIDs(""))
	thirdCreationTime := url.QueryEscape(f.sendGet("/statement").getField("$.data[2].created"))
	assert.Equal(t, ids[2:], listIDs("&from="+thirdCreationTime))
	assert.Equal(t, ids[:2], listIDs("&to="+thirdCreationTime))
	assert.JSONEq(t, `{"data":[],"next":null}`, f.sendGet("/statement?to=2000-01-01T00:00:00Z").body)
	for _, query := range []string{"from=yesterday", "limit=0", "after=nothing"} {
		assert.Equal(t, 400, f.sendGet("/statement?"+query).status, query)
	}
}

func TestOnlyGatewaysShareAnAccount(t *testing.T) {
	f := newFixture(t, parseProviders(t, `
providers: {alpha: *bank, beta: *bank}
registry:
  east: {<<: *bank, effects: {post: POST /postings}}
  west: {<<: *bank, effects: {post: POST /v2/post}}
`)...)
	const body = `{"amount":1,"reference":"r"}`
	postingResponse := f.sendRequest("east", "POST /postings", body, formatKeyHeader("k"))
	assert.Equal(t, postingResponse.body, f.sendRequest("west", "POST /v2/post", body, formatKeyHeader("k")).body)
	assert.Equal(t, postingResponse.getEffectID(), f.sendRequest("west", "GET /calls?reference=r", "").getField("$.id"))

	chargeResponse := f.sendRequest("alpha", "POST /charges", body, formatKeyHeader("k"))
	assert.Equal(t, 404, f.sendRequest("beta", "GET /calls?reference=r", "").status)
	assert.Equal(t, 404, f.sendRequest("beta", "POST /refunds", newRefundBody(chargeResponse.getEffectID(), 1)).status)
	f.sendRequest("beta", "POST /charges", body, formatKeyHeader("k"))
	assert.Equal(t, []string{"post 1 succeeded", "charge 1 succeeded", "charge 1 succeeded"}, f.summarizeLedger())
}
