package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/paytwice/paytwice/internal/template"
)

// Signer adds the signature to one delivery attempt. Each attempt is signed, because receivers reject an old timestamp.
// It may set headers and replace the body, but must not modify the body's bytes, which all attempts share.
type Signer func(request *template.RenderedRequest, eventID string, now time.Time)

// NewSigner returns the scheme that a target file's `signing` key selects. An empty header selects the scheme's default.
func NewSigner(scheme, header, secret string) (Signer, error) {
	switch scheme {
	case "", "standard":
		return newStandardSigner(secret)
	case "stripe":
		return NewStripeSigner(header, secret), nil
	case "hmac":
		return func(request *template.RenderedRequest, _ string, _ time.Time) {
			request.Header.Set(cmp.Or(header, "X-Signature"), computeHexHMAC(secret, request.Body))
		}, nil
	}
	return nil, fmt.Errorf("signing: expected standard, stripe or hmac, got %q", scheme)
}

// NewStripeSigner returns Stripe's scheme, which described providers can also use.
func NewStripeSigner(header, secret string) Signer {
	return func(request *template.RenderedRequest, _ string, now time.Time) {
		signedPayload := fmt.Appendf(nil, "%d.%s", now.Unix(), request.Body)
		request.Header.Set(cmp.Or(header, "Stripe-Signature"), fmt.Sprintf("t=%d,v1=%s", now.Unix(), computeHexHMAC(secret, signedPayload)))
	}
}

func newStandardSigner(secret string) (Signer, error) {
	standardSigner, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, errors.New("a Standard Webhooks secret must be base64, with an optional whsec_ prefix")
	}
	return func(request *template.RenderedRequest, eventID string, now time.Time) {
		// Sign never returns an error.
		signature, _ := standardSigner.Sign(eventID, now, request.Body)
		request.Header.Set(standardwebhooks.HeaderWebhookID, eventID)
		request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
		request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}, nil
}

func computeHexHMAC(secret string, data []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil))
}
