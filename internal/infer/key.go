package infer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// KeySection is the `key` section of a target file.
type KeySection struct {
	Header string `yaml:"header,omitempty"`
	Field  string `yaml:"field,omitempty"`
	Format string `yaml:"format,omitempty"`
}

// IsKeyName reports whether name is that of an idempotency key.
func IsKeyName(name string) bool {
	return template.ContainsAnyWord(name, "idempoten", "dedup", "paypalrequestid")
}

// IsPossibleKeyName reports whether name is ambiguous: some services use it for an idempotency key and others for tracing.
func IsPossibleKeyName(name string) bool {
	name = strings.TrimPrefix(yamlfile.NormalizeName(name), "x")
	return strings.HasSuffix(name, "requestid") || slices.Contains([]string{"clienttoken", "requestkey", "uniquetransactionid"}, name)
}

// AssignKey makes key the idempotency key of its request. format is the result of GetKeyFormat for its value.
func AssignKey(key *Field, format string) (section KeySection) {
	key.Template, section.Format = "${key}", format
	if key.IsInQuery {
		section.Header = idempotency.DefaultHeader
	} else {
		section.Field = key.Path
	}
	if key.IsRaw && isDigits(key.Value) {
		// A number in the key's field makes the target send the key as a number.
		key.Template, section.Format = key.Value, fmt.Sprintf("${digits.%d}", max(len(key.Value), minKeyDigitCount))
	}
	return section
}

const (
	uuidPattern = `(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	// The minimum key lengths that provide the 48 random bits that a target requires.
	minKeyDigitCount, minKeyHexCount = 15, 12
)

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// GetKeyFormat returns a key format with the prefix, length and alphabet of sample, or "" for the default format.
func GetKeyFormat(sample string) string {
	if span := regexp.MustCompile(uuidPattern).FindStringIndex(sample); span != nil && span[1]-span[0] < len(sample) {
		return template.NewLiteral(sample[:span[0]]).String() + "${uuid}" + template.NewLiteral(sample[span[1]:]).String()
	}
	// An optional quote and prefix, followed by a random part of at least 10 characters.
	switch match := regexp.MustCompile(`^("?(?:[A-Za-z]+[_:-])*)([A-Za-z0-9]{10,200})("?)$`).FindStringSubmatch(sample); {
	case match != nil && isDigits(match[2]):
		return fmt.Sprintf("%s${digits.%d}%s", match[1], max(len(match[2]), minKeyDigitCount), match[3])
	case match != nil && strings.ContainsAny(match[2], "0123456789"):
		return fmt.Sprintf("%s${hex.%d}%s", match[1], max(len(match[2]), minKeyHexCount), match[3])
	case len(sample) > 1 && sample[0] == '"' && sample[len(sample)-1] == '"':
		return `"${uuid}"`
	}
	return ""
}

// IsCSRFName reports whether name is that of a framework's token against cross-site request forgery.
func IsCSRFName(name string) bool {
	return name == "_token" || template.ContainsAnyWord(name, "csrf", "xsrf", "authenticitytoken", "verificationtoken", "wpnonce")
}
