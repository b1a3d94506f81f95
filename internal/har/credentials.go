package har

import (
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/credentials"
	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/template"
)

// This file finds the authentication. credentials.ExportFile later replaces each credential that is still a literal.

const authorizationHeader = "Authorization"

func isPasswordField(f *infer.Field) bool {
	return template.ContainsAnyWord(f.Name, "password", "passwd", "passcode", "clientsecret") || slices.Contains([]string{"pin", "otp", "pwd"}, strings.ToLower(f.Name))
}

// findToken returns the bearer token in the response to login. It returns nil if there is none, or if login is nil.
func findToken(login *call) *infer.Field {
	if login == nil {
		return nil
	}
	return findFirst(infer.ListDocumentFields(login.response.Doc), func(f *infer.Field) bool {
		return slices.Contains([]string{"accesstoken", "access_token", "token", "jwt", "authtoken", "auth_token", "access"}, strings.ToLower(f.Name)) && isDistinctive(f.Value)
	})
}

func isLogin(c *call) bool {
	return c.isWrite && (slices.ContainsFunc(c.fields, isPasswordField) || template.ContainsAnyWord(c.name, "login", "signin", "token", "auth") && !isPaymentName(c.name))
}

func (im *importer) assignCredentials() {
	keptCalls := im.listKeptCalls()
	login := findLast(keptCalls, isLogin)
	im.restoreAuthorization(login)
	im.addInitialCookies()
	// A login in the middle of a checkout is repeated for each order, with the cart that precedes it.
	im.setupEnd = -1
	if login != nil && !slices.ContainsFunc(keptCalls, func(c *call) bool {
		return c.position <= login.position && (c.isWrite && !isLogin(c) || slices.ContainsFunc(c.savedValues, func(v *savedValue) bool { return v == im.reference || v.name == "amount" }))
	}) {
		// Orders that have no id of their own are told apart only by their sessions.
		if im.reference != nil || slices.ContainsFunc(im.getPayment().fields, func(f *infer.Field) bool { return f.Template == "${ref}" || f.Template == "${amount}" }) {
			im.setupEnd = login.position
		}
	}
	if login != nil {
		login.addGuess("this is the login. Its account must exist in the database of the check.")
	}
	// ExportFile leaves a password such as 1234, which resembles a port.
	for _, c := range im.calls {
		for _, field := range c.listClientValues(c.fields) {
			if c.isKept && isPasswordField(field) && field.Value != "" && strings.Trim(field.Value, "0123456789") == "" {
				field.Template = im.addVariable(strings.ToUpper(proposeName(field)), field.Name)
			}
		}
	}
}

// addVariable returns the reference to a variable that the user must set.
func (im *importer) addVariable(name, description string) string {
	variable := credentials.Variable{Name: "PAYTWICE_" + name, Description: description}
	if !slices.ContainsFunc(im.variables, func(v credentials.Variable) bool { return v.Name == variable.Name }) {
		im.variables = append(im.variables, variable)
	}
	return "${env." + variable.Name + "}"
}

// restoreAuthorization adds the Authorization header that a sanitized recording has lost, if there is evidence for it.
func (im *importer) restoreAuthorization(login *call) {
	if im.hasCookies {
		return
	}
	im.addNote("The recording has no cookie and no Authorization header. If the service needs one from before the recording, add it to `headers`, or export the HAR with sensitive data.")
	var origin *savedValue
	var reference string
	if token := findToken(login); token != nil {
		origin = login.findSavedValue(&savedValue{source: login, selector: newPathSelector(token.Path), value: token.Value, name: "token"})
		if slices.Contains(login.savedValues, origin) {
			return
		}
		origin.guess = "later requests send this token in an Authorization header, which the recording lacks."
		im.saveValue(origin)
	} else if im.hasAuthorizationPreflight {
		reference = im.addVariable("AUTHORIZATION", `Authorization, after "Bearer"; the recording lacks it`)
	} else {
		return
	}
	for _, c := range im.calls {
		if origin == nil || c.position > login.position {
			h := newHeader(authorizationHeader, "Bearer token")
			if c.headers, h.Template = append(c.headers, h), reference; origin != nil {
				c.valuesByField[&h.Field] = origin
			}
		}
	}
}

// addInitialCookies adds the session cookies that the browser had before the recording. The client keeps all others by itself.
func (im *importer) addInitialCookies() {
	var issuedNames []string
	for _, c := range im.calls[:im.getPayment().position] {
		for _, cookie := range c.response.Cookies {
			issuedNames = append(issuedNames, cookie.Name)
		}
	}
	var names []string
	for _, cookie := range (&http.Request{Header: im.getPayment().Request.Headers.buildHeader()}).Cookies() {
		isSession := redact.IsCredential(cookie.Name, cookie.Value) || template.ContainsAnyWord(cookie.Name, "sess", "sid", "login", "logged")
		// The names of analytics cookies, such as __stripe_sid and _hjSession, start with an underscore.
		isAnalytics := strings.HasPrefix(cookie.Name, "_") && !strings.HasSuffix(cookie.Name, "session") && !strings.Contains(cookie.Name, "-")
		if isSession && !isAnalytics && !slices.Contains(issuedNames, cookie.Name) {
			names = append(names, cookie.Name+"=…")
		}
	}
	if names == nil {
		return
	}
	im.addNote("The browser had a session before the recording, which a new database doesn't know. To include the login, record in a private window.")
	reference := im.addVariable("COOKIE", "Cookie: "+strings.Join(names, "; "))
	for _, c := range im.calls {
		h := newHeader("Cookie", "cookie")
		c.headers, h.Template = append(c.headers, h), reference
	}
}
