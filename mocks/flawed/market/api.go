package market

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/go-chi/chi/v5"
)

const maxBodyBytes = 1 << 20

// response has the fields of every response body.
type response struct {
	status  int
	ID      string `json:"id,omitempty"`
	URL     string `json:"url,omitempty"`
	Balance *int64 `json:"balance,omitempty"`
	Error   string `json:"error,omitempty"`
}

func (s *service) newRouter() http.Handler {
	r := chi.NewRouter()
	r.Get("/healthz", func(http.ResponseWriter, *http.Request) {})
	r.Put("/orders/{id}", newHandler(s.createOrder))
	r.Post("/orders/{id}/checkout", newHandler(s.openCheckout))
	r.Get("/success", newHandler(s.handleReturn))
	r.Post("/webhooks", newHandler(s.handleWebhook))
	r.Get("/accounts/{name}", newHandler(s.getAccount))
	r.Post("/accounts/{name}/deposits", newHandler(s.createDeposit))
	r.Post("/accounts/{name}/payouts", newHandler(s.createPayout))
	return http.MaxBytesHandler(r, maxBodyBytes)
}

// newHandler responds to an error with a 500, which clients and Stripe retry. A disconnect doesn't cancel the handler.
func newHandler(handler func(context.Context, *http.Request) (response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := handler(context.WithoutCancel(r.Context()), r)
		if logFailure(r.URL.Path, err); err != nil {
			result = response{status: http.StatusInternalServerError, Error: "try_again"}
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(result.status)
		_ = json.NewEncoder(w).Encode(result) // a disconnected client retries
	}
}

// requestBody has the fields of every request body.
type requestBody struct {
	Amount int64
	Seller string
}

var invalidRequest = response{status: http.StatusBadRequest, Error: "amount must be a positive number of minor units"}

func readBody(r *http.Request) (body requestBody, isValid bool) {
	err := json.NewDecoder(r.Body).Decode(&body)
	return body, err == nil && body.Amount > 0
}
