package runner

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/targettest"
)

func TestLimitationIsListedOnlyWithoutItsSetting(t *testing.T) {
	const refundLookup = "operations: {pay: POST /payments, refund: 'POST /payments/${id}/refunds'}\nlookup: {request: 'GET /payments/${id}'"
	for note, targets := range map[string]struct{ withoutSetting, withSetting string }{
		"`lookup.refunded:`": {refundLookup + "}", refundLookup + ", refunded: $.refunded}"},
		"`outcomes:`": {
			"provider: {effects: {charge: {request: POST /charges}}}",
			"provider: {effects: {charge: {request: POST /charges, outcomes: [dispute]}}}",
		},
		"No forged events": {
			"provider: {preset: stripe, webhook: POST /events}",
			"provider: {preset: stripe, webhook: {request: POST /events, secret: '${secret.events}'}}",
		},
	} {
		for yaml, isExpected := range map[string]bool{targets.withoutSetting: true, targets.withSetting: false} {
			text, err := DescribeCheck(targettest.ParseTarget(t, yaml), Options{})
			require.NoError(t, err)
			assert.Equal(t, isExpected, strings.Contains(text, note), yaml)
		}
	}
}
