package har

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/selector"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// savedValue is a value of a response that a later request sends.
type savedValue struct {
	source   *call
	selector selector.Selector
	// value is that of the recording. name is the placeholder; it is a proposal until nameSavedValues has run.
	value, name string
	// guess is empty unless the recording doesn't show the value in the response.
	guess string
}

var (
	tokenPattern = regexp.MustCompile(`^[\w.~+/=:%|-]{8,}$`)
	// constantPattern matches dates, decimal numbers, phone numbers and URLs.
	constantPattern = regexp.MustCompile(`^(?:\d{4}-\d\d-\d\d(?:T.*)?|\d+\.\d+|\+\d+|https?://.*)$`)
	// identifierPattern matches a normalized name. Its group is the resource that the name identifies, if any.
	identifierPattern = regexp.MustCompile(`^(.*?)(?:uuid|id|pk|number|reference|code|token)$`)
	genericWords      = []string{"data", "result", "attributes", "items", "nodes", "edges", "node", "results"}
)

// isDistinctive reports whether two equal occurrences of value are unlikely to be a coincidence.
func isDistinctive(value string) bool {
	return tokenPattern.MatchString(value) && !constantPattern.MatchString(value) &&
		(strings.ContainsAny(value, "0123456789") || redact.IsHighEntropy(value) || value == strings.ToUpper(value))
}

// getResource returns the singular of the resource that a name such as cart_id or carts identifies, and whether the name is that of an id.
func getResource(name string) (resource string, isIdentifier bool) {
	resource = yamlfile.NormalizeName(name)
	if groups := identifierPattern.FindStringSubmatch(resource); groups != nil {
		resource, isIdentifier = groups[1], true
	}
	return strings.TrimSuffix(resource, "s"), isIdentifier
}

// getOwner returns the name of the object that has match: the member that contains it, or else the resource of the request.
func (c *call) getOwner(match selector.Match) string {
	steps := strings.FieldsFunc(match.Path, func(r rune) bool { return strings.ContainsRune(`$.[]"0123456789`, r) })
	for _, step := range slices.Backward(steps[:max(0, len(steps)-1)]) {
		if !slices.Contains(genericWords, step) {
			return step
		}
	}
	return c.name
}

// isSameResource reports whether a field and a match with an equal short value, such as 1, identify the same thing.
func (c *call) isSameResource(field *infer.Field, match selector.Match) bool {
	resource, isIdentifier := getResource(field.Name)
	matchResource, isMatchIdentifier := getResource(match.Name)
	if match.Selector.Kind == selector.Input {
		return isIdentifier && yamlfile.NormalizeName(match.Name) == yamlfile.NormalizeName(field.Name)
	}
	if matchResource == "" {
		matchResource, _ = getResource(c.getOwner(match))
	}
	// A code such as a country's is chosen by the customer, and a request to /pay returns a payment.
	return isMatchIdentifier && resource != "" && matchResource != "" && strings.ContainsAny(field.Value, "0123456789") &&
		(strings.HasSuffix(matchResource, resource) || isPaymentName(matchResource) && resource == "payment")
}

// findSelector returns a selector for field's value in the response of c.
func (c *call) findSelector(field *infer.Field) (selector.Selector, bool) {
	isUnique := isDistinctive(field.Value)
	matches := c.listMatches(field.Value)
	if i := slices.IndexFunc(matches, func(m selector.Match) bool { return c.isSameResource(field, m) }); i >= 0 {
		return matches[i].Selector, true
	} else if isUnique && len(matches) > 0 {
		return matches[0].Selector, true
	}
	resource, isIdentifier := getResource(field.Name)
	if !isUnique && (!isIdentifier || resource == "" || !strings.ContainsAny(field.Value, "0123456789")) {
		return selector.Selector{}, false
	}
	containers := []selector.Match{{BodyField: template.BodyField{Value: c.response.Header.Get("Location")}, Selector: selector.Selector{Kind: selector.Header, Key: "Location"}}}
	if c.response.Doc.IsZero() {
		containers = append(containers, selector.Match{BodyField: template.BodyField{Value: string(c.response.Body)}, Selector: selector.Selector{Kind: selector.Body}})
	} else if strings.Contains(string(c.response.Body), field.Value) {
		containers = append(containers, selector.ListMatches(selector.Response{Doc: c.response.Doc})...)
	}
	for _, container := range containers {
		container.Selector.Pattern = selector.InferPattern(container.Value, field.Value, func(context string) bool {
			return isUnique || template.ContainsAnyWord(context, resource)
		})
		if container.Selector.Pattern != nil {
			return container.Selector, true
		}
	}
	return selector.Selector{}, false
}

func (c *call) sendsValue(value string) bool {
	return slices.ContainsFunc(c.listValues(), func(f *infer.Field) bool { return f.Value == value })
}

// findOrigin returns the response from which user has the value of field, or nil if it is the client's own.
func (im *importer) findOrigin(user *call, field *infer.Field) *savedValue {
	if field.Template != "" || field.Value == "" || len(infer.ListAmounts([]*infer.Field{field}, infer.GetValue)) > 0 {
		return nil
	}
	isUnique, earlierCalls := isDistinctive(field.Value), im.calls[:user.position]
	for _, source := range earlierCalls {
		if isUnique && source.sendsValue(field.Value) {
			// A response only repeats what the client has sent.
			earlierCalls = im.calls[:source.position]
			break
		}
		if valueSelector, isFound := source.findSelector(field); isFound && source.bodyErr == nil && (source.isKept || !source.isWrite) {
			return source.findSavedValue(&savedValue{source: source, selector: valueSelector, value: field.Value, name: proposeName(field)})
		}
	}
	if origin := im.guessOrigin(earlierCalls, field); origin != nil {
		return origin.source.findSavedValue(origin)
	}
	return nil
}

// findSavedValue returns the saved value of c that has the selector of candidate, or else candidate.
func (c *call) findSavedValue(candidate *savedValue) *savedValue {
	return cmp.Or(findFirst(c.savedValues, func(v *savedValue) bool { return v.selector.String() == candidate.selector.String() }), candidate)
}

// csrfCookies maps a header to the cookie whose value a script copies to it.
var csrfCookies = map[string]string{"X-Csrftoken": "csrftoken", "X-Xsrf-Token": "XSRF-TOKEN"}

// guessOrigin returns the usual location of a value in a response whose body or cookies the recording lacks, or nil.
func (im *importer) guessOrigin(earlierCalls []*call, field *infer.Field) *savedValue {
	for _, c := range earlierCalls {
		if v := findFirst(c.savedValues, func(v *savedValue) bool { return v.guess != "" && v.value == field.Value }); v != nil && isDistinctive(field.Value) {
			return v
		}
	}
	origin := &savedValue{value: field.Value, name: proposeName(field), guess: "the recording lacks this response's body, so the location of each saved value is the usual one."}
	resource, isIdentifier := getResource(field.Name)
	isMissingPage := func(c *call) bool { return c.isPage() && c.isResponseMissing && !c.isWrite }
	switch cookieName := csrfCookies[field.Name]; {
	case cookieName != "" && !im.hasCookies:
		origin.source = findLast(earlierCalls, func(c *call) bool { return c.isKept || c.isPage() || infer.IsCSRFName(c.name) })
		origin.selector, origin.guess = selector.Selector{Kind: selector.Cookie, Key: cookieName}, "a cookie has the CSRF token."
	case infer.IsCSRFName(field.Name) && strings.HasPrefix(field.Path, "$"):
		origin.source, origin.selector = findLast(earlierCalls, isMissingPage), selector.Selector{Kind: selector.Input, Key: field.Name}
	case infer.IsCSRFName(field.Name):
		origin.source, origin.selector = findLast(earlierCalls, isMissingPage), selector.Selector{Kind: selector.Meta, Key: "csrf-token"}
	case resource != "" && (isDistinctive(field.Value) || isIdentifier && strings.ContainsAny(field.Value, "0123456789")):
		origin.source = findLast(earlierCalls, func(c *call) bool {
			name, _ := getResource(c.name)
			return c.isKept && c.isWrite && c.isResponseMissing && !c.sendsValue(field.Value) && strings.HasSuffix(name, resource)
		})
		origin.selector = newPathSelector("$.id")
	}
	if origin.source == nil {
		return nil
	}
	return origin
}

// newPathSelector requires a valid path.
func newPathSelector(path string) selector.Selector {
	parsedPath, _ := template.ParsePath(path)
	return selector.Selector{Kind: selector.Path, Path: parsedPath}
}

// traceValues finds the origin of each value in the kept calls, and keeps the calls that are such an origin.
func (im *importer) traceValues() {
	im.assignVendorValues()
	im.findLookup()
	for _, c := range slices.Clone(im.calls) {
		if c.isKept {
			im.traceCall(c)
		}
	}
}

func (im *importer) traceCall(c *call) {
	for _, field := range c.listValues() {
		origin := im.findOrigin(c, field)
		switch {
		case origin == nil && slices.Contains(c.segments, field) && field.Template == "":
			c.addGuess("%s is a constant, since no earlier response has it.", field)
		case origin == nil:
		case origin.source.position < im.getPayment().position:
			im.saveValue(origin)
			c.valuesByField[field] = origin
		case !im.useLaterValue(c, field, origin):
			c.addGuess("%s is a constant, but it came from the response to %s, which can't save it.", field, origin.source)
		}
	}
}

// saveValue makes the source of v save it, and so keeps that call.
func (im *importer) saveValue(v *savedValue) {
	source := v.source
	if !slices.Contains(source.savedValues, v) {
		source.savedValues = append(source.savedValues, v)
	}
	if v.guess != "" {
		source.addGuess("%s", v.guess)
	}
	if !source.isKept {
		source.isKept = true
		im.traceCall(source)
	}
}

// findIDOwner returns the operation whose id is ${id} in c, or nil.
func (im *importer) findIDOwner(c *call) *operation {
	if o := findFirst(im.operations, func(o *operation) bool { return o.call == c }); o != nil {
		return o.parent
	}
	return im.getPayment()
}

// useLaterValue assigns a placeholder to field, whose origin is the response to an operation or to the lookup, and reports whether one exists.
func (im *importer) useLaterValue(c *call, field *infer.Field, origin *savedValue) bool {
	owner := im.findIDOwner(c)
	if owner != nil && owner.parent != nil && owner.parent.call == origin.source {
		owner.keepsParentID, owner = true, owner.parent
	}
	// Discovery finds the id in a redirect by itself.
	isPath := origin.selector.Kind == selector.Path && origin.selector.Pattern == nil
	if owner != nil && owner.call == origin.source && (isPath || owner.isRedirect()) && (owner.id == nil || owner.id.value == origin.value) {
		if owner.id, field.Template = origin, "${id}"; origin.guess != "" {
			owner.addGuess("the recording lacks this response's body, so the location of its id is the usual one.")
		}
		return true
	}
	if recordValue := im.lookup.saveRecordValue(field); recordValue != nil && c != im.lookup.call && c != im.returnRequest {
		c.valuesByField[field] = recordValue
		return true
	}
	return false
}

// assignVendorValues replaces the vendor's single-use values, which the mock doesn't know.
func (im *importer) assignVendorValues() {
	for _, c := range im.calls {
		for _, field := range c.listValues() {
			if im.checkoutID != "" && field.Value == im.checkoutID && c == im.returnRequest {
				field.Template = "${checkout}"
			} else if im.checkoutID != "" && strings.HasPrefix(field.Value, im.checkoutID+"_secret_") && c == im.returnRequest {
				field.Template = "${checkout}_secret"
			}
			for _, vendor := range infer.Vendors {
				for prefix, token := range vendor.TestTokens {
					if suffix, hasPrefix := strings.CutPrefix(field.Value, prefix); hasPrefix && (field.Value == token || vendor == im.vendor && redact.IsHighEntropy(suffix)) {
						field.Template, im.tokenVendor = token, vendor
					}
				}
			}
		}
	}
}
