package client

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

// caller is one authenticated merchant or user.
type caller struct {
	target.Caller
	// baseSession is the session that setup ran in. Each order starts from a copy.
	baseSession *Session
	// orderMu serializes the creation of orders, because an authenticated user has one cart.
	orderMu sync.Mutex

	tokenMu sync.Mutex
	token   string
}

// hasHeaderPlaceholder reports whether any of the caller's headers contains the placeholder name.
func (c *caller) hasHeaderPlaceholder(name string) bool {
	return slices.ContainsFunc(c.Headers, func(header template.NamedText) bool { return header.Value.HasPlaceholder(name) })
}

// renewToken requests a new token, unless rejectedToken has already been replaced.
func (c *caller) renewToken(ctx context.Context, rejectedToken string) error {
	c.tokenMu.Lock()
	defer c.tokenMu.Unlock()
	if c.Auth == nil || c.token != rejectedToken {
		return nil
	}
	client := c.baseSession.client
	wire, err := c.Auth.Request.RenderRequest(client.stack.Secrets)
	if err != nil {
		return fmt.Errorf("auth: %w", err)
	}
	response, err := client.sendDirectRequest(ctx, wire, func(*http.Request) error { return nil })
	if err != nil {
		return fmt.Errorf("auth: %w", err)
	}
	// The body is omitted, because it may contain the token under any name.
	notifyObserver(ctx, Call{Section: "auth", Wire: wire, Response: Response{StatusCode: response.StatusCode}})
	token, ok := c.Auth.Token.SelectString(response.Doc)
	if response.IsError {
		return fmt.Errorf("auth: %s returned %d %s", c.Auth.Request.Route, response.StatusCode, client.stack.BuildExcerpt(response.Body))
	} else if !ok {
		// The body is omitted, because it may contain the token under another name.
		return fmt.Errorf("auth: the response to %s has no %s", c.Auth.Request.Route, c.Auth.Token)
	}
	client.stack.Target.GetRedactor().AddSecret(token)
	c.token = token
	return nil
}
