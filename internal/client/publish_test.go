package client

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/internal/stack/publisher"
	"github.com/paytwice/paytwice/internal/targettest"
)

func TestKeyIsTheMessageIDAndStaysAtItsLocation(t *testing.T) {
	for _, testCase := range []struct {
		fields, key, expectedBody string
		expectedHeaders           map[string]string
	}{
		{"headers: {x-tenant: a}", "k1", `{}`, map[string]string{"Idempotency-Key": "k1", "x-tenant": "a"}},
		{"key: $.event_id", "k1", `{"event_id":"k1"}`, map[string]string{}},
		{"key: none", "", `{}`, map[string]string{}},
	} {
		operation := targettest.ParseTarget(t, "service: {run: 'work ${amqp.url}'}\noperations: {pay: {publish-to: 'eu/orders 1', json: {}, "+testCase.fields+"}}").Operations[0]
		assert.Equal(t,
			publisher.Message{Queue: "eu/orders 1", ID: testCase.key, ContentType: "application/json", Headers: testCase.expectedHeaders, Body: []byte(testCase.expectedBody)},
			buildMessage(&operation, targettest.BuildRequest(t, operation, testCase.key, "")), testCase.fields)
	}
}
