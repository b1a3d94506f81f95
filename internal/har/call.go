package har

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/selector"
	"github.com/paytwice/paytwice/internal/template"
)

const (
	formContentType      = "application/x-www-form-urlencoded"
	maxRequestBodyBytes  = 256 << 10
	maxResponseBodyBytes = 2 << 20
)

// call is one request to the service, and its response.
type call struct {
	*entry
	// position is the call's index in traffic.calls.
	position int
	// name has the words that state what the call does: the last segment of its path that is no id, or its GraphQL operation.
	name    string
	isWrite bool

	// query is empty or starts with "?".
	path, query, body string
	// bodyErr is the reason why a target file can't have the body.
	bodyErr error
	// segments are those of path. fields are those of body, and then of query.
	segments, fields []*infer.Field
	headers          []*header

	response selector.Response
	// isResponseMissing means that the browser has discarded the response's body, as Chrome does after a navigation.
	isResponseMissing bool
	matchesByValue    map[string][]selector.Match

	// isKept means that the target file has the call.
	isKept      bool
	savedValues []*savedValue
	// valuesByField holds the origin of each of the request's values that comes from a response.
	valuesByField map[*infer.Field]*savedValue
	guesses       []string
}

// header is a request header. Its Field is the value after any scheme, such as Bearer.
type header struct {
	infer.Field
	text string
}

func newHeader(name, text string) *header {
	_, token := redact.SplitAuthScheme(text)
	return &header{infer.Field{BodyField: template.BodyField{Path: "the header " + name, Name: name, Value: token, Start: len(text) - len(token), End: len(text)}}, text}
}

// browserHeaders describe the browser, the page or a trace. Some name the recorded origin.
var browserHeaders = strings.Fields(`Host Origin Referer User-Agent Accept-Language Cookie Priority Cache-Control Pragma Dnt Purpose
	Upgrade-Insecure-Requests Content-Type Baggage Sentry-Trace Newrelic X-Forwarded-Host X-Forwarded-For If-Match`)

func newCall(e *entry, position int) *call {
	c := &call{entry: e, position: position, path: cmp.Or(e.url.EscapedPath(), "/"), valuesByField: map[*infer.Field]*savedValue{}}
	if e.url.RawQuery != "" {
		c.query = "?" + e.url.RawQuery
	}
	requestHeader := e.Request.Headers.buildHeader()
	for _, name := range slices.Sorted(maps.Keys(requestHeader)) {
		text := strings.Join(requestHeader.Values(name), ", ")
		isDefaultAccept := name == "Accept" && (text == "*/*" || strings.HasPrefix(text, "text/html"))
		if !slices.Contains(browserHeaders, name) && !infer.IsTransportHeader(name) && !strings.HasPrefix(name, "Sec-") && !isDefaultAccept && !template.HasControlCharacter(text) {
			c.headers = append(c.headers, newHeader(name, text))
		}
	}
	bodyFields, err := c.parseBody(cmp.Or(requestHeader.Get("Content-Type"), e.Request.PostData.MimeType), requestHeader.Get("Content-Length") == "0")
	c.fields, c.bodyErr = infer.ListFields(bodyFields, c.query)
	c.bodyErr = cmp.Or(err, c.bodyErr)
	c.parsePath()
	c.parseGraphQL()
	c.parseResponse()
	return c
}

func (c *call) parseBody(contentType string, isEmpty bool) (fields []template.BodyField, err error) {
	c.body = c.Request.PostData.Text
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	var pairs []string
	if len(c.body) > maxRequestBodyBytes {
		return nil, fmt.Errorf("its body is larger than %d KiB", maxRequestBodyBytes>>10)
	} else if mediaType == "multipart/form-data" && c.body != "" {
		pairs, err = listMultipartPairs(c.body, parameters["boundary"])
	} else if c.body == "" {
		for _, pair := range c.Request.PostData.Params {
			pairs = append(pairs, url.QueryEscape(pair.Name)+"="+url.QueryEscape(pair.Value))
		}
	}
	if pairs != nil {
		if c.body = strings.Join(pairs, "&"); mediaType != formContentType {
			c.addGuess("the service also accepts this multipart form with URL encoding.")
		}
		contentType, mediaType = formContentType, formContentType
	}
	isJSON := template.IsJSONBody(c.body)
	switch {
	case err != nil:
		return nil, err
	case c.body == "" && mediaType == formContentType && !isEmpty && c.Request.Method != http.MethodGet:
		c.addGuess("the form is empty. Safari omits the body of a request that is redirected; if it had one, add `form:`.")
		return nil, nil
	case c.body == "":
		return nil, nil
	case !isJSON && mediaType != formContentType:
		return nil, errors.New("its body is neither JSON nor a form")
	case contentType != "":
		c.headers = append(c.headers, newHeader("Content-Type", contentType))
	}
	if fields, err = template.ListBodyFields(c.body, isJSON); err != nil {
		return nil, errors.New("its body is not valid JSON, or is nested too deeply")
	}
	return fields, nil
}

func listMultipartPairs(body, boundary string) (pairs []string, err error) {
	for reader := multipart.NewReader(strings.NewReader(body), boundary); ; {
		part, err := reader.NextPart()
		if err == io.EOF { // A truncated body returns an error that wraps io.EOF.
			return pairs, nil
		} else if err != nil || part.FileName() != "" {
			return nil, errors.New("its multipart body is invalid or has a file")
		}
		value, _ := io.ReadAll(part) // The next part reports any error.
		pairs = append(pairs, url.QueryEscape(part.FormName())+"="+url.QueryEscape(string(value)))
	}
}

// parsePath sets name and segments. A segment's Name is that of the resource which it may identify: orders_id in /orders/17.
func (c *call) parsePath() {
	offset := 0
	for text := range strings.SplitSeq(c.path, "/") {
		// A dot may start a format, as in /orders/17.json.
		identifier := strings.TrimSuffix(text, ".json")
		if value, _ := url.PathUnescape(identifier); isWord(value) {
			c.name = value
		} else if value != "" {
			c.segments = append(c.segments, &infer.Field{BodyField: template.BodyField{
				Path: "the id after /" + c.name, Name: c.name + "_id", Value: value, Start: offset, End: offset + len(identifier),
			}})
		}
		offset += len(text) + len("/")
	}
	// One script may serve all routes, as in /?wc-ajax=checkout.
	if c.name == "" || strings.HasSuffix(c.name, ".php") {
		for _, field := range c.fields {
			if (field.IsInQuery || field.Name == "action") && isWord(strings.ReplaceAll(field.Value, "/", "")) {
				c.name += " " + field.Value
			}
		}
	}
}

// isWord reports whether a path segment is a part of a route, and no id.
func isWord(segment string) bool {
	return wordPattern.MatchString(segment) && !redact.IsHighEntropy(segment)
}

var (
	wordPattern = regexp.MustCompile(`^(?:[A-Z]?[a-z_.-][A-Za-z_.-]*|v\d)$`)
	// graphQLPattern matches the type of a document's first operation, and the first field that it selects.
	graphQLPattern = regexp.MustCompile(`(?s)(?:^|\})\s*(?:(mutation|query)\b[^{]*)?\{\s*(?:\w+\s*:\s*)?(\w+)`)
)

// parseGraphQL sets isWrite, and replaces name if the call is a GraphQL operation.
func (c *call) parseGraphQL() {
	c.isWrite = c.Request.Method != http.MethodGet
	if query := findFirst(c.fields, func(f *infer.Field) bool { return f.Path == "$.query" }); query != nil {
		if groups := graphQLPattern.FindStringSubmatch(query.Value); groups != nil {
			c.isWrite, c.name = groups[1] == "mutation", groups[2]
		}
	}
}

func (c *call) parseResponse() {
	content, responseHeader := c.Response.Content, c.Response.Headers.buildHeader()
	body := []byte(content.Text)
	if content.Encoding == "base64" {
		body, _ = base64.StdEncoding.DecodeString(content.Text) // An invalid body counts as truncated.
	}
	if len(body) > maxResponseBodyBytes {
		body = nil
	}
	if responseHeader.Get("Location") == "" && c.Response.RedirectURL != "" {
		responseHeader.Set("Location", c.Response.RedirectURL)
	}
	// Firefox attaches the body of the final page to a redirect.
	if c.isRedirect() {
		body = nil
	}
	c.response = selector.Response{
		Header: responseHeader, Cookies: (&http.Response{Header: responseHeader}).Cookies(), Body: body, Doc: template.ParseDocument(content.MimeType, body),
	}
	isTruncated := strings.Contains(content.MimeType, "json") && c.response.Doc.IsZero()
	c.isResponseMissing = (len(body) == 0 || isTruncated) && !c.isRedirect() && c.Response.Status != http.StatusNoContent && responseHeader.Get("Content-Length") != "0"
}

func (c *call) isRedirect() bool {
	return c.Response.Status/100 == 3 && c.Response.Status != http.StatusNotModified
}

func (c *call) isPage() bool {
	return strings.Contains(c.Response.Content.MimeType, "html") && !c.isRedirect()
}

// listMatches returns the selectors of the response that select value.
func (c *call) listMatches(value string) []selector.Match {
	if c.matchesByValue == nil {
		c.matchesByValue = map[string][]selector.Match{}
		for _, match := range selector.ListMatches(c.response) {
			c.matchesByValue[match.Value] = append(c.matchesByValue[match.Value], match)
		}
	}
	return c.matchesByValue[value]
}

// listValues returns every part of the request that a placeholder can replace.
func (c *call) listValues() []*infer.Field {
	values := slices.Concat(c.segments, c.fields)
	for _, h := range c.headers {
		if h.Name != "Content-Type" && h.Name != "Accept" {
			values = append(values, &h.Field)
		}
	}
	return values
}

// String returns the method and the path without its ids, which may be credentials.
func (c *call) String() string {
	var segments []*infer.Field
	for _, segment := range c.segments {
		segments = append(segments, &infer.Field{BodyField: segment.BodyField, Template: "…"})
	}
	return c.Request.Method + " " + infer.BuildTemplate(c.path, segments, false, func(text string) string { return text })
}

// addGuess adds a comment to the call. It must not quote a value.
func (c *call) addGuess(format string, arguments ...any) {
	c.guesses = appendUnique(c.guesses, fmt.Sprintf(format, arguments...))
}
