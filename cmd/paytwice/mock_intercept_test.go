package main

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/testenv"
)

func TestMockServesTheVendorHost(t *testing.T) {
	testenv.RequireProgram(t, "curl")
	if !testenv.EnterLoopbackNamespace(t) {
		return
	}
	readLineSuffix := startMock(t, "--intercept")
	exportCommand, baseURL := readLineSuffix("in the service's shell: "), readLineSuffix("stripe: ")
	output, err := exec.CommandContext(t.Context(), "sh", "-c", exportCommand+`; curl -sSg https://api.stripe.com/v1/checkout/sessions -u sk_test_a: `+
		`-d 'mode=payment&success_url=https://shop.test&line_items[0][quantity]=1&line_items[0][price_data][currency]=eur`+
		`&line_items[0][price_data][unit_amount]=2000&line_items[0][price_data][product_data][name]=Order'`).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), baseURL+"/paytwice/checkouts/")
}
