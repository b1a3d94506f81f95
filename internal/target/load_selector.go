package target

import (
	"regexp"

	"github.com/paytwice/paytwice/internal/selector"
)

type selectorSpec struct {
	sourcePosition
	Path       pathField `yaml:"path" short:"" help:"A field of the body."`
	Header     textField `yaml:"header" help:"The name of a header, such as Location."`
	Cookie     textField `yaml:"cookie" help:"The name of a cookie that this or an earlier response has set."`
	Input      textField `yaml:"input" help:"The name of an input element of an HTML page."`
	FormAction textField `yaml:"form" help:"A part of the action of the form that has the input. Default: the first input of that name."`
	Meta       textField `yaml:"meta" help:"The name of a meta element of an HTML page."`
	Pattern    textField `yaml:"pattern" help:"A regular expression whose one group is the value. Alone, it searches the body."`
}

func (l *loader) loadSelector(spec selectorSpec) selector.Selector {
	result := selector.Selector{Kind: selector.Body, Path: l.loadPath(spec.Path, ""), FormAction: l.loadPlainText(spec.FormAction)}
	sourceCount := 0
	if spec.Path.isSet() {
		result.Kind, sourceCount = selector.Path, 1
	}
	for kind, field := range map[selector.Kind]textField{selector.Header: spec.Header, selector.Cookie: spec.Cookie, selector.Input: spec.Input, selector.Meta: spec.Meta} {
		if field.isSet() {
			result.Kind, result.Key, sourceCount = kind, l.loadPlainText(field), sourceCount+1
		}
	}
	switch {
	case sourceCount > 1, sourceCount == 0 && !spec.Pattern.isSet():
		l.recordFieldError(spec, "expected a JSONPath, such as $.id, or one of `path`, `header`, `cookie`, `input` and `meta`, or a `pattern` alone")
	case spec.FormAction.isSet() && result.Kind != selector.Input:
		l.recordFieldError(spec.FormAction, "requires `input`")
	case spec.Pattern.isSet():
		var err error
		if result.Pattern, err = regexp.Compile(spec.Pattern.String()); err != nil {
			l.recordFieldError(spec.Pattern, "%v", err)
		} else if groupCount := result.Pattern.NumSubexp(); groupCount != 1 {
			l.recordFieldError(spec.Pattern, `expected one group in parentheses, as in /orders/(\w+), got %d`, groupCount)
		}
	}
	return result
}
