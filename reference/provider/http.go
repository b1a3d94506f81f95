package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/paytwice/paytwice/reference/payment"
)

// httpAdapter implements the core's own JSON protocol (docs/core-setup.md), for all three kinds of provider.
type httpAdapter struct {
	settings Settings
	client   *http.Client
}

const maxResponseBytes = 64 << 10

// requestBody is the body of every POST.
type requestBody struct {
	Reference string `json:"reference"`
	Amount    int64  `json:"amount,omitempty"`
	Currency  string `json:"currency,omitempty"`
	Order     string `json:"order,omitempty"`
	Method    string `json:"payment_method,omitempty"`
	Customer  string `json:"customer,omitempty"`
	Document  string `json:"document,omitempty"`
}

// operationBody is the body of every response and webhook.
type operationBody struct {
	ID        string `json:"id"`
	Reference string `json:"reference"`
	Status    string `json:"status"`
	Reason    string `json:"reason"`
	ActionURL string `json:"action_url"`
	Amount    *int64 `json:"amount"`
	Currency  string `json:"currency"`
}

// Send posts c to the route of its step.
func (h *httpAdapter) Send(ctx context.Context, c Call) payment.Result {
	var path string
	switch parent := url.PathEscape(c.ParentID); c.Step {
	case payment.Charge:
		path = "/charges"
	case payment.Hold:
		path = "/holds"
	case payment.Post:
		path = "/postings"
	case payment.Capture:
		path = "/holds/" + parent + "/capture"
	case payment.Void:
		path = "/holds/" + parent + "/void"
	case payment.Refund:
		path = "/charges/" + parent + "/refunds"
	}
	body := requestBody{
		Reference: c.Reference, Amount: c.Amount, Currency: c.Currency, Order: c.Order, Method: c.Method, Customer: c.Customer, Document: c.Document,
	}
	status, result := h.performCall(ctx, http.MethodPost, path, c.Reference, &body)
	if c.CancelsPending && status == http.StatusNotFound {
		result.IsInvalid = true // the provider doesn't support cancelling a pending call
	}
	return result
}

// SupportsAmount always returns true: the protocol uses ISO 4217 minor units.
func (h *httpAdapter) SupportsAmount(int64, string) bool { return true }

// Ask queries the call's outcome by c.Reference.
func (h *httpAdapter) Ask(ctx context.Context, c Call) payment.Result {
	status, result := h.performCall(ctx, http.MethodGet, "/operations/"+c.Reference, c.Reference, nil)
	if status == http.StatusNotFound {
		return payment.Result{Outcome: payment.NotFound}
	}
	return result
}

// Reverse cancels the effect of the call with c.Reference, even if that call arrives later.
func (h *httpAdapter) Reverse(ctx context.Context, c Call) payment.Result {
	_, result := h.performCall(ctx, http.MethodPost, "/reversals", c.Reference, &requestBody{Reference: c.Reference})
	if result.Outcome == payment.Succeeded {
		result.Outcome = payment.Reversed
	}
	return result
}

// Notice verifies and parses a webhook that has a Standard Webhooks signature.
func (h *httpAdapter) Notice(header http.Header, body []byte) (Notice, error) {
	if h.settings.WebhookSecret == "" {
		return Notice{}, ErrInvalidNotice
	}
	var operation operationBody
	verifier, err := webhooks.NewWebhook(h.settings.WebhookSecret)
	if err != nil || verifier.Verify(body, header) != nil || json.Unmarshal(body, &operation) != nil {
		return Notice{}, ErrInvalidNotice
	}
	return Notice{Reference: operation.Reference, Result: operation.toResult()}, nil
}

func (h *httpAdapter) performCall(ctx context.Context, method, path, reference string, body *requestBody) (int, payment.Result) {
	response, err := h.sendRequest(ctx, method, path, body)
	if err != nil {
		return 0, classifyTransportError(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	var operation operationBody
	matchesReference := err == nil && json.Unmarshal(data, &operation) == nil && operation.Reference == reference
	status, result := response.StatusCode, operation.toResult()
	isError := status/100 != 2
	switch {
	case isError && matchesReference && (result.Outcome == payment.Succeeded || result.Outcome == payment.Accepted):
		return 0, unreadableResult // the status and the body contradict each other
	case isError && status != http.StatusPaymentRequired:
		return status, classifyErrorStatus(status)
	case !matchesReference:
		return status, unreadableResult
	}
	return status, result
}

func (h *httpAdapter) sendRequest(ctx context.Context, method, path string, body *requestBody) (*http.Response, error) {
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body) // cannot fail: the fields are strings and a number
	}
	request, err := http.NewRequestWithContext(ctx, method, h.settings.URL+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if h.settings.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+h.settings.APIKey)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
		if h.settings.Recovery == payment.Deduplicating {
			request.Header.Set("Idempotency-Key", body.Reference)
		}
	}
	return h.client.Do(request)
}

// disputedStatus reports a chargeback. It is a late failure and not a reversal, after which the call would be sent again.
const disputedStatus = "disputed"

var (
	unreadableResult = payment.Result{Outcome: payment.Unknown, Reason: "unreadable_answer"}
	outcomeByStatus  = map[string]payment.Outcome{
		"succeeded": payment.Succeeded, "failed": payment.Declined, "pending": payment.Accepted, "reversed": payment.Reversed,
		"expired": payment.Lapsed, disputedStatus: payment.Declined,
	}
	// A reason is stored and logged, so it must be a code and not free text that could contain a card number.
	reasonCodePattern = regexp.MustCompile(`^[a-z_]+$`)
)

// toResult maps an unknown status to Unknown, never to a success or a failure.
func (operation operationBody) toResult() payment.Result {
	outcome, isKnown := outcomeByStatus[operation.Status]
	if !isKnown || operation.ID == "" {
		return unreadableResult
	}
	result := payment.Result{Outcome: outcome, ID: operation.ID, ActionURL: operation.ActionURL, Currency: strings.ToUpper(operation.Currency)}
	if operation.Amount != nil {
		result.Amount, result.HasAmount = *operation.Amount, true
	}
	if outcome == payment.Declined {
		result.Reason = sanitizeDeclineReason(operation.Reason)
	}
	if operation.Status == disputedStatus {
		result.Reason = disputedStatus
	}
	return result
}

func sanitizeDeclineReason(code string) string {
	if len(code) > 64 || !reasonCodePattern.MatchString(code) {
		return "declined"
	}
	return code
}
