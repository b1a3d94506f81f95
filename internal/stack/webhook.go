package stack

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks"
)

// webhookTimeout is how long a provider waits for the response to a webhook.
const webhookTimeout = 5 * time.Second

// originHeader passes a delivery's history.EventOrigin to the link that records it.
const originHeader = "Paytwice-Origin"

// sendWebhook sends a mock's webhook through the next instance's link, as a load balancer would.
func (s *Stack) sendWebhook(ctx context.Context, _ string, effect history.Effect, wire template.RenderedRequest) (status int, err error) {
	return s.postWebhook(ctx, mocks.Delivery{Effect: effect, Request: wire}, int(s.webhookCount.Add(1)))
}

// SendDelivery sends a webhook once, preferably to the instance at instanceIndex. The service may reject it.
func (s *Stack) SendDelivery(ctx context.Context, delivery mocks.Delivery, instanceIndex int) {
	if status, err := s.postWebhook(ctx, delivery, instanceIndex); err == nil && status/100 == 2 && delivery.Acknowledge != nil {
		delivery.Acknowledge()
	}
}

func (s *Stack) postWebhook(ctx context.Context, delivery mocks.Delivery, instanceIndex int) (status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	instance, err := s.SelectInstance(ctx, instanceIndex)
	if err != nil {
		return 0, err
	}
	request, err := instance.NewRequest(ctx, delivery.Request)
	if err != nil {
		return 0, err
	}
	request.URL.Scheme, request.URL.Host, request.URL.User = "http", instance.webhookLink.Addr().String(), nil
	// Without GetBody, http.Transport can't resend a request that has an Idempotency-Key.
	request.GetBody = nil
	request.Header.Set(mocks.EffectHeader, delivery.Effect.ID)
	if delivery.Origin != "" {
		request.Header.Set(originHeader, string(delivery.Origin))
	}
	response, err := s.webhookClient.Do(request)
	if err != nil {
		s.FailOnDescriptorError(err)
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

func (s *Stack) newWebhookDescriptor(instanceIndex int) faults.LinkDescriptor {
	return faults.LinkDescriptor{
		Role: history.Webhook, LinkName: "webhook", Instance: instanceIndex, BuildExcerpt: s.BuildExcerpt, RedactName: s.Target.GetRedactor().RedactTextWithoutTags,
		ParseRequest: func(request *link.Request) (string, *history.Call) {
			// A webhook refers to an existing effect, and creates no new effect.
			effect, _ := s.Mocks.GetEffect(request.HTTP.Header.Get(mocks.EffectHeader))
			var event struct {
				Type, Event, EventType string
				SnakeCaseType          string `json:"event_type"`
				NotificationItems      [1]struct {
					NotificationRequestItem struct{ EventCode, Success string }
				}
			}
			_ = json.Unmarshal(request.Body, &event) // Any other body has no type.
			if item := event.NotificationItems[0].NotificationRequestItem; item.EventCode != "" {
				event.Type = item.EventCode + " success=" + item.Success
			}
			return request.Name, &history.Call{
				Parent: effect.ID, Amount: effect.Amount, Reference: effect.Reference, Tokens: effect.Tokens,
				EventType: s.BuildExcerpt([]byte(cmp.Or(event.Type, event.Event, event.EventType, event.SnakeCaseType))), Origin: history.EventOrigin(request.HTTP.Header.Get(originHeader)),
			}
		},
	}
}

// ListEventOrigins returns, for each provider with a webhook, the origins of the extra events that the service must withstand.
func (r *SharedResources) ListEventOrigins() map[string][]history.EventOrigin {
	originsByProvider := map[string][]history.EventOrigin{}
	for _, provider := range r.Target.Providers {
		if provider.Webhook == nil {
			continue
		}
		role := string(getProviderRole(provider))
		var origins []history.EventOrigin
		// A service that doesn't know the secret cannot verify a signature.
		if !provider.Webhook.Secret.IsZero() || r.Target.HasPlaceholder(role+".secret") || r.Target.HasPlaceholder(role+"."+provider.Name+".secret") {
			origins = append(origins, history.ForgedEvent)
		}
		if provider.Preset != "" || provider.IsSharedAccount {
			origins = append(origins, history.ForeignEvent)
		}
		originsByProvider[provider.Name] = origins
	}
	return originsByProvider
}
