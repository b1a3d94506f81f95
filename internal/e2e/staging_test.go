package e2e

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/properties"
)

func TestURLOnlyTargetIsCheckedByItsResponses(t *testing.T) {
	checkCorrectAndFlawed(t, serviceConfig{}, retryApplied, properties.NoDoubleCapture, func(t *testing.T, config serviceConfig) *paytwice.Report {
		r := runCheck(t, formatURLService(startServer(t, http.StripPrefix("/api", config.startService(t)))+"/api/")+payYAML, paytwice.Options{})
		assert.Contains(t, formatReport(r), "Only the service's responses")
		return r
	})
}

func serveTLS(t *testing.T, handler http.Handler) (url, caPath string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog, server.EnableHTTP2 = log.New(io.Discard, "", 0), true
	server.StartTLS()
	t.Cleanup(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return server.URL, writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(certificate))
}

func TestHTTPSServiceIsCheckedWithACustomCA(t *testing.T) {
	checkCorrectAndFlawed(t, serviceConfig{}, hiddenDuplicate, properties.NoDoubleCapture, func(t *testing.T, config serviceConfig) *paytwice.Report {
		url, caPath := serveTLS(t, config.startService(t))
		return runCheck(t, formatURLService(url)+"\n  ca: "+caPath+payYAML+lookupYAML, paytwice.Options{})
	})
}

func TestAnUnknownCertificateIsRejected(t *testing.T) {
	t.Parallel()
	s := serviceConfig{}.startService(t)
	url, _ := serveTLS(t, s)
	assert.Contains(t, getSetupError(t, formatURLService(url)+payYAML, paytwice.Options{}), "service.ca")
	assert.Empty(t, s.payments)
}

// oauthServer issues tokens that are valid for 40 requests. The first token is already expired when it is issued.
type oauthServer struct {
	http.Handler
	mu               sync.Mutex
	issuedTokenCount int
	remainingUses    map[string]int
}

func (o *oauthServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	if id, secret, _ := r.BasicAuth(); r.URL.Path == "/token" && id == "shop" && secret == "s3cr3t-Value" && r.FormValue("grant_type") != "" {
		token := fmt.Sprintf("token-%06d", o.issuedTokenCount)
		o.remainingUses["Bearer "+token], o.issuedTokenCount = min(o.issuedTokenCount, 1)*40, o.issuedTokenCount+1
		o.mu.Unlock()
		writeJSON(w, http.StatusOK, jsonObject{"access_token": token})
		return
	}
	o.remainingUses[r.Header.Get("Authorization")]--
	isValid := o.remainingUses[r.Header.Get("Authorization")] >= 0
	o.mu.Unlock()
	if isValid {
		o.Handler.ServeHTTP(w, r)
	} else {
		writeError(w, http.StatusUnauthorized, "expired")
	}
}

const authYAML = `
auth: {request: POST /token, basic: "shop:s3cr3t-Value", form: {grant_type: client_credentials}}`

func TestAnExpiredTokenIsRenewed(t *testing.T) {
	checkCorrectAndFlawed(t, serviceConfig{}, retryApplied, properties.NoDoubleCapture, func(t *testing.T, config serviceConfig) *paytwice.Report {
		authServer := &oauthServer{Handler: config.startService(t), remainingUses: map[string]int{}}
		r := runCheck(t, formatURLService(startServer(t, authServer))+authYAML+payYAML+"\n    id: $.id", paytwice.Options{})
		assert.Greater(t, authServer.issuedTokenCount, 2)
		return r
	})
}

func TestAnInvalidClientSecretIsASetupError(t *testing.T) {
	t.Parallel()
	url := startServer(t, &oauthServer{remainingUses: map[string]int{}})
	message := getSetupError(t, formatURLService(url)+payYAML+"\nauth: {request: POST /token, basic: 'shop:wrong'}", paytwice.Options{})
	assert.Contains(t, message, "auth: POST /token returned 401")
}

func TestA429IsRetriedAfterItsDelay(t *testing.T) {
	checkCorrectAndFlawed(t, serviceConfig{}, hiddenDuplicate, properties.NoDoubleCapture, func(t *testing.T, config serviceConfig) *paytwice.Report {
		s := config.startService(t)
		var requestCount, firstPostTime, secondPostTime atomic.Int64
		r := runCheck(t, formatURLService(startServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requestNumber := requestCount.Add(1)
			if r.Method == http.MethodPost && firstPostTime.CompareAndSwap(0, time.Now().UnixNano()) {
				w.Header().Set("Retry-After", "1")
			} else if r.Method == http.MethodPost && secondPostTime.CompareAndSwap(0, time.Now().UnixNano()) || requestNumber%11 != 0 {
				s.ServeHTTP(w, r)
				return
			}
			writeError(w, http.StatusTooManyRequests, "rate limit exceeded")
		})))+payYAML+lookupYAML, paytwice.Options{})
		assert.GreaterOrEqual(t, time.Duration(secondPostTime.Load()-firstPostTime.Load()), time.Second)
		return r
	})
}

// requestMeter counts requests, and records the maximum number of concurrent requests.
type requestMeter struct {
	http.Handler
	// delay is added to each request, so that concurrent requests overlap.
	delay time.Duration

	mu                           sync.Mutex
	requestCount, maxConcurrency int
	activeRequests               map[context.Context]bool
	keys                         []string
}

func (m *requestMeter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	if m.activeRequests == nil {
		m.activeRequests = map[context.Context]bool{}
	}
	m.activeRequests[r.Context()] = true
	m.requestCount, m.maxConcurrency, m.keys = m.requestCount+1, max(m.maxConcurrency, len(m.activeRequests)), append(m.keys, r.Header.Get("Idempotency-Key"))
	m.mu.Unlock()
	<-time.After(m.delay)
	m.mu.Lock()
	delete(m.activeRequests, r.Context())
	m.mu.Unlock()
	m.Handler.ServeHTTP(w, r)
}

func (m *requestMeter) getRequestCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requestCount
}

func TestTheRateLimitIsEnforced(t *testing.T) {
	t.Parallel()
	const rate = 100
	meter := &requestMeter{Handler: serviceConfig{}.startService(t)}
	startTime := time.Now()
	requirePass(t, runCheck(t, formatURLService(startServer(t, meter))+fmt.Sprint("\n  rate: ", rate)+payYAML+lookupYAML, paytwice.Options{}))
	// A slow machine only lowers the rate.
	assert.LessOrEqual(t, float64(meter.getRequestCount()), 1+rate*time.Since(startTime).Seconds())
}

func TestTheConcurrencyLimitIsEnforced(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 3} {
		meter := &requestMeter{Handler: serviceConfig{}.startService(t), delay: 2 * time.Millisecond}
		// Client faults are disabled, since a duplicated or disconnected request isn't subject to the limit.
		options := paytwice.Options{Faults: []faults.Family{faults.OnStore}, Plans: new(20)}
		r := runCheck(t, formatURLService(startServer(t, meter))+fmt.Sprint("\n  concurrency: ", limit)+payYAML+lookupYAML, options)
		require.Empty(t, r.Violations, formatReport(r))
		require.Equal(t, 20, r.Sources["drawn"])
		require.Positive(t, meter.maxConcurrency)
		require.LessOrEqual(t, meter.maxConcurrency, limit)
	}
}

func TestNoMoreThanMaxRequestsAreSent(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 30, 90} {
		meter := &requestMeter{Handler: serviceConfig{}.startService(t)}
		r := runCheck(t, formatURLService(startServer(t, meter))+payYAML+lookupYAML, paytwice.Options{MaxRequests: limit, Plans: new(100)})
		assert.Equal(t, paytwice.VerdictInconclusive, r.Verdict, formatReport(r))
		assert.Contains(t, formatReport(r), "the limit on requests")
		assert.LessOrEqual(t, meter.getRequestCount(), limit)
	}
}

func TestTwoRunsAgainstOneServiceShareNoKey(t *testing.T) {
	t.Parallel()
	s := serviceConfig{}.startService(t)
	runByKey := map[string]int{}
	for runNumber := 1; runNumber <= 2; runNumber++ {
		meter := &requestMeter{Handler: s}
		requirePass(t, runCheck(t, formatURLService(startServer(t, meter))+payYAML, paytwice.Options{Seed: 7}))
		for _, key := range meter.keys {
			require.Contains(t, []int{0, runNumber}, runByKey[key], "the key %s was used by the first run", key)
			runByKey[key] = runNumber
		}
	}
}
