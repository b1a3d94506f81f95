package target_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/targettest"
)

const workerService = "service: {run: 'work ${amqp.url}'}\n"

func TestServiceWithoutRequestsNeedsNoPort(t *testing.T) {
	const operations = "operations: {pay: {publish-to: orders}}"
	assert.True(t, targettest.ParseTarget(t, workerService+operations).Service.IsConsumerOnly)
	assert.False(t, targettest.ParseTarget(t, "service: {run: 'work ${amqp.url} ${port}'}\n"+operations).Service.IsConsumerOnly)
}

func TestInvalidPublishToIsRejected(t *testing.T) {
	for source, expectedError := range map[string]string{
		workerService + "operations: {pay: {publish-to: orders}}\nlookup: GET /payments/${ref}": "${port} is not passed to the service",
		workerService + "operations: {pay: {publish-to: ''}}":                                   "operations.pay.publish-to: expected a queue name of 1 to 255 bytes, got 0",
		workerService + "operations: {pay: {publish-to: " + strings.Repeat("q", 256) + "}}":     "got 256 bytes",
		workerService + "operations: {pay: {publish-to: orders, request: POST /payments}}":      "expected only one of `publish-to`, `request` and `graphql`",
		workerService + "operations: {pay: {publish-to: orders, id: $.id}}":                     "a message has no response",
		workerService + "operations: {pay: {json: {}}}":                                         "operations.pay: missing required key `request`",
		"service: {run: work}\noperations: {pay: {publish-to: orders}}":                         "pass ${amqp.url} to the service",
	} {
		_, err := target.ParseContent("t.yaml", ".", []byte(source))
		assert.ErrorContains(t, err, expectedError)
	}
}
