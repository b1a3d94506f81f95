package paypal

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	unitPointer        = "/purchase_units/0"
	maxCustomIDLength  = 255
	maxInvoiceIDLength = 127
)

// breakdownSigns holds the sign with which each part of a breakdown counts toward the total.
var breakdownSigns = map[string]int64{"item_total": 1, "tax_total": 1, "shipping": 1, "handling": 1, "insurance": 1, "shipping_discount": -1, "discount": -1}

// labels are the merchant's own identifiers of an order or a payment.
type labels struct {
	CustomID  coercedString `json:"custom_id,omitzero"`
	InvoiceID coercedString `json:"invoice_id,omitzero"`
}

type purchaseUnit struct {
	ReferenceID coercedString `json:"reference_id"`
	labels
	Amount      *unitAmount    `json:"amount,omitzero"`
	Description string         `json:"description,omitzero"`
	Items       []item         `json:"items,omitzero"`
	Payee       jsontext.Value `json:"payee,omitzero"`
	Shipping    jsontext.Value `json:"shipping,omitzero"`
	// Payments is set only in a response.
	Payments    *paymentCollection `json:"payments,omitzero"`
	OtherFields jsontext.Value     `json:",inline"`
}

type unitAmount struct {
	amount
	Breakdown map[string]*amount `json:"breakdown,omitzero"`
}

type item struct {
	UnitAmount  *amount        `json:"unit_amount"`
	Tax         *amount        `json:"tax,omitzero"`
	Quantity    coercedString  `json:"quantity"`
	OtherFields jsontext.Value `json:",inline"`
}

// selectReference returns the value that most likely identifies the service's order.
func (u *purchaseUnit) selectReference() string {
	referenceID := u.ReferenceID
	if referenceID == defaultReferenceID {
		referenceID = ""
	}
	return cmp.Or(string(cmp.Or(u.CustomID, u.InvoiceID, referenceID)), u.Description)
}

func (l labels) validateLengths(pointer string) *apiError {
	newLengthError := func(name string, maxLength int) *apiError {
		return newFieldError(http.StatusBadRequest, "INVALID_STRING_LENGTH", pointer+"/"+name, "The field is longer than %d characters.", maxLength)
	}
	switch {
	case utf8.RuneCountInString(string(l.CustomID)) > maxCustomIDLength:
		return newLengthError("custom_id", maxCustomIDLength)
	case utf8.RuneCountInString(string(l.InvoiceID)) > maxInvoiceIDLength:
		return newLengthError("invoice_id", maxInvoiceIDLength)
	}
	return nil
}

// parseTotal validates the unit, and returns its amount in minor units.
func (u *purchaseUnit) parseTotal() (int64, *apiError) {
	if u.Amount == nil {
		return 0, newMissingFieldError(unitPointer + "/amount")
	}
	total, apiErr := u.Amount.parsePositiveMinorUnits(unitPointer + "/amount")
	if apiErr = cmp.Or(apiErr, u.validateLengths(unitPointer)); apiErr != nil {
		return 0, apiErr
	}
	parts, partSum := map[string]int64{}, int64(0)
	for _, name := range slices.Sorted(maps.Keys(breakdownSigns)) {
		if part := u.Amount.Breakdown[name]; part != nil {
			if parts[name], apiErr = u.parsePart(part, "/amount/breakdown/"+name); apiErr != nil {
				return 0, apiErr
			}
			partSum += breakdownSigns[name] * parts[name]
		}
	}
	if len(parts) > 0 && partSum != total {
		return 0, newBusinessError("AMOUNT_MISMATCH", "The breakdown adds up to %s, and the amount is %s.", formatAmount(partSum, u.Amount.getCurrency()).Value, u.Amount.Value)
	}
	return total, u.validateItems(parts)
}

func (u *purchaseUnit) parsePart(part *amount, pointer string) (int64, *apiError) {
	minorUnits, apiErr := part.parseMinorUnits(unitPointer + pointer)
	if apiErr == nil && part.getCurrency() != u.Amount.getCurrency() {
		apiErr = newFieldError(http.StatusUnprocessableEntity, "MULTI_CURRENCY_ORDER", unitPointer+pointer, "All amounts of an order must have one currency.")
	}
	return minorUnits, apiErr
}

// validateItems compares the items with the parts of the breakdown.
func (u *purchaseUnit) validateItems(parts map[string]int64) *apiError {
	var itemTotal, taxTotal int64
	for i, lineItem := range u.Items {
		pointer := fmt.Sprint("/items/", i)
		quantity, err := strconv.ParseInt(string(lineItem.Quantity), 10, 32)
		if err != nil || quantity < 1 {
			return newFieldError(http.StatusBadRequest, "INVALID_PARAMETER_SYNTAX", unitPointer+pointer+"/quantity", "Expected a positive integer, got %.40q.", lineItem.Quantity)
		}
		price, priceErr := u.parsePart(lineItem.UnitAmount, pointer+"/unit_amount")
		tax, taxErr := u.parsePart(cmp.Or(lineItem.Tax, &amount{u.Amount.Currency, "0"}), pointer+"/tax")
		if apiErr := cmp.Or(priceErr, taxErr); apiErr != nil {
			return apiErr
		}
		itemTotal, taxTotal = itemTotal+price*quantity, taxTotal+tax*quantity
	}
	_, hasItemTotal := parts["item_total"]
	switch {
	case len(u.Items) > 0 && !hasItemTotal:
		return newBusinessError("ITEM_TOTAL_REQUIRED", "An order with items requires amount.breakdown.item_total.")
	case len(u.Items) > 0 && itemTotal != parts["item_total"]:
		return newBusinessError("ITEM_TOTAL_MISMATCH", "The sum of unit_amount times quantity differs from amount.breakdown.item_total.")
	case taxTotal > 0 && taxTotal != parts["tax_total"]:
		return newBusinessError("TAX_TOTAL_MISMATCH", "The sum of tax times quantity differs from amount.breakdown.tax_total.")
	}
	return nil
}
