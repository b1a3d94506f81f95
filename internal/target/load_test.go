package target_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/matcher"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/targettest"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile/yamltest"
)

func renderBody(t testing.TB, body template.Body, values template.Values) string {
	t.Helper()
	_, data, err := body.RenderBody(values)
	require.NoError(t, err)
	return string(data)
}

func TestLoadFileParsesAllSections(t *testing.T) {
	loadedTarget, err := target.LoadFile("testdata/first.yaml")
	require.NoError(t, err)

	dir, _ := filepath.Abs("testdata")
	assert.Equal(t, dir, loadedTarget.WorkingDirectory)
	assert.Equal(t, filepath.Join(dir, "first.yaml"), loadedTarget.Source)
	assert.Equal(t, "node server.mjs", loadedTarget.Service.RunCommands[0].Line.String())
	assert.Equal(t, "GET /healthz", loadedTarget.Service.ReadinessRequest.Route.String())
	assert.Equal(t, 2*time.Second, loadedTarget.Service.SettleTimeout)
	assert.True(t, loadedTarget.HasPlaceholder("postgres"))
	assert.False(t, loadedTarget.HasPlaceholder("redis"))
	assert.False(t, loadedTarget.HasPlaceholder("post"))
	assert.True(t, loadedTarget.Contract.InFlight.MatchesMessage(409, nil, nil, template.Document{}))
	assert.False(t, loadedTarget.Contract.InFlight.MatchesMessage(422, nil, nil, template.Document{}))

	assert.Equal(t, template.RenderedRequest{
		Method: "POST", RequestURI: "/payments",
		Header: http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {"k"}},
		Body:   []byte(`{"amount":2000,"currency":"EUR","reference":"r1"}`),
	}, targettest.BuildRequest(t, *loadedTarget.FindOperation("pay"), "k", ""))
	refund := loadedTarget.FindOperation("refund")
	assert.Equal(t, "pay", refund.ParentName)
	assert.True(t, refund.HasExplicitID)
	assert.Equal(t, []string{"succeeded"}, refund.Status.DoneValues)
	assert.Equal(t, "/payments/p1/refunds", targettest.BuildRequest(t, *refund, "k", "").RequestURI)

	provider := loadedTarget.Providers[0]
	assert.False(t, provider.EnforcesRules)
	assert.Equal(t, "Idempotency-Key", provider.DeduplicationKey.Header)
	assert.Equal(t, 201, provider.Effects[1].Response.Status)
	assert.Equal(t, `{"id":"p1","status":"succeeded"}`, renderBody(t, provider.Effects[0].Response.Body, targettest.OrderValues))
}

func TestOmittedKeysUseDefaults(t *testing.T) {
	loadedTarget := targettest.ParseTarget(t, `
lookup: GET /payments/${ref}
provider: {effects: {charge: {request: POST /charges, decline: {}, pending: }}}`)

	assert.Equal(t, "Idempotency-Key", loadedTarget.Key.Header)
	assert.True(t, loadedTarget.Service.IsDurable)
	assert.Equal(t, 1, loadedTarget.Service.InstanceCount)
	assert.Len(t, loadedTarget.Callers, 1)
	assert.Nil(t, loadedTarget.Contract.SavesErrors)
	payOperation := loadedTarget.Operations[0]
	assert.Equal(t, "$.id", payOperation.ID.String())
	assert.False(t, payOperation.HasExplicitID)
	assert.Equal(t, 1, payOperation.PeriodCount)
	assert.Equal(t, "$[*]", loadedTarget.Lookup.Items.String())

	provider := loadedTarget.Providers[0]
	assert.True(t, provider.EnforcesRules)
	assert.True(t, provider.DeduplicationKey.IsDisabled)
	charge := provider.Effects[0]
	assert.Equal(t, []int{200, 402, 202}, []int{charge.Response.Status, charge.Decline.Response.Status, charge.Pending.Response.Status})
	assert.Equal(t, 20*time.Millisecond, charge.Pending.PendingDuration)
	assert.Equal(t, `{"id":"e","status":"s"}`, renderBody(t, charge.Response.Body, template.Values{"id": template.NewString("e"), "status": template.NewString("s")}))
}

func TestEquivalentSyntaxYieldsEqualTargets(t *testing.T) {
	const canonicalFile = "service:\n  url: http://127.0.0.1:8080/api\nkey: {header: Idempotency-Key}\n" +
		"operations:\n  pay:\n    request: POST /payments\n    json:\n      note: |\n        two\n        lines\n"
	expected := targettest.ParseTarget(t, canonicalFile)
	for name, variant := range map[string]string{
		"BOM":            "\ufeff" + canonicalFile,
		"CRLF":           strings.ReplaceAll(canonicalFile, "\n", "\r\n"),
		"method":         strings.Replace(canonicalFile, "POST ", "post   ", 1),
		"header":         strings.Replace(canonicalFile, "Idempotency-Key", "idempotency-key", 1),
		"trailing slash": strings.Replace(canonicalFile, "/api", "/api/", 1),
		"markers":        "---\n" + canonicalFile + "---\n",
	} {
		actual, err := target.ParseContent("t.yaml", ".", []byte(variant))
		require.NoError(t, err, name)
		assert.Equal(t, expected.Service.URL.String(), actual.Service.URL.String(), name)
		assert.Equal(t, targettest.BuildRequest(t, expected.Operations[0], "k", ""), targettest.BuildRequest(t, actual.Operations[0], "k", ""), name)
	}
}

func TestFileEncodingDoesNotChangeTarget(t *testing.T) {
	const text = "service:\n  url: http://127.0.0.1:8080\n  settle: 2s\nheaders:\n  X-Api-Key: made-up-key-123456\n" +
		"operations:\n  pay:\n    request: POST /payments\n    json:\n      note: café\n      fee: 10.50\n"
	for variant, data := range yamltest.BuildVariants(text) {
		loadedTarget, err := target.ParseContent("t.yaml", ".", data)
		require.NoError(t, err, variant)
		assert.Equal(t, 2*time.Second, loadedTarget.Service.SettleTimeout, variant)
		assert.Equal(t, `{"note":"café","fee":10.50}`, string(targettest.BuildRequest(t, loadedTarget.Operations[0], "k", "").Body), variant)
		assert.Contains(t, string(targettest.ExportFile(loadedTarget)), "${env.PAYTWICE_X_API_KEY}", variant)
	}
}

func TestDefaultParentOperations(t *testing.T) {
	loadedTarget := targettest.ParseTarget(t, `
operations:
  declined: {as: authorize, refused: true, request: POST /holds}
  refund: POST /captures/${id}/refunds
  hold: {as: authorize, request: POST /holds}
  capture: POST /holds/${id}/capture
  void: {request: "POST /holds/${id}/void", key: none}
  note: {after: refund, request: "POST /refunds/${id}/notes"}`)

	parentByName := map[string]string{}
	for _, operation := range loadedTarget.Operations {
		parentByName[operation.Name] = operation.ParentName
	}
	assert.Equal(t, map[string]string{"declined": "", "refund": "capture", "hold": "", "capture": "hold", "void": "hold", "note": "refund"}, parentByName)
	assert.Equal(t, history.OperationWrite, loadedTarget.FindOperation("note").Kind)
	assert.Empty(t, targettest.BuildRequest(t, *loadedTarget.FindOperation("void"), "k", "").Header)
}

func TestPresetsDefineKeyAndMatchers(t *testing.T) {
	type response struct {
		status int
		body   string
	}
	matchesResponse := func(matcherList matcher.List, sampleResponse response) bool {
		return matcherList.MatchesMessage(sampleResponse.status, nil, []byte(sampleResponse.body), template.ParseDocument("", []byte(sampleResponse.body)))
	}
	for preset, testCase := range map[string]struct {
		header                       string
		inFlight, mismatch, replayed response
	}{
		"ietf": {header: "Idempotency-Key", inFlight: response{409, ""}, mismatch: response{422, ""}},
		"stripe": {
			header:   "Idempotency-Key",
			inFlight: response{409, `{"error":{"code":"idempotency_key_in_use"}}`}, mismatch: response{400, `{"error":{"type":"idempotency_error"}}`},
		},
		"adyen":        {header: "Idempotency-Key", inFlight: response{422, `{"errorCode":"704"}`}},
		"paypal":       {header: "PayPal-Request-Id"},
		"square":       {mismatch: response{400, `{"errors":[{"code":"OTHER"},{"code":"IDEMPOTENCY_KEY_REUSED"}]}`}},
		"checkout":     {header: "Cko-Idempotency-Key", inFlight: response{409, ""}},
		"gocardless":   {header: "Idempotency-Key", replayed: response{409, `{"error":{"errors":[{"links":{"conflicting_resource_id":"PM1"}}]}}`}},
		"mollie":       {header: "Idempotency-Key", inFlight: response{409, ""}, mismatch: response{400, ""}},
		"yookassa":     {header: "Idempotence-Key", mismatch: response{400, ""}},
		"open-banking": {header: "x-idempotency-key"},
	} {
		loadedTarget := targettest.ParseTarget(t, "contract: "+preset)
		assert.Equal(t, testCase.header, loadedTarget.Operations[0].Key.Header, preset)
		assert.Equal(t, slices.Contains([]string{"adyen", "checkout", "open-banking", "paypal"}, preset), loadedTarget.Contract.IgnoresPayload, preset)
		matchers := []matcher.List{loadedTarget.Contract.InFlight, loadedTarget.Contract.Mismatch, loadedTarget.Contract.Replayed}
		for i, sampleResponse := range []response{testCase.inFlight, testCase.mismatch, testCase.replayed} {
			assert.Equal(t, sampleResponse.status != 0, matchesResponse(matchers[i], sampleResponse), "%s, matcher %d", preset, i)
			if sampleResponse.body != "" {
				assert.False(t, matchesResponse(matchers[i], response{sampleResponse.status, "{}"}), "%s, matcher %d", preset, i)
			}
		}
	}
	assert.Regexp(t, `^"[0-9a-f-]{36}"$`, targettest.ParseTarget(t, "contract: ietf").Key.GenerateKey())
	assert.Equal(t, `{"idempotency_key":"k"}`, string(targettest.BuildRequest(t, targettest.ParseTarget(t, "contract: square").Operations[0], "k", "").Body))

	overriddenTarget := targettest.ParseTarget(t, "key: X-Key\ncontract: {preset: mollie, mismatch: 412, errors-saved: false}")
	assert.Equal(t, "X-Key", overriddenTarget.Key.Header)
	assert.Equal(t, matcher.List{{Statuses: []int{412}, Headers: http.Header{}}}, overriddenTarget.Contract.Mismatch)
	assert.Equal(t, matcher.List{{Statuses: []int{409}, Headers: http.Header{}}}, overriddenTarget.Contract.InFlight)
	assert.Equal(t, new(false), overriddenTarget.Contract.SavesErrors)
}

func TestCallersOverrideTopLevelHeaders(t *testing.T) {
	loadedTarget := targettest.ParseTarget(t, `
service: {url: "http://ann:p%40ss@127.0.0.1:8080/v1/"}
headers: {X-Shop: one, Accept: application/json}
callers:
  - headers: {x-shop: two}
  - auth: {request: POST /token, basic: "id:secret"}`)

	assert.Equal(t, "http://127.0.0.1:8080/v1", loadedTarget.Service.URL.String())
	basicHeader, acceptHeader := []string{"Basic YW5uOnBAc3M="}, []string{"application/json"}
	assert.Equal(t, http.Header{"Authorization": basicHeader, "Accept": acceptHeader, "X-Shop": {"one"}}, targettest.RenderHeaders(t, loadedTarget.Callers[0].Headers))
	assert.Equal(t, http.Header{"Authorization": basicHeader, "Accept": acceptHeader, "X-Shop": {"two"}}, targettest.RenderHeaders(t, loadedTarget.Callers[1].Headers))
	assert.Equal(t, http.Header{"Accept": acceptHeader, "X-Shop": {"one"}}, targettest.RenderHeaders(t, loadedTarget.Callers[2].Headers))
	assert.Equal(t, http.Header{"Authorization": {"Basic aWQ6c2VjcmV0"}}, targettest.RenderHeaders(t, loadedTarget.Callers[2].Auth.Request.Headers))
	assert.Equal(t, "$.access_token", loadedTarget.Callers[2].Auth.Token.String())
}

func TestProvidersShareAnchors(t *testing.T) {
	loadedTarget := targettest.ParseTarget(t, `
service:
  run: {web: "web ${port} ${provider.beta.url} ${registry.east.host}", worker: "work ${port.metrics}"}
amount: {decimal: 2}
x-bank: &bank {deduplicates: $.key, effects: {charge: POST /charges}}
providers:
  alpha: *bank
  beta: {deduplicates: none, <<: *bank, amount: {decimal: 0}}
  gamma: {preset: stripe, webhook: POST /hooks}
registry:
  east: &gateway {effects: {post: "POST /postings/{reference}"}}
  west: *gateway`)

	require.Len(t, loadedTarget.Providers, 5)
	alpha, beta, gamma, west := loadedTarget.Providers[0], loadedTarget.Providers[1], loadedTarget.Providers[2], loadedTarget.Providers[4]
	assert.Equal(t, "$.key", alpha.DeduplicationKey.Field.String())
	assert.True(t, beta.DeduplicationKey.IsDisabled)
	assert.Equal(t, []int{2, 0, 0}, []int{alpha.Amount.DecimalDigits, beta.Amount.DecimalDigits, gamma.Amount.DecimalDigits})
	assert.Equal(t, "POST /charges", beta.Effects[0].Route.String())
	assert.Equal(t, "stripe", gamma.Webhook.Signing)
	assert.True(t, west.IsRegistry)
	assert.Equal(t, "west", west.Name)
	assert.Equal(t, []string{"reference"}, west.Effects[0].Route.Path.ListPlaceholders())
	assert.Equal(t, []string{"metrics"}, loadedTarget.ListPortNames())
	assert.Equal(t, "worker", loadedTarget.Service.RunCommands[1].Name)
}

func TestBuildTimeValues(t *testing.T) {
	loadedTarget := targettest.ParseTarget(t, `operations: {pay: {request: POST /p, json: {from: "${time.-48h}", at: "${time.now}"}}}`)
	assert.Equal(t,
		template.Values{"time.-48h": template.NewString("2030-01-01T11:00:00Z"), "time.now": template.NewString("2030-01-03T11:00:00Z")},
		target.BuildTimeValues(loadedTarget, time.Date(2030, 1, 3, 12, 0, 0, 0, time.FixedZone("", 3600))))
}

func TestLoadErrorUsesRelativePath(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := target.LoadFile("paytwice.yaml")
	require.ErrorIs(t, err, os.ErrNotExist)

	require.NoError(t, os.WriteFile("paytwice.yaml", []byte("service:\n  setle: 2s\n"), 0o600))
	_, err = target.LoadFile("paytwice.yaml")
	assert.EqualError(t, err, `paytwice.yaml:2:3: unknown key "setle" in service; did you mean "settle"?`)
}

func TestLoadForHandlerIgnoresRunAndURL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "paytwice.yaml")
	for service, expectedTimeout := range map[string]time.Duration{
		"": 0,
		"service: {run: '${env.PAYTWICE_UNSET}', url: 'http://staging.test', settle: 1s}": time.Second,
	} {
		require.NoError(t, os.WriteFile(path, []byte(service+"\noperations: {pay: POST /p}"), 0o600))
		loadedTarget, err := target.LoadFileForHandler(path)
		require.NoError(t, err)
		assert.Empty(t, loadedTarget.Service.RunCommands)
		assert.True(t, loadedTarget.Service.URL.IsZero())
		assert.True(t, loadedTarget.Service.IsDurable)
		assert.Equal(t, expectedTimeout, loadedTarget.Service.SettleTimeout)
		_, err = target.LoadFile(path)
		assert.Error(t, err)
	}
}
