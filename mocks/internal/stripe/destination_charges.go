package stripe

import "cmp"

// connectFields holds the fields with which an intent or a charge passes money on to a connected account.
type connectFields struct {
	ApplicationFeeAmount *int64        `json:"application_fee_amount"`
	TransferData         *transferData `json:"transfer_data"`
	TransferGroup        nullString    `json:"transfer_group"`
}

type transferData struct {
	Amount      int64  `json:"amount,omitzero"`
	Destination string `json:"destination"`
}

// mergeConnectParams returns the fields with params applied, for a payment of paymentAmount.
func (f connectFields) mergeConnectParams(params formParams, paymentAmount int64) (_ connectFields, apiErr *apiError) {
	f.TransferGroup = params.getString("transfer_group", f.TransferGroup)
	if params.Get("application_fee_amount") != "" {
		f.ApplicationFeeAmount = new(int64)
		if *f.ApplicationFeeAmount, apiErr = params.parseInteger("application_fee_amount", 0, 0); apiErr != nil {
			return f, apiErr
		}
	}
	if !params.hasNested("transfer_data") {
		return f, nil
	}
	data := *cmp.Or(f.TransferData, &transferData{})
	f.TransferData, data.Destination = &data, cmp.Or(params.Get("transfer_data[destination]"), data.Destination)
	if data.Amount, apiErr = params.parseAmount("transfer_data[amount]", data.Amount); data.Amount > paymentAmount {
		apiErr = newParamError("transfer_data[amount]", "", "transfer_data[amount] must be at most the payment's amount, %d.", paymentAmount)
	}
	return f, cmp.Or(apiErr, validateAccountID("transfer_data[destination]", data.Destination))
}

// transferToDestination makes the automatic transfer of a captured destination charge. That is Stripe's own work, so it has no ledger entry.
func (m *mock) transferToDestination(stripeCharge *charge) {
	data := stripeCharge.TransferData
	if data == nil {
		return
	}
	amount := min(cmp.Or(data.Amount, stripeCharge.AmountCaptured), stripeCharge.AmountCaptured)
	base := m.newAPIObject("transfer", generateID("tr_"), map[string]string{}, stripeCharge.origin)
	stripeTransfer := newTransfer(moneyObject{base, amount, stripeCharge.Currency}, data.Destination)
	stripeTransfer.source, stripeCharge.Transfer = stripeCharge, base.ID
	m.addTransfer(stripeTransfer)
}

// reverseDestinationTransfer reverses the share of the automatic transfer that corresponds to a refund. It has no ledger entry either.
func (m *mock) reverseDestinationTransfer(stripeRefund *refund) {
	stripeCharge := stripeRefund.charge
	stripeTransfer := findObject[*transfer](m, stripeCharge.Transfer)
	amount := stripeTransfer.Amount - stripeTransfer.AmountReversed
	if !stripeCharge.Refunded {
		amount = min(amount, stripeTransfer.Amount*stripeRefund.Amount/stripeCharge.AmountCaptured)
	}
	if amount > 0 {
		base := m.newAPIObject("transfer_reversal", generateID("trr_"), map[string]string{}, stripeCharge.origin)
		stripeReversal := m.reverseTransfer(stripeTransfer, moneyObject{base, amount, stripeCharge.Currency})
		stripeReversal.SourceRefund, stripeRefund.TransferReversal = nullString(stripeRefund.ID), nullString(stripeReversal.ID)
	}
}
