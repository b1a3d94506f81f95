package target_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/targettest"
)

func TestGraphQLRequestIsNamedByItsOperation(t *testing.T) {
	for fields, expectedRoute := range map[string]string{
		`graphql: "mutation Checkout { pay { id } }"`:                                 "POST /q Checkout",
		`graphql: "mutation { result: pay(amount: ${amount}) }"`:                      "POST /q pay",
		`json: {query: "mutation A { a } mutation B { b }", operationName: B}`:        "POST /q B",
		`body: '{"query": "mutation { pay }", "operationName": null}'`:                "POST /q pay",
		`json: {operationName: Pay, extensions: {persistedQuery: {sha256Hash: abc}}}`: "POST /q Pay",
		`json: {query: "reference:${ref}"}`:                                           "POST /q",
	} {
		assert.Equal(t, expectedRoute, targettest.ParseOperation(t, "request: POST /q, "+fields).Request.Route.String(), fields)
	}
}

func TestOnlyGraphQLVariablesAreChangeable(t *testing.T) {
	operation := targettest.ParseOperation(t, `request: POST /q, graphql: "mutation { pay }", variables: {amount: "${amount}", note: a}, key: $.variables.key`)
	assert.Equal(t, []string{"$.variables.note"}, operation.ListChangeableFields())
	assert.JSONEq(t, `{"query": "mutation { pay }", "variables": {"amount": 2000, "note": "a", "key": "k"}}`, string(targettest.BuildRequest(t, operation, "k", "").Body))
}

func TestInvalidGraphQLIsRejected(t *testing.T) {
	for fields, expectedError := range map[string]string{
		`graphql: "mutation { pay"`:              "operations.pay.graphql: invalid GraphQL",
		`graphql: "subscription { paid }"`:       "subscriptions are not supported",
		`graphql: "query A { a } query B { b }"`: "expected one GraphQL operation, got 2",
		`graphql: "{ a }", json: {}`:             "expected only one of",
		`variables: {a: 1}`:                      "beside `graphql`",
	} {
		_, err := target.ParseContent("t.yaml", ".", []byte(targettest.AddRequiredSections("operations: {pay: {request: POST /q, "+fields+"}}")))
		assert.ErrorContains(t, err, expectedError)
	}
}
