package faults

import "github.com/paytwice/paytwice/history"

// ListOutcomeCases returns a case for each variant that forces an optional outcome among features.
func ListOutcomeCases(features history.CallFeature) (cases []Case) {
	for _, kind := range registry {
		for _, kindVariant := range kind.variants {
			if kind.requiredFeatures&features&history.OptionalOutcomes != 0 && kindVariant.requiredFeatures&^features == 0 {
				cases = append(cases, Case{Kind: kind.name, Variant: kindVariant.name})
			}
		}
	}
	return cases
}
