package target

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/credentials"
	"github.com/paytwice/paytwice/internal/selector"
	"github.com/paytwice/paytwice/internal/template"
)

const authorizationHeader = "Authorization"

func (l *loader) loadCallers(file *fileSpec, userinfo *url.Userinfo, fieldScope scope) {
	var primaryCaller Caller
	if userinfo != nil {
		password, _ := userinfo.Password()
		primaryCaller.Headers = []template.NamedText{l.buildBasicHeader(userinfo.Username() + ":" + password)}
	}
	primaryCaller = l.loadCaller(file.callerSpec, primaryCaller, fieldScope)
	l.target.Callers = []Caller{primaryCaller}
	for _, spec := range file.Callers {
		if len(spec.Headers) == 0 && !spec.Basic.isSet() && spec.Auth == nil {
			l.recordFieldError(file.findKeyPosition("callers"), "expected `headers`, `basic` or `auth` in each item")
		}
		l.target.Callers = append(l.target.Callers, l.loadCaller(spec, primaryCaller, fieldScope))
	}
}

// loadCaller returns baseCaller with spec applied. An authentication method in spec replaces that of baseCaller.
func (l *loader) loadCaller(spec callerSpec, baseCaller Caller, fieldScope scope) Caller {
	headers := l.appendBasicHeader(l.loadHeaderLists(spec.Headers, fieldScope), spec.Basic)
	caller := Caller{Auth: baseCaller.Auth}
	if hasHeader(headers, authorizationHeader) {
		caller.Auth = nil
	}
	if spec.Auth != nil {
		if hasHeader(headers, authorizationHeader) {
			l.recordFieldError(spec.Auth, "conflicts with the caller's Authorization header; set the credentials of the token request base `auth`")
		}
		authScope := callerScope
		authScope.allowsAbsoluteURL = true
		caller.Auth = &Auth{Request: l.loadRequest(spec.Auth.requestSpec, authScope), Token: l.loadPath(spec.Auth.Token, "$.access_token")}
		caller.Auth.Request.Headers = l.appendBasicHeader(caller.Auth.Request.Headers, spec.Auth.Basic)
	}
	for _, header := range baseCaller.Headers {
		if isReplaced := spec.Auth != nil && strings.EqualFold(header.Name, authorizationHeader); !isReplaced && !hasHeader(headers, header.Name) {
			caller.Headers = append(caller.Headers, header)
		}
	}
	caller.Headers = append(caller.Headers, headers...)
	return caller
}

func hasHeader(headers []template.NamedText, name string) bool {
	return slices.ContainsFunc(headers, func(header template.NamedText) bool { return strings.EqualFold(header.Name, name) })
}

func (l *loader) appendBasicHeader(headers []template.NamedText, basic textField) []template.NamedText {
	if !basic.isSet() {
		return headers
	}
	if hasHeader(headers, authorizationHeader) {
		l.recordFieldError(basic, "expected either `basic` or an Authorization header, not both")
	}
	userPassword := l.loadPlainText(basic)
	if !strings.Contains(userPassword, ":") {
		userPassword += ":"
	}
	return append(headers, l.buildBasicHeader(userPassword))
}

func (l *loader) buildBasicHeader(userPassword string) template.NamedText {
	value := "Basic " + base64.StdEncoding.EncodeToString([]byte(userPassword))
	l.target.ResolvedValues = append(l.target.ResolvedValues, credentials.Candidate{Name: authorizationHeader, Value: value})
	return template.NamedText{Name: authorizationHeader, Value: template.NewLiteral(value)}
}

// loadCalls returns the calls of specs, and fieldScope extended with the placeholder names that they save.
func (l *loader) loadCalls(specs []callSpec, fieldScope scope) ([]SetupCall, scope) {
	var calls []SetupCall
	for _, spec := range specs {
		call := SetupCall{Request: l.loadRequest(spec.requestSpec, fieldScope)}
		for _, saveEntry := range spec.SavedValues {
			call.SavedValues = append(call.SavedValues, SavedValue{l.loadSavedName(saveEntry.Name, fieldScope), l.loadSelector(saveEntry.Value)})
		}
		calls = append(calls, call)
		fieldScope = fieldScope.withNames(listSavedNames([]SetupCall{call})...)
	}
	return calls, fieldScope
}

func listSavedNames(calls []SetupCall) []string {
	var names []string
	for _, call := range calls {
		for _, savedValue := range call.SavedValues {
			names = append(names, savedValue.Name)
		}
	}
	return names
}

// loadSavedValues loads the `save` of a lookup, which selects only by path.
func (l *loader) loadSavedValues(entries []entry[pathField], fieldScope scope) (savedValues []SavedValue) {
	for _, saveEntry := range entries {
		savedValues = append(savedValues, SavedValue{l.loadSavedName(saveEntry.Name, fieldScope), selector.Selector{Kind: selector.Path, Path: l.loadPath(saveEntry.Value, "")}})
	}
	return savedValues
}

// IsReservedName reports whether `save` can't assign the placeholder name.
func IsReservedName(name string) bool {
	return slices.Contains([]string{"id", "key", "next", "uuid", "card", "cvv"}, name)
}

func (l *loader) loadSavedName(field textField, fieldScope scope) string {
	name := l.loadName(field)
	if isPerOrder := name == "ref" || name == "amount"; IsReservedName(name) {
		l.recordFieldError(field, "${%s} is a reserved placeholder; use another name", name)
	} else if isPerOrder && !fieldScope.allowsName(name) {
		l.recordFieldError(field, "${%s} must differ between orders, but `setup` runs once; move this call to `order`", name)
	}
	return name
}
