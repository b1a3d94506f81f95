package stripe

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

// A version starts with its date, so versions are ordered as strings.
const (
	// automaticMethodsVersion enabled automatic_payment_methods by default.
	automaticMethodsVersion = "2023-08-16"
	// basilVersion moved the fields that link invoices, subscriptions and payments.
	basilVersion = "2025-03-31"
	// dahliaVersion renamed the values of ui_mode.
	dahliaVersion = "2026-03-25"
	// defaultAPIVersion is the version of a call without a Stripe-Version header.
	defaultAPIVersion = dahliaVersion + ".dahlia"
)

type resource interface{ getBase() *apiObject }

// apiObject holds the fields that all of Stripe's objects share.
type apiObject struct {
	ID             string            `json:"id"`
	Object         string            `json:"object"`
	Created        int64             `json:"created,omitzero"`
	Metadata       map[string]string `json:"metadata,omitzero"`
	ConstantFields jsontext.Value    `json:",inline"`

	// index is the object's position in its collection.
	index int
	// origin is nil for an object that several orders may share, such as a customer or a price.
	origin *origin
}

func (o *apiObject) getBase() *apiObject { return o }

func (m *mock) newAPIObject(objectType, id string, metadata map[string]string, source *origin) apiObject {
	return apiObject{
		ID: id, Object: objectType, Created: m.Ledger.Now().Unix(), Metadata: metadata, ConstantFields: constantFieldsByType[objectType], origin: source,
	}
}

// moneyObject is an object with an amount.
type moneyObject struct {
	apiObject
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
}

// buildEntryObject returns the base of the object that has the id and the amount of the call's new ledger entry.
func (m *mock) buildEntryObject(objectType string, call *apiCall, currency string, source *origin) moneyObject {
	return moneyObject{m.newAPIObject(objectType, m.Ledger.FormatID(call.newEntry), call.params.mergeMetadata(nil), source), call.newEntry.Amount, currency}
}

// origin is what an object, and those that derive from it, keep of the call that created it.
type origin struct {
	// identifiers holds the reference and the tokens, which later calls do not repeat.
	identifiers ledger.ParsedCall
	// apiVersion is the version of the calling SDK. Events use it, since SDKs reject other versions.
	apiVersion       string
	connectedAccount string
	// outbox holds the events that have no ledger entry. The next payment attempt takes it over.
	outbox *webhook.Outbox
}

func newOrigin(call *apiCall) *origin {
	source := &origin{apiVersion: cmp.Or(call.Header.Get("Stripe-Version"), defaultAPIVersion), connectedAccount: getConnectedAccount(call.Header)}
	// The reference is first, because a call with many line items has more tokens than are kept.
	source.identifiers.Reference = call.Reference
	source.identifiers.AddTokens(call.Reference + " " + call.params.Get("client_reference_id") + " " + strings.Join(call.Tokens, " "))
	return source
}

// copyIdentifiers adds the object's tokens and reference to call, for correlation with the order.
func (o *apiObject) copyIdentifiers(call *ledger.ParsedCall) {
	if o.origin == nil {
		return
	}
	callTokens := call.Tokens
	call.Tokens = nil
	call.AddTokens(o.ID)
	for _, name := range slices.Sorted(maps.Keys(o.Metadata)) {
		call.AddTokens(o.Metadata[name])
	}
	call.AddTokens(strings.Join(slices.Concat(callTokens, o.origin.identifiers.Tokens), " "))
	call.Reference = cmp.Or(call.Reference, o.origin.identifiers.Reference)
}

// collection holds the objects of one type, oldest first.
type collection[T resource] []T

func addObject[T resource](m *mock, objects *collection[T], object T) {
	object.getBase().index = len(*objects)
	*objects, m.objectsByID[object.getBase().ID] = append(*objects, object), object
}

// insertObject adds object to a subset of its collection, unless it is there, and keeps the collection's order.
func insertObject[T resource](subset []T, object T) []T {
	index, isPresent := slices.BinarySearchFunc(subset, object, func(a, b T) int { return a.getBase().index - b.getBase().index })
	if isPresent {
		return subset
	}
	return slices.Insert(subset, index, object)
}

// findObject returns the object with id, or nil if there is none or it is not a T.
func findObject[T resource](m *mock, id string) T {
	object, _ := m.objectsByID[id].(T)
	return object
}

// findReadableObject returns the object with id, which may be a foreign one, or nil.
func (m *mock) findReadableObject(id string) resource {
	if object := m.objectsByID[id]; object != nil {
		return object
	}
	return m.foreignObjects[id]
}

func generateID(prefix string) string { return prefix + rand.Text()[:24] }

// nullString is encoded as null if it is empty.
type nullString string

func (s nullString) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if s == "" {
		return encoder.WriteToken(jsontext.Null)
	}
	return encoder.WriteToken(jsontext.String(string(s)))
}
