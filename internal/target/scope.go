package target

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/credentials"
	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/stores"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// scope is the set of placeholders that are valid in one field of the file. ${env.NAME} is in every scope.
type scope struct {
	// names may contain a key of suffixValidators, such as "port.NAME".
	names []string
	// isShell treats shell expansions, such as ${HOME} and ${n:-1}, as literals.
	isShell bool
	// capturesValues allows any name: the placeholders of a mock's route capture values from the request.
	capturesValues bool
	// allowsAbsoluteURL allows a request to have a scheme and host.
	allowsAbsoluteURL bool
	// allowsLinkURL allows a request's path to start with ${link.NAME.url}.
	allowsLinkURL bool
}

func (s scope) withNames(names ...string) scope {
	s.names = slices.Concat(s.names, names)
	return s
}

var suffixValidators = map[string]func(suffix string) bool{
	"port.NAME":   isIdentifier,
	"secret.NAME": isIdentifier,
	"time.+2h":    func(suffix string) bool { _, ok := parseTimeOffset(suffix); return ok },
	"hex.N":       func(suffix string) bool { _, _, ok := idempotency.ParseRandomNumber("hex." + suffix); return ok },
	"digits.N":    func(suffix string) bool { _, _, ok := idempotency.ParseRandomNumber("digits." + suffix); return ok },
}

func (s scope) allowsName(name string) bool {
	prefix, suffix, _ := strings.Cut(name, ".")
	return s.capturesValues && isIdentifier(name) || slices.ContainsFunc(s.names, func(validName string) bool {
		if isValidSuffix, ok := suffixValidators[validName]; ok {
			return strings.HasPrefix(validName, prefix+".") && isValidSuffix(suffix)
		}
		return validName == name
	})
}

var (
	keyScope                 = scope{names: []string{"uuid", "hex", "hex.N", "digits.N"}}
	callerScope              = scope{names: []string{"secret.NAME"}}
	setupScope               = scope{names: callerScope.names, allowsLinkURL: true}.withNames("uuid", "card", "cvv", "time.now", "time.+2h")
	responsePlaceholderScope = scope{names: []string{"id", "kind", "amount", "currency", "reference", "recipient", "parent", "status", "created"}}
	webhookScope             = responsePlaceholderScope.withNames("event", "refunded", "secret.NAME")
)

// buildStackScope returns the scope of commands, env and url, which depends on the file's providers and links.
func (l *loader) buildStackScope() scope {
	stackScope := scope{names: []string{"port", "port.NAME", "instance", "paytwice", "secret.NAME", history.SideEffectsLink + ".url"}}
	for _, store := range stores.Registry {
		for _, suffix := range store.Placeholders {
			stackScope.names = append(stackScope.names, store.Name+"."+suffix)
		}
	}
	for _, role := range []string{"provider", "registry"} {
		var prefixes []string
		for _, provider := range l.target.Providers {
			if provider.IsRegistry == (role == "registry") {
				prefixes = append(prefixes, role+"."+provider.Name)
			}
		}
		if len(prefixes) == 1 {
			prefixes = []string{role, strings.TrimSuffix(prefixes[0], "."+role)}
		}
		for _, prefix := range slices.Compact(prefixes) {
			stackScope = stackScope.withNames(prefix+".url", prefix+".host", prefix+".port", prefix+".secret")
		}
	}
	for _, link := range l.target.Links {
		stackScope = stackScope.withNames("link."+link.Name+".host", "link."+link.Name+".port")
		if link.IsPeer() {
			stackScope = stackScope.withNames("link." + link.Name + ".url")
		}
	}
	return stackScope
}

var (
	variableNamePattern  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	shellVariablePattern = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
)

func (l *loader) loadText(field textField, fieldScope scope) template.Text {
	return l.loadTextSource(field.sourcePosition, field.String(), fieldScope)
}

func (l *loader) loadTextSource(position sourcePosition, source string, fieldScope scope) template.Text {
	text, err := template.ParseTextFunc(source, func(content string) bool {
		return fieldScope.isShell && (template.IsShellExpansion(content) || shellVariablePattern.MatchString(content) && l.isShellVariable(content, source))
	})
	if err != nil {
		l.recordFieldError(position, "%v", err)
	}
	for i, part := range text.Parts {
		variable, isEnvReference := strings.CutPrefix(part.Name, "env.")
		switch {
		case part.Name == "":
		case isEnvReference && variableNamePattern.MatchString(variable):
			text.Parts[i] = template.Part{Text: l.resolveVariable(position, variable), Env: variable}
		case !fieldScope.allowsName(part.Name):
			l.recordFieldError(position, "unknown placeholder ${%.60s}; %s", part.Name, l.suggestPlaceholder(part.Name, fieldScope))
		case !fieldScope.capturesValues && !slices.Contains(l.target.placeholders, part.Name):
			l.target.placeholders = append(l.target.placeholders, part.Name)
		}
	}
	return text
}

// isShellVariable reports whether the shell should expand variable in command.
// It returns false for an undefined variable that matches a placeholder, such as ${PORT} for ${port}.
func (l *loader) isShellVariable(variable, command string) bool {
	if _, isInherited := os.LookupEnv(variable); isInherited || !l.buildStackScope().allowsName(strings.ToLower(variable)) {
		return true
	}
	return l.target.Service.setsVariable(variable) || strings.Contains(command, variable+"=")
}

func (l *loader) resolveVariable(position sourcePosition, name string) string {
	value, ok := os.LookupEnv(name)
	if !ok {
		l.recordFieldError(position, "the environment variable %s is not set", name)
	}
	l.target.VariableNames = append(l.target.VariableNames, name)
	l.target.ResolvedValues = append(l.target.ResolvedValues, credentials.Candidate{Name: name, Value: value, Line: position.node.Line})
	return value
}

// requirementByPrefix holds the suggestion for a placeholder that requires another section of the file.
var requirementByPrefix = map[string]string{
	"provider": "it requires a `provider:` section; with several providers, write ${provider.NAME.url}",
	"registry": "it requires a `registry:` section; with several gateways, write ${registry.NAME.url}",
	"link":     "it requires an entry of that name under `links:`",
}

func (l *loader) suggestPlaceholder(name string, fieldScope scope) string {
	prefix, suffix, hasDot := strings.Cut(name, ".")
	validNames := fieldScope.withNames("env.NAME").names
	for i, family := range validNames {
		if familyPrefix, isFamily := strings.CutSuffix(family, ".NAME"); isFamily && hasDot && yamlfile.FindNearestName(prefix, []string{familyPrefix}) != "" && prefix != familyPrefix {
			validNames[i] = familyPrefix + "." + suffix
		}
	}
	suggestion := yamlfile.SuggestName(name, validNames, "${%s}")
	isSameFamily := func(validName string) bool { return strings.HasPrefix(validName, prefix+".") }
	if requirement, ok := requirementByPrefix[prefix]; ok && fieldScope.allowsName("port") && (!slices.ContainsFunc(fieldScope.names, isSameFamily) || !strings.Contains(suffix, ".") && !fieldScope.allowsName(prefix+".url")) {
		suggestion = requirement
	}
	switch {
	case prefix == "time" && fieldScope.allowsName("time.now"):
		return "write ${time.now}, or a signed offset such as ${time.+2h} or ${time.-48h}"
	case fieldScope.isShell && !hasDot:
		return suggestion + " (for the shell's own variable, write $${" + name + "})"
	case shellVariablePattern.MatchString(name) && yamlfile.FindNearestName(name, validNames) == "":
		return "did you mean ${env." + name + "}?"
	}
	return suggestion
}
