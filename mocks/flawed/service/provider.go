package service

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// outcome is a definite result of a provider call: succeeded, failed or pending.
type outcome struct {
	state      state
	providerID string
	// approvedAmount is the amount that the provider reports for a success, or 0.
	approvedAmount int64
}

// providerResponse is a provider's HTTP status and decoded body.
type providerResponse struct {
	statusCode int
	header     http.Header
	ID         string `json:"id"`
	Status     string `json:"status"`
	Amount     int64  `json:"amount"`
}

// callProvider sends op to its provider once. Any error means that the outcome is unknown.
func (s *service) callProvider(ctx context.Context, op operation) (outcome, error) {
	return s.requestOutcome(ctx, s.selectProvider(op), s.variant.getProviderKey(op), op)
}

func (s *service) selectProvider(op operation) string {
	if op.Currency == "EUR" {
		return s.domesticURL
	}
	return s.foreignURL
}

// getProviderKey returns a key that is the same on every attempt of op, and differs between operations.
func (s *service) getProviderKey(op operation) string {
	return op.ID
}

func (s *service) requestOutcome(ctx context.Context, providerURL, key string, op operation) (outcome, error) {
	r, err := s.postOperation(ctx, providerURL, key, op)
	if err != nil {
		return outcome{}, err
	}
	return s.variant.classifyResponse(r)
}

// classifyResponse maps a recognized response to an outcome. For any other response the outcome is unknown.
func (s *service) classifyResponse(r providerResponse) (outcome, error) {
	switch {
	case r.statusCode == http.StatusPaymentRequired || r.Status == "failed":
		return outcome{state: failed}, nil
	case r.statusCode < 300 && r.Status == "succeeded":
		return s.variant.buildSuccess(r), nil
	case r.statusCode < 300 && r.Status == "pending":
		return outcome{state: pending, providerID: r.ID}, nil
	}
	return outcome{}, fmt.Errorf("%w: HTTP status %d", errUnknownOutcome, r.statusCode)
}

// buildSuccess keeps the response's amount, because an issuer may approve less than was requested.
func (s *service) buildSuccess(r providerResponse) outcome {
	return outcome{state: succeeded, providerID: r.ID, approvedAmount: r.Amount}
}

func (s *service) postOperation(ctx context.Context, providerURL, key string, op operation) (providerResponse, error) {
	// The timeout grows with op.Attempts, so that a call to a slow provider eventually completes.
	ctx, cancel := context.WithTimeout(ctx, s.providerTimeout*time.Duration(min(op.Attempts, maxAttempts)))
	defer cancel()
	body, _ := json.Marshal(struct {
		Reference string `json:"reference"`
		Order     string `json:"order"`
		Amount    int64  `json:"amount,omitempty"`
		Currency  string `json:"currency"`
		Last4     string `json:"last4,omitempty"`
	}{op.ID, op.Reference, op.Amount, op.Currency, op.Last4})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, providerURL+getProviderPath(op), bytes.NewReader(body))
	if err != nil {
		return providerResponse{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", key)
	req.GetBody = nil // otherwise net/http retries a POST with an Idempotency-Key, which op.Attempts does not count
	return s.sendRequest(req)
}

// queryStatus queries the provider for op. A 404 proves nothing: the call may be in flight, or the query may lag behind it.
func (s *service) queryStatus(ctx context.Context, op operation) (providerResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, s.providerTimeout*maxAttempts)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.selectProvider(op)+"/operations/"+op.ID, nil)
	if err != nil {
		return providerResponse{}, err
	}
	return s.sendRequest(req)
}

func (s *service) sendRequest(req *http.Request) (providerResponse, error) {
	resp, err := s.client.Do(req)
	if err != nil {
		return providerResponse{}, fmt.Errorf("%w: %w", errUnknownOutcome, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxBodyBytes))
	if err != nil {
		return providerResponse{}, fmt.Errorf("%w: %w", errUnknownOutcome, err)
	}
	r := providerResponse{statusCode: resp.StatusCode, header: resp.Header}
	_ = json.Unmarshal(body, &r) // Status stays empty if the body is not JSON
	return r, nil
}

func getProviderPath(op operation) string {
	switch op.Kind {
	case pay:
		return "/charges"
	case authorize:
		return "/holds"
	case refund:
		return "/charges/" + url.PathEscape(op.Parent) + "/refunds"
	}
	return "/holds/" + url.PathEscape(op.Parent) + "/" + string(op.Kind)
}
