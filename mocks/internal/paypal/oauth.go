package paypal

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const tokenLifetime = 9 * time.Hour

type tokenBody struct {
	Scope       string `json:"scope"`
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	AppID       string `json:"app_id"`
	ExpiresIn   int    `json:"expires_in"`
	Nonce       string `json:"nonce"`
}

// oauthError is the error format of RFC 6749, which PayPal also uses for a bearer token that it rejects.
type oauthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

// hasClientCredentials accepts any client id and secret.
func hasClientCredentials(r *provider.Request) bool {
	clientID, secret, _ := r.BasicAuth()
	return clientID != "" && secret != ""
}

// issueToken returns a token that contains its expiry, so the mock stores none.
func (m *mock) issueToken(r *provider.Request) provider.Response {
	form, _ := url.ParseQuery(string(r.RawBody))
	switch {
	case !hasClientCredentials(r):
		return newJSONResponse(http.StatusUnauthorized, oauthError{"invalid_client", "Expected a client id and a secret in Basic authentication. The mock accepts any."})
	case form.Get("grant_type") != "client_credentials" && r.URL.Query().Get("grant_type") != "client_credentials":
		return newJSONResponse(http.StatusBadRequest, oauthError{"unsupported_grant_type", "Expected grant_type=client_credentials."})
	}
	return newJSONResponse(http.StatusOK, tokenBody{
		Scope:       "https://uri.paypal.com/services/payments/payment https://uri.paypal.com/services/payments/refund",
		AccessToken: m.tokenPrefix + strconv.FormatInt(m.Ledger.Now().Add(tokenLifetime).Unix()+1, 10),
		TokenType:   "Bearer", AppID: "APP-" + merchantID, ExpiresIn: int(tokenLifetime.Seconds()), Nonce: rand.Text(),
	})
}

// authenticateRequest returns the 401 for a request that has neither a valid token nor client credentials.
func (m *mock) authenticateRequest(r *provider.Request) (response provider.Response, isRejected bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	expiryText, isOwnToken := strings.CutPrefix(token, m.tokenPrefix)
	expiresAt, _ := strconv.ParseInt(expiryText, 10, 64)
	switch {
	case hasClientCredentials(r):
	case !strings.EqualFold(scheme, "Bearer"):
		return newAPIError(http.StatusUnauthorized, "", "Expected a bearer token in the header Authorization.").buildResponse(), true
	case !isOwnToken || m.Ledger.Now().Unix() > expiresAt:
		return newJSONResponse(http.StatusUnauthorized, oauthError{"invalid_token", "The access token is unknown or has expired."}), true
	}
	return response, false
}
