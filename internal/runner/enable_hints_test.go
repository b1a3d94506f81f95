package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/discovery"
	"github.com/paytwice/paytwice/internal/scheduler"
	"github.com/paytwice/paytwice/internal/targettest"
	"github.com/paytwice/paytwice/properties"
)

func TestEnableHintsNameOnlyWhatIsMissing(t *testing.T) {
	const payAndRefund = "operations: {pay: POST /payments, refund: 'POST /payments/${id}/refunds'}\n"
	const payWithCard = "operations: {pay: {request: POST /payments, json: {card: '${card}'}}}\n"
	for _, testCase := range []struct {
		yaml           string
		operationNames []string
		property       string
		// expectedHint is empty if the target has every prerequisite.
		expectedHint string
	}{
		{"", nil, properties.WithinLimits, "no operation tests it; add a `refund` or `capture` operation to `operations:`"},
		{payAndRefund, []string{"pay"}, properties.WithinLimits, "`--only` excludes each operation that tests it; include refund"},
		{payAndRefund, []string{"pay"}, properties.NoDoubleEffect, "`--only` excludes each operation that tests it; include refund"},
		{payAndRefund, nil, properties.WithinLimits, ""},
		{"", nil, properties.BooksAgree, "only the responses are observed; add `provider:`, `lookup:` or `balance:`"},
		{"provider: stripe", nil, properties.BooksAgree, ""},
		{"", nil, properties.PoliteRetries, "no provider call is observed; add `provider:`"},
		{"provider: stripe", nil, properties.PoliteRetries, "no provider call has a key; add `contract.max-calls:` to limit the calls"},
		{"provider: stripe\ncontract: {max-calls: 3}", nil, properties.PoliteRetries, ""},
		{"", nil, properties.NoSecretsLogged, "no request has card data; send ${card} or ${cvv} in one"},
		{payWithCard, nil, properties.NoSecretsLogged, "the service's output isn't observed; start the service with `service.run:`"},
	} {
		parsedTarget := targettest.ParseTarget(t, testCase.yaml)
		operations, err := discovery.SelectOperations(parsedTarget, testCase.operationNames)
		require.NoError(t, err)
		assert.Equal(t, testCase.expectedHint, buildEnableHints(hintInput{Target: parsedTarget, selectedOperations: operations})[testCase.property], testCase)
	}
}

func TestTheFixForAnUnusedProviderDependsOnWhetherItsAddressIsPassed(t *testing.T) {
	id := faults.LinkID{Role: history.Provider, Name: "provider"}
	assert.Contains(t, describeUnusedProviderFix(targettest.ParseTarget(t, "provider: stripe"), id), "Pass its URL")
	targetWithAddress := targettest.ParseTarget(t, "provider: stripe\nservice: {run: ./shop, env: {PORT: '${port}', API: '${provider.url}'}}")
	assert.NotContains(t, describeUnusedProviderFix(targetWithAddress, id), "Pass its URL")
}

func TestAStopAfterTheLastPlanNamesTheFinalWait(t *testing.T) {
	assert.Equal(t, "after 7 plans, with 2 still to run", describeProgress(scheduler.Coverage{RunCount: 7, RemainingCount: 2}))
	assert.Equal(t, "after the last of 7 plans, during the final wait for late effects", describeProgress(scheduler.Coverage{RunCount: 7}))
}
