package adyen

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const (
	defaultCheckoutLifetime = time.Hour
	maxSessionLifetime      = 24 * time.Hour
)

// checkout is a session, or a payment that has redirected the shopper.
type checkout struct {
	id        string
	isSession bool
	request   *requestBody
	// call describes the payment that the shopper will make.
	call      ledger.ParsedCall
	openedAt  history.Time
	expiresAt time.Time
	// payment is the attempt that closed the checkout, or nil. firstResult is its result at that time.
	payment     *payment
	firstResult paymentResponse
}

type redirectAction struct {
	Method            string `json:"method"`
	PaymentMethodType string `json:"paymentMethodType"`
	Type              string `json:"type"`
	URL               string `json:"url"`
}

type sessionResponse struct {
	Amount           amount                   `json:"amount"`
	ExpiresAt        string                   `json:"expiresAt"`
	ID               string                   `json:"id"`
	MerchantAccount  string                   `json:"merchantAccount"`
	Metadata         map[string]coercedString `json:"metadata,omitzero"`
	Mode             string                   `json:"mode"`
	Reference        coercedString            `json:"reference"`
	ReturnURL        string                   `json:"returnUrl"`
	SessionData      string                   `json:"sessionData,omitzero"`
	ShopperReference coercedString            `json:"shopperReference,omitzero"`
	URL              string                   `json:"url,omitzero"`
}

type sessionResultResponse struct {
	ID        string            `json:"id"`
	Payments  []paymentResponse `json:"payments"`
	Reference string            `json:"reference"`
	Status    string            `json:"status"`
}

// openCheckout returns a new checkout and the address of its page.
func (m *mock) openCheckout(call *apiCall, id string) (newCheckout *checkout, pageURL string) {
	c := &checkout{id: id, request: &call.body, openedAt: history.Now(), expiresAt: m.Ledger.Now().Add(defaultCheckoutLifetime)}
	// The shopper's attempts have no idempotency key.
	c.call.Call = history.Call{Kind: m.getEffectKind(c.request), Amount: call.Amount, Currency: call.Currency, Reference: call.Reference}
	c.call.AddTokens(id + " " + strings.Join(call.Tokens, " "))
	m.checkoutsByID[id], m.openCheckouts = c, append(m.openCheckouts, c)
	m.Ledger.NotifyWatchers()
	return c, "http://" + call.Host + provider.CheckoutPath + id
}

func (m *mock) closeCheckout(c *checkout) {
	m.openCheckouts = slices.DeleteFunc(m.openCheckouts, func(other *checkout) bool { return other == c })
	m.Ledger.NotifyWatchers()
}

// expireCheckout closes c. Adyen sends no notification about a session without a payment.
func (m *mock) expireCheckout(c *checkout) {
	if m.closeCheckout(c); !c.isSession {
		offer := &payment{request: c.request, call: c.call.Call, method: c.request.getPaymentMethod()}
		m.sendNotification(offer, nil, offer.newNotification("OFFER_CLOSED", c.id, c.request.getAmount()))
	}
}

func (m *mock) startRedirect(call *apiCall) provider.Response {
	_, pageURL := m.openCheckout(call, generatePSPReference())
	action := &redirectAction{http.MethodGet, call.body.getPaymentMethod().Type, "redirect", pageURL}
	return provider.NewJSONResponse(http.StatusOK, paymentResponse{Action: action, ResultCode: redirectShopper})
}

func (m *mock) createSession(call *apiCall) (provider.Response, *serviceError) {
	request := &call.body
	if apiErr := request.validatePaymentFields(true); apiErr != nil {
		return provider.Response{}, apiErr
	}
	if request.ExpiresAt.Sub(m.Ledger.Now()) > maxSessionLifetime {
		return provider.Response{}, newFormatError("expiresAt: expected a time within the next 24 hours")
	}
	session, pageURL := m.openCheckout(call, "CS"+generatePSPReference())
	if session.isSession = true; !request.ExpiresAt.IsZero() {
		session.expiresAt = request.ExpiresAt
	}
	response := sessionResponse{
		Amount: request.getAmount(), ExpiresAt: session.expiresAt.Format(dateLayout), ID: session.id, MerchantAccount: request.MerchantAccount,
		Metadata: request.Metadata, Mode: cmp.Or(request.Mode, "embedded"), Reference: request.Reference, ReturnURL: request.ReturnURL,
		ShopperReference: request.ShopperReference,
	}
	if response.Mode == "hosted" {
		response.URL = pageURL
	} else {
		response.SessionData = generateToken()
	}
	return provider.NewJSONResponse(http.StatusCreated, response), nil
}

// generateToken returns an opaque value that, like Adyen's, must be percent-encoded in a URL.
func generateToken() string { return "Ab02b4c0!" + rand.Text() + "+/=" }

// allowsDelayedPayment is false for a hold and for 3-D Secure, which are card payments.
func (c *checkout) allowsDelayedPayment() bool {
	return c.call.Kind == history.Charge && (c.isSession || c.request.getPaymentMethod().Type != cardType)
}

func (m *mock) ListOpenCheckouts() (checkouts []provider.Checkout) {
	for _, c := range m.openCheckouts {
		checkouts = append(checkouts, provider.Checkout{
			ID: c.id, Provider: m.Spec.Name, Call: c.call.Call, CreatedAt: c.openedAt, AllowsDelayedPayment: c.allowsDelayedPayment(),
		})
	}
	return checkouts
}

var outcomesByAction = map[provider.CustomerAction]ledger.Outcome{
	provider.CustomerPays: ledger.Succeeded, provider.CustomerIsDeclined: ledger.Declined,
	provider.CustomerPaysLater: ledger.PendingThenSucceeded, provider.CustomerPaysLaterAndFails: ledger.PendingThenFailed,
}

func (m *mock) ActAsCustomer(checkoutID string, action provider.CustomerAction) (result provider.CustomerResult, err error) {
	c := m.checkoutsByID[checkoutID]
	switch {
	case c == nil:
		return result, provider.ErrUnknownCheckout
	case !slices.Contains(m.openCheckouts, c):
		return result, provider.ErrCheckoutClosed
	case action == provider.CustomerStartsAuthentication:
		return result, nil
	case action == provider.CheckoutExpires:
		m.expireCheckout(c)
		return result, nil
	}
	p, outcome := &payment{request: c.request, method: c.request.getPaymentMethod()}, outcomesByAction[action]
	switch {
	case outcome == ledger.PendingThenFailed && !c.allowsDelayedPayment():
		outcome = ledger.Declined
	case outcome == ledger.PendingThenSucceeded && !c.allowsDelayedPayment():
		outcome = ledger.Succeeded
	case outcome.IsPending() && c.isSession:
		p.method = paymentMethod{Type: directDebitType}
	}
	if c.isSession {
		p.sessionID, result.SessionID = c.id, c.id
	}
	if m.authorisePayment(p, c.call, outcome); p.entry != nil {
		result.EffectID = m.Ledger.FormatID(p.entry)
	}
	if c.isSession && outcome == ledger.Declined {
		// The shopper can try again, so several notifications with different outcomes have the session's reference.
		return result, nil
	}
	m.closeCheckout(c)
	c.payment, c.firstResult, result.ResultToken = p, p.buildResponse(), generateToken()
	m.checkoutsByResultToken[result.ResultToken], result.ReturnURL = c, c.buildReturnURL(result.ResultToken)
	return result, nil
}

func (c *checkout) buildReturnURL(resultToken string) string {
	params := url.Values{"redirectResult": {resultToken}}
	if c.isSession {
		params = url.Values{"sessionId": {c.id}, "sessionResult": {resultToken}}
	}
	returnURL, err := url.Parse(c.request.ReturnURL)
	if err != nil {
		returnURL = &url.URL{}
	}
	returnURL.RawQuery = strings.TrimPrefix(returnURL.RawQuery+"&"+params.Encode(), "&")
	return returnURL.String()
}

// findCompletedCheckout returns the checkout whose result token the call has, or nil.
func (m *mock) findCompletedCheckout(call *apiCall) *checkout {
	return m.checkoutsByResultToken[cmp.Or(call.body.Details.RedirectResult, call.URL.Query().Get("sessionResult"))]
}

func (m *mock) describeResultQuery(call *apiCall) {
	call.Features |= history.QueriesState
	if c := cmp.Or(m.findCompletedCheckout(call), m.checkoutsByID[call.GetRouteVar("session")]); c != nil {
		call.Reference = c.call.Reference
		call.AddTokens(strings.Join(c.call.Tokens, " "))
	}
}

func (m *mock) getPaymentDetails(call *apiCall) (provider.Response, *serviceError) {
	c := m.findCompletedCheckout(call)
	if c == nil || c.isSession {
		return provider.Response{}, newValidationError("14_018", "Invalid payload provided")
	}
	return provider.NewJSONResponse(http.StatusOK, c.payment.buildResponse()), nil
}

// getSessionResult returns the status at the time when the shopper left. Adyen doesn't update it.
func (m *mock) getSessionResult(call *apiCall) (provider.Response, *serviceError) {
	c := m.findCompletedCheckout(call)
	if c == nil || !c.isSession || c.id != call.GetRouteVar("session") {
		return provider.Response{}, newValidationError("14_018", "Invalid sessionResult provided")
	}
	result := c.firstResult
	result.AdditionalData, result.MerchantReference = nil, ""
	response := sessionResultResponse{ID: c.id, Payments: []paymentResponse{result}, Reference: c.call.Reference, Status: "completed"}
	if result.ResultCode != authorised {
		response.Status = "paymentPending"
	}
	return provider.NewJSONResponse(http.StatusOK, response), nil
}
