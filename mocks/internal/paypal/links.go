package paypal

import (
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// origin is the scheme and host at which the service has called the mock. Links use it, so that they never lead to the real PayPal
// unless its hosts are intercepted.
type origin string

type link struct {
	Href     string `json:"href"`
	Relation string `json:"rel"`
	Method   string `json:"method"`
}

func getOrigin(r *http.Request) origin {
	if host := strings.TrimSuffix(r.Host, ":443"); slices.Contains(Hosts, host) {
		return origin("https://" + strings.Replace(host, "api-m.", "api.", 1))
	}
	return origin("http://" + r.Host)
}

func (o origin) buildLink(relation, method, path string) link {
	return link{string(o) + path, relation, method}
}

// buildApprovalLink returns the page on which the payer approves an order.
func (o origin) buildApprovalLink(relation, orderID string) link {
	if domain, isIntercepted := strings.CutPrefix(string(o), "https://api."); isIntercepted {
		return link{"https://www." + domain + "/checkoutnow?token=" + orderID, relation, http.MethodGet}
	}
	return o.buildLink(relation, http.MethodGet, provider.CheckoutPath+orderID)
}
