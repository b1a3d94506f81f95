package har

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/allowlist"
	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/template"
)

// maxCallCount bounds the requests to the service, without assets. Each value is searched in every earlier response.
const maxCallCount = 1000

// traffic is the part of a recording that concerns the payment.
type traffic struct {
	// calls are the requests to origin that did not fail, in order.
	calls  []*call
	origin *url.URL
	// vendor is nil unless the browser has contacted a payment provider.
	vendor *infer.Vendor
	// checkoutID is empty unless the customer has paid at the vendor. checkoutIndex is the number of calls before that.
	checkoutID    string
	checkoutIndex int
	// hasCookies is false for a sanitized recording, which has no Cookie, Set-Cookie or Authorization header.
	hasCookies bool
	// hasAuthorizationPreflight means that a CORS preflight has announced an Authorization header.
	hasAuthorizationPreflight bool
}

var (
	// assetTypes are values of Chrome's _resourceType and of Sec-Fetch-Dest.
	assetTypes = strings.Fields(`stylesheet style image media audio video font script texttrack track manifest websocket eventsource
		ping cspviolationreport report preflight prefetch worker serviceworker sharedworker`)
	assetExtensions = strings.Fields(".js .mjs .css .map .png .jpg .jpeg .gif .svg .webp .avif .ico .woff .woff2 .ttf .otf .wasm .mp4 .webmanifest")
	// telemetrySegments occur in the paths of first-party analytics and of development servers.
	telemetrySegments = strings.Fields(`analytics telemetry beacon collect track rum vitals metrics envelope monitoring ingest csp-report
		matomo.php cdn-cgi _vercel socket.io sockjs-node webpack-hmr mini-profiler-resources __debug__ _debugbar _wdt`)
)

func (e *entry) isIrrelevant() bool {
	header, mimeType := e.Request.Headers.buildHeader(), e.Response.Content.MimeType
	isAssetResponse := slices.Contains(assetExtensions, strings.ToLower(path.Ext(e.url.Path))) || strings.HasPrefix(mimeType, "image/") ||
		template.ContainsAnyWord(mimeType, "javascript", "textcss", "font", "eventstream")
	return slices.Contains([]string{http.MethodOptions, http.MethodHead, http.MethodConnect}, e.Request.Method) ||
		e.Request.Method == http.MethodGet && isAssetResponse || header.Get("Upgrade") != "" || header.Get("Sec-Purpose") != "" ||
		slices.Contains(assetTypes, e.ResourceType) || slices.Contains(assetTypes, header.Get("Sec-Fetch-Dest")) ||
		slices.ContainsFunc(strings.Split(e.url.Path, "/"), func(segment string) bool { return slices.Contains(telemetrySegments, segment) })
}

func getOrigin(address *url.URL) string {
	return address.Scheme + "://" + strings.ToLower(address.Host)
}

func isLoopback(address *url.URL) bool {
	_, err := allowlist.NewDialer(nil, nil).ResolveAddresses(context.Background(), address.Hostname(), "0")
	return err == nil
}

// getSite returns the last two labels of the host, which approximate its registered domain.
func getSite(address *url.URL) string {
	labels := strings.Split(address.Hostname(), ".")
	return strings.Join(labels[max(0, len(labels)-2):], ".")
}

// findServiceOrigin returns the URL of the request that most resembles a payment to the user's own service, or nil.
func findServiceOrigin(entries []*entry) (origin *url.URL) {
	bestScore, loopbackByHost := 0, map[string]bool{}
	var firstSite string
	for _, e := range entries {
		if e.isIrrelevant() || infer.FindVendor(e.url.Hostname()) != nil {
			continue
		}
		if firstSite == "" {
			firstSite = getSite(e.url)
		}
		if _, isKnown := loopbackByHost[e.url.Host]; !isKnown {
			loopbackByHost[e.url.Host] = isLoopback(e.url)
		}
		isWrite, score := e.Request.Method != http.MethodGet, 1
		// Each condition outweighs those before it.
		for i, isMet := range []bool{isWrite, loopbackByHost[e.url.Host] || getSite(e.url) == firstSite, isWrite && (isPaymentName(e.url.Path) || strings.Contains(e.url.Path, "graphql"))} {
			if isMet {
				score += 2 << i
			}
		}
		if score > bestScore {
			bestScore, origin = score, e.url
		}
	}
	return origin
}

func (im *importer) selectTraffic(entries []*entry) error {
	if im.origin = findServiceOrigin(entries); im.origin == nil {
		return errors.New("the recording has no request to a service, apart from assets; open the Network panel first, and enable its option to preserve the log")
	}
	otherOrigins := map[string]bool{}
	for _, e := range entries {
		im.inspectVendorURL(e.url)
		if getOrigin(e.url) != getOrigin(im.origin) {
			if e.Request.Method != http.MethodGet && !e.isIrrelevant() && infer.FindVendor(e.url.Hostname()) == nil {
				otherOrigins[getOrigin(e.url)] = true
			}
			continue
		}
		header := e.Request.Headers.buildHeader()
		im.hasCookies = im.hasCookies || header.Get("Cookie")+header.Get("Authorization")+e.Response.Headers.buildHeader().Get("Set-Cookie") != ""
		im.hasAuthorizationPreflight = im.hasAuthorizationPreflight || template.ContainsAnyWord(header.Get("Access-Control-Request-Headers"), "authorization")
		if e.isIrrelevant() {
			continue
		} else if len(im.calls) == maxCallCount {
			return fmt.Errorf("log.entries[%d]: the recording has more than %d requests to the service, apart from assets; record one checkout", e.index, maxCallCount)
		}
		c := newCall(e, len(im.calls))
		if e.Response.Status < http.StatusBadRequest {
			im.calls = append(im.calls, c)
		} else if c.isWrite {
			im.addNote("Ignored %s, which returned %d.", c, e.Response.Status)
		}
		// The recording may end at the redirect to the vendor.
		if location, err := url.Parse(c.response.Header.Get("Location")); err == nil {
			im.inspectVendorURL(location)
		}
	}
	if len(otherOrigins) > 0 {
		origins := slices.Sorted(maps.Keys(otherOrigins))
		im.addNote("Ignored the requests to other origins, such as %s.", strings.Join(origins[:min(len(origins), 3)], ", "))
	}
	return nil
}

// inspectVendorURL records the vendor of address, if it has one. The vendor at which the customer pays has precedence over one whose script a page loads.
func (t *traffic) inspectVendorURL(address *url.URL) {
	vendor := infer.FindVendor(address.Hostname())
	if vendor == nil || t.checkoutID != "" {
		return
	}
	if t.checkoutID, t.checkoutIndex = vendor.FindCheckoutID(address.RequestURI()), len(t.calls); t.checkoutID != "" || t.vendor == nil {
		t.vendor = vendor
	}
}
