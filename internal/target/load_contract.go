package target

import (
	"embed"
	"strings"

	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/matcher"
	"github.com/paytwice/paytwice/internal/template"
)

//go:embed presets/*.yaml
var presetFiles embed.FS

func listPresetNames() []string {
	files, _ := presetFiles.ReadDir("presets") // the directory is embedded, so ReadDir cannot fail
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

// presetSpec is the part of a target file that a preset defines.
type presetSpec struct {
	Key      *keySpec      `yaml:"key"`
	Contract *contractSpec `yaml:"contract"`
}

func (l *loader) loadContract(file *fileSpec) {
	t := l.target
	t.Key = idempotency.KeyScheme{Header: idempotency.DefaultHeader}
	if file.Contract != nil && file.Contract.Preset.isSet() {
		var preset presetSpec
		data, _ := presetFiles.ReadFile("presets/" + file.Contract.Preset.getChoice() + ".yaml") // the decoder validated the preset name
		l.DecodeNode(l.ParseDocument(data).Root, &preset)
		t.Key = l.loadKey(preset.Key, t.Key)
		l.applyContractSpec(preset.Contract)
	}
	t.Key = l.loadKey(file.Key, t.Key)
	l.applyContractSpec(file.Contract)
}

// applyContractSpec overrides the contract fields that spec sets.
func (l *loader) applyContractSpec(spec *contractSpec) {
	if spec == nil {
		return
	}
	contract := &l.target.Contract
	contract.InFlight = l.loadMatchers(spec.InFlight, contract.InFlight)
	contract.Mismatch = l.loadMatchers(spec.Mismatch, contract.Mismatch)
	contract.Replayed = l.loadMatchers(spec.Replayed, contract.Replayed)
	contract.IsOncePerOrder = spec.UniquenessScope.getChoice() == "order"
	contract.HasIdenticalReplay = spec.Replay.getChoice() == "identical"
	if spec.SavesErrors.isSet() {
		contract.SavesErrors = new(l.loadBool(spec.SavesErrors, false))
	}
	// A mismatch response implies a comparison, whatever the preset specifies.
	contract.IgnoresPayload = !l.loadBool(spec.ComparesPayloads, !contract.IgnoresPayload || spec.Mismatch != nil)
	contract.KeyRetention = l.loadDuration(spec.KeyRetention, 0)
	contract.MaxCallCount = l.loadInteger(spec.MaxCallCount, 0, 1, 1e6)
	for _, path := range spec.IgnoredPaths {
		contract.IgnoredPaths = append(contract.IgnoredPaths, l.loadPath(path, ""))
	}
}

func (l *loader) loadMatchers(specs []matcherSpec, fallback matcher.List) matcher.List {
	if specs == nil {
		return fallback
	}
	var matchers matcher.List
	for _, spec := range specs {
		m := matcher.Matcher{Substring: l.loadPlainText(spec.Substring), LocationSubstring: l.loadPlainText(spec.LocationSubstring)}
		for _, status := range spec.Status {
			m.Statuses = append(m.Statuses, l.loadInteger(status, 0, 200, 599))
		}
		var headers []template.NamedText
		for _, conditionEntry := range spec.Headers {
			headers = l.appendHeader(headers, conditionEntry.Name, []textField{conditionEntry.Value}, scope{})
		}
		m.Headers, _ = template.RenderHeaders(headers, nil) // appendHeader records any error
		for _, conditionEntry := range spec.Fields {
			field := matcher.FieldCondition{Path: l.loadPath(pathField(conditionEntry.Name), "")}
			for _, value := range conditionEntry.Value {
				field.Values = append(field.Values, l.loadPlainText(value))
			}
			m.Fields = append(m.Fields, field)
		}
		if len(m.Statuses)+len(m.Headers)+len(m.Fields)+len(m.Substring)+len(m.LocationSubstring) == 0 {
			l.recordFieldError(spec, "an empty matcher would match everything; set `status`, `headers`, `fields`, `location` or `contains`")
		}
		matchers = append(matchers, m)
	}
	return matchers
}

// loadKey returns the key scheme of spec. An omitted location or format defaults to that of inheritedScheme.
func (l *loader) loadKey(spec *keySpec, inheritedScheme idempotency.KeyScheme) idempotency.KeyScheme {
	if spec == nil {
		return inheritedScheme
	}
	header, field := spec.Header, spec.Field
	switch shorthand := spec.Shorthand.getChoice(); {
	case shorthand == "none", shorthand == "false", shorthand == "no", shorthand == "off":
		return idempotency.KeyScheme{IsDisabled: true}
	case shorthand == "", shorthand == "true", shorthand == "yes":
	case strings.HasPrefix(shorthand, "$"):
		field = pathField(spec.Shorthand)
	default:
		header = spec.Shorthand
	}
	key := idempotency.KeyScheme{Header: inheritedScheme.Header, Field: inheritedScheme.Field, Format: inheritedScheme.Format}
	switch {
	case header.isSet() && field.isSet():
		l.recordFieldError(field, "expected either `header` or `field`, not both")
	case header.isSet():
		key.Header, key.Field = l.loadHeaderName(header), template.Path{}
	case field.isSet():
		key.Header, key.Field = "", l.loadPath(field, "")
		if !key.Field.IsSingular() {
			l.recordFieldError(field, "expected a JSONPath that selects one field, such as $.idempotency_key, got %q", key.Field.String())
		}
	case inheritedScheme.IsDisabled:
		key.Header = idempotency.DefaultHeader
	}
	if spec.Format.isSet() {
		key.Format = l.loadText(spec.Format, keyScope)
		if len(key.Format.ListPlaceholders()) == 0 {
			l.recordFieldError(spec.Format, "expected ${uuid}, ${hex}, ${hex.N} or ${digits.N}; without one, every key would be the same")
		} else if key.CountRandomBits() < idempotency.MinRandomBits {
			l.recordFieldError(spec.Format, "expected at least %d random bits to avoid key collisions; use ${hex.12}, ${digits.15} or longer", idempotency.MinRandomBits)
		}
	}
	return key
}
