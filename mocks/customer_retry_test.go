package mocks_test

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestADeclineIsReportedBeforeAndAfterTheCustomersNextPayment(t *testing.T) {
	f := newAdyenFixture(t, "")
	request := newRequest("", "POST /"+f.sendPost("sessions", adyenPayment).getField("$.id"), "", formatOutcomeHeader("customer-after-decline"))
	visitEnded := make(chan struct{})
	go func() {
		defer close(visitEnded)
		f.ServeCustomer(httptest.NewRecorder(), request)
	}()
	assert.Equal(t, []string{"AUTHORISATION false", "AUTHORISATION true", "AUTHORISATION false"}, []string{f.receiveEvent(), f.receiveEvent(), f.receiveEvent()})
	<-visitEnded
}
