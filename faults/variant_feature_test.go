package faults_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

func TestVariantRequiresItsOwnFeature(t *testing.T) {
	fault := faults.Fault{Kind: faults.KeyInUse, Variant: "422"}
	fault.Link = history.Provider
	assert.False(t, fault.SupportsFeatures(history.RejectsDuplicates))
	assert.True(t, fault.SupportsFeatures(history.RejectsDuplicates|history.RejectsDuplicatesWith422))

	assert.Equal(t, []faults.Case{{Kind: faults.LateFailure}}, faults.ListOutcomeCases(history.CanFailLate))
	assert.Equal(t, []faults.Case{{Kind: faults.LateFailure}, {Kind: faults.LateFailure, Variant: "returned"}},
		faults.ListOutcomeCases(history.CanFailLate|history.CanBeReturned))
}
