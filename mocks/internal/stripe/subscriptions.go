package stripe

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
)

// The statuses of a subscription.
const (
	subscriptionIncomplete = "incomplete"
	subscriptionTrialing   = "trialing"
	subscriptionActive     = "active"
	subscriptionPastDue    = "past_due"
	subscriptionCanceled   = "canceled"
)

type subscription struct {
	mock *mock
	apiObject
	BillingCycleAnchor   int64                        `json:"billing_cycle_anchor"`
	CancelAt             *int64                       `json:"cancel_at"`
	CancelAtPeriodEnd    bool                         `json:"cancel_at_period_end"`
	CanceledAt           *int64                       `json:"canceled_at"`
	Currency             string                       `json:"currency"`
	Customer             nullString                   `json:"customer"`
	DefaultPaymentMethod nullString                   `json:"default_payment_method"`
	Description          nullString                   `json:"description"`
	EndedAt              *int64                       `json:"ended_at"`
	Items                *listPage[*subscriptionItem] `json:"items"`
	LatestInvoice        nullString                   `json:"latest_invoice"`
	StartDate            int64                        `json:"start_date"`
	Status               string                       `json:"status"`
	TrialEnd             *int64                       `json:"trial_end"`
	TrialStart           *int64                       `json:"trial_start"`
	// LegacyPeriod is set only before basilVersion, which moved the period to the items.
	LegacyPeriod *currentPeriod `json:",inline"`

	period *currentPeriod
	items  lineItems
	// invoice is the object of LatestInvoice.
	invoice  *invoice
	customer *customer
	// savesPaymentMethod makes the payment method of a paid invoice the default.
	savesPaymentMethod bool
}

type currentPeriod struct {
	End   int64 `json:"current_period_end"`
	Start int64 `json:"current_period_start"`
}

type subscriptionItem struct {
	apiObject
	Period       *currentPeriod `json:",inline"`
	Plan         plan           `json:"plan"`
	Price        *price         `json:"price"`
	Quantity     int64          `json:"quantity"`
	Subscription string         `json:"subscription"`
}

// plan is the older form of a recurring price.
type plan struct {
	moneyObject
	AmountDecimal string `json:"amount_decimal"`
	Interval      string `json:"interval"`
	IntervalCount int64  `json:"interval_count"`
	Product       string `json:"product"`
}

func (s *subscription) matchesFilters(params formParams) bool {
	status := params.Get("status")
	return params.matchesFilter("customer", s.Customer) && (status == "all" || status == s.Status || status == "" && s.Status != subscriptionCanceled)
}

func (s *subscription) addItem(item *lineItem) {
	itemPrice := item.Price
	s.items = append(s.items, item)
	s.Items.Data = append(s.Items.Data, &subscriptionItem{
		apiObject: s.mock.newAPIObject("subscription_item", generateID("si_"), item.Metadata, nil),
		Period:    s.period, Price: itemPrice, Quantity: item.Quantity, Subscription: s.ID,
		Plan: plan{
			moneyObject:   moneyObject{s.mock.newAPIObject("plan", itemPrice.ID, itemPrice.Metadata, nil), itemPrice.UnitAmount, itemPrice.Currency},
			AmountDecimal: itemPrice.UnitAmountDecimal, Interval: itemPrice.Recurring.Interval, IntervalCount: itemPrice.Recurring.IntervalCount,
			Product: itemPrice.Product,
		},
	})
}

// newSubscription returns a subscription and its first invoice, neither of which is in its collection. One of items must be recurring.
func (m *mock) newSubscription(source *origin, items lineItems, params formParams) (*subscription, *apiError) {
	now := m.Ledger.Now().Unix()
	if params.Get("trial_end") == "now" {
		params.Del("trial_end")
	}
	trialDayCount, daysErr := params.parseInteger("trial_period_days", 0, 0)
	trialEnd, endErr := params.parseInteger("trial_end", now, now+trialDayCount*int64((24*time.Hour).Seconds()))
	if apiErr := cmp.Or(daysErr, endErr, params.rejectUnsupported(unsupportedBillingParams...)); apiErr != nil {
		return nil, apiErr
	}
	id := generateID("sub_")
	s := &subscription{
		mock: m, apiObject: m.newAPIObject("subscription", id, params.mergeMetadata(nil), source), BillingCycleAnchor: trialEnd, Currency: items[0].Currency,
		Description: params.getString("description", ""), Items: newFirstPage([]*subscriptionItem{}, 0, "/v1/subscription_items?subscription="+id),
		StartDate: now, Status: subscriptionIncomplete, period: &currentPeriod{Start: now, End: trialEnd},
		savesPaymentMethod: params.Get("payment_settings[save_default_payment_method]") == "on_subscription",
	}
	if source.apiVersion < basilVersion {
		s.LegacyPeriod = s.period
	}
	for _, item := range items.listRecurring() {
		s.addItem(item)
	}
	if trialEnd > now {
		s.Status, s.TrialStart, s.TrialEnd = subscriptionTrialing, &now, &trialEnd
	} else {
		s.period.End = s.items[0].Price.Recurring.getPeriodEnd(now)
	}
	s.draftInvoice("subscription_create", items)
	return s, validateMaxAmount("amount", s.invoice.AmountDue)
}

var unsupportedBillingParams = []string{"add_invoice_items", "billing_cycle_anchor", "coupon", "days_until_due", "default_tax_rates", "discounts", "promotion_code"}

// startSubscription adds a new subscription to the mock, after any first attempt to pay its invoice.
func (m *mock) startSubscription(s *subscription, stripeCustomer *customer, cause *apiCall) {
	s.customer, s.Customer = stripeCustomer, nullString(stripeCustomer.ID)
	m.finalizeInvoice(s.invoice, cause)
	addObject(m, &m.subscriptions, s)
	stripeCustomer.subscriptions = append(stripeCustomer.subscriptions, s)
	m.emitEvent(s.invoice.intent.getLatestEntry(), "customer.subscription.created", s, cause)
}

// parseSubscription changes no object.
func (m *mock) parseSubscription(call *apiCall) (*subscription, *apiError) {
	items, apiErr := m.parseLineItems(call.params, "items")
	if apiErr != nil {
		return nil, apiErr
	}
	if len(items.listRecurring()) != len(items) {
		return nil, newParamError("items", "", "Each price of a subscription must be recurring.")
	}
	return m.newSubscription(newOrigin(call), items, call.params)
}

func (m *mock) describeSubscription(call *apiCall) {
	s, apiErr := m.parseSubscription(call)
	if apiErr == nil && s.invoice.intent != nil && call.params.Get("payment_behavior") != "default_incomplete" {
		call.Kind, call.Amount, call.Currency = history.Charge, s.invoice.AmountDue, strings.ToUpper(s.Currency)
	}
}

func (m *mock) createSubscription(call *apiCall) (any, *apiError) {
	s, subscriptionErr := m.parseSubscription(call)
	stripeCustomer, customerErr := m.requireCustomer(call.params.Get("customer"))
	behavior, behaviorErr := call.params.parseChoice("payment_behavior", "allow_incomplete", "allow_incomplete", "default_incomplete", "error_if_incomplete")
	if apiErr := cmp.Or(call.params.requireParams("customer"), customerErr, subscriptionErr, behaviorErr); apiErr != nil {
		return nil, apiErr
	}
	s.customer = stripeCustomer
	if apiErr := m.applySubscriptionParams(s, call.params); apiErr != nil {
		return nil, apiErr
	}
	if behavior == "error_if_incomplete" {
		call.params.Set("error_on_requires_action", "true")
	}
	if paymentIntent := s.invoice.intent; paymentIntent != nil && behavior == "default_incomplete" {
		paymentIntent.Customer, paymentIntent.SetupFutureUsage = nullString(stripeCustomer.ID), "off_session"
		m.addIntent(paymentIntent)
		m.openCheckout(paymentIntent)
	} else if paymentIntent != nil {
		method := m.findDefaultMethod(s)
		if method == nil {
			return nil, newNoDefaultMethodError()
		}
		if apiErr := m.chargeInvoice(call, s.invoice, method); apiErr != nil && behavior == "error_if_incomplete" {
			return nil, apiErr
		}
	}
	m.addItemPrices(s.items)
	m.startSubscription(s, stripeCustomer, call)
	return s, nil
}

func newNoDefaultMethodError() *apiError {
	return newAPIError(http.StatusBadRequest, "resource_missing", "Neither the subscription nor its customer has a default payment method.")
}

// findDefaultMethod returns the payment method of the subscription's invoices, or nil.
func (m *mock) findDefaultMethod(s *subscription) *paymentMethod {
	for _, id := range []nullString{s.DefaultPaymentMethod, s.customer.InvoiceSettings.DefaultPaymentMethod} {
		if method := findObject[*paymentMethod](m, string(id)); method != nil && !method.isConsumed {
			return method
		}
	}
	return nil
}

// applySubscriptionParams applies the parameters that create and update share. It changes nothing if it returns an error.
func (m *mock) applySubscriptionParams(s *subscription, params formParams) *apiError {
	if id := params.Get("default_payment_method"); id != "" {
		method, apiErr := m.requireAttachedMethod(s.customer, id)
		if apiErr != nil {
			return apiErr
		}
		params.Set("default_payment_method", method.ID)
	}
	s.DefaultPaymentMethod, s.Description = params.getString("default_payment_method", s.DefaultPaymentMethod), params.getString("description", s.Description)
	if s.Metadata = params.mergeMetadata(s.Metadata); params.Has("cancel_at_period_end") {
		if s.CancelAtPeriodEnd, s.CancelAt, s.CanceledAt = params.parseBool("cancel_at_period_end"), nil, nil; s.CancelAtPeriodEnd {
			s.CancelAt, s.CanceledAt = new(s.period.End), new(m.Ledger.Now().Unix())
		}
	}
	return nil
}

func (s *subscription) rejectCanceled() *apiError {
	if s.Status == subscriptionCanceled {
		return newAPIError(http.StatusBadRequest, "", "The subscription %s is canceled.", s.ID)
	}
	return nil
}

func (m *mock) updateSubscription(call *apiCall, s *subscription) (any, *apiError) {
	params := call.params
	if apiErr := cmp.Or(s.rejectCanceled(), params.rejectUnsupported("items", "trial_end", "pause_collection"), params.rejectUnsupported(unsupportedBillingParams...)); apiErr != nil {
		return nil, apiErr
	}
	if apiErr := m.applySubscriptionParams(s, params); apiErr != nil {
		return nil, apiErr
	}
	m.emitEvent(nil, "customer.subscription.updated", s, call)
	return s, nil
}

func (m *mock) cancelSubscription(call *apiCall, s *subscription) (any, *apiError) {
	if s.Status == subscriptionCanceled {
		return nil, newNotFoundError("subscription", s.ID)
	}
	m.endSubscription(s, call)
	return s, nil
}

func (m *mock) endSubscription(s *subscription, cause *apiCall) {
	now := m.Ledger.Now().Unix()
	if s.Status == subscriptionIncomplete && !s.invoice.intent.hasPendingAttempt() {
		s.invoice.Status = invoiceVoid
		m.markIntentCanceled(s.invoice.intent, "void_invoice", cause)
	}
	s.Status, s.CanceledAt, s.EndedAt = subscriptionCanceled, cmp.Or(s.CanceledAt, &now), &now
	m.emitEvent(nil, "customer.subscription.deleted", s, cause)
}

// renewSubscription starts the next period and charges for it, as Stripe does when a period ends.
func (m *mock) renewSubscription(call *apiCall, s *subscription) (any, *apiError) {
	if s.Status == subscriptionCanceled || s.Status == subscriptionIncomplete {
		return nil, newAPIError(http.StatusBadRequest, "", "The subscription %s doesn't renew, because its status is %s.", s.ID, s.Status)
	}
	if s.CancelAtPeriodEnd {
		m.endSubscription(s, nil)
		return s, nil
	}
	*s.period = currentPeriod{Start: s.period.End, End: s.items[0].Price.Recurring.getPeriodEnd(s.period.End)}
	if s.Status == subscriptionTrialing {
		s.Status = subscriptionActive
	}
	s.draftInvoice("subscription_cycle", s.items)
	if method := m.findDefaultMethod(s); s.invoice.intent != nil && method != nil {
		call.params.Set("off_session", "true")
		// A decline is reported by the invoice.
		_ = m.chargeInvoice(call, s.invoice, method)
	}
	m.finalizeInvoice(s.invoice, nil)
	return s, nil
}
