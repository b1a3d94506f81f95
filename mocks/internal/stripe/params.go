package stripe

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const maxAmount = 99_999_999

// formParams holds parameters in Stripe's encoding, in which a nested one is named a[b][0][c].
type formParams struct{ url.Values }

// getNested returns the parameters below name, so that a[b][c] becomes b[c].
func (p formParams) getNested(name string) formParams {
	nestedParams := formParams{url.Values{}}
	for param, values := range p.Values {
		if suffix, ok := strings.CutPrefix(param, name+"["); ok {
			nestedParams.Values[strings.Replace(suffix, "]", "", 1)] = values
		}
	}
	return nestedParams
}

func (p formParams) hasNested(name string) bool { return len(p.getNested(name).Values) > 0 }

// listNested returns the items of the array of objects name.
func (p formParams) listNested(name string) (items []formParams) {
	for array := p.getNested(name); array.hasNested(strconv.Itoa(len(items))); {
		items = append(items, array.getNested(strconv.Itoa(len(items))))
	}
	return items
}

// listStrings returns the items of the array name, which are sent as name[] or as name[0].
func (p formParams) listStrings(name string) []string {
	array := p.getNested(name)
	items := array.Values[""]
	for i := 0; array.Has(strconv.Itoa(i)); i++ {
		items = append(items, array.Get(strconv.Itoa(i)))
	}
	return items
}

// getString returns the parameter, or fallback if it is absent. An empty parameter unsets a field.
func (p formParams) getString(name string, fallback nullString) nullString {
	if !p.Has(name) {
		return fallback
	}
	return nullString(p.Get(name))
}

// parseBool ignores case, because the Python SDK sends "True".
func (p formParams) parseBool(name string) bool { return strings.EqualFold(p.Get(name), "true") }

// parseInteger returns fallback if the parameter is absent.
func (p formParams) parseInteger(name string, minValue, fallback int64) (int64, *apiError) {
	if !p.Has(name) {
		return fallback, nil
	}
	value, err := strconv.ParseInt(p.Get(name), 10, 64)
	if err != nil || value < minValue {
		return 0, newParamError(name, "parameter_invalid_integer", "%s must be an integer of at least %d, not %q.", name, minValue, p.Get(name))
	}
	return value, nil
}

// parseAmount parses a positive amount in minor units, and returns fallback if it is absent.
func (p formParams) parseAmount(name string, fallback int64) (int64, *apiError) {
	amount, apiErr := p.parseInteger(name, 1, fallback)
	return amount, cmp.Or(apiErr, validateMaxAmount(name, amount))
}

func validateMaxAmount(name string, amount int64) *apiError {
	if amount > maxAmount {
		return newParamError(name, "amount_too_large", "%s must be at most %d.", name, maxAmount)
	}
	return nil
}

// parseCurrency returns the parameter currency in lower case, or fallback if it is absent.
func (p formParams) parseCurrency(fallback string) (string, *apiError) {
	currency := strings.ToLower(cmp.Or(p.Get("currency"), fallback))
	if len(currency) != 3 {
		return "", newParamError("currency", "", "Invalid currency: %q.", currency)
	}
	return currency, nil
}

// parseChoice returns the parameter, which must be one of choices, or fallback if it is absent.
func (p formParams) parseChoice(name, fallback string, choices ...string) (string, *apiError) {
	if value := p.Get(name); value != "" && !slices.Contains(choices, value) {
		return "", newParamError(name, "", "Invalid %s: must be one of %s.", name, strings.Join(choices, ", "))
	}
	return cmp.Or(p.Get(name), fallback), nil
}

func (p formParams) requireParams(names ...string) *apiError {
	for _, name := range names {
		if p.Get(name) == "" && !p.hasNested(name) {
			return newParamError(name, "parameter_missing", "Missing required param: %s.", name)
		}
	}
	return nil
}

// rejectUnsupported refuses parameters that the mock lacks and that change an amount. Ignoring one would record a wrong amount.
func (p formParams) rejectUnsupported(names ...string) *apiError {
	for _, name := range names {
		if p.Get(name) != "" || p.hasNested(name) {
			return newParamError(name, "", "The mock doesn't support the parameter %s.", name)
		}
	}
	return nil
}

// matchesFilter reports whether the parameter of a list is absent or equals value.
func (p formParams) matchesFilter(name string, value nullString) bool {
	return p.getString(name, value) == value
}

func (p formParams) matchesBoolFilter(name string, value bool) bool {
	return !p.Has(name) || p.parseBool(name) == value
}

// mergeMetadata applies the metadata[name] parameters to a copy of existingMetadata. An empty value deletes the name.
func (p formParams) mergeMetadata(existingMetadata map[string]string) map[string]string {
	metadata := map[string]string{}
	if !p.Has("metadata") {
		maps.Copy(metadata, existingMetadata)
	}
	for name, values := range p.getNested("metadata").Values {
		if metadata[name] = values[0]; values[0] == "" {
			delete(metadata, name)
		}
	}
	return metadata
}

// selectReference returns the parameter that most likely identifies the order.
func (p formParams) selectReference() string {
	return selectReference(p.mergeMetadata(nil), cmp.Or(p.Get("client_reference_id"), p.Get("transfer_group"), p.Get("description")))
}

// selectReference returns the value that most likely identifies the order.
func selectReference(metadata map[string]string, description string) string {
	names := slices.Sorted(maps.Keys(metadata))
	for _, keyword := range []string{"reference", "order", "ref", "invoice", "payment"} {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.Contains(strings.ToLower(name), keyword) }); i >= 0 {
			return metadata[names[i]]
		}
	}
	if description == "" && len(names) > 0 {
		return metadata[names[0]]
	}
	return description
}
