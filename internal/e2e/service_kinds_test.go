package e2e

import (
	"cmp"
	"testing"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/properties"
)

const shopYAML = `
key: none
contract: {once-per: order}
setup: [POST /login]
order:
  - POST /cart
  - {request: POST /orders, save: {ref: $.number, amount: $.total}}
operations:
  pay: POST /orders/${ref}/pay`

func TestEachKindOfServicePassesAndItsFlawedVariantFails(t *testing.T) {
	t.Parallel()
	for name, testCase := range map[string]struct {
		targetYAML string
		config     serviceConfig
		flaw       flaw
		// violatedProperty defaults to no-double-capture.
		violatedProperty string
	}{
		"a ledger": {targetYAML: ledgerYAML + payYAML + lookupYAML, flaw: freshProviderKey},
		"callers": {flaw: sharedKeys, violatedProperty: properties.DistinctKeys, targetYAML: ledgerYAML + payYAML + lookupYAML + `
headers: {X-Merchant: one}
callers: [{headers: {X-Merchant: two}}]`},

		"key in a field": {config: serviceConfig{KeyField: "token"}, flaw: retryApplied, targetYAML: payYAML + lookupYAML + "\nkey: $.token"},
		"key is the reference": {
			config: serviceConfig{KeyField: "reference"}, flaw: payloadUnchecked, violatedProperty: properties.MismatchRejected,
			targetYAML: payYAML + lookupYAML + "\nkey: $.reference",
		},
		"no key": {config: serviceConfig{KeyField: "reference"}, flaw: retryApplied, targetYAML: payYAML + lookupYAML + "\nkey: none\ncontract: {once-per: order}"},

		"a shop with cookies":              {flaw: retryApplied, targetYAML: shopYAML + lookupYAML},
		"calls without an order reference": {config: serviceConfig{OmitsReference: true}, flaw: freshProviderKey, targetYAML: ledgerYAML + shopYAML + lookupYAML},
		"calls correlated by amount only":  {config: serviceConfig{OmitsReference: true}, flaw: freshProviderKey, targetYAML: ledgerYAML + payYAML},

		"decimal amounts with a minimum": {
			config: serviceConfig{UsesDecimalAmounts: true, MinAmount: 90_000}, flaw: retryApplied,
			targetYAML: ledgerYAML + payYAML + lookupYAML + "\n  amount: $.amount\namount: {decimal: 2, quoted: true, min: 90000}",
		},

		"lookup by POST": {flaw: hiddenDuplicate, targetYAML: payYAML + `
lookup: {request: POST /search, json: {order: "${ref}"}, status: {done: succeeded}}`},
		"lookup by key": {flaw: hiddenDuplicate, targetYAML: payYAML + `
lookup: {request: "GET /keys/${key}", status: {done: succeeded}}`},
		"lookup by id": {flaw: retryApplied, targetYAML: payYAML + `
lookup: {request: "GET /payments/${id}", items: $, status: {done: succeeded}}`},
		"paginated lookup": {flaw: hiddenDuplicate, targetYAML: payYAML + `
lookup:
  request: GET /rows?reference=${ref}&after=${next}
  items: $.data[?@.type == 'payment']
  next: $.next
  status: {done: succeeded}`},
		"balance": {flaw: hiddenDuplicate, targetYAML: payYAML + "\nbalance: {request: GET /balance, amount: $.balance}"},

		"overlapping matchers": {config: serviceConfig{Contract: uniformConflict}, flaw: hiddenDuplicate, targetYAML: payYAML + lookupYAML + `
contract:
  replayed: {status: 409, fields: {$.error: duplicate}}
  mismatch: {status: 409, fields: {$.error: duplicate}}`},
		"gocardless": {config: serviceConfig{Contract: gocardless}, flaw: retryApplied, targetYAML: ledgerYAML + payYAML + lookupYAML + "\ncontract: gocardless"},
		"yookassa": {
			config: serviceConfig{Contract: yookassa, KeyHeader: "Idempotence-Key"}, flaw: payloadUnchecked, violatedProperty: properties.MismatchRejected,
			targetYAML: ledgerYAML + payYAML + lookupYAML + "\ncontract: {preset: yookassa, in-flight: 202}",
		},
		"identical replays": {flaw: retryApplied, targetYAML: payYAML + "\ncontract: {replay: identical, errors-saved: true}"},

		"a stub": {config: serviceConfig{ExtraRoute: "/customers/7"}, flaw: retryApplied, targetYAML: payYAML + ledgerYAML + `
  stubs: [{request: "GET /customers/${customer}"}]`},
	} {
		t.Run(name, func(t *testing.T) {
			checkCorrectAndFlawed(t, testCase.config, testCase.flaw, cmp.Or(testCase.violatedProperty, properties.NoDoubleCapture), func(t *testing.T, config serviceConfig) *paytwice.Report {
				return runCheck(t, testCase.targetYAML, config.getHandlerOptions())
			})
		})
	}
}

func TestAnIgnoredFieldMayDiffer(t *testing.T) {
	t.Parallel()
	const targetYAML = `
operations:
  pay:
    request: POST /payments
    json: {amount: "${amount}", reference: "${ref}", note: hello}`
	options := serviceConfig{IgnoredField: "note"}.getHandlerOptions()
	requirePass(t, runCheck(t, targetYAML+"\ncontract: {ignores: $.note}", options))
	requireViolated(t, runCheck(t, targetYAML, options), properties.MismatchRejected)
}

func TestAPresetWithoutAPayloadComparisonAllowsTheFirstResult(t *testing.T) {
	t.Parallel()
	options := serviceConfig{Flaw: payloadUnchecked, KeyHeader: "PayPal-Request-Id"}.getHandlerOptions()
	options.Faults = []faults.Family{faults.OnClient}
	requirePass(t, runCheck(t, ledgerYAML+payYAML+lookupYAML+"\n  amount: $.amount\ncontract: paypal", options))
	requireViolated(t, runCheck(t, payYAML+"\ncontract: {preset: paypal, compares-payloads: true}", options), properties.MismatchRejected)
}
