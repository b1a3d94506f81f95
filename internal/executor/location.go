package executor

import (
	"net/url"
	"regexp"
	"strings"
)

// LocationPattern matches the redirects that refer to the same kind of resource as those of the fault-free runs.
// The zero value matches none.
type LocationPattern struct {
	// expression has one group if the location contains an id.
	expression *regexp.Regexp
}

var (
	locationTokenPattern = regexp.MustCompile(`[/?&=]|[^/?&=]+`)
	numberPattern        = regexp.MustCompile(`^[0-9]+$`)
)

// trimOrigin returns the path and query of location. The origin differs between stacks.
func trimOrigin(location string) string {
	if parsedURL, err := url.Parse(location); err == nil {
		return parsedURL.RequestURI()
	}
	return location
}

// InferLocationPattern generalizes the Location headers of two orders. A path segment or a parameter is variable if it
// differs or is a number, since two stacks issue the same serial ids. The id is the last variable segment, or else
// the last variable parameter whose name ends in "id".
func InferLocationPattern(firstLocation, secondLocation string) LocationPattern {
	tokens, otherTokens := locationTokenPattern.FindAllString(trimOrigin(firstLocation), -1), locationTokenPattern.FindAllString(trimOrigin(secondLocation), -1)
	if firstLocation == "" || secondLocation == "" || len(tokens) != len(otherTokens) {
		return LocationPattern{}
	}
	parts, idIndex, isInQuery, hasPathID := make([]string, len(tokens)), -1, false, false
	for i, token := range tokens {
		isInQuery = isInQuery || token == "?"
		if parts[i] = regexp.QuoteMeta(token); token == otherTokens[i] && !numberPattern.MatchString(token) {
			continue
		}
		parts[i] = `[^/?&=]+`
		if !isInQuery || !hasPathID && i >= 2 && strings.HasSuffix(strings.ToLower(tokens[i-2]), "id") {
			idIndex, hasPathID = i, !isInQuery
		}
	}
	if idIndex >= 0 {
		parts[idIndex] = "(" + parts[idIndex] + ")"
	}
	// Only a location that is not valid UTF-8 fails to compile, and then matches nothing.
	expression, _ := regexp.Compile("^" + strings.Join(parts, "") + "$")
	return LocationPattern{expression}
}

// MatchLocation reports whether location matches the pattern, and returns its id, which may be empty.
func (p LocationPattern) MatchLocation(location string) (id string, isMatch bool) {
	if p.expression == nil || location == "" {
		return "", false
	}
	groups := p.expression.FindStringSubmatch(trimOrigin(location))
	if len(groups) > 1 {
		id, _ = url.PathUnescape(groups[1])
	}
	return id, groups != nil
}
