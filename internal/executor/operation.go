package executor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/scenarios"
)

// OperationTrace holds the complete, unredacted request and responses of an operation, of which a history has excerpts.
type OperationTrace struct {
	Wire                     template.RenderedRequest
	OrderReference, ParentID string
	Amount                   int64
	// FirstResponse and ReplayResponse, the last response after FirstResponse, are set only if RunOptions.IsDiscovery is set.
	FirstResponse, ReplayResponse client.Response
	// HasOpenCheckout is set, if RunOptions.ValidatesTarget is, for an operation without a customer that left a checkout open.
	HasOpenCheckout bool
}

// operation is one payload under one idempotency key, ready to be sent.
type operation struct {
	OperationTrace
	index   int
	spec    *target.Operation
	request scenarios.Request
	order   *order
	// currency is the currency of the request, or else of its parent or order. It is empty if it is unknown.
	currency string
	// lookupKeyIndex is an index into order.lookupKeys, or -1.
	lookupKeyIndex int

	// Execution.mu guards the remaining fields and the responses of OperationTrace.
	customerState
	attemptCount int
	// age is the sum of the plan's advances of the clock since the first attempt.
	age          time.Duration
	isKeyExpired bool
	// id and class are from the response with the highest rankClass.
	id    string
	class history.ResponseClass
	// needsRetry means that the latest attempt has no final response.
	needsRetry bool
}

// getChildID returns the value of ${id} in the operations that follow op, or "". The caller holds Execution.mu.
func (op *operation) getChildID() string {
	if op.spec.KeepsParentID {
		return op.ParentID
	}
	return op.id
}

// resolveRequest returns the operation, new or existing, for a plan's request.
// It returns nil if the request can't be sent, because its parent never succeeded or a value of `lookup.save` never existed.
func (e *Execution) resolveRequest(ctx context.Context, request scenarios.Request, step int) *operation {
	spec := e.target.FindOperation(request.Send)
	o := e.resolveOrder(ctx, request.Order, max(1, request.Caller)-1)
	if o == nil {
		return nil
	}
	op := &operation{OperationTrace: OperationTrace{OrderReference: o.reference}, spec: spec, request: request, order: o, lookupKeyIndex: -1}
	baseAmount, inheritedCurrency := o.amount, o.currency
	var parentAmount int64
	if spec.ParentName != "" {
		parent, isSent := e.findParent(o, spec)
		// A step waits for the parent to complete, as a client would. A concurrent request has step 0 and doesn't wait.
		if isSent && parent == nil && step > 0 {
			e.waitUntilSettled(ctx, settleOptions{shouldRetry: true, orderName: o.name, step: step})
			parent, _ = e.findParent(o, spec)
		}
		if parent == nil {
			return nil
		}
		e.withLock(func(*history.History) {
			// findParent guarantees an id if the request uses it. Otherwise the other values only name the payment in the history.
			op.ParentID = cmp.Or(parent.getChildID(), parent.ParentID, o.reference)
		})
		baseAmount, inheritedCurrency = cmp.Or(parent.Amount, baseAmount), parent.currency
		if e.target.HasKnownAmount(parent.spec) {
			parentAmount = baseAmount
		}
	}

	vars, hasSavedValues := e.waitForSavedValues(ctx, o, spec, step > 0)
	if !hasSavedValues {
		return nil
	}

	e.resolveMu.Lock()
	defer e.resolveMu.Unlock()
	if availableAmount, isLimited := e.getAvailableAmount(spec.Name); isLimited && request.BalancePercent != 0 {
		request.Amount = min(max(1, availableAmount*int64(request.BalancePercent)/100), cmp.Or(e.target.Amount.MaxAmount, availableAmount))
	} else if isLimited && request.Amount == 0 && spec.ParentName == "" && availableAmount < baseAmount {
		e.abort(fmt.Errorf("balance: the account that %s debits has only %d minor units left; fund it with more in `setup`, or fund one for each order in `order`", spec.Name, availableAmount))
		return nil
	}
	if request.Amount != 0 {
		baseAmount = e.stack.correlator.assignAmount(request.Amount, orderRef{e, o.index})
	}
	op.Amount = e.resolveAmount(op, baseAmount)
	keyName, key := e.resolveIdempotencyKey(op)
	vars["id"], vars["amount"] = template.NewString(op.ParentID), e.target.Amount.EncodeAmount(cmp.Or(op.Amount, baseAmount))
	vars["uuid"] = template.NewString(e.resolveKey("uuid of "+cmp.Or(strings.ReplaceAll(keyName, ".", " "), request.Send+request.Order), idempotency.KeyScheme{}))
	changedField := request.Change
	if changedField == scenarios.ChangeAmount {
		changedField = ""
	}
	var err error
	if op.Wire, err = spec.BuildRequest(vars, key, changedField); err != nil {
		e.abort(fmt.Errorf("operations.%s: %w", spec.Name, err))
		return nil
	}
	op.currency = cmp.Or(spec.GetCurrency(changedField), inheritedCurrency)
	path, query, _ := strings.Cut(op.Wire.RequestURI, "?")
	record := history.Operation{
		Name: spec.Name, Kind: spec.Kind, Order: o.index, Key: keyName, Amount: op.Amount, ChangedField: request.Change, Parent: op.ParentID,
		Route: op.Wire.Method + " " + e.stack.BuildExcerpt([]byte(path+" "+op.Wire.GraphQLName)), PayloadDigest: computeDigest([]byte(query), op.Wire.Body),
		Currency: op.currency, ParentAmount: parentAmount, KeyValue: e.stack.BuildExcerpt([]byte(key)),
		IsAbandoned: request.IsAbandoned, Baseline: e.executor.Model.GetOperation(spec.Name).Baseline,
	}
	op = e.addOperation(op, record, key)
	for _, token := range []string{strings.Trim(key, `"`), vars["uuid"].String()} {
		e.stack.correlator.addToken(token, orderRef{e, op.order.index})
	}
	return op
}

// addOperation appends op to the history and returns it, or returns the existing operation that sends the same bytes.
func (e *Execution) addOperation(op *operation, record history.Operation, key string) *operation {
	e.mu.Lock()
	defer e.mu.Unlock()
	h := e.history
	for i, existingRecord := range h.Operations {
		isSameCaller := h.Orders[existingRecord.Order].Caller == op.order.caller
		if isSameCaller && existingRecord.Key == record.Key && existingRecord.Route == record.Route && existingRecord.PayloadDigest == record.PayloadDigest &&
			(record.Key != "" || existingRecord.Order == record.Order) {
			h.Operations[i].IsAbandoned = record.IsAbandoned || e.operations[i].isKeyExpired
			return e.operations[i]
		}
	}
	op.index = len(h.Operations)
	h.Operations, e.operations = append(h.Operations, record), append(e.operations, op)
	h.Orders[op.order.index].Currency = cmp.Or(h.Orders[op.order.index].Currency, record.Currency)
	if op.spec.ParentName == "" {
		op.lookupKeyIndex = len(op.order.lookupKeys)
		op.order.lookupKeys = append(op.order.lookupKeys, lookupKey{idempotencyKey: key})
	}
	return op
}

// resolveIdempotencyKey returns the key's name in the history and its value.
// If the order's reference is the key, the plan's key name is ignored.
func (e *Execution) resolveIdempotencyKey(op *operation) (name, value string) {
	switch {
	case op.spec.Key.IsDisabled:
		return "", ""
	case op.spec.UsesReferenceAsKey():
		return "ref-" + op.order.name, op.order.reference
	default:
		return op.request.Key, e.resolveKey(op.request.Key, op.spec.Key)
	}
}

// resolveAmount returns the amount that op moves, or 0 if it is unknown.
func (e *Execution) resolveAmount(op *operation, baseAmount int64) int64 {
	request := op.request
	if !op.spec.Request.HasPlaceholder("amount") {
		if !e.target.HasKnownAmount(op.spec) || op.spec.Kind == history.OperationVoid || op.spec.Kind == history.OperationWrite {
			return 0
		}
		return baseAmount
	}
	// A key that is reused for another order or path keeps its amount, so that the requests differ only in the order or the path.
	e.mu.Lock()
	firstUseIndex := slices.IndexFunc(e.operations, func(other *operation) bool {
		otherRequest := other.request
		return otherRequest.Key == request.Key && otherRequest.Percent == request.Percent && otherRequest.Amount == request.Amount && otherRequest.Change == request.Change &&
			other.Amount != 0 && (otherRequest.Send == request.Send || otherRequest.Order == request.Order)
	})
	var inheritedAmount int64
	if firstUseIndex >= 0 && !op.spec.Key.IsDisabled && !op.spec.UsesReferenceAsKey() && !op.order.isPricedByService {
		inheritedAmount = e.operations[firstUseIndex].Amount
	}
	e.mu.Unlock()
	return cmp.Or(inheritedAmount, e.getPartialAmount(op.order, partialAmountKey{request.Send, baseAmount, request.Percent, request.Change == scenarios.ChangeAmount}))
}

// findParent returns the acknowledged operation of targetOrder that spec acts on, or nil. isSent reports whether a candidate exists.
func (e *Execution) findParent(targetOrder *order, spec *target.Operation) (parent *operation, isSent bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, candidate := range e.operations {
		if change := candidate.request.Change; candidate.order != targetOrder || candidate.spec.Name != spec.ParentName || change != "" && change != scenarios.ChangeAmount {
			continue
		}
		isSent = true
		isUsable := IsAcknowledgement(candidate.class) && (candidate.getChildID() != "" || !spec.Request.HasPlaceholder("id"))
		if isUsable && (parent == nil || rankClass(candidate.class) > rankClass(parent.class)) {
			parent = candidate
		}
	}
	return parent, isSent
}

func computeDigest(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
		hash.Write([]byte{0})
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
