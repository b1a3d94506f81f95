package client

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

// minCredentialBytes distinguishes a session or a token from a setting, such as a language.
const minCredentialBytes = 12

// registerSecret registers a value that the service issued for redaction, in case the service echoes it.
func (s *Session) registerSecret(value string) {
	redactor := s.client.stack.Target.GetRedactor()
	switch {
	case len(value) < minCredentialBytes, value == s.Vars["ref"].String():
	case s.isInSetup:
		redactor.AddSecret(value)
	default:
		redactor.AddTaggedSecret(value)
	}
}

// registerCookie registers the cookie's value for redaction, unless it equals a saved value or the id in response.
func (s *Session) registerCookie(cookie *http.Cookie, response Response) {
	if len(cookie.Value) < minCredentialBytes {
		return
	}
	if !s.isInSetup && !isSessionCookie(cookie) {
		id, _ := response.Doc.InferPath("id").SelectString(response.Doc)
		equalsCookieValue := func(v template.Value) bool { return v.String() == cookie.Value }
		if cookie.Value == id || slices.ContainsFunc(slices.Collect(maps.Values(s.Vars)), equalsCookieValue) {
			return
		}
	}
	s.registerSecret(cookie.Value)
	if decodedValue, err := url.PathUnescape(cookie.Value); err == nil && decodedValue != cookie.Value {
		s.registerSecret(decodedValue)
	}
}

func isSessionCookie(cookie *http.Cookie) bool {
	name := strings.ToLower(cookie.Name)
	return strings.Contains(name, "sess") || strings.HasSuffix(name, "sid") || redact.IsCredential(cookie.Name, cookie.Value)
}

// registerSavedValue registers a credential, and unregisters an ordinary value that was registered as a cookie, such as a cart's id.
func (s *Session) registerSavedValue(savedValue target.SavedValue, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case savedValue.Name != "ref" && savedValue.Name != "amount" && s.isCredential(savedValue, value):
		s.registerSecret(value)
	case slices.ContainsFunc(s.cookies, func(c *http.Cookie) bool {
		return c.Value == value && (savedValue.Name == "ref" || !isSessionCookie(c))
	}):
		s.client.stack.Target.GetRedactor().RemoveTaggedSecret(value)
	}
}

// isCredential classifies a saved value by its name, its source field and the headers that use it.
func (s *Session) isCredential(savedValue target.SavedValue, value string) bool {
	if redact.IsCredential(savedValue.Name, value) || redact.IsCredential(cmp.Or(savedValue.Key, savedValue.Path.String()), value) || s.caller.hasHeaderPlaceholder(savedValue.Name) {
		return true
	}
	return slices.ContainsFunc(s.client.stack.Target.Operations, func(o target.Operation) bool {
		return slices.ContainsFunc(o.Request.Headers, func(h template.NamedText) bool {
			return h.Value.HasPlaceholder(savedValue.Name) && redact.IsCredential(h.Name, value)
		})
	})
}
