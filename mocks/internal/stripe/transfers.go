package stripe

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

type transfer struct {
	moneyObject
	AmountReversed     int64                `json:"amount_reversed"`
	BalanceTransaction nullString           `json:"balance_transaction"`
	Description        nullString           `json:"description"`
	Destination        string               `json:"destination"`
	DestinationPayment string               `json:"destination_payment"`
	Reversals          *listPage[*reversal] `json:"reversals"`
	Reversed           bool                 `json:"reversed"`
	SourceTransaction  nullString           `json:"source_transaction"`
	TransferGroup      nullString           `json:"transfer_group"`

	// entry is nil for the automatic transfer of a destination charge.
	entry *ledger.Entry
	// source is the charge of SourceTransaction, or nil.
	source    *charge
	reversals []*reversal
}

type reversal struct {
	moneyObject
	BalanceTransaction nullString `json:"balance_transaction"`
	SourceRefund       nullString `json:"source_refund"`
	Transfer           string     `json:"transfer"`
}

func (t *transfer) matchesFilters(params formParams) bool {
	return params.matchesFilter("destination", nullString(t.Destination)) && params.matchesFilter("transfer_group", t.TransferGroup)
}

// canLackFunds reports whether the call may be refused for an insufficient balance. A source_transaction funds its transfer.
func (c *apiCall) canLackFunds() bool {
	return c.Kind == history.Payout || c.Kind == history.TransferReversal || c.Kind == history.Transfer && c.params.Get("source_transaction") == ""
}

// selectFundsOutcome returns ledger.Declined if OutcomeHeader forces an insufficient balance, and else fundedOutcome.
func (c *apiCall) selectFundsOutcome(fundedOutcome ledger.Outcome) ledger.Outcome {
	if c.canLackFunds() && c.GetForcedOutcome() == ledger.Declined {
		return ledger.Declined
	}
	return fundedOutcome
}

func newInsufficientBalanceError() *apiError {
	return newAPIError(http.StatusBadRequest, "balance_insufficient", "The account has insufficient available funds.")
}

func describeTransfer(call *apiCall) {
	call.Kind, call.Recipient, call.Parent = history.Transfer, call.params.Get("destination"), ""
}

func newTransfer(fields moneyObject, destination string) *transfer {
	return &transfer{
		moneyObject: fields, Destination: destination, DestinationPayment: generateID("py_"),
		Reversals: newNewestFirstList([]*reversal{}, "/v1/transfers/"+fields.ID+"/reversals"),
	}
}

func (m *mock) createTransfer(call *apiCall) (any, *apiError) {
	amount, amountErr := call.params.parseAmount("amount", 0)
	currency, currencyErr := call.params.parseCurrency("")
	source, sourceErr := m.parseTransferSource(call.params, amount, currency)
	if apiErr := cmp.Or(call.params.requireParams("amount", "currency", "destination"), amountErr, currencyErr,
		validateAccountID("destination", call.Recipient), sourceErr); apiErr != nil {
		return nil, apiErr
	}
	entry := m.recordCall(call, nil, call.selectFundsOutcome(ledger.Succeeded))
	stripeTransfer := newTransfer(m.buildEntryObject("transfer", call, currency, newOrigin(call)), call.Recipient)
	stripeTransfer.Description, stripeTransfer.TransferGroup = call.params.getString("description", ""), call.params.getString("transfer_group", "")
	stripeTransfer.entry, stripeTransfer.source, m.objectsByEntry[entry] = entry, source, stripeTransfer
	if !entry.IsDone() {
		return nil, newInsufficientBalanceError()
	}
	m.addTransfer(stripeTransfer)
	m.emitEvent(entry, "transfer.created", stripeTransfer, call)
	return stripeTransfer, nil
}

// parseTransferSource returns the charge of the parameter source_transaction, or nil.
func (m *mock) parseTransferSource(params formParams, amount int64, currency string) (*charge, *apiError) {
	const param = "source_transaction"
	switch source := findObject[*charge](m, params.Get(param)); {
	case params.Get(param) == "":
		return nil, nil
	case source == nil:
		return nil, newMissingObjectError(param, params.Get(param))
	case !source.Captured && !source.entry.IsPending():
		return nil, newAPIError(http.StatusBadRequest, "", "The charge %s has not been captured.", source.ID)
	case source.Currency != currency:
		return nil, newParamError("currency", "", "The currency must be %s, as in the source_transaction.", source.Currency)
	case source.transferredAmount+amount > cmp.Or(source.AmountCaptured, source.Amount):
		return nil, newAPIError(http.StatusBadRequest, "", "The transfers from the charge %s would exceed its amount.", source.ID)
	default:
		return source, nil
	}
}

func (m *mock) addTransfer(stripeTransfer *transfer) {
	if source := stripeTransfer.source; source != nil {
		source.transferredAmount += stripeTransfer.Amount
		source.TransferGroup = cmp.Or(source.TransferGroup, stripeTransfer.TransferGroup, nullString("group_"+source.PaymentIntent))
		stripeTransfer.SourceTransaction, stripeTransfer.TransferGroup = nullString(source.ID), source.TransferGroup
	}
	stripeTransfer.BalanceTransaction = m.addBalanceTransaction("transfer", &stripeTransfer.moneyObject, -stripeTransfer.Amount)
	addObject(m, &m.transfers, stripeTransfer)
}

func describeReversal(call *apiCall) {
	call.Kind = history.TransferReversal
	if stripeTransfer, ok := call.subject.(*transfer); ok {
		call.Parent, call.Recipient, call.Currency = stripeTransfer.ID, stripeTransfer.Destination, strings.ToUpper(stripeTransfer.Currency)
	}
}

func (m *mock) createReversal(call *apiCall, stripeTransfer *transfer) (any, *apiError) {
	remainingAmount := stripeTransfer.Amount - stripeTransfer.AmountReversed
	amount, apiErr := call.params.parseAmount("amount", remainingAmount)
	if apiErr != nil {
		return nil, apiErr
	}
	if remainingAmount == 0 || amount > remainingAmount {
		return nil, newAPIError(http.StatusBadRequest, "", "Only %d of the transfer %s can still be reversed.", remainingAmount, stripeTransfer.ID)
	}
	call.Amount = amount
	entry := m.recordCall(call, stripeTransfer.entry, call.selectFundsOutcome(ledger.Succeeded))
	if !entry.IsDone() {
		return nil, newInsufficientBalanceError()
	}
	stripeReversal := m.reverseTransfer(stripeTransfer, m.buildEntryObject("transfer_reversal", call, stripeTransfer.Currency, stripeTransfer.origin))
	m.emitEvent(entry, "transfer.reversed", stripeTransfer, call)
	return stripeReversal, nil
}

// reverseTransfer adds a reversal with the given id and amount.
func (m *mock) reverseTransfer(stripeTransfer *transfer, fields moneyObject) *reversal {
	stripeReversal := &reversal{moneyObject: fields, Transfer: stripeTransfer.ID}
	stripeReversal.BalanceTransaction = m.addBalanceTransaction("transfer_refund", &fields, fields.Amount)
	addObject(m, &m.reversals, stripeReversal)
	stripeTransfer.reversals = append(stripeTransfer.reversals, stripeReversal)
	stripeTransfer.Reversals = newNewestFirstList(stripeTransfer.reversals, stripeTransfer.Reversals.URL)
	stripeTransfer.AmountReversed += fields.Amount
	if stripeTransfer.Reversed = stripeTransfer.AmountReversed == stripeTransfer.Amount; stripeTransfer.source != nil {
		stripeTransfer.source.transferredAmount -= fields.Amount
	}
	return stripeReversal
}

func (m *mock) listReversals(call *apiCall, stripeTransfer *transfer) (any, *apiError) {
	return buildPage(m, call, stripeTransfer.reversals, func(*reversal) bool { return true })
}

func retrieveReversal(call *apiCall, stripeTransfer *transfer) (any, *apiError) {
	id := call.GetRouteVar("reversal")
	if index := slices.IndexFunc(stripeTransfer.reversals, func(r *reversal) bool { return r.ID == id }); index >= 0 {
		return stripeTransfer.reversals[index], nil
	}
	return nil, newNotFoundError("reversal", id)
}
