// Package safety rejects a target that could move real money.
package safety

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/allowlist"
	"github.com/paytwice/paytwice/internal/credentials"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

var (
	// stripeLiveKeyPattern is specific enough to apply to variables that the file does not reference.
	stripeLiveKeyPattern = regexp.MustCompile(`\b[sr]k_live_`)
	// liveKeyPattern also matches the production keys of Mollie, GoCardless, YooKassa, Razorpay, Square and Braintree.
	liveKeyPattern = regexp.MustCompile(`(` + stripeLiveKeyPattern.String() + `)` +
		`|(?:^|[^A-Za-z0-9])((?:[a-z]{2,8}_)?live_|[sr]k_prod_)(?:[a-z]*[A-Z0-9][A-Za-z0-9]{5}|[A-Za-z0-9]{5,}[A-Z0-9]|[a-z]{16}|[\w-]{30})` +
		`|(?:^|[^\w-])(sq0(?:atp|csp)-)|(access_token\$production\$)`)
)

// CheckTarget returns an error if t has a live credential, or an address that is neither loopback
// nor in allowHosts. It opens no connection.
func CheckTarget(t *target.Target, allowHosts []string) error {
	for _, candidate := range slices.Concat(credentials.ListScalars(t.Content), t.ResolvedValues) {
		if prefix := FindLivePrefix(candidate.Value); prefix != "" {
			subject := "a credential"
			if candidate.Name != "" {
				subject = "the value of " + candidate.Name
			}
			return newError(t, candidate.Line, "%s looks live (%s…); paytwice sends real payment requests, so use a test credential", subject, prefix)
		}
	}
	for _, variable := range t.ListInheritedVariables() {
		if prefix := stripeLiveKeyPattern.FindString(variable.Value); prefix != "" {
			return newError(t, 0, "the service would inherit %s, which looks live (%s…); unset it, or set it under service.env", variable.Name, prefix)
		}
	}
	dialer := allowlist.NewDialer(allowHosts, nil)
	for _, rawURL := range listURLs(t) {
		if address, err := url.Parse(rawURL); err == nil && address.Host != "" {
			if _, err := dialer.ResolveAddresses(context.Background(), address.Hostname(), address.Port()); err != nil {
				return newError(t, 0, "%v", err)
			}
		}
	}
	return checkDotenvFiles(t)
}

// FindLivePrefix returns the prefix that identifies a live credential in value, which is not secret, or "".
func FindLivePrefix(value string) string {
	for _, text := range []string{value, redact.DecodeBasicAuth(value)} {
		if groups := liveKeyPattern.FindStringSubmatch(text); groups != nil {
			return strings.Join(groups[1:], "")
		}
	}
	return ""
}

func newError(t *target.Target, line int, format string, args ...any) error {
	if t.IsGenerated {
		line = 0
	}
	return &yamlfile.Error{Source: t.Source, Line: line, Message: fmt.Sprintf(format, args...)}
}

// listURLs returns the URLs that paytwice connects to for t.
func listURLs(t *target.Target) []string {
	urls := []string{target.RenderSample(t.Service.URL)}
	for _, link := range t.Links {
		urls = append(urls, "tcp://"+target.RenderSample(link.Address))
	}
	for _, caller := range t.Callers {
		if caller.Auth != nil {
			urls = append(urls, target.RenderSample(caller.Auth.Request.Route.EscapedPath))
		}
	}
	return urls
}
