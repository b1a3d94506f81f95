package executor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/properties"
)

// maxStateBytes bounds the response to a state request, which each history stores.
const maxStateBytes = 64 << 10

// evaluateHistory applies the built-in and the custom properties to h.
func (e *Execution) evaluateHistory(h *history.History) properties.Evaluation {
	if len(e.executor.CustomProperties) > 0 {
		defer e.abortOnPanic()
	}
	return properties.EvaluateHistory(h, e.executor.CustomProperties...)
}

// abortOnPanic must be deferred. It converts the panic of a custom property to an error, so that the check cleans up.
func (e *Execution) abortOnPanic() {
	if cause := recover(); cause != nil {
		e.abort(fmt.Errorf("a property panicked on the history of %q: %v\n%s", e.plan.Name, cause, debug.Stack()))
	}
}

// redactHeader returns the header that a history records. Only custom properties read it, so it is nil without any.
func (e *Execution) redactHeader(header http.Header) http.Header {
	if len(e.executor.CustomProperties) == 0 {
		return nil
	}
	redactedHeader := header.Clone()
	for name, values := range redactedHeader {
		for i, value := range values {
			// The redactor recognizes some credentials by their name.
			redactedValue, hasName := strings.CutPrefix(e.stack.BuildExcerpt([]byte(name+": "+value)), name+":")
			if values[i] = strings.TrimSpace(redactedValue); !hasName || name == "Set-Cookie" {
				values[i] = "[redacted]"
			}
		}
	}
	return redactedHeader
}

// readStates sends the state request of each custom property for each of orders, and replaces its previous response.
func (e *Execution) readStates(ctx context.Context, orders []*order) {
	defer e.abortOnPanic()
	for _, property := range e.executor.CustomProperties {
		if property.StateRequest == nil {
			continue
		}
		for _, o := range orders {
			var orderRecord history.Order
			e.withLock(func(h *history.History) { orderRecord = h.Orders[o.index] })
			requestURI := property.StateRequest(orderRecord)
			state := history.StateResponse{Property: property.Name, Order: o.index}
			var err error
			e.stack.Dispatcher.RunLookup(func() { state.Status, state.Body, err = e.fetchState(ctx, o.session, requestURI) })
			if errors.Is(err, client.ErrRequestLimit) {
				e.abort(err)
			} else if err != nil {
				state.Error = e.target.GetRedactor().RedactText(fmt.Sprintf("GET %s: %v", requestURI, err))
			}
			e.withLock(func(h *history.History) {
				// Copies of the history share the previous slice.
				h.States = append(slices.DeleteFunc(slices.Clone(h.States), func(previous history.StateResponse) bool {
					return previous.Property == state.Property && previous.Order == state.Order
				}), state)
			})
		}
	}
}

func (e *Execution) fetchState(ctx context.Context, session *client.Session, requestURI string) (statusCode int, body string, err error) {
	if !strings.HasPrefix(requestURI, "/") {
		return 0, "", errors.New("StateRequest must return a path that starts with /")
	}
	response, err := session.SendDirectRequest(ctx, template.RenderedRequest{Method: http.MethodGet, RequestURI: requestURI, Header: http.Header{}})
	switch {
	case err != nil:
		return 0, "", err
	case response.StatusCode/100 != 2 && response.StatusCode != http.StatusNotFound:
		return 0, "", fmt.Errorf("got %d %s", response.StatusCode, e.stack.BuildExcerpt(response.Body))
	case len(response.Body) > maxStateBytes:
		return 0, "", fmt.Errorf("expected at most %d bytes, got %d", maxStateBytes, len(response.Body))
	}
	return response.StatusCode, e.target.GetRedactor().RedactText(string(response.Body)), nil
}
