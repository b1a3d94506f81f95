package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/testenv"
)

// interceptedService charges at Stripe's own host. Its arguments are the secret key's mode, and the status that it returns after a network error.
const interceptedService = `
const [mode, errorStatus] = process.argv.slice(2);
require("node:http").createServer(async (request, response) => {
  const key = request.headers["idempotency-key"];
  await fetch("https://telemetry.test").catch(() => {});
  response.statusCode = await fetch("https://api.stripe.com/v1/payment_intents", {
    method: "POST",
    headers: { Authorization: "Bearer sk_" + mode + "_shop", "Idempotency-Key": key },
    body: new URLSearchParams({ amount: 2000, currency: "eur", confirm: true, payment_method: "pm_card_visa", return_url: "https://shop.test" }),
  }).then((stripeResponse) => (stripeResponse.ok ? 201 : 503), () => Number(errorStatus));
  response.setHeader("Content-Type", "application/json").end(JSON.stringify({ id: key }));
}).listen(process.env.PORT, "127.0.0.1");`

// formatInterceptedTarget returns a target that runs interceptedService after the assignments in envPrefix.
func formatInterceptedTarget(t *testing.T, envPrefix, arguments string) string {
	command := process.QuoteWords(testenv.RequireProgram(t, "node"), writeFile(t, filepath.Join(t.TempDir(), "server.cjs"), interceptedService))
	return fmt.Sprintf("service: {run: %q, settle: 200ms, env: {PORT: '${port}'}}\noperations: {pay: POST /payments}\nprovider: {preset: stripe, intercept: true}",
		envPrefix+" "+command+" "+arguments)
}

func TestInterceptStopsAtTheFirstFaultFreeRun(t *testing.T) {
	t.Parallel()
	if !testenv.EnterLoopbackNamespace(t) {
		return
	}
	const bypassText = "No call to api.stripe.com has reached the proxy"
	for _, testCase := range []struct{ envPrefix, arguments, expectedError string }{
		{"NODE_OPTIONS=", "test 502", bypassText},
		{"NODE_OPTIONS=", "test 201", bypassText},
		{"NODE_EXTRA_CA_CERTS=", "test 502", "refused the service's connections to telemetry.test"},
		{"", "live 502", "a credential that looks live (sk_live_…)"},
	} {
		assert.Contains(t, getSetupError(t, formatInterceptedTarget(t, testCase.envPrefix, testCase.arguments), paytwice.Options{}), testCase.expectedError, testCase)
	}
}

func TestInterceptRejectsUnsupportedTargets(t *testing.T) {
	const service = "service: {run: 'false ${port}'}\n"
	for lines, expectedError := range map[string]string{
		"service: {url: 'http://127.0.0.1:1'}\nprovider: {preset: stripe, intercept: true}":                 "add `service.run:`",
		service + "provider: {intercept: true, effects: {charge: POST /charges}}":                           "the host names of a `preset`",
		service + "providers: {a: {preset: stripe, intercept: true}, b: {preset: stripe, intercept: true}}": "another provider already intercepts",
	} {
		assert.Contains(t, getSetupError(t, lines+"\noperations: {pay: POST /payments}", paytwice.Options{}), expectedError)
	}
}
