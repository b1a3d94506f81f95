package executor

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLocationPatternMatchesTheSameKindOfResource(t *testing.T) {
	for _, testCase := range []struct {
		firstLocation, secondLocation, location, expectedID string
		isMatch                                             bool
	}{
		{"http://a:1/v1/payments/abc", "http://a:2/v1/payments/def", "/v1/payments/xyz", "xyz", true},
		{"/orders/1/refunds/1", "/orders/1/refunds/1", "/orders/7/refunds/8", "8", true},
		{"/orders/a?t=1", "/orders/b?t=2", "/orders/c?t=3", "c", true},
		{"/thanks?order_id=a&token=x", "/thanks?order_id=b&token=y", "/thanks?order_id=c&token=z", "c", true},
		{"/thanks?t=1", "/thanks?t=2", "/thanks?t=3", "", true},
		{"/orders/a", "/orders/b", "/orders/c?error=declined", "", false},
		{"/orders/a", "/orders/b", "/cart/c", "", false},
		{"/orders/a", "", "/orders/a", "", false},
	} {
		id, isMatch := InferLocationPattern(testCase.firstLocation, testCase.secondLocation).MatchLocation(testCase.location)
		assert.Equal(t, testCase.expectedID, id, "%+v", testCase)
		assert.Equal(t, testCase.isMatch, isMatch, "%+v", testCase)
	}
}
