package client

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDecodeGraphQLResponseFindsErrors(t *testing.T) {
	type decodedFields struct {
		isError, isPartial bool
		equivalentStatus   int
	}
	success, unspecifiedError, refusal := decodedFields{}, decodedFields{isError: true}, decodedFields{isError: true, equivalentStatus: 400}
	for body, expected := range map[string]decodedFields{
		`{"data": {"pay": {"id": "1", "userErrors": [], "errors": null}}, "errors": []}`: success,
		`{"data": {"pay": {"id": "1", "errorCode": "DECLINED"}}}`:                        success,
		`{"data": {"pay": null}}`: success,
		`{"data": {"pay": {"id": "1", "customer": null}}, "errors": [{"message": "x"}]}`:      {isPartial: true},
		`{"data": {"cart": {"id": "1"}, "pay": null}, "errors": [{"message": "x"}]}`:          unspecifiedError,
		`{"data": null, "errors": [{"extensions": {"code": "INTERNAL_SERVER_ERROR"}}]}`:       unspecifiedError,
		`{"data": null, "errors": [{"extensions": {"code": "OUR_OWN_CODE"}}]}`:                unspecifiedError,
		`{"errors": [{"extensions": {"code": "BAD_USER_INPUT"}}]}`:                            refusal,
		`{"errors": [{"extensions": {"code": "UNAUTHENTICATED"}}]}`:                           {isError: true, equivalentStatus: 401},
		`{"errors": [{"extensions": {"classification": "NOT_FOUND"}}]}`:                       {isError: true, equivalentStatus: 404},
		`{"data": {"pay": {"__typename": "CardDeclinedError"}}}`:                              refusal,
		`{"data": {"pay": {"__typename": "PaymentInProgressError"}}}`:                         unspecifiedError,
		`{"data": {"pay": {"errorCode": "ORDER_STATE_ERROR"}}}`:                               refusal,
		`{"data": {"pay": {"payment": null, "userErrors": [{"message": "Amount too low"}]}}}`: refusal,
		`{"data": {"pay": {"payment": null, "errors": [{"message": "Try again later"}]}}}`:    unspecifiedError,
	} {
		response := Response{StatusCode: http.StatusOK, Body: []byte(body)}
		decodeGraphQLResponse(&response)
		assert.Equal(t, expected, decodedFields{response.IsError, response.IsPartial, response.EquivalentStatus}, body)
	}
}
