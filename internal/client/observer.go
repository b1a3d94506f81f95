package client

import (
	"context"
	"net/http"

	"github.com/paytwice/paytwice/internal/selector"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

// Call is one request of `auth`, `setup` or `order`, with its response. It is not redacted.
type Call struct {
	Section string
	target.SetupCall
	Wire template.RenderedRequest
	// Response is zero if none arrived.
	Response Response
	// Cookies are those of the session after the response.
	Cookies []*http.Cookie
	// Values is indexed like SavedValues, and ends before MissingValue, which is nil unless the response lacks one.
	Values       []template.Value
	MissingValue *target.SavedValue
}

// GetSelectorInput returns what the selectors of `save` read.
func (c Call) GetSelectorInput() selector.Response {
	return selector.Response{Header: c.Response.Header, Cookies: c.Cookies, Body: c.Response.Body, Doc: c.Response.Doc}
}

type observerKey struct{}

// WithCallObserver returns a context under which observeCall receives each Call when it has ended.
func WithCallObserver(ctx context.Context, observeCall func(Call)) context.Context {
	return context.WithValue(ctx, observerKey{}, observeCall)
}

func notifyObserver(ctx context.Context, call Call) {
	if observeCall, isSet := ctx.Value(observerKey{}).(func(Call)); isSet {
		observeCall(call)
	}
}
