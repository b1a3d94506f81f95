package stripe

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// buildFields returns a JSON object. Each word of fields is name=JSON, or a name alone for null.
func buildFields(fields string) jsontext.Value {
	values := map[string]jsontext.Value{}
	for field := range strings.FieldsSeq(fields) {
		name, value, hasValue := strings.Cut(field, "=")
		if !hasValue {
			value = "null"
		}
		values[name] = jsontext.Value(value)
	}
	return encodeJSON(values)
}

const (
	cardFields = `brand="visa" checks country="US" exp_month=12 exp_year=2040 funding="credit" regulated_status="unregulated" wallet`
	// paymentMethodFields lacks the field that is named after the method's type.
	paymentMethodFields = `livemode=false customer_account`
)

// constantFieldsByType holds the fields of features that the mock lacks. Stripe always sends them, and the SDKs for Python and Ruby
// raise an error when a service reads a field that is missing.
var constantFieldsByType = map[string]jsontext.Value{
	"balance_transaction": buildFields(`balance_type="payments" description exchange_rate fee=0 fee_details=[] status="available"`),
	"charge": buildFields(`livemode=false application application_fee calculated_statement_descriptor failure_balance_transaction fraud_details={}
		on_behalf_of receipt_number review shipping source source_transfer statement_descriptor statement_descriptor_suffix`),
	"checkout.session": buildFields(`livemode=false adaptive_pricing after_expiration allow_promotion_codes billing_address_collection
		automatic_tax={"enabled":false,"liability":null,"provider":null,"status":null} allowed_payment_method_types collected_information consent
		consent_collection currency_conversion custom_fields=[] customer_account discounts=[] integration_identifier invoice_creation locale
		custom_text={"after_submit":null,"shipping_address":null,"submit":null,"terms_of_service_acceptance":null} managed_payments origin_context
		payment_link payment_method_collection payment_method_configuration_details payment_method_options={} permissions recovered_from
		saved_payment_method_options shipping_address_collection shipping_cost shipping_options=[] submit_type wallet_options`),
	"customer": buildFields(`livemode=false address balance=0 currency default_source delinquent=false discount preferred_locales=[] shipping
		tax_exempt="none" test_clock`),
	"dispute": buildFields(`livemode=false enhanced_eligibility_types=[] evidence={} intended_submission_method is_charge_refundable=false
		reason="fraudulent"`),
	"event": buildFields(`livemode=false pending_webhooks=1`),
	"invoice": buildFields(`livemode=false account_country account_name account_tax_ids amount_overpaid=0 amount_shipping=0 application
		automatic_tax={"enabled":false} automatically_finalizes_at collection_method="charge_automatically" custom_fields customer_account
		customer_address customer_phone customer_shipping customer_tax_exempt="none" default_payment_method default_source default_tax_rates=[]
		description discounts=[] due_date effective_at ending_balance=0 footer from_invoice hosted_invoice_url invoice_pdf issuer={"type":"self"}
		last_finalization_error latest_revision next_payment_attempt on_behalf_of payment_settings={} post_payment_credit_notes_amount=0
		pre_payment_credit_notes_amount=0 receipt_number rendering shipping_cost shipping_details starting_balance=0 statement_descriptor
		subtotal_excluding_tax test_clock total_discount_amounts=[] total_excluding_tax total_pretax_credit_amounts=[] total_taxes=[]
		webhooks_delivered_at`),
	"invoice_payment": buildFields(`livemode=false is_default=true`),
	"item":            buildFields(`adjustable_quantity amount_discount=0 amount_tax=0`),
	"line_item": buildFields(`livemode=false discount_amounts=[] discountable=true discounts=[] pretax_credit_amounts=[] quantity_decimal
		taxes=[]`),
	"payment_intent": buildFields(`livemode=false allowed_payment_method_types application customer_account excluded_payment_method_types
		managed_payments on_behalf_of payment_method_configuration_details payment_method_options={} payment_record processing review shipping
		source statement_descriptor statement_descriptor_suffix`),
	"payment_method": buildFields(paymentMethodFields),
	"payout": buildFields(`livemode=false application_fee application_fee_amount automatic=false original_payout payout_method
		reconciliation_status="not_applicable" reversed_by source_type="card" statement_descriptor trace_id type="bank_account"`),
	"plan": buildFields(`livemode=false active=true billing_scheme="per_unit" meter nickname tiers_mode transform_usage trial_period_days
		usage_type="licensed"`),
	"price": buildFields(`livemode=false billing_scheme="per_unit" custom_unit_amount tax_behavior="unspecified" tiers_mode transform_quantity`),
	"product": buildFields(`livemode=false active=true images=[] marketing_features=[] package_dimensions shippable tax_details type="service"
		url`),
	"refund": buildFields(`application customer_account receipt_number source_transfer_reversal`),
	"setup_intent": buildFields(`livemode=false allowed_payment_method_types application excluded_payment_method_types latest_attempt mandate
		on_behalf_of payment_method_configuration_details payment_method_options={} single_use_mandate`),
	"subscription": buildFields(`livemode=false application application_fee_percent automatic_tax={"enabled":false} billing_cycle_anchor_config
		billing_mode={"type":"classic"} billing_schedules=[] billing_thresholds cancellation_details collection_method="charge_automatically"
		customer_account days_until_due default_source discounts=[] invoice_settings={"issuer":{"type":"self"}} managed_payments
		next_pending_invoice_item_invoice on_behalf_of pause_collection payment_settings pending_invoice_item_interval pending_setup_intent
		pending_update schedule test_clock transfer_data trial_settings`),
	"subscription_item": buildFields(`billing_thresholds current_trial discounts=[] tax_rates=[]`),
	"transfer":          buildFields(`livemode=false source_type="card"`),
	"transfer_reversal": buildFields(`destination_payment_refund`),
}
