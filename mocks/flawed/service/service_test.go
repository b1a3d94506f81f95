package service

import (
	"cmp"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/localdb/dbtest"
)

func TestMain(m *testing.M) { dbtest.RunTests(m) }

const orderBody = `{"amount": 2000, "currency": "EUR", "reference": "order-1", "card": "4242424242424242", "idempotency_key": "k1"}`

// fixture is a variant whose provider accepts every call. ../check_test.go tests the variants under faults.
type fixture struct {
	*service
	callCount atomic.Int32
}

func newFixture(t *testing.T, v Variant) *fixture {
	f := &fixture{}
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			f.callCount.Add(1)
		}
		_, _ = w.Write([]byte(`{"id": "ch_1", "status": "succeeded"}`))
	}))
	t.Cleanup(provider.Close)
	env := map[string]string{
		"DATABASE_URL": dbtest.CreateDatabaseURL(t), "API_KEYS": "first,second", "WEBHOOK_SECRET": "secret",
		"HOME_PROVIDER_URL": provider.URL, "ABROAD_PROVIDER_URL": provider.URL,
	}
	s, err := newService(context.Background(), func(name string) string { return cmp.Or(env[name], "1m") })
	require.NoError(t, err)
	t.Cleanup(s.pool.Close)
	t.Cleanup(s.backgroundTasks.Wait)
	s.variant, f.service = v.wrap(s), s
	require.NoError(t, s.migrateSchema(t.Context()))
	return f
}

func (f *fixture) postRequest(path, caller, key, body string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+caller)
	r.Header.Set("Idempotency-Key", key)
	w := httptest.NewRecorder()
	f.newRouter().ServeHTTP(w, r)
	return w
}

// Any test would detect a flaw that fails a fault-free payment, so such a flaw would not exercise the harness.
func TestEveryVariantAcceptsAPayment(t *testing.T) {
	for _, v := range Variants {
		t.Run(v.Name, func(t *testing.T) {
			f := newFixture(t, v)
			recorder := f.postRequest("/payments", "first", "k1", orderBody)
			if recorder.Code == http.StatusAccepted {
				assert.Regexp(t, "queue|job", v.Name)
				return
			}
			assert.Equal(t, http.StatusCreated, recorder.Code, recorder.Body.String())
			assert.EqualValues(t, 1, f.callCount.Load())
		})
	}
}

func TestInvalidInputIsRejectedAndClaimsNoKey(t *testing.T) {
	f := newFixture(t, Variant{wrap: func(s *service) overridable { return s }})
	replaceInOrder := func(from, to string) string { return strings.Replace(orderBody, from, to, 1) }
	for _, tc := range []struct{ path, caller, key, body, expectedError string }{
		{"/payments", "nobody", "k1", orderBody, "Authorization"},
		{"/payments", "first", "", orderBody, "idempotency key"},
		{"/payments", "first", strings.Repeat("k", 256), orderBody, "idempotency key"},
		{"/payments", "first", "k1", orderBody[:20], "reading the body"},
		{"/payments", "first", "k1", orderBody + strings.Repeat(" ", maxBodyBytes), "too large"},
		{"/payments", "first", "k1", replaceInOrder("2000", "-1"), "amount"},
		{"/payments", "first", "k1", replaceInOrder("EUR", "EURO"), "currency"},
		{"/payments", "first", "k1", replaceInOrder("order-1", `a\u0000`), "reference"},
		{"/payments", "first", "k1", replaceInOrder("4242", "42x2"), "card"},
		{"/payments/%00/void", "first", "k1", "", "payment's id"},
		{"/payments/op_missing/refunds", "first", "k2", orderBody, "not_allowed"},
		{"/webhooks", "", "", `{"status": "succeeded"}`, "Signature"},
	} {
		recorder := f.postRequest(tc.path, tc.caller, tc.key, tc.body)
		assert.Equal(t, 4, recorder.Code/100, tc.expectedError)
		assert.Contains(t, recorder.Body.String(), tc.expectedError)
	}
	assert.Zero(t, f.callCount.Load())
	assert.Equal(t, http.StatusCreated, f.postRequest("/payments", "first", "k1", orderBody).Code)
}

func TestErrorNamesEachMissingSetting(t *testing.T) {
	_, err := readSettings(func(string) string { return "" })
	assert.ErrorContains(t, err, "DATABASE_URL is not set")
	assert.ErrorContains(t, err, `LEASE is ""`)
}
