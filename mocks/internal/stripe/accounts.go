package stripe

import (
	"cmp"
	"net/http"
	"path"
	"strings"
)

// scopedKey identifies an idempotency key. Stripe scopes a key to an account, and not to a route.
type scopedKey struct {
	accountIndex int
	key          string
}

// getConnectedAccount returns the connected account that header selects, or "".
func getConnectedAccount(header http.Header) string {
	// Stripe-Context may be a path of accounts, of which the last is the one that acts.
	if account := cmp.Or(header.Get("Stripe-Account"), header.Get("Stripe-Context")); account != "" {
		return path.Base(account)
	}
	return ""
}

// validateAccountID accepts any id of an account, since connected accounts are onboarded before the mock starts.
func validateAccountID(param, id string) *apiError {
	if !strings.HasPrefix(id, "acct_") {
		return newMissingObjectError(param, id)
	}
	return nil
}

// getAccountName returns the connected account that header selects, or else its API key, which stands for an account of its own.
func getAccountName(header http.Header) string {
	if account := getConnectedAccount(header); account != "" {
		return account
	}
	if apiKey, _, isBasic := (&http.Request{Header: header}).BasicAuth(); isBasic {
		return apiKey
	}
	return strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
}

// getAccountIndex returns a number for the call's account, so that a history never contains an API key.
func (m *mock) getAccountIndex(call *apiCall) int {
	name := getAccountName(call.Header)
	if _, isKnown := m.accountIndexes[name]; !isKnown {
		m.accountIndexes[name] = len(m.accountIndexes)
	}
	return m.accountIndexes[name]
}
