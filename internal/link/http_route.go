package link

import (
	"net/http"
	"slices"
	"strings"
)

const routePlaceholder = "{id}"

// inferRoute replaces each segment of path that isn't plain words with a placeholder: "/accounts/17/debits" becomes
// "/accounts/{id}/debits". A colon separates segments too, as in the custom method of "/holds/17:capture".
func inferRoute(path string) string {
	var route strings.Builder
	for path != "" {
		endOffset := skipMatchingBytes(path, 0, func(c byte) bool { return c != '/' && c != ':' })
		segment := path[:endOffset]
		if slices.ContainsFunc(strings.Split(segment, "."), func(part string) bool { return !isStaticSegment(part) }) {
			segment = routePlaceholder
		}
		nextOffset := min(endOffset+1, len(path))
		route.WriteString(segment + path[endOffset:nextOffset])
		path = path[nextOffset:]
	}
	return route.String()
}

// isSafeMethod reports whether RFC 9110 defines method as read-only.
func isSafeMethod(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}
