package mocks_test

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks"
)

// waitForEvents returns the type and the resource's status of each of the next eventCount events.
func (f paypalFixture) waitForEvents(eventCount int) (summaries []string) {
	for range eventCount {
		summaries = append(summaries, summarizeEvent(f.waitForWebhook(http.StatusOK).request))
	}
	return summaries
}

func summarizeEvent(request template.RenderedRequest) string {
	return getValueAtPath("$.event_type", request.Body) + " " + getValueAtPath("$.resource.status", request.Body)
}

func (f paypalFixture) verifyByPostback(header http.Header, event []byte) response {
	return f.callAPI("POST /v1/notifications/verify-webhook-signature", fmt.Sprintf(
		`{"auth_algo": %q, "cert_url": %q, "transmission_id": %q, "transmission_sig": %q, "transmission_time": %q, "webhook_id": %q, "webhook_event": %s}`,
		header.Get("Paypal-Auth-Algo"), header.Get("Paypal-Cert-Url"), header.Get("Paypal-Transmission-Id"), header.Get("Paypal-Transmission-Sig"),
		header.Get("Paypal-Transmission-Time"), f.GetWebhookSecret("paypal"), event))
}

func (f paypalFixture) verifyByCertificate(request template.RenderedRequest) error {
	certificatePath, isOnMock := strings.CutPrefix(request.Header.Get("Paypal-Cert-Url"), f.servers["paypal"].URL)
	require.True(f.t, isOnMock, certificatePath)
	block, _ := pem.Decode([]byte(f.sendRequest("paypal", "GET "+certificatePath, "").body))
	require.NotNil(f.t, block)
	certificate, err := x509.ParseCertificate(block.Bytes)
	require.NoError(f.t, err)
	signature, err := base64.StdEncoding.DecodeString(request.Header.Get("Paypal-Transmission-Sig"))
	require.NoError(f.t, err)
	message := fmt.Appendf(nil, "%s|%s|%s|%d",
		request.Header.Get("Paypal-Transmission-Id"), request.Header.Get("Paypal-Transmission-Time"), f.GetWebhookSecret("paypal"), crc32.ChecksumIEEE(request.Body))
	return certificate.CheckSignature(x509.SHA256WithRSA, message, signature)
}

func TestPayPalCaptureOutcomes(t *testing.T) {
	for outcome, expected := range map[string]struct {
		status string
		events []string
		state  history.EffectState
	}{
		"":               {"COMPLETED", []string{"PAYMENT.CAPTURE.COMPLETED COMPLETED"}, history.EffectDone},
		"decline":        {"DECLINED", []string{"PAYMENT.CAPTURE.DECLINED DECLINED"}, history.EffectFailed},
		"pending":        {"PENDING", []string{"PAYMENT.CAPTURE.PENDING PENDING", "PAYMENT.CAPTURE.COMPLETED COMPLETED"}, history.EffectDone},
		"pending-fail":   {"PENDING", []string{"PAYMENT.CAPTURE.PENDING PENDING", "PAYMENT.CAPTURE.DENIED DECLINED"}, history.EffectFailed},
		"unknown-status": {"DEFERRED_FOR_SCREENING", []string{"PAYMENT.CAPTURE.DENIED DECLINED"}, history.EffectFailed},
		"dispute": {"COMPLETED", []string{
			"PAYMENT.CAPTURE.COMPLETED COMPLETED", "CUSTOMER.DISPUTE.CREATED WAITING_FOR_SELLER_RESPONSE", "PAYMENT.CAPTURE.REVERSED COMPLETED", "CUSTOMER.DISPUTE.RESOLVED RESOLVED",
		}, history.EffectDone},
	} {
		t.Run(outcome, func(t *testing.T) {
			t.Parallel()
			f := newPayPalFixture(t)
			result := f.callAPI("POST "+paypalOrders, formatPayPalOrder("CAPTURE", paypalCardSource, ""), formatRequestID("k1"), formatOutcomeHeader(outcome))
			assert.Equal(t, []string{"COMPLETED", expected.status}, []string{result.getField("$.status"), result.getField(paypalCapturePath + ".status")})
			assert.Equal(t, expected.events, f.waitForEvents(len(expected.events)))
			effect := f.waitForEffect(result.getEffectID(), isAcknowledged)
			assert.Equal(t, expected.state, effect.State)
			refund := f.callAPI("POST /v2/payments/captures/"+result.getField(paypalCapturePath+".id")+"/refund", "")
			assert.Equal(t, effect.State == history.EffectDone && !effect.IsDisputed(), refund.status == http.StatusCreated, refund.body)
		})
	}
}

func TestPayPalFailedRefundReleasesItsAmount(t *testing.T) {
	f := newPayPalFixture(t)
	capturePath, _ := f.createCapture("k1")
	f.waitForEvents(1)
	assert.Equal(t, "422 REFUND_FAILED_INSUFFICIENT_FUNDS", summarizeError(f.callAPI("POST "+capturePath+"/refund", "", formatOutcomeHeader("decline"))))
	assert.Equal(t, "PENDING", f.callAPI("POST "+capturePath+"/refund", "", formatOutcomeHeader("pending-fail")).getField("$.status"))
	assert.Equal(t, []string{"PAYMENT.REFUND.PENDING PENDING", "PAYMENT.REFUND.FAILED FAILED"}, f.waitForEvents(2))
	f.callAPI("POST "+capturePath+"/refund", "")
	assert.Equal(t, []string{"PAYMENT.CAPTURE.REFUNDED COMPLETED"}, f.waitForEvents(1))
	assert.Equal(t, "REFUNDED", f.callAPI("GET "+capturePath, "").getField("$.status"))
}

func TestPayPalSignatureIsVerifiedInBothWays(t *testing.T) {
	f := newPayPalFixture(t)
	f.createApprovedOrder(mocks.CustomerPays, `"description": "Tea & cr\u00e8me <1/2>",`)
	approval := f.waitForWebhook(http.StatusOK)
	request := approval.request
	assert.Equal(t, "CHECKOUT.ORDER.APPROVED APPROVED", summarizeEvent(request))
	require.NoError(t, f.verifyByCertificate(request))

	var indentedEvent bytes.Buffer
	require.NoError(t, json.Indent(&indentedEvent, bytes.ReplaceAll(request.Body, []byte("/"), []byte(`\/`)), "", " "))
	assert.Equal(t, "SUCCESS", f.verifyByPostback(request.Header, indentedEvent.Bytes()).getField("$.verification_status"))
	assert.Equal(t, "FAILURE", f.verifyByPostback(request.Header, bytes.ReplaceAll(request.Body, []byte("20.00"), []byte("21.00"))).getField("$.verification_status"))

	deliveries := f.BuildExtraDeliveries(approval.effect.ID, history.ForgedEvent)
	require.Len(t, deliveries, 2)
	forgedRequest, unsignedRequest := deliveries[0].Request, deliveries[1].Request
	assert.Equal(t, "PAYMENT.CAPTURE.DENIED DECLINED", summarizeEvent(forgedRequest))
	require.Error(t, f.verifyByCertificate(forgedRequest))
	assert.Equal(t, "FAILURE", f.verifyByPostback(forgedRequest.Header, forgedRequest.Body).getField("$.verification_status"))
	assert.Equal(t, "400 MISSING_REQUIRED_PARAMETER", summarizeError(f.verifyByPostback(unsignedRequest.Header, unsignedRequest.Body)))
}

func TestPayPalForeignEventsAreGenuineAndReadOnly(t *testing.T) {
	f := newPayPalFixture(t)
	capturePath, _ := f.createCapture("k1")
	f.callAPI("POST "+capturePath+"/refund", "")
	f.callAPI("POST "+f.createAuthorization("k2")+"/void", "")
	f.callAPI("POST "+f.createApprovedOrder(mocks.CustomerIsDeclined, "")+"/capture", "")
	var summaries []string
	for _, effect := range f.ListEffectsSince(0) {
		request := f.BuildExtraDeliveries(effect.ID, history.ForeignEvent)[0].Request
		summaries = append(summaries, string(effect.Kind)+": "+summarizeEvent(request))
		require.NoError(t, f.verifyByCertificate(request))
		assert.NotContains(t, string(request.Body), "order-0001")
		path := strings.TrimPrefix(getValueAtPath("$.resource.links[0].href", request.Body), f.servers["paypal"].URL)
		assert.Equal(t, getValueAtPath("$.resource.status", request.Body), f.callAPI("GET "+path, "").getField("$.status"))
		assert.Equal(t, http.StatusNotFound, f.callAPI("POST "+path+"/refund", "").status)
	}
	assert.Equal(t, []string{
		"charge: PAYMENT.CAPTURE.DENIED DECLINED", "refund: PAYMENT.REFUND.FAILED FAILED", "hold: PAYMENT.AUTHORIZATION.VOIDED VOIDED",
		"void: PAYMENT.CAPTURE.COMPLETED COMPLETED", "approval: PAYMENT.CAPTURE.DENIED DECLINED", "charge: PAYMENT.CAPTURE.COMPLETED COMPLETED",
	}, summaries)
	assert.Equal(t, "REFUNDED", f.callAPI("GET "+capturePath, "").getField("$.status"))
}
