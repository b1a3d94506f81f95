package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

// order is one caller's order, with the values of its placeholders. Execution.mu guards the mutable fields.
type order struct {
	index   int
	name    string
	caller  int
	session *client.Session
	card    stack.Canary
	// sharedVars are the placeholders that another caller's copy of the order also has.
	sharedVars template.Values
	// savedVars holds the values of `lookup.save` that a lookup has returned.
	savedVars template.Values
	reference string
	amount    int64
	// currency is the code that the `order` calls send or save, or "".
	currency string
	// isPricedByService means that the service chose the amount, so it isn't unique.
	isPricedByService bool
	partialAmounts    map[partialAmountKey]int64
	lookupKeys        []lookupKey
	// isLookupCurrent means that the last lookup is newer than the last attempt.
	isLookupCurrent bool
	skipsLookup     bool
}

// partialAmountKey identifies a percentage of a base amount.
type partialAmountKey struct {
	operation  string
	baseAmount int64
	percent    int
	isChanged  bool
}

// lookupKey holds the identifiers by which the record of an operation without a parent can be looked up.
type lookupKey struct {
	id, idempotencyKey string
	// isRejected means that the operation created no record.
	isRejected bool
}

// resolveOrder returns the caller's order with the given name, and creates it on first use. It returns nil after an abort.
func (e *Execution) resolveOrder(ctx context.Context, name string, callerIndex int) *order {
	e.resolveMu.Lock()
	defer e.resolveMu.Unlock()
	var originalOrder *order
	for _, o := range e.orders {
		if o.name == name && o.caller == callerIndex {
			return o
		} else if o.name == name {
			originalOrder = o
		}
	}
	o := &order{index: len(e.orders), name: name, caller: callerIndex, savedVars: template.Values{}, partialAmounts: map[partialAmountKey]int64{}}
	owner := orderRef{e, o.index}
	if originalOrder != nil {
		o.card, o.sharedVars, o.amount, o.partialAmounts = originalOrder.card, originalOrder.sharedVars, originalOrder.amount, originalOrder.partialAmounts
	} else {
		o.card = stack.NewCanary()
		o.amount = e.reserveOrderAmount(name, owner)
		o.sharedVars = client.GenerateOrderVars(e.stack.Stack, o.card)
		o.sharedVars["ref"] = template.NewString(cmp.Or(e.options.Identity.reference, e.executor.ReferencePrefix+strings.ToLower(rand.Text()[:10])))
		o.sharedVars["amount"] = e.target.Amount.EncodeAmount(o.amount)
	}
	e.addReference(o.sharedVars["ref"].String())
	e.stack.orderCount.Add(1)
	var err error
	if o.session, err = e.stack.client.OpenSession(ctx, callerIndex, o.sharedVars); err == nil {
		err = o.readSavedValues(e.target)
	}
	if err != nil {
		e.abort(e.stack.AppendOutputToError(err))
		return nil
	}
	e.readAccounts(ctx, true, o.session)
	e.stack.correlator.addToken(o.card.Number, owner)
	for _, name := range append(ListSavedNames(e.target), "ref") {
		e.stack.correlator.addToken(o.session.Vars[name].String(), owner)
	}
	e.withLock(func(h *history.History) {
		e.orders = append(e.orders, o)
		h.Orders = append(h.Orders, history.Order{Name: name, Caller: callerIndex, Ref: o.reference, InitialRecordCount: e.executor.Model.InitialRecordCount})
	})
	return o
}

func (e *Execution) addReference(reference string) {
	var references []string
	if previousReferences := e.references.Load(); previousReferences != nil {
		references = slices.Clone(*previousReferences)
	}
	e.references.Store(new(append(references, reference)))
}

// ListSavedNames returns the placeholders that the target's `order` calls set from their responses.
func ListSavedNames(t *target.Target) []string {
	var names []string
	for _, call := range t.OrderCalls {
		for _, savedField := range call.SavedValues {
			names = append(names, savedField.Name)
		}
	}
	return names
}

// readSavedValues reads the reference, the currency and the amount from the session, where the `order` calls may have replaced them.
func (o *order) readSavedValues(t *target.Target) (err error) {
	o.reference = o.session.Vars["ref"].String()
	if o.currency = strings.ToUpper(o.session.Vars["currency"].String()); !money.IsCurrencyCode(o.currency) {
		o.currency = t.GetOrderCurrency()
	}
	if o.isPricedByService = slices.Contains(ListSavedNames(t), "amount"); o.isPricedByService {
		if o.amount, err = t.Amount.ParseAmount(o.session.Vars["amount"].String()); err != nil {
			return fmt.Errorf("order: the saved amount: %w", err)
		}
	}
	return nil
}

// getPartialAmount returns the amount that key describes. It is the same for equal keys.
func (e *Execution) getPartialAmount(o *order, key partialAmountKey) int64 {
	if key.percent = cmp.Or(key.percent, 100); key.percent == 100 && !key.isChanged {
		return key.baseAmount
	}
	if amount, ok := o.partialAmounts[key]; ok {
		return amount
	}
	amount := key.baseAmount * int64(key.percent) / 100
	if key.isChanged {
		amount = amount * 9 / 10
	}
	if !o.isPricedByService {
		amount = e.stack.correlator.reserveAmount(amount, orderRef{e, o.index})
	}
	o.partialAmounts[key] = max(1, amount)
	return o.partialAmounts[key]
}
