package adyen

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/paytwice/paytwice/internal/money"
)

// The limits of the API description.
const (
	maxReferenceLength     = 80
	maxMetadataCount       = 20
	maxMetadataKeyLength   = 20
	maxMetadataValueLength = 80
	maxCaptureDelayHours   = 672
)

// maxAmount is the mock's own limit, below which no sum of amounts overflows.
const maxAmount = 1_000_000_000_000

// amount is in Adyen's minor units.
type amount struct {
	Currency string `json:"currency"`
	Value    int64  `json:"value"`
}

// coercedString is a string field, for which Adyen also accepts a number or a boolean.
type coercedString string

func (s *coercedString) UnmarshalJSON(data []byte) error {
	if strings.ContainsAny(string(data[:1]), `"{[n`) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = coercedString(data)
	return nil
}

// requestBody holds the fields that the mock reads, of all routes.
type requestBody struct {
	AdditionalData struct {
		AllowPartialAuth, ManualCapture, RequestedTestAcquirerResponseCode coercedString
	}
	Amount *struct {
		Currency string
		Value    json.Number
	}
	AuthenticationData struct{ AttemptAuthentication string }
	CaptureDelayHours  json.Number
	Details            struct{ RedirectResult string }
	ExpiresAt          time.Time
	MerchantAccount    string
	Metadata           map[string]coercedString
	Mode               string
	PaymentMethod      *struct {
		Type, Brand, HolderName, StoredPaymentMethodID, RecurringDetailReference string
	}
	PaymentReference   coercedString
	Reference          coercedString
	ReturnURL          string
	ShopperReference   coercedString
	StorePaymentMethod coercedString
}

// parseInteger also accepts 2000.0, as which some languages encode a whole number.
func parseInteger(number json.Number) (value int64, isInteger bool) {
	floatValue, err := number.Float64()
	if err != nil || floatValue != math.Trunc(floatValue) || math.Abs(floatValue) > 1<<53 {
		return 0, false
	}
	return int64(floatValue), true
}

// getAmount returns the zero value for each part that is missing or invalid.
func (b *requestBody) getAmount() amount {
	if b.Amount == nil {
		return amount{}
	}
	value, _ := parseInteger(b.Amount.Value)
	return amount{b.Amount.Currency, value}
}

// getCaptureDelay returns the value of captureDelayHours, and reports whether the request has one.
func (b *requestBody) getCaptureDelay() (delay time.Duration, isSet bool) {
	hours, isSet := parseInteger(b.CaptureDelayHours)
	return time.Duration(min(max(hours, 0), maxCaptureDelayHours+1)) * time.Hour, isSet
}

func (b *requestBody) validateAmount(minValue int64) *serviceError {
	if b.Amount == nil || b.Amount.Value == "" {
		return newValidationError("100", "Required object 'amount' is not provided.")
	}
	value, isInteger := parseInteger(b.Amount.Value)
	switch currency := b.Amount.Currency; {
	case !isInteger:
		return newFormatError(fmt.Sprintf("amount.value: expected an integer in minor units, got %s", b.Amount.Value))
	case value < minValue || value > maxAmount:
		return newValidationError("137", "Invalid amount specified")
	case !money.IsCurrencyCode(currency) || currency != strings.ToUpper(currency):
		return newValidationError("138", "Unsupported currency specified")
	}
	return nil
}

// validateCommonFields checks the fields that a payment, a session and a modification have.
func (b *requestBody) validateCommonFields() *serviceError {
	switch {
	case b.MerchantAccount == "":
		return &serviceError{http.StatusForbidden, "901", "Invalid Merchant Account", "security"}
	case utf8.RuneCountInString(string(b.Reference)) > maxReferenceLength:
		return newFormatError(fmt.Sprintf("reference: expected at most %d characters", maxReferenceLength))
	}
	return nil
}

// validatePaymentFields checks the fields that a payment and a session have.
func (b *requestBody) validatePaymentFields(needsReturnURL bool) *serviceError {
	if apiErr := b.validateCommonFields(); apiErr != nil {
		return apiErr
	}
	exceedsMetadataLimit := len(b.Metadata) > maxMetadataCount
	for key, value := range b.Metadata {
		exceedsMetadataLimit = exceedsMetadataLimit ||
			utf8.RuneCountInString(key) > maxMetadataKeyLength || utf8.RuneCountInString(string(value)) > maxMetadataValueLength
	}
	switch delay, _ := b.getCaptureDelay(); {
	case b.Reference == "":
		return newValidationError("130", "Required field 'reference' is not provided.")
	case needsReturnURL && b.ReturnURL == "":
		return newValidationError("14_030", "Return URL is missing.")
	case exceedsMetadataLimit:
		return newValidationError("177", "Metadata size exceeds limit")
	case delay > maxCaptureDelayHours*time.Hour:
		return newFormatError(fmt.Sprintf("captureDelayHours: expected at most %d, got %s", maxCaptureDelayHours, b.CaptureDelayHours))
	}
	return b.validateAmount(0)
}
