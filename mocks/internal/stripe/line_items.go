package stripe

import (
	"cmp"
	"slices"
)

// lineItem is a price with a quantity, as a session lists it.
type lineItem struct {
	apiObject
	AmountSubtotal int64  `json:"amount_subtotal"`
	AmountTotal    int64  `json:"amount_total"`
	Currency       string `json:"currency"`
	Description    string `json:"description"`
	Price          *price `json:"price"`
	Quantity       int64  `json:"quantity"`
}

// lineItems are the items of one session or subscription. They have one currency, and the recurring ones have one interval.
type lineItems []*lineItem

// parseLineItems parses the array arrayName, which must not be empty. It adds no object to the mock.
func (m *mock) parseLineItems(params formParams, arrayName string) (items lineItems, apiErr *apiError) {
	for _, itemParams := range params.listNested(arrayName) {
		item, apiErr := m.parseLineItem(itemParams)
		if apiErr != nil {
			return nil, apiErr
		}
		if items = append(items, item); item.Currency != items[0].Currency {
			return nil, newParamError(arrayName, "", "All prices must have one currency, not %s and %s.", items[0].Currency, item.Currency)
		}
		if period := item.Price.Recurring; period != nil && *period != *items.listRecurring()[0].Price.Recurring {
			return nil, newParamError(arrayName, "", "All recurring prices must have one interval.")
		}
	}
	if len(items) == 0 {
		return nil, newParamError(arrayName, "parameter_missing", "Missing required param: %s.", arrayName)
	}
	return items, nil
}

func (m *mock) parseLineItem(params formParams) (*lineItem, *apiError) {
	itemPrice, priceErr := m.parseItemPrice(params)
	quantity, quantityErr := params.parseAmount("quantity", 1)
	if apiErr := cmp.Or(params.rejectUnsupported("tax_rates", "discounts"), priceErr, quantityErr); apiErr != nil {
		return nil, apiErr
	}
	amount := itemPrice.UnitAmount * quantity
	item := &lineItem{
		apiObject: m.newAPIObject("item", generateID("li_"), params.mergeMetadata(nil), nil), AmountSubtotal: amount, AmountTotal: amount,
		Currency: itemPrice.Currency, Description: itemPrice.product.Name, Price: itemPrice, Quantity: quantity,
	}
	item.Created = 0
	return item, validateMaxAmount("amount", amount)
}

func (m *mock) parseItemPrice(params formParams) (*price, *apiError) {
	if params.hasNested("price_data") {
		return m.parsePrice(params.getNested("price_data"))
	}
	if itemPrice := findObject[*price](m, params.Get("price")); itemPrice != nil {
		return itemPrice, nil
	}
	apiErr := newMissingObjectError("price", params.Get("price"))
	apiErr.Message += ". The mock has no prices from the Dashboard: create one with POST /v1/prices, or pass price_data."
	return nil, cmp.Or(params.requireParams("price"), apiErr)
}

func (items lineItems) listRecurring() lineItems {
	return slices.DeleteFunc(slices.Clone(items), func(item *lineItem) bool { return item.Price.Recurring == nil })
}

func (items lineItems) sumAmounts() (sum int64) {
	for _, item := range items {
		sum += item.AmountTotal
	}
	return sum
}

func (m *mock) addItemPrices(items lineItems) {
	for _, item := range items {
		m.addPrice(item.Price)
	}
}

// listLineItems differs from other lists in that the first item is first.
func (m *mock) listLineItems(call *apiCall, stripeSession *session) (any, *apiError) {
	limit, apiErr := parsePageSize(call.params)
	items := stripeSession.items
	if cursor := call.params.Get("starting_after"); cursor != "" {
		index := slices.IndexFunc(items, func(item *lineItem) bool { return item.ID == cursor })
		if items = items[index+1:]; index < 0 {
			return nil, newMissingObjectError("starting_after", cursor)
		}
	}
	return newFirstPage(items, limit, call.URL.Path), apiErr
}
