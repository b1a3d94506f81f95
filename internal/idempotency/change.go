package idempotency

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode"

	"github.com/paytwice/paytwice/internal/cardnumber"
	"github.com/paytwice/paytwice/internal/credentials"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/template"
)

// literalField is a field of the body or the query that has no placeholder.
type literalField struct {
	template.Field
	path, value string
}

func (r KeyedRequest) listLiteralFields() []literalField {
	var fields []literalField
	_, keyField := r.findKeyTemplate()
	bodyPaths := map[string]bool{}
	for _, field := range r.Request.ListFields() {
		path := field.GetPath()
		value, isLiteral := credentials.GetOriginalLiteral(field.Text)
		isKey := keyField != nil && field.IsInBody() && path == keyField.GetPath()
		// A GraphQL request's other fields select the operation, and are not its payload.
		isEnvelope := r.Request.Route.GraphQLName != "" && !strings.HasPrefix(path, "$.variables")
		if !isLiteral || isKey || isEnvelope || field.IsRaw && value == "null" || !field.IsInBody() && bodyPaths[path] {
			continue
		}
		bodyPaths[path] = field.IsInBody()
		// A changed credential does not test the key, and may lock the account.
		if !redact.IsCredential(field.GetName(), value) {
			fields = append(fields, literalField{field, path, value})
		}
	}
	return fields
}

// ListChangeableFields returns the paths, such as "$.currency", of the literal fields of the body and the query.
// BuildRequest can replace any listed field's value with another value of its type, deterministically.
func (r KeyedRequest) ListChangeableFields() []string {
	var paths []string
	for _, field := range r.listLiteralFields() {
		paths = append(paths, field.path)
	}
	return paths
}

func (r KeyedRequest) changeField(path string) (template.Request, error) {
	for _, field := range r.listLiteralFields() {
		if field.path == path {
			return r.Request.SetField(field.Field, field.getChangedValue()), nil
		}
	}
	return r.Request, fmt.Errorf("change: expected a literal field of %s (%s), got %q", r.Request.Route, strings.Join(r.ListChangeableFields(), ", "), path)
}

// IsFieldSelected reports whether one of selectors selects the changeable field at path, or an object that contains it.
func (r KeyedRequest) IsFieldSelected(path string, selectors []template.Path) bool {
	return len(selectors) > 0 && slices.ContainsFunc(r.listLiteralFields(), func(field literalField) bool {
		return field.path == path && slices.ContainsFunc(selectors, field.IsSelectedBy)
	})
}

// GetCurrency returns the request's literal ISO 4217 code after changedField is changed, in upper case, or "" if there is none.
func (r KeyedRequest) GetCurrency(changedField string) string {
	for _, field := range r.listLiteralFields() {
		if field.isCurrency() {
			if field.path == changedField {
				return strings.ToUpper(field.getChangedValue())
			}
			return strings.ToUpper(field.value)
		}
	}
	return ""
}

// isCurrency reports whether the field holds a currency code. Except for EUR, USD and GBP, it also tests
// the field's path, because codes such as ALL, TOP and TRY are also English words.
func (f literalField) isCurrency() bool {
	return slices.Contains([]string{"EUR", "USD", "GBP"}, strings.ToUpper(f.value)) ||
		money.IsCurrencyCode(f.value) && template.ContainsAnyWord(f.path, "cur", "ccy", "asset")
}

// getChangedValue returns a different value with the same type and format, which is likely to pass the service's validation.
func (f literalField) getChangedValue() string {
	switch {
	case f.isCurrency():
		code := "EUR"
		if strings.EqualFold(f.value, code) {
			code = "USD"
		}
		if f.value == strings.ToLower(f.value) {
			return strings.ToLower(code)
		}
		return code
	case f.value == "true":
		return "false"
	case f.value == "false":
		return "true"
	}
	if number, ok := new(big.Int).SetString(f.value, 10); ok && template.IsNumber(f.value) {
		return number.Add(number, big.NewInt(1)).String()
	}
	// The last alphanumeric character changes; in an e-mail address, the last alphanumeric character of the local part.
	prefix, _, _ := strings.Cut(f.value, "@")
	for i := len(prefix) - 1; i >= 0; i-- {
		for _, alphabet := range []string{"1203456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"} {
			switch strings.IndexByte(alphabet, prefix[i]) {
			case -1:
			case 0:
				return f.value[:i] + alphabet[1:2] + f.value[i+1:]
			default:
				if prefix[i] == 'Z' && i > 0 && i == len(prefix)-1 && unicode.IsDigit(rune(prefix[i-1])) {
					continue // the time zone of a timestamp
				}
				return f.value[:i] + alphabet[:1] + f.value[i+1:]
			}
		}
	}
	return f.value + "x"
}

// RegisterChangedValues registers the changed value of each sensitive field with redactor.
// That value differs from the original in one character, so it fails the checksum but reveals the other characters.
func (r KeyedRequest) RegisterChangedValues(redactor *redact.Redactor) {
	fields := r.listLiteralFields()
	hasCardNumber := map[string]bool{}
	for _, field := range fields {
		if cardnumber.ContainsNumber(field.value) {
			hasCardNumber[field.GetParentPath()] = true
		}
	}
	for _, field := range fields {
		if name := field.GetName(); redact.IsSecurityCode(name, field.value, hasCardNumber[field.GetParentPath()]) {
			redactor.AddSecurityCode(name, field.value)
			redactor.AddSecurityCode(name, field.getChangedValue())
		} else if redactor.RedactText(field.value) != field.value {
			redactor.AddTaggedSecret(field.getChangedValue())
		}
	}
}
