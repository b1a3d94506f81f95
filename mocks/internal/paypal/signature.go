package paypal

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/provider"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

const (
	signatureAlgorithm = "SHA256withRSA"
	signingKeyBits     = 2048
	// certificateYears exceeds any advance of the fake clock.
	certificateYears = 100
)

// signingIdentity is PayPal's key for the webhooks of all merchants.
type signingIdentity struct {
	key *rsa.PrivateKey
	// certificateID depends on the key, because a service may cache a certificate by its URL between checks.
	certificateID  string
	certificatePEM []byte
}

// getSigningIdentity generates one identity for the process, on first use. Neither call can fail for these constant parameters.
var getSigningIdentity = sync.OnceValue(func() signingIdentity {
	key, _ := rsa.GenerateKey(rand.Reader, signingKeyBits)
	certificate := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "messageverificationcerts.paypal.com", Organization: []string{"paytwice mock"}},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(certificateYears, 0, 0), KeyUsage: x509.KeyUsageDigitalSignature,
	}
	encodedCertificate, _ := x509.CreateCertificate(rand.Reader, certificate, certificate, &key.PublicKey, key)
	digest := sha256.Sum256(encodedCertificate)
	return signingIdentity{key, fmt.Sprintf("CERT-%x-%x-%x", digest[:4], digest[4:8], digest[8:12]), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encodedCertificate})}
})

func computeSignedDigest(transmissionID, transmissionTime, webhookID string, body []byte) []byte {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s|%s|%s|%d", transmissionID, transmissionTime, webhookID, crc32.ChecksumIEEE(body)))
	return digest[:]
}

// GenerateSecret returns a webhook id.
func (m *mock) GenerateSecret() string { return generateID() }

// NewSigner takes the webhook's id as the secret. A forged event therefore has a signature that is valid for another merchant's webhook.
func (m *mock) NewSigner(webhookID string) (webhook.Signer, error) {
	return func(request *template.RenderedRequest, _ string, now time.Time) {
		header, body := request.Header, request.Body
		identity, transmissionID := getSigningIdentity(), strings.ToLower(rand.Text())
		// Signing fails only if the digest has another length.
		signature, _ := rsa.SignPKCS1v15(nil, identity.key, crypto.SHA256, computeSignedDigest(transmissionID, formatTime(now), webhookID, body))
		header.Set("Paypal-Auth-Algo", signatureAlgorithm)
		header.Set("Paypal-Auth-Version", "v2")
		header.Set("Paypal-Cert-Url", string(*m.latestOrigin.Load())+certificatesPath+"/"+identity.certificateID)
		header.Set("Paypal-Transmission-Id", transmissionID)
		header.Set("Paypal-Transmission-Sig", base64.StdEncoding.EncodeToString(signature))
		header.Set("Paypal-Transmission-Time", formatTime(now))
	}, nil
}

func serveCertificate(r *provider.Request) provider.Response {
	identity := getSigningIdentity()
	if id := r.GetRouteVar("id"); id != identity.certificateID {
		return newNotFoundError(id).buildResponse()
	}
	return provider.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/x-pem-file"}}, Body: identity.certificatePEM}
}

type verificationRequest struct {
	Algorithm        string         `json:"auth_algo"`
	CertificateURL   string         `json:"cert_url"`
	TransmissionID   string         `json:"transmission_id"`
	Signature        string         `json:"transmission_sig"`
	TransmissionTime string         `json:"transmission_time"`
	WebhookID        string         `json:"webhook_id"`
	Event            jsontext.Value `json:"webhook_event"`
}

type verificationResult struct {
	Status string `json:"verification_status"`
}

func (r verificationResult) buildBody(bool) any { return r }

// resolveVerification correlates the call with the order of its event, if that is genuine.
func (m *mock) resolveVerification(call *apiCall) *apiError {
	var body struct {
		Event struct {
			ID string `json:"id"`
		} `json:"webhook_event"`
	}
	apiErr := decodeJSON(call.RawBody, &body)
	if e := m.events[body.Event.ID]; e != nil {
		call.setOrder(e.order)
	}
	return apiErr
}

// verifySignature ignores the whitespace and the string escapes of the event, but not the order of its fields.
func verifySignature(call *apiCall) (resource, *apiError) {
	var request verificationRequest
	apiErr := decodeJSON(call.RawBody, &request)
	for _, field := range [][2]string{
		{"auth_algo", request.Algorithm}, {"cert_url", request.CertificateURL}, {"transmission_id", request.TransmissionID}, {"transmission_sig", request.Signature},
		{"transmission_time", request.TransmissionTime}, {"webhook_id", request.WebhookID}, {"webhook_event", string(request.Event)},
	} {
		if field[1] == "" {
			apiErr = cmp.Or(apiErr, newMissingFieldError("/"+field[0]))
		}
	}
	if apiErr != nil {
		return nil, apiErr
	}
	identity := getSigningIdentity()
	signature, _ := base64.StdEncoding.DecodeString(request.Signature)
	digest := computeSignedDigest(request.TransmissionID, request.TransmissionTime, request.WebhookID, encodeJSON(request.Event))
	if request.Algorithm != signatureAlgorithm || !strings.HasSuffix(request.CertificateURL, identity.certificateID) ||
		rsa.VerifyPKCS1v15(&identity.key.PublicKey, crypto.SHA256, digest, signature) != nil {
		return verificationResult{"FAILURE"}, nil
	}
	return verificationResult{"SUCCESS"}, nil
}
