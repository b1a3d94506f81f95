package market

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// stripeObject has the fields that the service reads of a session, an intent, a payout or an error response.
type stripeObject struct {
	URL, Status   string
	PaymentStatus string `json:"payment_status"`
	Metadata      struct{ Order, Payout string }
	Error         struct{ Code string }
}

type stripeEvent struct {
	ID, Type string
	Data     struct{ Object stripeObject }
}

var errInsufficientBalance = errors.New("the balance at Stripe doesn't cover the payout")

// callStripe sends one request. Any error but errInsufficientBalance means that the outcome is unknown.
func (s *service) callStripe(ctx context.Context, method, path, key string, form url.Values) (object stripeObject, err error) {
	request, err := http.NewRequestWithContext(ctx, method, s.stripeURL+path, strings.NewReader(form.Encode()))
	if err != nil {
		return object, err
	}
	request.Header = http.Header{"Authorization": {"Bearer sk_test_market"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	stripeResponse, err := s.client.Do(request)
	if err != nil {
		return object, err
	}
	defer stripeResponse.Body.Close()
	err = json.NewDecoder(io.LimitReader(stripeResponse.Body, maxBodyBytes)).Decode(&object)
	if object.Error.Code == "balance_insufficient" {
		return object, errInsufficientBalance
	} else if stripeResponse.StatusCode != http.StatusOK {
		return object, fmt.Errorf("%s returned HTTP status %d", path, stripeResponse.StatusCode)
	}
	return object, err
}

func (s *service) handleWebhook(ctx context.Context, r *http.Request) (response, error) {
	var event stripeEvent
	body, err := io.ReadAll(r.Body)
	if err != nil || !s.isSignedByStripe(r.Header.Get("Stripe-Signature"), body) || json.Unmarshal(body, &event) != nil {
		return response{status: http.StatusBadRequest, Error: "bad_signature"}, nil
	}
	switch object := event.Data.Object; {
	case event.Type == "payout.paid":
		// The call's own response may never arrive.
		err = s.markPayoutSent(ctx, object.Metadata.Payout)
	case event.Type == "payout.failed":
		err = s.variant.returnPayout(ctx, object.Metadata.Payout, returned)
	case event.Type == "payment_intent.succeeded", event.Type == "checkout.session.completed" && s.variant.isPaid(object):
		if err = s.variant.fulfilOrder(ctx, object.Metadata.Order); err == nil {
			err = s.sendReceipt(ctx, object.Metadata.Order, event)
		}
	}
	return response{status: http.StatusOK}, err
}

// isSignedByStripe verifies a header of the form t=TIME,v1=SIGNATURE.
func (s *service) isSignedByStripe(header string, body []byte) bool {
	fields, _ := url.ParseQuery(strings.ReplaceAll(header, ",", "&"))
	mac := hmac.New(sha256.New, []byte(s.webhookSecret))
	fmt.Fprintf(mac, "%s.%s", fields.Get("t"), body)
	return hmac.Equal([]byte(fields.Get("v1")), hex.AppendEncode(nil, mac.Sum(nil)))
}
