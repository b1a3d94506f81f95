// Package sideeffects is the mock of a system that a payment service notifies, such as a mailer or a warehouse. It records each call.
package sideeffects

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const maxBodyBytes = 4 << 20

// Route is the route of one side effect.
type Route struct {
	template.Route
	Name             string
	DeduplicationKey idempotency.KeyScheme
}

// Occurrence is a call that wasn't a duplicate of an earlier one.
type Occurrence struct {
	Name string
	Call history.Call
	Body []byte
	Doc  template.Document
}

// Mock is an http.Handler. It is safe for concurrent use.
type Mock struct {
	Routes []Route

	mu          sync.Mutex
	occurrences []Occurrence
	// idByKey is indexed by the name of a route and a key.
	idByKey map[[2]string]string
}

// ParseRequest returns the route of r and its call. The route is nil if none matches.
func (m *Mock) ParseRequest(r *http.Request, body []byte) (*Route, Occurrence) {
	request, route := provider.Request{Request: r, RawBody: body, Doc: template.ParseDocument(r.Header.Get("Content-Type"), body)}, (*Route)(nil)
	occurrence, key := Occurrence{Body: body, Doc: request.Doc}, ""
	if i := slices.IndexFunc(m.Routes, func(route Route) bool { _, ok := route.MatchRequest(r.Method, r.URL.RequestURI()); return ok }); i >= 0 {
		route, occurrence.Name = &m.Routes[i], m.Routes[i].Name
		key = route.DeduplicationKey.ReadKey(r.Header, request.Doc)
	}
	occurrence.Call = request.NewCall(key).Call
	return route, occurrence
}

func (m *Mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	route, occurrence := m.ParseRequest(r, body)
	if route == nil {
		http.Error(w, "no `mock-request` under `side-effects` matches this route", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id": %q}`, m.recordOccurrence(occurrence))
}

// recordOccurrence returns the id of occurrence, or of the earlier one with its key.
func (m *Mock) recordOccurrence(occurrence Occurrence) (id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := [2]string{occurrence.Name, occurrence.Call.Key}
	if id, exists := m.idByKey[key]; exists {
		return id
	}
	if id, m.occurrences = rand.Text(), append(m.occurrences, occurrence); m.idByKey == nil {
		m.idByKey = map[[2]string]string{}
	}
	if occurrence.Call.Key != "" {
		m.idByKey[key] = id
	}
	return id
}

// ListOccurrencesSince returns the occurrences from offset on, and the offset of the next one.
func (m *Mock) ListOccurrencesSince(offset int) (occurrences []Occurrence, nextOffset int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.occurrences[min(offset, len(m.occurrences)):]), len(m.occurrences)
}
