package paypal

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// unitPathPattern matches a path into a purchase unit, which PayPal selects by its reference id.
var unitPathPattern = regexp.MustCompile(`^/purchase_units/@reference_id=='([^']*)'(.*)$`)

// patchOperation is an operation of JSON Patch.
type patchOperation struct {
	Name  string         `json:"op"`
	Path  string         `json:"path"`
	Value jsontext.Value `json:"value"`
}

// patchDocument holds the parts of an order that a patch can change.
type patchDocument struct {
	Intent string       `json:"intent"`
	Unit   purchaseUnit `json:"unit"`
}

// patchOrder applies all operations or none.
func (m *mock) patchOrder(call *apiCall) (resource, *apiError) {
	o := call.order
	var operations []patchOperation
	if apiErr := decodeJSON(call.RawBody, &operations); apiErr != nil {
		return nil, apiErr
	}
	if o.status == orderCompleted {
		return nil, newBusinessError("ORDER_ALREADY_COMPLETED", "A completed order cannot be patched.")
	}
	document := encodeJSON(patchDocument{o.intent, o.unit})
	for _, operation := range operations {
		path := operation.Path
		switch match := unitPathPattern.FindStringSubmatch(path); {
		case match != nil && match[1] != string(o.unit.ReferenceID):
			return nil, newBusinessError("REFERENCE_ID_NOT_FOUND", "The order has no purchase unit with the reference_id %q.", match[1])
		case match != nil:
			path = "/unit" + match[2]
		case strings.HasPrefix(path, "/payer"), strings.HasPrefix(path, "/application_context/"):
			continue // The mock keeps neither.
		case path != "/intent":
			return nil, newBusinessError("NOT_PATCHABLE", "The path %.100q cannot be patched.", path)
		}
		var isApplied bool
		if document, isApplied = operation.applyToObject(document, strings.Split(path[1:], "/")); !isApplied {
			return nil, newAPIError(http.StatusBadRequest, "INVALID_PATCH_OPERATION",
				"Cannot %.10q the path %.100q: add needs a value and an absent field, replace a value and a present field, and remove a present field.", operation.Name, operation.Path)
		}
	}
	var patchedDocument patchDocument
	if apiErr := decodeJSON(document, &patchedDocument); apiErr != nil {
		return nil, apiErr
	}
	apiErr := o.setUnit(patchedDocument.Intent, patchedDocument.Unit)
	if apiErr == nil {
		o.updatedAt = m.Ledger.Now()
	}
	return nil, apiErr
}

// applyToObject changes the field of object at the path fieldNames. A nil object is empty.
func (p patchOperation) applyToObject(object jsontext.Value, fieldNames []string) (result jsontext.Value, isApplied bool) {
	var fields map[string]jsontext.Value
	if object != nil && json.Unmarshal(object, &fields) != nil {
		return nil, false
	}
	if fields == nil {
		fields = map[string]jsontext.Value{}
	}
	name := fieldNames[0]
	_, isPresent := fields[name]
	switch {
	case len(fieldNames) > 1:
		fields[name], isApplied = p.applyToObject(fields[name], fieldNames[1:])
	case p.Name == "remove":
		delete(fields, name)
		isApplied = isPresent
	default:
		fields[name], isApplied = p.Value, p.Value != nil && (p.Name == "add" && !isPresent || p.Name == "replace" && isPresent)
	}
	return encodeJSON(fields), isApplied
}
