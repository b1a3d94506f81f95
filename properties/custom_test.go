package properties_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

func returnOneFinding(*history.History) []properties.Finding {
	return []properties.Finding{{Summary: "violated"}}
}

func TestACustomPropertyIsTestedOnlyWhereItApplies(t *testing.T) {
	for _, isApplicable := range []bool{false, true} {
		evaluation := properties.EvaluateHistory(&history.History{}, properties.Property{
			Name: "mine", Check: returnOneFinding, AppliesTo: func(*history.History) bool { return isApplicable },
		})
		assert.Equal(t, isApplicable, len(evaluation.TestedProperties) > 0)
		assert.Equal(t, isApplicable, len(evaluation.Findings) > 0)
	}
}

func TestAFailedStateRequestIsInconclusive(t *testing.T) {
	property := properties.Property{Name: "mine", Check: returnOneFinding, StateRequest: func(history.Order) string { return "/state" }}
	h := &history.History{Orders: []history.Order{{Name: "A"}}, States: []history.StateResponse{{Property: "other", Status: 200}}}
	assert.Empty(t, properties.EvaluateHistory(h, property).Findings)

	h.States = append(h.States, history.StateResponse{Property: "mine", Error: "got 500"})
	findings := properties.EvaluateHistory(h, property).Findings
	require.Len(t, findings, 1)
	assert.True(t, findings[0].IsInconclusive(h.Settings))
}
