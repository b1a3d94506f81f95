package target

import (
	"slices"

	"github.com/paytwice/paytwice/internal/stores"
)

// HasSQLStore reports whether paytwice starts a database for the service that it can query.
func (t *Target) HasSQLStore() bool {
	return slices.ContainsFunc(stores.Registry, func(store *stores.Store) bool { return store.SupportsSQL && t.HasPlaceholder(store.Name) })
}

// ListSQLQueries returns the `sql` of the lookup, the side effects and the invariants. One that uses a request is empty.
func (t *Target) ListSQLQueries() (queries []string) {
	if t.Lookup != nil {
		queries = append(queries, t.Lookup.SQL.String())
	}
	for _, sideEffect := range t.SideEffects {
		queries = append(queries, sideEffect.Query.SQL.String())
	}
	for _, invariant := range t.Invariants {
		queries = append(queries, invariant.SQL)
	}
	return queries
}
