package client

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/stack/publisher"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

// publishTransport sends an operation as a queue message. Its response is a 202 for the broker's confirm.
var publishTransport = OperationTransport{
	supportsOperation: (*target.Operation).IsPublished,
	openChannel: func(ctx context.Context, c *Client, instance *stack.Instance, operation *target.Operation) channel {
		return &publishChannel{dialHTTPChannel(ctx, c, instance, instance.GetPublisherAddress(), 0), operation}
	},
	decodeResponse: decodeHTTPResponse,
}

// publishChannel is a connection to the stack's publisher, through a client link.
type publishChannel struct {
	*httpChannel
	operation *target.Operation
}

// prepareRequest omits the session's headers and cookies, which are credentials for HTTP.
func (p *publishChannel) prepareRequest(ctx context.Context, _ *Session, wire template.RenderedRequest) (token string, err error) {
	body, err := json.Marshal(buildMessage(p.operation, wire))
	if err != nil {
		return "", err
	}
	if p.request, err = http.NewRequestWithContext(ctx, http.MethodPost, "http://"+p.instance.GetPublisherAddress(), bytes.NewReader(body)); err != nil {
		return "", err
	}
	// The channel pool holds only connections to the service.
	p.request.Close = true
	return "", nil
}

// buildMessage puts the idempotency key in the message's id, in addition to the header or field that the target specifies.
func buildMessage(operation *target.Operation, wire template.RenderedRequest) publisher.Message {
	header := wire.Header.Clone()
	message := publisher.Message{
		Queue: operation.GetQueue(), ContentType: header.Get("Content-Type"), ContentEncoding: header.Get("Content-Encoding"),
		Headers: map[string]string{}, Body: wire.Body,
	}
	if !operation.Key.IsDisabled {
		message.ID = operation.Key.ReadKey(header, template.ParseDocument(message.ContentType, wire.Body))
	}
	header.Del("Content-Type")
	header.Del("Content-Encoding")
	for _, spec := range append([]template.NamedText{{Name: operation.Key.Header}}, operation.Request.Headers...) {
		if values := header.Values(spec.Name); values != nil {
			message.Headers[spec.Name] = strings.Join(values, ", ")
		}
	}
	return message
}
