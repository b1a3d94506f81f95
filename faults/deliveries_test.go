package faults_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// deliveryExchange is an exchange whose request is always delivered.
type deliveryExchange struct{ link.Exchange }

func (deliveryExchange) DeliverRequest(context.Context) (*link.Response, error) {
	return &link.Response{}, nil
}
func (deliveryExchange) CloseConnection(bool)                   {}
func (deliveryExchange) WatchSenderDisconnect() <-chan struct{} { return nil }

// killController calls onKill while the instance is being killed.
type killController struct {
	faults.PlanController
	onKill func()
}

func (c killController) KillInstance(context.Context, int, <-chan struct{}) bool {
	c.onKill()
	return true
}

var (
	deliveryRequest = &link.Request{Name: "basic.deliver jobs", IsOneWay: true, IsDelivery: true}
	ackRequest      = &link.Request{Name: "basic.ack jobs", IsOneWay: true}
)

func newBrokerInterceptor(t *testing.T) (link.Interceptor, *faults.MessageRecorder) {
	recorder := faults.NewMessageRecorder(t.Context(), faults.Limits{})
	dispatcher := faults.NewMessageDispatcher(faults.NewBackgroundTraffic(), nil)
	dispatcher.SetExclusiveRecorder(recorder)
	return dispatcher.NewInterceptor(faults.LinkDescriptor{Role: history.Store}), recorder
}

func TestDeliveryIsUnackedUntilItsRedeliveryIsAcknowledged(t *testing.T) {
	interceptor, recorder := newBrokerInterceptor(t)
	interceptor.InterceptRequest(ackRequest).HandleResponse(&link.Response{UnackedDelta: -1})
	assert.Zero(t, recorder.GetDeliveryState())

	recorder.ArmFault(faults.Fault{Kind: faults.LoseReply, Link: history.Store}, nil)
	observer := interceptor.InterceptRequest(deliveryRequest)
	observer.GetScript()(deliveryExchange{})
	observer.HandleResponse(&link.Response{UnackedDelta: 1})
	assert.Equal(t, faults.DeliveryState{HasDeliveries: true, UnackedCount: 1, AwaitsRedelivery: true}, recorder.GetDeliveryState())
	interceptor.InterceptRequest(deliveryRequest).HandleResponse(&link.Response{IsRedelivery: true})
	assert.Equal(t, faults.DeliveryState{HasDeliveries: true, UnackedCount: 1}, recorder.GetDeliveryState())
	interceptor.InterceptRequest(ackRequest).HandleResponse(&link.Response{UnackedDelta: -1})
	assert.Equal(t, faults.DeliveryState{HasDeliveries: true}, recorder.GetDeliveryState())
}

func TestKillAtOneWayMessageBlocksTheMessagesThatFollowIt(t *testing.T) {
	interceptor, recorder := newBrokerInterceptor(t)
	isBlocked := func() bool {
		return interceptor.InterceptRequest(&link.Request{Name: "UPDATE payments"}).GetScript() != nil
	}
	wasBlocked := false
	recorder.ArmFault(faults.Fault{Kind: faults.Kill, Variant: faults.After, Link: history.Store}, killController{onKill: func() { wasBlocked = isBlocked() }})
	interceptor.InterceptRequest(ackRequest).GetScript()(deliveryExchange{})
	assert.True(t, wasBlocked)
	assert.False(t, isBlocked())
}
