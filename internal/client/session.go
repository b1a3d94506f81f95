package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/paytwice/paytwice/internal/selector"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

const (
	// maxCallAttempts applies to a setup or order call, which is retried because the service may still be recovering from a fault.
	maxCallAttempts = 8
	// maxRetryAfter limits the delay that a 429 response can request.
	maxRetryAfter = time.Minute
)

// Session holds one caller's placeholder values and cookies for one order.
type Session struct {
	client *Client
	caller *caller
	// Vars is constant once the session is open, except that compacting the session removes it.
	Vars template.Values
	// retainedVars holds the order's values while the session is compacted. A slice is smaller than a map.
	retainedVars []namedValue
	// isInSetup is true while the session's setup calls run.
	isInSetup bool

	mu      sync.Mutex
	cookies []*http.Cookie
}

// GenerateOrderVars returns the placeholder values that are generated for each order.
func GenerateOrderVars(s *stack.Stack, card stack.Canary) template.Values {
	vars := target.BuildTimeValues(s.Target, s.Clock.Now())
	vars["uuid"], vars["card"], vars["cvv"] = template.NewString(uuid.NewString()), template.NewString(card.Number), template.NewString(card.CVV)
	return vars
}

// OpenSession runs the target's order calls for a caller. The values that they save override vars.
func (c *Client) OpenSession(ctx context.Context, callerIndex int, vars template.Values) (*Session, error) {
	sessionCaller := c.callers[callerIndex]
	// A concurrent balance request may update the cookies of the base session.
	sessionCaller.baseSession.mu.Lock()
	s := &Session{client: c, caller: sessionCaller, Vars: maps.Clone(sessionCaller.baseSession.Vars), cookies: slices.Clone(sessionCaller.baseSession.cookies)}
	sessionCaller.baseSession.mu.Unlock()
	maps.Copy(s.Vars, vars)
	if len(c.stack.Target.OrderCalls) == 0 {
		return s, nil
	}
	sessionCaller.orderMu.Lock()
	defer sessionCaller.orderMu.Unlock()
	var err error
	c.stack.Dispatcher.RunSetupCalls(func() { err = s.runCalls(ctx, "order", c.stack.Target.OrderCalls) })
	return s, err
}

type namedValue struct {
	name  string
	value template.Value
}

// CompactVars discards the values that a lookup doesn't need, because a check retains every order in case of a late effect.
func (s *Session) CompactVars() {
	lookup := s.client.stack.Target.Lookup
	for name, value := range s.Vars {
		if lookup != nil && value != s.caller.baseSession.Vars[name] && (s.caller.hasHeaderPlaceholder(name) || lookup.HasPlaceholder(name)) {
			s.retainedVars = append(s.retainedVars, namedValue{name, value})
		}
	}
	s.Vars = nil
}

// RestoreVars restores the values that a lookup needs in a compacted session.
func (s *Session) RestoreVars() {
	s.Vars = maps.Clone(s.caller.baseSession.Vars)
	for _, retainedVar := range s.retainedVars {
		s.Vars[retainedVar.name] = retainedVar.value
	}
	s.retainedVars = nil
}

// GetBaseSession returns a caller's session that belongs to no order.
func (c *Client) GetBaseSession(callerIndex int) *Session { return c.callers[callerIndex].baseSession }

func (s *Session) runCalls(ctx context.Context, section string, calls []target.SetupCall) error {
	for _, spec := range calls {
		call := Call{Section: section, SetupCall: spec}
		err := s.runCall(ctx, &call)
		if notifyObserver(ctx, call); err != nil {
			return fmt.Errorf("%s: %w", section, err)
		}
	}
	return nil
}

// runCall sends call, saves its values, and records in call what has happened.
func (s *Session) runCall(ctx context.Context, call *Call) (err error) {
	route := call.Request.Route
	if call.Wire, err = call.Request.RenderRequest(s.Vars); err == nil {
		call.Response, err = s.sendRequestWithRetries(ctx, call.Wire)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", route, err)
	}
	s.mu.Lock()
	call.Cookies = slices.Clone(s.cookies)
	s.mu.Unlock()
	for _, savedValue := range call.SavedValues {
		value, ok := savedValue.SelectValue(call.GetSelectorInput())
		if !ok {
			call.MissingValue = &savedValue
			return fmt.Errorf("the response to %s has no %s to save as %s: %s", route, savedValue.Selector, savedValue.Name, s.describeBody(call.Response, savedValue.Kind))
		}
		s.Vars[savedValue.Name], call.Values = value, append(call.Values, value)
		s.registerSavedValue(savedValue, value.String())
	}
	return nil
}

// describeBody returns an excerpt of the body of response, or its size and type if it can't be parsed.
func (s *Session) describeBody(response Response, selectorKind selector.Kind) string {
	if response.Doc.IsZero() && selectorKind != selector.Path {
		return fmt.Sprintf("it returned %d with %d bytes", response.StatusCode, len(response.Body))
	} else if response.Doc.IsZero() {
		return fmt.Sprintf("its body (%d bytes, Content-Type %q) isn't JSON, a form or XML", len(response.Body), response.Header.Get("Content-Type"))
	}
	return s.client.stack.BuildExcerpt(response.Body)
}

// sendRequestWithRetries returns the last response also with an error.
func (s *Session) sendRequestWithRetries(ctx context.Context, wire template.RenderedRequest) (Response, error) {
	startTime := time.Now()
	for attempt := 1; ; attempt++ {
		response, err := s.SendDirectRequest(ctx, wire)
		if err == nil && (!response.IsError || response.StatusCode/100 == 3) {
			return response, nil
		}
		if err == nil {
			err = fmt.Errorf("it returned %d %s", response.StatusCode, s.client.stack.BuildExcerpt(response.Body))
		}
		isExhausted := attempt == maxCallAttempts || time.Since(startTime) > 2*ResponseTimeout
		if isExhausted || response.GetEffectiveStatus()/100 == 4 || errors.Is(err, ErrRequestLimit) || errors.Is(err, ErrResponseTooLarge) ||
			!sleepWithContext(ctx, time.Duration(attempt*attempt)*10*time.Millisecond) {
			return response, err
		}
	}
}

// SendDirectRequest sends a request as the session's caller, bypassing the links. It resends the request after a 401 or 429.
func (s *Session) SendDirectRequest(ctx context.Context, wire template.RenderedRequest) (Response, error) {
	for attempt := 1; ; attempt++ {
		var token string
		response, err := s.client.sendDirectRequest(ctx, wire, func(r *http.Request) (err error) {
			token, err = s.addCredentials(r)
			return err
		})
		if err != nil {
			return response, err
		}
		if shouldResend, err := s.handleResponse(ctx, response, token); err != nil || !shouldResend || attempt == maxCallAttempts {
			return response, err
		}
	}
}

// addCredentials adds the caller's headers, token and cookies, and returns the token.
func (s *Session) addCredentials(r *http.Request) (string, error) {
	// During setup, a header is omitted until all its placeholders have been saved.
	header, err := template.RenderHeaders(slices.DeleteFunc(slices.Clone(s.caller.Headers), func(h template.NamedText) bool {
		return s.isInSetup && slices.ContainsFunc(h.Value.ListPlaceholders(), func(name string) bool {
			_, isSaved := s.Vars[name]
			return !isSaved
		})
	}), s.Vars)
	if err != nil {
		return "", err
	}
	maps.Copy(header, r.Header)
	r.Header = header
	if host := header.Get("Host"); host != "" {
		r.Host = host
	}
	s.mu.Lock()
	for _, cookie := range s.cookies {
		r.AddCookie(cookie)
	}
	s.mu.Unlock()
	s.caller.tokenMu.Lock()
	defer s.caller.tokenMu.Unlock()
	if s.caller.token != "" {
		r.Header.Set("Authorization", "Bearer "+s.caller.token)
	}
	return s.caller.token, nil
}

// handleResponse stores the cookies of response, renews token after a 401, and waits after a 429.
func (s *Session) handleResponse(ctx context.Context, response Response, token string) (shouldResend bool, err error) {
	s.mu.Lock()
	for _, cookie := range (&http.Response{Header: response.Header}).Cookies() {
		s.registerCookie(cookie, response)
		s.cookies = slices.DeleteFunc(s.cookies, func(storedCookie *http.Cookie) bool { return storedCookie.Name == cookie.Name })
		if cookie.MaxAge >= 0 {
			s.cookies = append(s.cookies, cookie)
		}
	}
	s.mu.Unlock()
	switch {
	case response.GetEffectiveStatus() == http.StatusUnauthorized && s.caller.Auth != nil:
		return true, s.caller.renewToken(ctx, token)
	case response.StatusCode == http.StatusTooManyRequests:
		return sleepWithContext(ctx, parseRetryAfter(response.Header)), nil
	}
	return false, nil
}

func parseRetryAfter(header http.Header) time.Duration {
	delay := 100 * time.Millisecond
	if seconds, err := strconv.Atoi(header.Get("Retry-After")); err == nil {
		delay = max(delay, time.Duration(min(seconds, 3600))*time.Second)
	} else if retryTime, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		delay = max(delay, time.Until(retryTime))
	}
	return min(delay, maxRetryAfter)
}

// sleepWithContext returns false if ctx ends before duration has elapsed.
func sleepWithContext(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
