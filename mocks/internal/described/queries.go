package described

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"sort"
	"strconv"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const (
	defaultPageSize = 100
	maxPageSize     = 10_000
)

// serveStatusQuery serves the target file's `ask` route.
func (m *mock) serveStatusQuery(r *provider.Request) (provider.Response, *provider.Error) {
	m.Ledger.Lock()
	defer m.Ledger.Unlock()
	if entry := m.findQueriedEntry(r); entry != nil {
		return renderResponse(m.Spec.StatusQuery.Response, m.buildEntryVars(entry, getCurrentStatus(entry), r.RouteVars))
	}
	notFoundResponse := m.Spec.StatusQuery.NotFoundResponse
	notFoundResponse.Status = cmp.Or(notFoundResponse.Status, http.StatusNotFound)
	return renderResponse(notFoundResponse, m.BuildDefaultVars(r.RouteVars))
}

// findQueriedEntry prefers the newest active entry among those with the request's reference.
// By default it skips a reverse, whose "succeeded" a service would interpret as the payment's status.
func (m *mock) findQueriedEntry(r *provider.Request) *ledger.Entry {
	if id := r.GetRouteVar("id"); id != "" {
		return m.findEntry(id)
	}
	kind, recipient := history.EffectKind(r.GetRouteVar("kind")), r.GetRouteVar("recipient")
	var newestInactiveEntry *ledger.Entry
	for entry := m.account.newestByReference[r.GetRouteVar("reference")]; entry != nil; entry = entry.PreviousWithReference {
		isOmitted := r.ForcesStaleResult() && time.Since(m.Ledger.GetCreationTime(entry)) < provider.QueryLag
		hasOtherRecipient := recipient != "" && recipient != entry.Recipient.Value()
		if isOmitted || hasOtherRecipient || !entry.HasKind(kind) && (kind != "" || entry.HasKind(history.Reverse)) {
			continue
		}
		if entry.IsActive() {
			return entry
		}
		newestInactiveEntry = cmp.Or(newestInactiveEntry, entry)
	}
	return newestInactiveEntry
}

// pageQuery selects a page of the entries that were created in the interval [from, to).
type pageQuery struct {
	from, to time.Time
	cursor   string
	limit    int
}

func parsePageQuery(params url.Values) (pageQuery, *provider.Error) {
	query := pageQuery{cursor: params.Get("after"), limit: defaultPageSize}
	for name, bound := range map[string]*time.Time{"from": &query.from, "to": &query.to} {
		if text := params.Get(name); text != "" && bound.UnmarshalText([]byte(text)) != nil {
			return query, newParameterError(name, "an RFC 3339 time", text)
		}
	}
	if text := params.Get("limit"); text != "" {
		limit, err := strconv.Atoi(text)
		if err != nil || limit < 1 {
			return query, newParameterError("limit", "a positive integer", text)
		}
		query.limit = min(limit, maxPageSize)
	}
	return query, nil
}

func newParameterError(name, expected, actual string) *provider.Error {
	return provider.NewError(http.StatusBadRequest, "invalid_parameter", "%s: expected %s, got %q.", name, expected, actual)
}

func (m *mock) serveStatement(r *provider.Request) (provider.Response, *provider.Error) {
	query, apiErr := parsePageQuery(r.URL.Query())
	if apiErr != nil {
		return provider.Response{}, apiErr
	}
	if cutoffTime := m.Ledger.Now().Add(-provider.QueryLag); r.ForcesStaleResult() && (query.to.IsZero() || query.to.After(cutoffTime)) {
		query.to = cutoffTime
	}
	rows, nextCursor, apiErr := m.loadPage(query)
	if apiErr != nil {
		return provider.Response{}, apiErr
	}
	items := make([]json.RawMessage, len(rows))
	for i, vars := range rows {
		_, item, err := m.Spec.Statement.Item.RenderBody(vars)
		if err != nil {
			return provider.Response{}, newTemplateError(err)
		}
		items[i] = item
	}
	return provider.NewJSONResponse(http.StatusOK, struct {
		Data []json.RawMessage `json:"data"`
		Next *string           `json:"next"`
	}{items, nextCursor}), nil
}

func (m *mock) loadPage(query pageQuery) (rows []template.Values, nextCursor *string, apiErr *provider.Error) {
	m.Ledger.Lock()
	defer m.Ledger.Unlock()
	l, entries := m.Ledger, m.account.entries
	cursorIndex := int32(-1)
	if query.cursor != "" {
		cursorEntry := m.findEntry(query.cursor)
		if cursorEntry == nil {
			return nil, nil, newParameterError("after", "a cursor of this statement", query.cursor)
		}
		cursorIndex = cursorEntry.Index
	}
	entries = entries[sort.Search(len(entries), func(i int) bool {
		return entries[i].Index > cursorIndex && !l.GetCreationTime(entries[i]).Before(query.from)
	}):]
	if !query.to.IsZero() {
		entries = entries[:sort.Search(len(entries), func(i int) bool { return !l.GetCreationTime(entries[i]).Before(query.to) })]
	}
	if len(entries) > query.limit {
		entries = entries[:query.limit]
		nextCursor = new(l.FormatID(entries[query.limit-1]))
	}
	for _, entry := range entries {
		rows = append(rows, m.buildEntryVars(entry, getCurrentStatus(entry), nil))
	}
	return rows, nextCursor, nil
}
