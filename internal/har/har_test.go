package har_test

import (
	"encoding/base64"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sebdah/goldie/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/paytwice/paytwice/internal/har"
	"github.com/paytwice/paytwice/internal/project"
	"github.com/paytwice/paytwice/internal/target"
)

const (
	accessToken = "t0k3nA9fQ27xLm4Zr8Vb1"
	bearer      = "Authorization: Bearer " + accessToken
	csrfToken   = "Zk81hQp2Lr7Xc4Nv9Tb3Wy6"
	sessionID   = "cs_test_a1B2c3D4e5F6g7H8"
)

// secrets must not occur in any output.
var secrets = []string{accessToken, csrfToken, "hunter", "4821", "4242424242424242", "k3yQ81mZx7Lp20Vt", "s3ss10nQ7x2Lm9Zr4", "R41lsT0k3n", "_secret_"}

func encodeBase64(_, _, content jsonObject) {
	content["text"], content["encoding"] = base64.StdEncoding.EncodeToString([]byte(content["text"].(string))), "base64"
}

func evictBody(_, _, content jsonObject) { delete(content, "text") }

var recordings = map[string][]exchange{
	// Every serial id is 1, and assets, analytics and a declined payment surround the calls.
	"json-api": {
		{line: "GET /app.js", responseHeaders: "Content-Type: text/javascript", response: "1"},
		{line: "POST https://analytics.example/checkout/collect", body: `{"amount":1}`},
		{line: "POST https://chat.example/messages", body: `{}`},
		{line: "OPTIONS /api/login", status: 204},
		{line: "POST /api/login", body: `{"email":"a@shop.example","password":"hunter"}`, response: `{"user":{"id":1},"access_token":"` + accessToken + `"}`},
		{line: "GET /api/products", headers: bearer, response: `{"data":[{"id":1,"price":"19.90"}]}`, edit: encodeBase64},
		{line: "GET /api/recommendations", headers: bearer, response: `{"data":[]}`},
		{line: "POST /api/carts", headers: bearer, response: `{"cart":{"id":1}}`},
		{line: "POST /api/carts/1/items", headers: bearer, body: `{"product_id":1,"quantity":1,"price":"19.90"}`, response: `{"total":"19.90"}`},
		{line: "POST /api/analytics/events", body: `{"name":"checkout"}`},
		{line: "POST /api/orders", headers: bearer + "\nIdempotency-Key: 7b0c1a52-6f0e-4d53-9a52-0d7e3f1c8a11", body: `{"cartId":1}`, response: `{"id":1,"subtotal":"19.90","total":"24.80"}`},
		{line: "POST /api/payments", headers: bearer, body: `{"order_id":1,"amount":"24.80","card":"4000000000000002"}`, status: 402},
		{
			line: "POST /api/payments", headers: bearer + "\nIdempotency-Key: pay_0b0c1a526f0e4d53",
			body: `{"order_id":1,"amount":"24.80","card":"4242424242424242"}`, response: `{"payment":{"id":1,"state":"authorized","amount":"24.80"}}`,
		},
		{line: "GET /api/orders/1", headers: bearer, response: `{"id":1,"status":"open","payments":[{"id":1,"state":"authorized","amount":"24.80","refunded_amount":"0.00"}]}`},
		{line: "POST /api/payments/1/capture", headers: bearer, status: 204},
		{line: "POST /api/payments/1/refunds", headers: bearer + "\nIdempotency-Key: pay_1b0c1a526f0e4d53", body: `{"amount":"5.00"}`, response: `{"id":1}`},
		{line: "GET /api/orders/1", headers: bearer, response: `{"id":1,"status":"open","payments":[{"id":1,"state":"partially_refunded","amount":"24.80","refunded_amount":"5.00"}]}`},
		{line: "POST /api/logout", headers: bearer, status: 204},
	},
	// Each form has its own token. Firefox attaches the final page to a redirect.
	"html-forms": {
		{line: "GET /shop", responseHeaders: htmlHeader + "\nSet-Cookie: _shop_session=s3ss10nQ7x2Lm9Zr4", response: `<form action=/orders><input type=hidden name=authenticity_token value="` + csrfToken + `"></form>`},
		{
			line: "POST /orders", headers: formHeader, body: "authenticity_token=" + csrfToken + "&order%5Bamount%5D=12.50&note=a+%24%7Bb%7D",
			status: 302, responseHeaders: "Location: " + serviceOrigin + "/orders/17/review", response: `<a href="/orders/17">`,
		},
		{line: "GET /orders/17/review", responseHeaders: htmlHeader, response: `<form action=/logout><input name=authenticity_token value=other></form>
			<form action="/orders/17/pay"><input name=authenticity_token value="R41lsT0k3n+a/b=="><input type=hidden name=quote_id value=3></form>`},
		{
			line: "POST /orders/17/pay", headers: formHeader + "\nCookie: _shop_session=s3ss10nQ7x2Lm9Zr4; _ga=GA1.2.3", body: "authenticity_token=R41lsT0k3n%2Ba%2Fb%3D%3D&quote_id=3&pin=4821",
			status: 303, responseHeaders: "Location: /receipts/5",
		},
		{line: "GET /receipts/5", responseHeaders: htmlHeader, response: "<h1>Paid"},
	},
	// Chrome has removed the cookies, and has discarded each body before the navigation to Stripe.
	"sanitized-stripe-checkout": {
		{line: "GET /", responseHeaders: htmlHeader, edit: evictBody},
		{line: "POST /orders", headers: "X-CSRFToken: " + csrfToken, body: `{"amount":2000}`, response: "{}", edit: evictBody},
		{line: "POST /orders/9f3a7c21-5d1e-4b8a-9c3f-2e6d8a1b4c70/checkout", headers: "X-CSRFToken: " + csrfToken, response: "{}", edit: evictBody},
		{line: "GET https://checkout.stripe.com/c/pay/" + sessionID, responseHeaders: htmlHeader},
		{line: "POST https://api.stripe.com/v1/payment_pages/" + sessionID + "/confirm", headers: formHeader, body: "card=4242424242424242"},
		{line: "GET /success?session_id=" + sessionID, responseHeaders: htmlHeader, response: "Thank you"},
	},
	"stripe-elements": {
		{line: "POST /create-payment-intent", body: `{"amount":1400}`, response: `{"clientSecret":"pi_3Mtw1B2c3D4e5F6g_secret_YrKJ81xQ"}`},
		{line: "POST https://api.stripe.com/v1/payment_intents/pi_3Mtw1B2c3D4e5F6g/confirm", headers: formHeader, body: "a=b"},
		{line: "GET /complete?payment_intent=pi_3Mtw1B2c3D4e5F6g&payment_intent_client_secret=pi_3Mtw1B2c3D4e5F6g_secret_YrKJ81xQ", responseHeaders: htmlHeader, response: "<p>"},
	},
	"paypal-buttons": {
		{line: "GET https://js.stripe.com/v3/"},
		{line: "POST /api/orders", body: `{"cart":[{"sku":"mug"}]}`, response: `{"id":"5O190127TN364715T"}`},
		{line: "GET https://www.sandbox.paypal.com/checkoutnow?token=5O190127TN364715T", responseHeaders: htmlHeader},
		{line: "POST /api/orders/5O190127TN364715T/capture", response: `{"status":"COMPLETED"}`},
	},
	"adyen-sessions": {
		{line: "POST /api/sessions", body: `{"reference":"order-1001","amount":{"value":1000,"currency":"EUR"}}`, response: `{"id":"CS4FBB6F827EC53AC7"}`},
		{line: "POST https://checkoutshopper-test.adyen.com/checkoutshopper/v1/sessions/CS4FBB6F827EC53AC7/payments", body: "{}"},
		{line: "GET /api/status?reference=order-1001", response: `{"id":7,"status":"pending"}`},
	},
	// A header, a cookie and a script's variable have the values, and the browser had a session before the recording.
	"headers-and-cookies": {
		{line: "GET /checkout", responseHeaders: htmlHeader + "\nSet-Cookie: XSRF-TOKEN=" + csrfToken + "%3D", response: `<script>window.shop = {"storeId":"st_81hd72kq"}</script>`},
		{line: "POST /basket", headers: "X-XSRF-TOKEN: " + csrfToken + "=\nX-Api-Key: k3yQ81mZx7Lp20Vt", body: `{"store":"st_81hd72kq"}`, status: 204, responseHeaders: "Basket-Id: b-20391827"},
		{line: "POST https://api.stripe.com/v1/payment_methods", headers: formHeader, body: "card=4242424242424242", response: `{"id":"pm_1Q0PsIJvEtkwdCNYMSaVuRz6"}`},
		{
			line: "POST /charge", headers: "X-XSRF-TOKEN: " + csrfToken + "=\nX-Api-Key: k3yQ81mZx7Lp20Vt\nCookie: sessionid=s3ss10nQ7x2Lm9Zr4; __stripe_sid=1\nContent-Type: multipart/form-data; boundary=B",
			body: "--B\r\nContent-Disposition: form-data; name=\"basket\"\r\n\r\nb-20391827\r\n--B\r\nContent-Disposition: form-data; name=\"method\"\r\n\r\npm_1Q0PsIJvEtkwdCNYMSaVuRz6\r\n--B--\r\n",
		},
	},
	"graphql-with-sanitized-login": {
		{line: "POST /graphql", body: `{"query":"mutation { login(user: $u) { token } }","variables":{"password":"hunter"}}`, response: `{"data":{"login":{"token":"` + accessToken + `"}}}`},
		{line: "POST /graphql", body: `{"query":"mutation Add { createOrder { id total } }"}`, response: `{"data":{"createOrder":{"id":"T3JkZXI6MTIz","total":990}}}`},
		{line: "POST /graphql", body: `{"query":"mutation Pay($o: ID!) { payOrder(id: $o) { id } }","variables":{"o":"T3JkZXI6MTIz","idempotencyKey":"0b0c1a52-6f0e-4d53-9a52-0d7e3f1c8a11"}}`, response: `{"data":{"payOrder":{"id":"UGF5OjQ1Ng"}}}`},
		{line: "POST /graphql", body: `{"query":"query Order($o: ID!) { order(id: $o) { payments { id state } } }","variables":{"o":"T3JkZXI6MTIz"}}`, response: `{"data":{"order":{"payments":[{"id":"UGF5OjQ1Ng","state":"Settled"}]}}}`},
	},
}

func TestRecordingsBecomeTheirTargetFiles(t *testing.T) {
	for name, exchanges := range recordings {
		t.Run(name, func(t *testing.T) {
			file, _ := convertRecording(t, exchanges...)
			output := string(file.Content) + "---\n"
			for _, note := range file.Notes {
				output += "# " + note + "\n"
			}
			for _, variable := range file.Variables {
				output += fmt.Sprintf("# %s (%s)\n", variable.Name, variable.Description)
			}
			for _, secret := range secrets {
				assert.NotContains(t, output, secret)
			}
			goldie.New(t, goldie.WithNameSuffix(".yaml")).Assert(t, name, []byte(output))
		})
	}
}

func TestANonLoopbackOriginIsNeverWritten(t *testing.T) {
	for _, origin := range []string{"https://shop.example", "http://192.0.2.1:3000", "http://localhost.shop.example"} {
		file, settings := convertRecording(t, exchange{line: "POST " + origin + "/payments", headers: "Host: shop.example\nReferer: " + origin + "\n:authority: shop.example", body: `{"amount":100}`})
		assert.NotRegexp(t, `shop\.example|192\.0|url:`, string(file.Content))
		assert.Contains(t, settings, "run: ./start-the-service")
		assert.Contains(t, strings.Join(file.Notes, "\n"), "which is not loopback")
	}
}

func TestEntriesAreSortedByTimeUnlessSafariHasMisdatedOne(t *testing.T) {
	setTime := func(x exchange, timestamp string) exchange {
		x.edit = func(entry, _, _ jsonObject) { entry["startedDateTime"] = timestamp }
		return x
	}
	order, payment := exchange{line: "POST /orders", response: `{"id":7}`}, exchange{line: "POST /orders/7/pay", headers: formHeader, status: 302}
	_, settings := convertRecording(t, setTime(payment, "2026-05-29T15:00:00.000Z"), setTime(order, "2026-05-29T16:10:30.424+02:00"))
	assert.Contains(t, settings, "POST /orders/${ref}/pay")

	file, settings := convertRecording(t, setTime(order, "2026-05-29T16:10:30.424Z"), setTime(payment, "1970-01-01T00:00:12.000Z"))
	assert.Contains(t, settings, "POST /orders/${ref}/pay")
	assert.Contains(t, string(file.Content), "Safari omits the body")
}

func TestAFormIsReadFromItsParamsIfItHasNoText(t *testing.T) {
	_, settings := convertRecording(t, exchange{line: "POST /pay", headers: formHeader, edit: func(_, request, _ jsonObject) {
		request["postData"] = jsonObject{"params": []jsonObject{{"name": "amount", "value": "100"}, {"name": "note", "value": "a&b"}}}
	}})
	assert.Contains(t, settings, "body: amount=${amount}&note=a%26b\n")
}

func TestAPreflightRevealsASanitizedAuthorizationHeader(t *testing.T) {
	_, settings := convertRecording(t, exchange{line: "OPTIONS /pay", headers: "Access-Control-Request-Headers: authorization,content-type"}, exchange{line: "POST /pay", body: "{}"})
	assert.Contains(t, settings, "headers:\n  Authorization: Bearer ${env.PAYTWICE_AUTHORIZATION}\n")
}

func TestAnEarlierPaymentIsNoOrderCall(t *testing.T) {
	_, settings := convertRecording(t, exchange{line: "POST /payments", body: `{"amount":1}`}, exchange{line: "POST /payments", body: `{"amount":2}`})
	assert.NotContains(t, settings, "order:")
}

func TestInvalidRecordingsAreRejectedWithTheCauseAndTheLocation(t *testing.T) {
	payment := exchange{line: "POST /pay", body: "{}"}
	for expectedMessage, content := range map[string]string{
		"the file is empty":      " \n",
		"the file is compressed": "PK\x03\x04",
		"line 2, column 3: expected a HAR file, which is JSON":                                               "{\n  log",
		"line 1, column 9: byte 0xE9 is not valid UTF-8":                                                     `{"log":"` + "\xe9" + `"}`,
		"a HAR file has no string at $.log.entries.response.status":                                          `{"log":{"entries":[{"response":{"status":"200"}}]}}`,
		"which has the list log.entries":                                                                     `{"info":{}}`,
		"log.entries[1]: expected request.method and request.url":                                            `{"log":{"entries":[{"request":{"method":"GET","url":"data:,"}},null]}}`,
		"20001 requests, and the limit is 20000":                                                             `{"log":{"entries":[` + strings.Repeat("null,", 20_000) + `null]}}`,
		"no request to a service":                                                                            encodeRecording(exchange{line: "GET /logo.png"}),
		"no successful request that could be a payment":                                                      encodeRecording(exchange{line: "GET /"}, exchange{line: "POST /pay", status: 500}),
		"log.entries[0]: POST /pay appears to be the operation pay, but its body is neither JSON nor a form": encodeRecording(exchange{line: "POST /pay", body: "<pay/>"}),
		"its body is larger than 256 KiB":                                                                    encodeRecording(exchange{line: "POST /pay", body: "[" + strings.Repeat(" ", 256<<10) + "]"}),
		"log.entries[50]: more than 50 writes":                                                               encodeRecording(append(slices.Repeat([]exchange{{line: "POST /items"}}, 51), payment)...),
		"log.entries[1000]: the recording has more than 1000":                                                encodeRecording(slices.Repeat([]exchange{{line: "GET /"}}, 1001)...),
	} {
		_, err := har.BuildTargetFile(writeFile(t, content), project.Service{})
		assert.ErrorContains(t, err, expectedMessage)
		assert.ErrorContains(t, err, "checkout.har: ")
	}
}

// A user may start the recording late, or filter the Network panel before the export.
func TestAnyPartOfARecordingIsRejectedOrLoadsWithoutSecrets(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", "20"))
	names := []string{"json-api", "html-forms", "sanitized-stripe-checkout", "stripe-elements", "headers-and-cookies", "graphql-with-sanitized-login", "paypal-buttons"}
	rapid.Check(t, func(rt *rapid.T) {
		var exchanges []exchange
		for _, x := range recordings[rapid.SampledFrom(names).Draw(rt, "name")] {
			if action := rapid.IntRange(0, 5).Draw(rt, "action"); action == 4 {
				x.edit = evictBody
			} else if action == 5 {
				continue
			}
			exchanges = append(exchanges, x)
		}
		file, err := har.BuildTargetFile(writeFile(t, encodeRecording(exchanges...)), project.Service{})
		if err != nil {
			require.Regexp(rt, "the recording has no", err.Error())
			return
		}
		for _, variable := range file.Variables {
			t.Setenv(variable.Name, "1234")
		}
		_, err = target.ParseContent("recorded", ".", providerPattern.ReplaceAll(file.Content, []byte("provider: stripe")))
		require.NoError(rt, err, "%s", file.Content)
		for _, secret := range secrets {
			require.NotContains(rt, fmt.Sprint(string(file.Content), file.Notes, file.Variables), secret)
		}
	})
}
