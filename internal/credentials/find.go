package credentials

import (
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"
	"go.yaml.in/yaml/v3"

	"github.com/paytwice/paytwice/internal/cardnumber"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// sectionKind determines how the keys of a part of the file are interpreted.
type sectionKind int

const (
	// formatSection contains the keys of the target file format, where `key` and `token` do not denote secrets.
	formatSection sectionKind = iota
	bodySection
	// settingsSection contains headers or environment variables.
	settingsSection
)

var (
	// mockKeys contain mock responses and matchers, which are test data.
	mockKeys = []string{"contract", "effects", "ask", "statement", "stubs"}
	// locatorKeys contain a URL or a command line.
	locatorKeys = []string{"service", "url", "request", "auth", "ready", "run", "start"}
	// objectIDPattern matches the ids of Stripe's objects, which are random and not secret.
	objectIDPattern = regexp.MustCompile(`^(acct|ba|card|ch|cus|in|pi|pm|price|prod|seti|src|sub|tok|pk_test)_[A-Za-z0-9]+$`)
)

// literalSecret is a secret that is a literal in the file.
type literalSecret struct {
	redact.Secret
	node *yaml.Node
}

// findLiteralSecrets returns the secrets in node, which is the value of the key name.
func findLiteralSecrets(node *yaml.Node, name string, section sectionKind) (secrets []literalSecret) {
	switch node.Kind {
	case yaml.SequenceNode:
		for _, item := range node.Content {
			secrets = append(secrets, findLiteralSecrets(item, name, section)...)
		}
	case yaml.MappingNode:
		hasCardNumber := slices.ContainsFunc(node.Content, func(child *yaml.Node) bool {
			return child.Value == "${card}" || cardnumber.ContainsNumber(child.Value)
		})
		for key, value := range yamlfile.IteratePairs(node) {
			childSection := section
			switch {
			case section != formatSection && redact.IsSecurityCode(key.Value, value.Value, hasCardNumber && section == bodySection):
				secrets = append(secrets, literalSecret{redact.Secret{Name: key.Value, Value: value.Value, Kind: redact.SecurityCode}, value})
				continue
			case section != formatSection:
			case slices.Contains(mockKeys, key.Value), key.Value == "save": // `save` has only locations, such as {cookie: NAME}
				continue
			case key.Value == "json", key.Value == "form":
				childSection = bodySection
			case key.Value == "headers", key.Value == "env":
				childSection = settingsSection
			}
			secrets = append(secrets, findLiteralSecrets(value, key.Value, childSection)...)
		}
	default:
		for _, secret := range findScalarSecrets(name, node.Value, section) {
			secrets = append(secrets, literalSecret{secret, node})
		}
	}
	return secrets
}

func findScalarSecrets(name, source string, section sectionKind) (secrets []redact.Secret) {
	text, _ := template.ParseTextFunc(source, template.IsShellExpansion)
	if value, isLiteral := text.GetLiteral(); isLiteral {
		_, token := redact.SplitAuthScheme(value)
		switch {
		case token == "":
		case section == formatSection && (name == "secret" || name == "basic"), strings.EqualFold(name, "cookie"):
			return []redact.Secret{{Name: name, Value: token}}
		case section == formatSection:
		case redact.IsWholeCredential(name, token), strings.EqualFold(name, "Authorization"):
			return []redact.Secret{{Name: name, Value: token}}
		case redact.IsPublicName(name), strings.HasPrefix(token, "/") && section == settingsSection, strings.HasPrefix(token, "."):
		case section == settingsSection && redact.IsHighEntropy(token):
			return []redact.Secret{{Name: name, Value: token}}
		case isRandomLiteral(token):
			return []redact.Secret{{Name: name, Value: token, Kind: redact.Identifier}}
		}
	}
	for _, part := range text.Parts {
		embeddedSecrets := redact.FindSecrets(part.Text)
		if section == formatSection && !slices.Contains(locatorKeys, name) || redact.IsPublicName(name) {
			secrets = append(secrets, embeddedSecrets...)
			continue
		}
		for _, token := range redact.FindHighEntropyTokens(part.Text) {
			overlapsToken := func(s redact.Secret) bool {
				return strings.Contains(s.Value, token) || strings.Contains(token, s.Value)
			}
			if isRandomLiteral(token) && !slices.ContainsFunc(embeddedSecrets, overlapsToken) {
				embeddedSecrets = append(embeddedSecrets, redact.Secret{Name: "token", Value: token, Kind: redact.Identifier})
			}
		}
		secrets = append(secrets, embeddedSecrets...)
	}
	return secrets
}

// isRandomLiteral reports whether value may be a secret under any name. UUIDs and object ids remain readable.
func isRandomLiteral(value string) bool {
	isUUID := strings.Contains(value, "-") && uuid.Validate(value) == nil
	return redact.IsHighEntropy(value) && !isUUID && !objectIDPattern.MatchString(value) && !redact.IsCommonValue(value)
}
