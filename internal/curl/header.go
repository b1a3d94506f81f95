package curl

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/template"
)

const (
	jsonContentType = "application/json"
	formContentType = "application/x-www-form-urlencoded"
)

type header struct{ name, value string }

func (r *request) addHeaderOption(value string) error {
	path, isFile := strings.CutPrefix(value, "@")
	if !isFile {
		return r.addHeaderLine(value)
	}
	content, err := r.readFile(path)
	if err != nil {
		return err
	}
	for line := range strings.FieldsFuncSeq(content, func(character rune) bool { return character == '\r' || character == '\n' }) {
		if err := r.addHeaderLine(line); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// addHeaderLine parses line as curl does: "Name:" removes a default header, and "Name;" sends an empty header.
func (r *request) addHeaderLine(line string) error {
	if err := checkHeaderValue(line); err != nil {
		return err
	}
	name, value, hasColon := strings.Cut(line, ":")
	name, value = strings.TrimSpace(name), strings.Trim(value, " \t")
	isEmptyHeader := false
	if !hasColon {
		name, isEmptyHeader = strings.CutSuffix(name, ";")
	}
	switch {
	case hasColon && name == "": // an HTTP/2 pseudo-header, which curl ignores
	case !hasColon && !isEmptyHeader, !template.IsHeaderName(name), markerPattern.MatchString(name):
		return errors.New(`expected "Name: value" in quotes, with a literal one-word name`)
	case hasColon && value == "":
		r.removedHeaders = append(r.removedHeaders, name)
	default:
		r.headers = append(r.headers, header{name, value})
	}
	return nil
}

// checkHeaderValue rejects characters that are invalid in a header or a URL.
func checkHeaderValue(value string) error {
	for _, character := range value {
		if character != ' ' && character != '\t' && (unicode.IsControl(character) || unicode.IsSpace(character)) {
			return fmt.Errorf("the value contains %+q, a line break, no-break space or control character; remove it, or replace it with an ASCII space", character)
		}
	}
	return checkUTF8(value)
}

func (r *request) addCookie(value string) error {
	if !strings.Contains(value, "=") && !markerPattern.MatchString(value) {
		return errors.New("cookie files are not supported; give the cookies as -b 'name=value'")
	}
	r.cookies = append(r.cookies, value)
	return checkHeaderValue(value)
}

// addDefaultHeaders adds the headers that curl generates. Any -H of the same name overrides them.
func (r *request) addDefaultHeaders() {
	if r.hasHeaderOption("Authorization") || r.bearerToken != "" {
		r.basicAuth = ""
	}
	addDefaultHeader := func(name, value string, isEnabled bool) {
		if isEnabled && !r.hasHeaderOption(name) {
			r.headers = append(r.headers, header{name, value})
		}
	}
	addDefaultHeader("Authorization", "Bearer "+r.bearerToken, r.bearerToken != "")
	addDefaultHeader("Referer", r.referer, r.referer != "")
	addDefaultHeader("Cookie", strings.Join(r.cookies, "; "), len(r.cookies) > 0)
	addDefaultHeader("Accept", jsonContentType, r.isJSON)
	addDefaultHeader("Accept", "*/*", true)
	addDefaultHeader("Content-Type", jsonContentType, r.isJSON)
	addDefaultHeader("Content-Type", formContentType, r.hasData && !r.isGet)
	if r.userAgent != nil {
		addDefaultHeader("User-Agent", *r.userAgent, true)
	}
	// net/http omits its own User-Agent only if the header is present and empty.
	if _, hasHeader := r.getHeader("User-Agent"); !hasHeader && r.hasHeaderOption("User-Agent") {
		r.headers = append(r.headers, header{name: "User-Agent"})
	}
}

func (r *request) hasHeaderOption(name string) bool {
	_, hasHeader := r.getHeader(name)
	return hasHeader || slices.ContainsFunc(r.removedHeaders, func(removedName string) bool { return strings.EqualFold(removedName, name) })
}

func (r *request) getHeader(name string) (value string, hasHeader bool) {
	if index := slices.IndexFunc(r.headers, func(h header) bool { return strings.EqualFold(h.name, name) }); index >= 0 {
		return r.headers[index].value, true
	}
	return "", false
}

func (r *request) removeTransportHeaders() {
	var names []string
	r.headers = slices.DeleteFunc(r.headers, func(h header) bool {
		isTransport := infer.IsTransportHeader(h.name)
		if isTransport {
			names = append(names, h.name)
		}
		return isTransport
	})
	if len(names) > 0 {
		r.addNote("These headers apply to one connection or exchange, and are not sent: %s.", strings.Join(names, ", "))
	}
}
