package selector_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/selector"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/targettest"
	"github.com/paytwice/paytwice/internal/template"
)

func loadSelector(source string) (selector.Selector, error) {
	t, err := target.ParseContent("test", ".", []byte(targettest.AddRequiredSections("order: [{request: GET /, save: {value: "+source+"}}]\n")))
	if err != nil {
		return selector.Selector{}, err
	}
	return t.OrderCalls[0].SavedValues[0].Selector, nil
}

func TestEachSelectorOfATargetFileSelectsItsValue(t *testing.T) {
	response := selector.Response{
		Header: http.Header{"Location": {"/orders/17?step=2"}}, Cookies: []*http.Cookie{{Name: "xsrf", Value: "a%3D"}},
		Doc: template.ParseDocument("", []byte(`{"url": "/carts/c9"}`)),
		Body: []byte(`<meta name=csrf-token content="m&amp;1"><script>"<input name=token value=script>"</script>
			<form action=/logout><input name=token value=first></form><form action=/orders/17/pay><INPUT value='second' name=token></form>`),
	}
	for source, expectedValue := range map[string]string{
		`$.url`: "/carts/c9", `{path: $.url, pattern: carts/(\w+)}`: "c9", `{header: location, pattern: orders/(\d+)}`: "17", `{cookie: xsrf}`: "a=",
		`{input: token}`: "first", `{input: token, form: /pay}`: "second", `{meta: csrf-token}`: "m&1", `{pattern: action=/(\w+)}`: "logout",
		`{header: Missing}`: "", `{cookie: missing}`: "", `{input: csrf-token}`: "", `{header: Location, pattern: carts/(\d+)}`: "",
	} {
		valueSelector, err := loadSelector(source)
		require.NoError(t, err, source)
		value, isFound := valueSelector.SelectValue(response)
		if assert.Equal(t, expectedValue != "", isFound, source); isFound {
			assert.Equal(t, expectedValue, value.String(), source)
		}
		assert.Equal(t, source, valueSelector.String())
	}
}

func TestInvalidSelectorsAreRejected(t *testing.T) {
	for source, expectedMessage := range map[string]string{
		`{header: a, cookie: b}`: "or one of `path`", `{}`: "or one of `path`", `{meta: a, form: b}`: "requires `input`",
		`{pattern: a}`: "expected one group", `{pattern: (a}`: "missing closing )",
	} {
		_, err := loadSelector(source)
		assert.ErrorContains(t, err, expectedMessage, source)
	}
}

func TestAnInferredPatternSelectsTheWholeValueAtItsFirstMatch(t *testing.T) {
	acceptContext := func(string) bool { return true }
	assert.Equal(t, `data-order="([\w-]+)`, selector.InferPattern(`<a id="5"><a id="17" data-order="17">`, "17", acceptContext).String())
	assert.Nil(t, selector.InferPattern(`/orders/17abc`, "17", acceptContext))
}
