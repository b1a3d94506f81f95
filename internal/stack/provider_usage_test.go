package stack

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks"
)

func TestProviderUsageClassifiesTheCallsOfStubs(t *testing.T) {
	for _, testCase := range []struct {
		requestLine, body                      string
		expectedMoneyCount, expectedOtherCount int
	}{
		{"POST /v1/transfers", "", 1, 0},
		{"POST /send", `{"to": "a", "money": {"amount" : 5}}`, 1, 0},
		{"POST /send", "to=a&money%5Bcurrency%5D=eur", 1, 0},
		{"POST /soap", "<m:Amount>5</m:Amount>", 1, 0},
		{"GET /pay?amount=5", "", 1, 0},
		{"POST /customers", `{"note": "the total amount"}`, 0, 1},
		{"GET /rates?currency=eur", "", 0, 0},
		{"GET /transfers", "", 0, 0},
	} {
		route, err := template.ParseRoute(testCase.requestLine)
		require.NoError(t, err)
		method, uri, _ := strings.Cut(testCase.requestLine, " ")
		usage := newProviderUsage()
		usage.recordCall(mockspec.Provider{Name: "bank", Stubs: []mockspec.Stub{{Route: route}}}, mocks.ParsedRequest{Name: route.String()},
			&link.Request{HTTP: httptest.NewRequest(method, uri, nil), Body: []byte(testCase.body)})
		moneyRoutes, otherRoutes := usage.ListWriteStubs()
		assert.Equal(t, []int{testCase.expectedMoneyCount, testCase.expectedOtherCount}, []int{len(moneyRoutes), len(otherRoutes)}, testCase)
		assert.True(t, usage.IsProviderCalled("bank"))
	}
}
