package target_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/targettest"
)

const peerLinkYAML = "links: {ledger: {http: '127.0.0.1:7000'}, db: {postgres: '127.0.0.1:5432'}}\n"

func TestARequestThatStartsWithALinkURLIsSentToThatLink(t *testing.T) {
	loadedTarget := targettest.ParseTarget(t, peerLinkYAML+"balance: {request: 'GET ${link.ledger.url}/accounts/${ref}', amount: $.balance}")
	request := loadedTarget.Balances[0].Request
	wire, err := request.RenderRequest(targettest.OrderValues)
	require.NoError(t, err)
	assert.Equal(t, []string{"ledger", "/accounts/r1", "GET ledger/accounts/{ref}"}, []string{wire.LinkName, wire.RequestURI, request.Route.String()})
}

func TestInvalidUsesOfALinkAreRejected(t *testing.T) {
	for lines, expectedError := range map[string]string{
		peerLinkYAML + "lookup: 'GET ${link.db.url}/${ref}'":                 "requires an entry of that name with `http`",
		peerLinkYAML + "operations: {pay: 'POST ${link.ledger.url}/debits'}": "is supported only in setup",
		peerLinkYAML + "service: {run: 'serve ${port} ${link.db.url}'}":      "unknown placeholder ${link.db.url}",
		"links: {ledger: {http: 'http://127.0.0.1:7000'}}":                   "host:port",
		"links: {ledger: {http: '127.0.0.1:${port.ledger}'}}":                "no process can listen on ${port.ledger}",
	} {
		_, err := target.ParseContent("t.yaml", ".", []byte(targettest.AddRequiredSections(lines)))
		assert.ErrorContains(t, err, expectedError)
	}
}
