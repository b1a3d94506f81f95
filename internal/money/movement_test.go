package money

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIsMovementPath(t *testing.T) {
	for path, expected := range map[string]bool{
		"/v1/transfers": true, "/wallets/${id}/top-up": true, "/payouts/${id}": true, "/api/createPayout": true, "/v1/transfers/{id}/reversals?x=1": true,
		"/v1/customers": false, "/v1/payment_methods": false, "/payments/${id}/notes": false, "/credit-cards": false, "/payloads": false, "/notes?type=refund": false,
	} {
		assert.Equal(t, expected, IsMovementPath(path), path)
	}
}

func TestIsAmountField(t *testing.T) {
	for name, expected := range map[string]bool{"amount": true, "grandTotal": true, "money[currency]": true, "AMT": true, "checksum": false, "email": false} {
		assert.Equal(t, expected, IsAmountField(name), name)
	}
}
