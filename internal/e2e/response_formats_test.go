package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/properties"
)

// formatFunc writes the response of a fakeService to a payment in another format. p has no ID unless status is 201.
type formatFunc func(w http.ResponseWriter, status int, p payment, isReplay bool)

// reformattedService is a fakeService whose payment route has other responses, and accepts its fields as GraphQL variables.
type reformattedService struct {
	*fakeService
	writeResponse formatFunc
}

func (s reformattedService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		s.fakeService.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	var envelope struct{ Variables json.RawMessage }
	if json.Unmarshal(body, &envelope) == nil && envelope.Variables != nil {
		body = envelope.Variables
	}
	var earlierID string
	s.mu.Lock()
	if earlierPayment := s.paymentsByKey["/"+r.Header.Get("Idempotency-Key")]; earlierPayment != nil {
		earlierID = earlierPayment.ID
	}
	s.mu.Unlock()
	recorder, p := httptest.NewRecorder(), payment{}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.handlePayment(recorder, r)
	_ = json.Unmarshal(recorder.Body.Bytes(), &p)
	s.writeResponse(w, recorder.Code, p, p.ID == earlierID)
}

func (config serviceConfig) getReformattedOptions(writeResponse formatFunc) paytwice.Options {
	return paytwice.Options{Stacks: 2, Plans: new(0), Faults: []faults.Family{faults.OnClient}, Handler: func(env paytwice.Env) http.Handler {
		return reformattedService{config.newService(env), writeResponse}
	}}
}

// newBodyFormat returns a format with status 200, in which successFormat takes the payment's id.
func newBodyFormat(successFormat, errorBody string) formatFunc {
	return func(w http.ResponseWriter, status int, p payment, _ bool) {
		if status == http.StatusCreated {
			fmt.Fprintf(w, successFormat, p.ID)
		} else {
			fmt.Fprint(w, errorBody)
		}
	}
}

func writeRedirect(w http.ResponseWriter, status int, location string) {
	w.Header().Set("Location", location)
	w.WriteHeader(status)
}

const graphQLPayYAML = `
operations:
  pay:
    request: POST /graphql
    graphql: "mutation Pay($amount: Int!, $reference: ID!) { pay(amount: $amount, reference: $reference) { ... on Payment { id } } }"
    variables: {amount: "${amount}", reference: "${ref}"}`

func TestEachResponseFormatPassesAndItsFlawedVariantFails(t *testing.T) {
	t.Parallel()
	const graphQLResult = `{"data": {"pay": {"id": %q}}}`
	for name, testCase := range map[string]struct {
		operationsYAML string
		writeResponse  formatFunc
	}{
		"GraphQL error without a code":       {graphQLPayYAML, newBodyFormat(graphQLResult, `{"data": null, "errors": [{"message": "no"}]}`)},
		"GraphQL union without error fields": {graphQLPayYAML, newBodyFormat(graphQLResult, `{"data": {"pay": {}}}`)},
		"200 for every response": {
			payYAML + "\n    success: {fields: {$.ok: true}}\n    failure: {fields: {$.ok: false}}", newBodyFormat(`{"ok": true, "id": %q}`, `{"ok": false}`),
		},
		"redirect after each POST": {payYAML, func(w http.ResponseWriter, status int, p payment, _ bool) {
			if status == http.StatusCreated {
				writeRedirect(w, http.StatusFound, "/payments/"+p.ID+"/receipt")
			} else {
				writeRedirect(w, http.StatusFound, "/checkout?error=1")
			}
		}},
		"303 for a replay": {payYAML, func(w http.ResponseWriter, status int, p payment, isReplay bool) {
			if status == http.StatusCreated && isReplay {
				writeRedirect(w, http.StatusSeeOther, "/payments/"+p.ID)
			} else {
				writeJSON(w, status, p)
			}
		}},
		"compressed XML": {payYAML, func(w http.ResponseWriter, status int, p payment, _ bool) {
			w.Header().Set("Content-Type", "application/xml")
			w.Header().Set("Content-Encoding", "gzip")
			w.WriteHeader(status)
			compressor := gzip.NewWriter(w)
			fmt.Fprintf(compressor, "<payment><id>%s</id></payment>", p.ID)
			compressor.Close()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			// Only the ids in the responses reveal the flaw.
			checkCorrectAndFlawed(t, serviceConfig{}, retryApplied, properties.NoDoubleCapture, func(t *testing.T, config serviceConfig) *paytwice.Report {
				return runCheck(t, "service: {settle: 100ms}"+testCase.operationsYAML, config.getReformattedOptions(testCase.writeResponse))
			})
		})
	}
}

func TestNoRequestIsSentOnAConnectionThatTheServerIsAboutToClose(t *testing.T) {
	t.Parallel()
	var lostByteCount atomic.Int64
	options := serviceConfig{}.getReformattedOptions(func(w http.ResponseWriter, status int, p payment, _ bool) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			body := fmt.Sprintf(`{"id": %q}`, p.ID)
			fmt.Fprintf(conn, "HTTP/1.1 %d OK\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
			_ = conn.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
			byteCount, _ := conn.Read(make([]byte, 1))
			lostByteCount.Add(int64(byteCount))
		}
	})
	requirePass(t, runCheck(t, payYAML, options))
	assert.Zero(t, lostByteCount.Load())
}

func TestARedirectOfAReplayToAnotherPageMustBeDeclared(t *testing.T) {
	t.Parallel()
	options := serviceConfig{}.getReformattedOptions(func(w http.ResponseWriter, status int, p payment, isReplay bool) {
		if status == http.StatusCreated && isReplay {
			writeRedirect(w, http.StatusSeeOther, "/already-paid")
		} else {
			writeJSON(w, status, p)
		}
	})
	assert.Contains(t, getSetupError(t, payYAML, options), "303 Location: /already-paid; match that response in `contract.replayed`")
	requirePass(t, runCheck(t, payYAML+lookupYAML+"\ncontract: {replayed: {location: /already-paid}}", options))
}

func TestAGraphQLErrorInALookupIsNotAnEmptyResult(t *testing.T) {
	t.Parallel()
	routes := http.NewServeMux()
	routes.Handle("/", serviceConfig{}.startService(t))
	routes.HandleFunc("POST /graphql", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"errors": [{"message": "no such field"}]}`)
	})
	targetYAML := formatURLService(startServer(t, routes)) + "\n  settle: 100ms" + payYAML + `
lookup: {request: POST /graphql, graphql: '{ payments(reference: "${ref}") { id } }', items: "$.data.payments[*]"}`
	assert.Contains(t, getSetupError(t, targetYAML, paytwice.Options{}), `lookup: POST /graphql payments returned 200 {"errors"`)
}

func TestIDIsNotTakenFromAnEarlierOperationUnlessDeclared(t *testing.T) {
	t.Parallel()
	routes := http.NewServeMux()
	routes.Handle("/", serviceConfig{}.startService(t))
	routes.HandleFunc("POST /payments/{id}/{action}", func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.PathValue("id"), "pay_") {
			http.NotFound(w, r)
		}
	})
	targetYAML := formatURLService(startServer(t, routes)) + payYAML + `
  archive: {after: review, key: none, request: "POST /payments/${id}/archive"}
  review:
    after: pay
    key: none
    request: POST /payments/${id}/review`
	options := paytwice.Options{Plans: new(0), Only: []string{"archive"}}
	assert.Contains(t, getSetupError(t, targetYAML, options), "review returned no id for ${id}")
	requirePass(t, runCheck(t, targetYAML+"\n    keeps-id: true", options))
}

func TestAnUnsupportedProtocolIsNamed(t *testing.T) {
	t.Parallel()
	for name, testCase := range map[string]struct {
		startServer                      func(*httptest.Server)
		scheme, readyYAML, expectedError string
	}{
		"HTTP/2":                 {startHTTP2Server, "http", "", "accepts only HTTP/2"},
		"HTTP/2 at readiness":    {startHTTP2Server, "http", "\n  ready: /healthz", "accepts only HTTP/2"},
		"TLS at an http URL":     {(*httptest.Server).StartTLS, "http", "", "uses TLS"},
		"no TLS at an https URL": {(*httptest.Server).Start, "https", "", "doesn't use TLS"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewUnstartedServer(http.NotFoundHandler())
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			testCase.startServer(server)
			defer server.Close()
			serviceYAML := formatURLService(testCase.scheme+"://"+server.Listener.Addr().String()) + "\n  settle: 100ms" + testCase.readyYAML
			assert.Contains(t, getSetupError(t, serviceYAML+payYAML, paytwice.Options{}), testCase.expectedError)
		})
	}
}

func startHTTP2Server(server *httptest.Server) {
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
}
