package stripe

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

type product struct {
	apiObject
	DefaultPrice nullString `json:"default_price"`
	Description  nullString `json:"description"`
	Name         string     `json:"name"`
	Updated      int64      `json:"updated"`

	// isInline marks a product that a price's product_data created, which isn't listed.
	isInline bool
}

type price struct {
	apiObject
	// Active is false for a price that price_data created, which can't be reused.
	Active            bool        `json:"active"`
	Currency          string      `json:"currency"`
	LookupKey         nullString  `json:"lookup_key"`
	Nickname          nullString  `json:"nickname"`
	Product           string      `json:"product"`
	Recurring         *recurrence `json:"recurring"`
	Type              string      `json:"type"`
	UnitAmount        int64       `json:"unit_amount"`
	UnitAmountDecimal string      `json:"unit_amount_decimal"`

	product *product
}

type recurrence struct {
	Interval        string     `json:"interval"`
	IntervalCount   int64      `json:"interval_count"`
	Meter           nullString `json:"meter"`
	TrialPeriodDays *int64     `json:"trial_period_days"`
	UsageType       string     `json:"usage_type"`
}

// getPeriodEnd returns the end of the period that starts at the Unix time periodStart.
func (r *recurrence) getPeriodEnd(periodStart int64) int64 {
	start, count := time.Unix(periodStart, 0).UTC(), int(r.IntervalCount)
	if dayCount := map[string]int{"day": 1, "week": 7}[r.Interval]; dayCount != 0 {
		return start.AddDate(0, 0, count*dayCount).Unix()
	}
	end := start.AddDate(0, count*map[string]int{"month": 1, "year": 12}[r.Interval], 0)
	if end.Day() != start.Day() {
		// The month is too short, so the period ends on its last day.
		end = end.AddDate(0, 0, -end.Day())
	}
	return end.Unix()
}

func (p *product) matchesFilters(params formParams) bool {
	ids := params.listStrings("ids")
	return !p.isInline && params.matchesBoolFilter("active", true) && (len(ids) == 0 || slices.Contains(ids, p.ID))
}

func (p *price) matchesFilters(params formParams) bool {
	lookupKeys := params.listStrings("lookup_keys")
	return p.Active && params.matchesBoolFilter("active", true) && params.matchesFilter("product", nullString(p.Product)) &&
		params.matchesFilter("type", nullString(p.Type)) && params.matchesFilter("currency", nullString(p.Currency)) &&
		(len(lookupKeys) == 0 || slices.Contains(lookupKeys, string(p.LookupKey)))
}

func (m *mock) newProduct(id string, params formParams) *product {
	stripeProduct := &product{
		apiObject: m.newAPIObject("product", id, params.mergeMetadata(nil), nil), Description: params.getString("description", ""), Name: params.Get("name"),
	}
	stripeProduct.Updated = stripeProduct.Created
	return stripeProduct
}

func (m *mock) createProduct(call *apiCall) (any, *apiError) {
	if apiErr := call.params.requireParams("name"); apiErr != nil {
		return nil, apiErr
	}
	stripeProduct := m.newProduct(cmp.Or(call.params.Get("id"), generateID("prod_")), call.params)
	if m.objectsByID[stripeProduct.ID] != nil {
		return nil, newParamError("id", "resource_already_exists", "The product %s already exists.", stripeProduct.ID)
	}
	if !call.params.hasNested("default_price_data") {
		addObject(m, &m.products, stripeProduct)
		return stripeProduct, nil
	}
	defaultPrice, apiErr := m.newPrice(call.params.getNested("default_price_data"), stripeProduct)
	if apiErr != nil {
		return nil, apiErr
	}
	defaultPrice.Active, stripeProduct.DefaultPrice = true, nullString(defaultPrice.ID)
	m.addPrice(defaultPrice)
	return stripeProduct, nil
}

func (m *mock) createPrice(call *apiCall) (any, *apiError) {
	stripePrice, apiErr := m.parsePrice(call.params)
	if apiErr != nil {
		return nil, apiErr
	}
	stripePrice.Active, stripePrice.product.isInline = true, false
	m.addPrice(stripePrice)
	return stripePrice, nil
}

// addPrice adds the price and its product to their collections, unless they are there.
func (m *mock) addPrice(stripePrice *price) {
	if m.objectsByID[stripePrice.Product] == nil {
		addObject(m, &m.products, stripePrice.product)
	}
	if m.objectsByID[stripePrice.ID] == nil {
		addObject(m, &m.prices, stripePrice)
	}
}

// parsePrice returns an inactive price that is in no collection. A product that the mock doesn't have is assumed to exist.
func (m *mock) parsePrice(params formParams) (*price, *apiError) {
	id, productParams := params.Get("product"), params.getNested("product_data")
	stripeProduct := findObject[*product](m, id)
	if stripeProduct == nil {
		if id == "" && productParams.Get("name") == "" {
			return nil, newParamError("product", "parameter_missing", "One of product and product_data[name] is required.")
		}
		stripeProduct = m.newProduct(cmp.Or(id, generateID("prod_")), productParams)
		stripeProduct.Name, stripeProduct.isInline = cmp.Or(stripeProduct.Name, id), id == ""
	}
	return m.newPrice(params, stripeProduct)
}

func (m *mock) newPrice(params formParams, stripeProduct *product) (*price, *apiError) {
	amountParam := "unit_amount"
	if params.Has("unit_amount_decimal") {
		amountParam = "unit_amount_decimal"
	}
	amount, amountErr := params.parseInteger(amountParam, 0, 0)
	currency, currencyErr := params.parseCurrency("")
	interval, intervalErr := params.parseChoice("recurring[interval]", "", "day", "week", "month", "year")
	intervalCount, countErr := params.parseInteger("recurring[interval_count]", 1, 1)
	if apiErr := cmp.Or(params.rejectUnsupported("tiers", "custom_unit_amount", "transform_quantity", "recurring[meter]"),
		params.requireParams("currency", amountParam), amountErr, validateMaxAmount(amountParam, amount), currencyErr, intervalErr, countErr); apiErr != nil {
		return nil, apiErr
	}
	stripePrice := &price{
		apiObject: m.newAPIObject("price", generateID("price_"), params.mergeMetadata(nil), nil), Currency: currency,
		LookupKey: params.getString("lookup_key", ""), Nickname: params.getString("nickname", ""), Product: stripeProduct.ID, Type: "one_time",
		UnitAmount: amount, UnitAmountDecimal: strconv.FormatInt(amount, 10), product: stripeProduct,
	}
	if interval != "" {
		stripePrice.Type, stripePrice.Recurring = "recurring", &recurrence{Interval: interval, IntervalCount: intervalCount, UsageType: "licensed"}
	}
	return stripePrice, nil
}
