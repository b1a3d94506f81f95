package stripe

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const quotedStringPattern = `('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`

// searchClausePattern matches the supported subset of Stripe's query language: exact matches, joined by AND.
var searchClausePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(?:metadata\[` + quotedStringPattern + `)\]|(\w+)):\s*` + quotedStringPattern + `|\d+)\s*(?:(?i:AND)\s|$)?`)
})

var escapePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\(.)`) })

func unquoteValue(text string) string {
	if !strings.ContainsAny(text[:1], `'"`) {
		return text
	}
	return escapePattern().ReplaceAllString(text[1:len(text)-1], "$1")
}

// searchClause is an exact match on a field or, if field is empty, on a name of the metadata.
type searchClause struct{ field, metadataName, expected string }

// parseSearchQuery accepts clauses on the metadata and on fields.
func parseSearchQuery(query string, fields []string) (clauses []searchClause, _ *apiError) {
	for query != "" || clauses == nil {
		match := searchClausePattern().FindStringSubmatch(query)
		if match == nil || match[2] != "" && !slices.Contains(fields, match[2]) {
			return nil, newParamError("query", "", "The mock searches by metadata['name'], %s, with : and AND. It can't parse %q.", strings.Join(fields, ", "), query)
		}
		clause := searchClause{field: match[2], expected: unquoteValue(match[3])}
		if clause.field == "" {
			clause.metadataName = unquoteValue(match[1])
		}
		clauses, query = append(clauses, clause), query[len(match[0]):]
	}
	return clauses, nil
}

// searchObjects returns a page of the listed objects that match the call's query. getCandidates may omit those that can't match a clause.
func searchObjects[T listedResource](m *mock, call *apiCall, getters map[string]func(T) string, getCandidates func([]searchClause) []T) (any, *apiError) {
	clauses, apiErr := parseSearchQuery(call.params.Get("query"), slices.Sorted(maps.Keys(getters)))
	if apiErr != nil {
		return nil, apiErr
	}
	cutoffTime := m.Ledger.Now().Add(-provider.QueryLag).Unix()
	page, apiErr := buildPage(m, call, getCandidates(clauses), func(object T) bool {
		isMismatch := func(clause searchClause) bool {
			if clause.field == "" {
				return object.getBase().Metadata[clause.metadataName] != clause.expected
			}
			return !strings.EqualFold(getters[clause.field](object), clause.expected)
		}
		isOmitted := call.ForcesStaleResult() && object.getBase().Created >= cutoffTime
		return !isOmitted && object.matchesFilters(call.params) && !slices.ContainsFunc(clauses, isMismatch)
	})
	if apiErr != nil {
		return nil, apiErr
	}
	if page.Object = "search_result"; page.HasMore {
		page.NextPage = &page.Data[len(page.Data)-1].getBase().ID
	}
	return page, nil
}

var intentSearchFields = map[string]func(*intent) string{
	"amount":   func(in *intent) string { return strconv.FormatInt(in.Amount, 10) },
	"currency": func(in *intent) string { return in.Currency },
	"customer": func(in *intent) string { return string(in.Customer) },
	"status":   func(in *intent) string { return in.Status },
}

func (m *mock) searchIntents(call *apiCall) (any, *apiError) {
	return searchObjects(m, call, intentSearchFields, func(clauses []searchClause) []*intent {
		for _, clause := range clauses {
			if clause.field == "" {
				return m.intentsByMetadata[[2]string{clause.metadataName, clause.expected}]
			}
		}
		return m.intents
	})
}

// indexMetadata adds the intent, which must be in its collection, to intentsByMetadata.
func (m *mock) indexMetadata(paymentIntent *intent) {
	for name, value := range paymentIntent.Metadata {
		metadataPair := [2]string{name, value}
		m.intentsByMetadata[metadataPair] = insertObject(m.intentsByMetadata[metadataPair], paymentIntent)
	}
}

var customerSearchFields = map[string]func(*customer) string{
	"email": func(c *customer) string { return string(c.Email) },
	"name":  func(c *customer) string { return string(c.Name) },
}

func (m *mock) searchCustomers(call *apiCall) (any, *apiError) {
	return searchObjects(m, call, customerSearchFields, func([]searchClause) []*customer { return m.customers })
}
