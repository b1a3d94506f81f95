package history_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
)

func TestAmountsThatAStoredHistoryDidNotCompareStayUnchecked(t *testing.T) {
	unchecked := history.AmountRule{IsUnchecked: true}
	for stored, expected := range map[string]history.Expectation{
		`{"exact": true}`:                 {},
		`{"exact": true, "drifts": true}`: {Balance: unchecked},
		`{}`:                              {Provider: unchecked, Hold: unchecked, Lookup: unchecked},
	} {
		var baseline history.OperationBaseline
		require.NoError(t, json.Unmarshal([]byte(stored), &baseline))
		assert.Equal(t, expected, baseline.Expectation, stored)
	}
}

func TestABaselineSurvivesEncoding(t *testing.T) {
	unchecked, fee := history.AmountRule{IsUnchecked: true}, history.AmountRule{Steps: []history.AmountStep{{Fixed: 30}}}
	for _, expectation := range []history.Expectation{{}, {Provider: unchecked}, {Provider: fee, Balance: unchecked}} {
		expected := history.OperationBaseline{RecordCount: 1, Expectation: expectation}
		data, err := json.Marshal(expected)
		require.NoError(t, err)
		var actual history.OperationBaseline
		require.NoError(t, json.Unmarshal(data, &actual))
		assert.Equal(t, expected, actual)
	}
}
