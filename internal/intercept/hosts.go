package intercept

import (
	"slices"
	"strings"
)

// HostPatterns holds host names in lower case. A leading * matches one or more characters.
type HostPatterns []string

// MatchesHost reports whether a pattern matches host, which must be normalized.
func (patterns HostPatterns) MatchesHost(host string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		suffix, isWildcard := strings.CutPrefix(pattern, "*")
		return host == pattern || isWildcard && len(host) > len(suffix) && strings.HasSuffix(host, suffix)
	})
}

// listDomains returns, for each pattern, the smallest domain that contains all of its matches.
func (patterns HostPatterns) listDomains() (domains []string) {
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "*") {
			_, pattern, _ = strings.Cut(pattern, ".")
		}
		domains = append(domains, pattern)
	}
	return domains
}
