package target_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/targettest"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// invalidLines holds invalid YAML fragments. Each error is expected on the fragment's last line.
var invalidLines = []struct{ lines, expected string }{
	{"lokup: GET /x", `did you mean "lookup"?`},
	{"contract:\n  in_flight: 409", `did you mean "in-flight"?`},
	{"operations:\n  pay:\n    request: POST /p\n    body: {}", `did you mean "json"?`},
	{"operations:\n  pay:\n    reqest: POST /p", `did you mean "request"?`},
	{"nudge: make jobs", "it belongs under service"},
	{"service:\n  url: http://localhost\n  headers: {A: b}", "it belongs at the top level"},
	{"key:\n  zzz: 1", `valid here: "header", "field", "format"`},
	{"key: none\nkey: X-Key", "first defined on line 1"},
	{"setup:\n  - save: {a: $.a}", "setup: missing required key `request`"},
	{"plans: [1]", "plans: expected a single value"},
	{"plans: many", "plans: expected an integer"},
	{"headers: [a]", "`name: value`"},
	{"headers: {A B: c}", "headers: expected a header name"},
	{"headers: {A: b, a: c}", "duplicate header"},
	{`headers: {A: "b\nc"}`, "line break"},
	{"contract: strpe", `did you mean "stripe"?`},
	{"contract: {once-per: ordr}", `did you mean "order"?`},
	{"contract: {mismatch: {}}", "would match everything"},
	{"provider: {preset: stripe, errors-saved: false}", "follows its vendor's documentation"},
	{"provider: {errors-saved: true, effects: {charge: POST /c}}", "add `deduplicates`"},
	{"provider:\n  effects:\n    charge: {request: POST /c, outcomes: [dispute, late-falure]}", `did you mean "late-failure"?`},
	{"provider:\n  effects:\n    refund: {request: POST /r, outcomes: [dispute]}", "does not apply to a refund"},
	{"provider:\n  effects:\n    hold: {request: POST /h, outcomes: partial-approval, reply: {json: {}}}", "needs ${amount}"},
	{"provider: strip", `did you mean "stripe"?`},
	{"accept:\n  - {property: no-double-captur, reason: x}", `did you mean "no-double-capture"?`},
	{"accept:\n  - {coverage-gap: stroe, reason: x}", `did you mean "store"?`},
	{"accept:\n  - {reason: x}", "expected exactly one of the keys `property` and `coverage-gap`"},
	{"accept:\n  - {coverage-gap: store, operation: pay, reason: x}", "restrict a `coverage-gap` with `name`"},
	{"accept:\n  - {property: books-agree, name: pay, reason: x}", "restrict a `property` with `operation`"},
	{"accept:\n  - {property: books-agree}", "missing required key `reason`"},
	{"accept:\n  - {property: books-agree, reason: x, operation: pya}", `did you mean "pay"?`},

	{"operations:\n  pay:\n    request: POST /p\n    json: {amount: ${amount}}", "put quotes around"},
	{"lookup:\n\trequest: GET /p", "tab"},
	{"```yaml", "Markdown fence"},
	{"key:\n  header: A\n  format:\u00a0b", "no-break space"},
	{"key: none\n---", "second YAML document"},

	{"operations:\n  pay: POST /p/${amont}", "did you mean ${amount}?"},
	{"operations:\n  pay: POST /p/${reference}", "did you mean ${ref}?"},
	{"operations:\n  pay: POST /p/${ref", `no closing "}"`},
	{"operations:\n  pay: POST /p/${time.2h}", "signed offset"},
	{"operations:\n  pay: POST /p/${postgres.url}", "valid here: "},
	{"headers:\n  A: ${API_KEY}", "did you mean ${env.API_KEY}?"},
	{"headers:\n  A: ${evn.API_KEY}", "did you mean ${env.API_KEY}?"},
	{"headers:\n  A: ${env.PAYTWICE_UNSET}", "PAYTWICE_UNSET is not set"},
	{"setup:\n  - POST /c/${ref}", "unknown placeholder ${ref}"},
	{"links:\n  db: {tcp: '127.0.0.1:${port.db}'}", "no process can listen on ${port.db}"},
	{"balance:\n  amount: $.balance\n  request: GET /accounts/${id}", "unknown placeholder ${id}"},
	{"order:\n  - {request: 'POST /c/${cart}', save: {cart: $.id}}", "unknown placeholder ${cart}"},
	{"service:\n  run: serve ${port} ${postgres.uri}", "did you mean ${postgres.url}?"},
	{"service:\n  run: serve ${port} ${provider.url}", "requires a `provider:` section"},
	{"providers: {a: stripe, b: stripe}\nservice:\n  run: serve ${port} ${provider.url}", "write ${provider.NAME.url}"},
	{"providers: {alpha: stripe, b: stripe}\nservice:\n  run: serve ${port} ${provider.alpah.url}", "did you mean ${provider.alpha.url}?"},
	{"service:\n  run: serve ${INSTANCE} ${port}", "did you mean ${instance}?"},
	{"service:\n  run: for f in a; do serve ${f} ${port}; done", "write $${f}"},
	{"provider:\n  effects:\n    charge: {request: POST /c, reply: {json: {r: '${ref}'}}}", "did you mean ${reference}?"},
	{"key: {format: 'k-${uid}'}", "did you mean ${uuid}?"},
	{"key: {format: fixed}", "every key would be the same"},
	{"key: {format: '${hex.4}'}", "expected at least 48 random bits"},

	{"operations:\n  pay: {request: POST /p, id: data.id}", "did you mean $.data.id?"},
	{"operations:\n  pay: {request: POST /p, id: $.payment-id}", `did you mean $["payment-id"]?`},
	{"lookup:\n  request: GET /p/${ref}\n  items: $.data[*", "did you mean $.data[*]?"},
	{"lookup:\n  request: GET /p/${ref}\n  items: $.data[?@.a = 1]", "lookup.items: expected a JSONPath, got"},
	{"service:\n  url: http://localhost\n  settle: 2", `such as 2s, got "2"`},
	{"service:\n  url: http://localhost\n  settle: 5 minutes", `such as 5m`},
	{"service:\n  url: http://localhost\n  settle: -1s", "service.settle: expected a duration"},
	{"operations:\n  pay: /payments", "a method and a path"},
	{"operations:\n  pay: PSOT /payments", "did you mean POST?"},
	{"operations:\n  pay: POST http://localhost/payments", "operations.pay: expected a path that starts with /"},
	{"service:\n  url: localhost:8080", "service.url: expected a URL that starts with http://"},
	{"service:\n  url: http://localhost:99999", "expected a URL"},
	{"service:\n  url: http://localhost/?a=b", "without a query"},
	{"service:\n  url: https://localhost\n  ca: testdata/first.yaml", "no PEM certificate"},

	{"service: {settle: 2s}", "service: expected `run`"},
	{"service: {run: serve}", "${port} is not passed"},
	{"service:\n  run: serve\n  url: http://localhost:80\n  instances: 2", "fixed port"},
	{"service:\n  url: http://localhost\n  instances: 2", "requires `run`"},
	{"service:\n  run: serve ${port}\n  start: up", "not both"},
	{"service:\n  start: up", "requires `url`"},
	{"service:\n  url: http://localhost\n  kill: down", "requires `start`"},
	{"service:\n  url: http://localhost:${port}", "already running"},
	{"service:\n  url: http://localhost\n  env: {A: '${port}'}", "already running"},
	{"key: {header: A, field: $.a}", "not both"},
	{"key: $.keys[*]", "selects one field"},
	{"key: $.a.b\noperations:\n  pay: {request: POST /p, json: {a: 1}}", "operations.pay: cannot add the key field"},
	{"operations:\n  pay: {request: POST /p, json: {}, form: {}}", "not both"},
	{"operations:\n  refund: POST /r", "no parent operation"},
	{"operations:\n  pay: POST /p\n  refnud: POST /r", `did you mean "refund"? To keep the name, add ` + "`as: refund`"},
	{"operations:\n  pay: POST /p\n  refund: {request: POST /r, after: pai}", `did you mean "pay"?`},
	{"operations:\n  pay: POST /p/${id}", "set `after`"},
	{"operations:\n  pay: {request: POST /p, after: pay}", "cycle"},
	{"lookup: GET /payments", "one order's records"},
	{"lookup: GET /p/${ref}?after=${next}", "pagination requires both"},
	{"lookup:\n  request: GET /p/${ref}\n  status: $.state", "every status is pending"},
	{"lookup:\n  request: GET /p/${ref}\n  status: {done: ok, failed: ok}", "duplicate status"},
	{"setup:\n  - {request: POST /o, save: {ref: $.id}}", "move this call to `order`"},
	{"provider: {enforces: false}", "expected `effects`"},
	{"provider: stripe\nproviders: {a: stripe}", "not both"},
	{"provider:\n  effects:\n    chrage: POST /c", `did you mean "charge"?`},
	{"provider:\n  effects:\n    charge: POST /c\n    hold: POST /c", "line 3 already defines the route"},
	{"providers:\n  a: {preset: stripe, port: 9000}\n  b: {preset: stripe, port: 9000}", "already assigned"},
	{"links:\n  db: {port: 1}", "exactly one of"},
	{"links:\n  db: {tcp: 'localhost:1', redis: 'localhost:2'}", "exactly one of the keys [amqp http mongodb mysql postgres redis tcp]"},
	{"links:\n  db: {postgres: 'postgres://u:p@localhost/db'}", "host:port"},
}

func TestErrorsReportLineAndCause(t *testing.T) {
	for _, testCase := range invalidLines {
		t.Run(testCase.lines, func(t *testing.T) {
			_, err := target.ParseContent("t.yaml", ".", []byte(targettest.AddRequiredSections(testCase.lines)))
			var fileError *yamlfile.Error
			require.ErrorAs(t, err, &fileError)
			assert.Contains(t, fileError.Message, testCase.expected)
			assert.Equal(t, strings.Count(testCase.lines, "\n")+1, fileError.Line, fileError.Message)
		})
	}
}

func TestInvalidFileIsRejected(t *testing.T) {
	for expected, file := range map[string]string{
		"the file is empty":  "# nothing\n",
		"larger than 1 MiB":  strings.Repeat("#", 1<<20+1),
		"expected a mapping": "<html>",
	} {
		_, err := target.ParseContent("t.yaml", ".", []byte(file))
		assert.ErrorContains(t, err, expected)
	}
}

func TestLoadErrorRedactsBeforeItTruncates(t *testing.T) {
	for padding := 20; padding < 60; padding++ {
		value := strings.Repeat("x", padding) + " 4242424242424242"
		_, err := target.ParseContent("test", ".", []byte("service: {url: 'http://localhost', durable: "+value+"}\noperations: {pay: POST /p}"))
		require.ErrorContains(t, err, "xxx")
		assert.NotContains(t, err.Error(), " 4242")
	}
}

func TestInvalidBodySourceIsRejected(t *testing.T) {
	for keys, expected := range map[string]string{
		`body: '{"a":}'`:          "not valid JSON",
		`body: '${ref}=1'`:        "a field name cannot contain a placeholder",
		`body: a=1, form: {a: 1}`: "only one of",
	} {
		_, err := target.ParseContent("t.yaml", ".", []byte(targettest.AddRequiredSections("operations:\n  pay: {request: POST /p, "+keys+"}")))
		assert.ErrorContains(t, err, expected)
	}
}
