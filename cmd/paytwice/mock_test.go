package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/paytwice/paytwice/history"
)

// startMock starts `paytwice mock` with args. readLineSuffix waits for the next output line that contains text, and returns
// the suffix after text.
func startMock(t *testing.T, args ...string) (readLineSuffix func(text string) string) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.SetDeadline(time.Now().Add(time.Minute)))
	command := newMockCommand()
	command.SetArgs(append(args, "--listen", ":0"))
	command.SetOut(writer)
	ctx, cancel := context.WithCancel(t.Context())
	commandResult := make(chan error, 1)
	go func() {
		commandResult <- command.ExecuteContext(ctx)
		writer.Close()
	}()
	t.Cleanup(func() {
		cancel()
		reader.Close()
		assert.NoError(t, <-commandResult)
		http.DefaultClient.CloseIdleConnections()
	})
	scanner := bufio.NewScanner(reader)
	return func(text string) string {
		for scanner.Scan() {
			if _, suffix, ok := strings.Cut(scanner.Text(), text); ok {
				return suffix
			}
		}
		require.FailNow(t, "the output ended before "+text)
		return ""
	}
}

func postToMock(t *testing.T, address string, form url.Values) {
	response, err := http.PostForm(strings.Replace(address, "//", "//sk_test_123:@", 1), form)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)
}

func TestMockServesStripe(t *testing.T) {
	type delivery struct {
		path, signature string
		body            []byte
	}
	deliveries := make(chan delivery, 8)
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		deliveries <- delivery{r.URL.Path, r.Header.Get("Stripe-Signature"), body}
	}))
	t.Cleanup(service.Close)

	readLineSuffix := startMock(t, "--webhook", service.URL+"/hooks")
	baseURL, secret, ledgerURL := readLineSuffix("stripe: "), readLineSuffix("secret: "), readLineSuffix("ledger: ")
	assert.Contains(t, baseURL, "//127.0.0.1:")
	postToMock(t, baseURL+"/v1/payment_intents", url.Values{
		"amount": {"2000"}, "currency": {"eur"}, "confirm": {"true"}, "payment_method": {"pm_card_threeDSecure2Required"},
		"description": {"red\x1b[31m"}, "return_url": {"https://shop.example/return"},
	})
	assert.Equal(t, `amount=2000 currency="EUR" reference="red\x1b[31m"`, readLineSuffix("succeeded  "))

	firstDelivery := <-deliveries
	assert.Equal(t, "/hooks", firstDelivery.path)
	_, err := webhook.ConstructEvent(firstDelivery.body, firstDelivery.signature, secret)
	require.NoError(t, err)

	response, err := http.Get(ledgerURL)
	require.NoError(t, err)
	defer response.Body.Close()
	var effects []history.Effect
	require.NoError(t, json.NewDecoder(response.Body).Decode(&effects))
	require.Len(t, effects, 1)
	assert.Equal(t, history.EffectDone, effects[0].State)
}

func TestMockServesATargetsProviders(t *testing.T) {
	targetPath := filepath.Join(t.TempDir(), "paytwice.yaml")
	require.NoError(t, os.WriteFile(targetPath, []byte(`
service: {url: "http://127.0.0.1:1"}
operations: {pay: POST /pay}
providers:
  alpha: {effects: {charge: POST /charges}}
  beta: {effects: {charge: POST /sales}}
`), 0o600))
	readLineSuffix := startMock(t, targetPath)
	betaURL := readLineSuffix("beta: ")
	postToMock(t, betaURL+"/sales", url.Values{"amount": {"7"}})
	assert.Contains(t, readLineSuffix("beta  charge"), "amount=7")

	_, err := mockFlags{webhookURL: "http://127.0.0.1:1"}.buildConfig([]string{targetPath}, io.Discard)
	assert.ErrorContains(t, err, "no provider of the target has a `webhook`")
	_, err = mockFlags{webhookURL: "localhost:3000"}.buildConfig(nil, io.Discard)
	assert.ErrorContains(t, err, "--webhook: expected a URL")
}
