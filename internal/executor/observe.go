package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
)

// maxPageCount bounds the number of pages of a lookup whose pagination doesn't terminate.
const maxPageCount = 100

// maxFailedLookupCount bounds the duration of one observation, because each lookup on a blocked instance takes a full timeout.
const maxFailedLookupCount = 3

// StateSnapshot holds an order's record count and the balance, read while the service is idle in a fault-free run.
type StateSnapshot struct {
	At          history.Time
	RecordCount int
	Balance     int64
	Accounts    []history.AccountBalance
}

// recordSnapshot reads the state of an idle service. The messages that this causes are recorded as background traffic.
func (e *Execution) recordSnapshot(ctx context.Context) {
	e.invalidateLookups()
	e.stack.Dispatcher.ObserveIdleTraffic(func() { e.observeState(ctx, "") })
	e.withLock(func(h *history.History) {
		snapshot := StateSnapshot{At: history.Now()}
		if len(h.Lookups) > 0 {
			snapshot.RecordCount = len(h.Lookups[len(h.Lookups)-1].Records)
		}
		if h.Balance != nil {
			snapshot.Balance, snapshot.Accounts = h.Balance.After, h.Accounts
		}
		if len(h.Attempts) == 0 && len(h.Operations) > 0 {
			h.Orders[0].InitialRecordCount = snapshot.RecordCount
			if firstOperation := &h.Operations[0]; snapshot.RecordCount > 0 && !e.executor.Model.GetOperation(firstOperation.Name).IsDiscovered {
				// The order already has a record, so its payment may add none.
				firstOperation.Baseline.RecordCount = 0
			}
		}
		e.snapshots = append(e.snapshots, snapshot)
	})
}

// listExecutionEffects returns the ledger entries that belong to this execution.
func (e *Execution) listExecutionEffects() []history.Effect {
	var effects []history.Effect
	for _, effect := range e.stack.listEffects(e.ledgerOffset) {
		var belongsToExecution bool
		effect.Order, belongsToExecution = e.attributeCall(&effect.Call, effect.ID)
		effect.IsProviderPosting = effect.Kind == history.Post &&
			slices.ContainsFunc(e.target.Providers, func(p mockspec.Provider) bool { return p.Name == effect.Provider && !p.IsRegistry })
		// An unattributed reversal matched no earlier effect, so it moved no money.
		if belongsToExecution && (effect.Order != history.Unattributed || effect.Kind != history.Reverse) {
			effects = append(effects, effect)
		}
	}
	return effects
}

// observeState reads the ledger, the records and the service's output into the history. It looks up only the orders that
// may have changed and, unless orderName is "", have that name. The ledger and the records are comparable only if isStable,
// which means that the ledger didn't change during the observation.
func (e *Execution) observeState(ctx context.Context, orderName string) (isStable bool) {
	effectsBefore := e.listExecutionEffects()
	var staleOrders []*order
	e.withLock(func(h *history.History) {
		for _, o := range e.orders {
			isUnrelated := func(effect history.Effect) bool { return effect.Order != o.index && !h.Settings.CorrelatesByTime }
			o.isLookupCurrent = o.isLookupCurrent &&
				areEffectsEqual(slices.DeleteFunc(slices.Clone(h.Effects), isUnrelated), slices.DeleteFunc(slices.Clone(effectsBefore), isUnrelated))
			if !o.isLookupCurrent && !o.skipsLookup && (orderName == "" || o.name == orderName) {
				o.isLookupCurrent, staleOrders = true, append(staleOrders, o)
			}
		}
	})
	if e.target.Lookup != nil {
		e.lookUpOrders(ctx, staleOrders)
	}
	e.readStates(ctx, staleOrders)
	e.readSideEffects(ctx, staleOrders)
	e.readBalance(ctx)
	e.readInvariants(ctx)
	effectsAfter := e.listExecutionEffects()
	isStable = areEffectsEqual(effectsBefore, effectsAfter)
	e.withLock(func(h *history.History) {
		h.Effects, h.Leaks = effectsAfter, nil
		for _, o := range e.orders {
			o.isLookupCurrent = o.isLookupCurrent && isStable
			h.Leaks = append(h.Leaks, e.stack.Output.ListLeaks(o.card, o.index, h.Start)...)
		}
	})
	return isStable
}

// lookUpOrders records a lookup of each order. After maxFailedLookupCount failures, the remaining orders get the last error.
func (e *Execution) lookUpOrders(ctx context.Context, orders []*order) {
	var result history.LookupResult
	failureCount := 0
	for _, o := range orders {
		if failureCount < maxFailedLookupCount {
			e.stack.Dispatcher.RunLookup(func() { result = e.lookUpOrder(ctx, o) })
		} else {
			result.Order, result.Records = o.index, nil
		}
		if e.recordLookup(ctx, result); result.Error != "" {
			failureCount++
		}
	}
}

func (e *Execution) invalidateLookups() {
	e.withLock(func(*history.History) {
		for _, o := range e.orders {
			o.isLookupCurrent = false
		}
	})
}

func areEffectsEqual(a, b []history.Effect) bool {
	return slices.EqualFunc(a, b, func(x, y history.Effect) bool {
		return x.ID == y.ID && x.State == y.State && x.LateOutcomeAt == y.LateOutcomeAt && x.PendingWebhookCount == y.PendingWebhookCount
	})
}

// recordLookup appends result to the history. It replaces the order's previous result if that failed or has the same records.
func (e *Execution) recordLookup(ctx context.Context, result history.LookupResult) {
	if ctx.Err() != nil {
		e.withLock(func(*history.History) { e.orders[result.Order].isLookupCurrent = false })
		return
	}
	for _, record := range result.Records {
		e.stack.correlator.addToken(record.ID, orderRef{e, result.Order})
	}
	e.withLock(func(h *history.History) {
		for i, previousResult := range slices.Backward(h.Lookups) {
			if previousResult.Order == result.Order {
				isEqual := previousResult.IsIncomplete == result.IsIncomplete && result.Error == "" && reflect.DeepEqual(previousResult.Records, result.Records)
				// The last result before a late outcome shows whether the service has reacted to it.
				if previousResult.Error != "" || isEqual && previousResult.End > e.lastLateOutcomeAt {
					h.Lookups = slices.Delete(h.Lookups, i, i+1)
				}
				break
			}
		}
		h.Lookups = append(h.Lookups, result)
	})
}

func (e *Execution) lookUpOrder(ctx context.Context, o *order) history.LookupResult {
	result := history.LookupResult{Order: o.index, Start: history.Now()}
	usesID, usesKey := e.target.Lookup.HasPlaceholder("id"), e.target.Lookup.HasPlaceholder("key")
	keys := []lookupKey{{}}
	if usesID || usesKey {
		e.withLock(func(*history.History) { keys = slices.Clone(o.lookupKeys) })
	}
	var queriedKeys []lookupKey
	for _, key := range keys {
		if usesID && key.id == "" {
			result.IsIncomplete = result.IsIncomplete || !key.isRejected
			continue
		}
		if !usesID {
			key.id = ""
		}
		if !usesKey {
			key.idempotencyKey = ""
		}
		if key.isRejected = false; slices.Contains(queriedKeys, key) {
			continue
		}
		queriedKeys = append(queriedKeys, key)
		vars := maps.Clone(o.session.Vars)
		vars["id"], vars["key"] = template.NewString(key.id), template.NewString(key.idempotencyKey)
		records, err := e.fetchRecords(ctx, o, vars)
		if errors.Is(err, client.ErrRequestLimit) {
			e.abort(err)
		} else if err != nil {
			result.Error = e.target.GetRedactor().RedactText(err.Error())
		}
		for _, record := range records {
			if record.ID == "" || len(queriedKeys) == 1 || !slices.ContainsFunc(result.Records, func(r history.Record) bool { return r.ID == record.ID }) {
				result.Records = append(result.Records, record)
			}
		}
	}
	result.End = history.Now()
	return result
}

// fetchRecords returns the records on all pages of a lookup.
func (e *Execution) fetchRecords(ctx context.Context, o *order, vars template.Values) (records []history.Record, err error) {
	lookup := e.target.Lookup
	for range maxPageCount {
		items, document, err := e.runQuery(ctx, o.session, &lookup.Query, vars)
		if err != nil {
			return nil, err
		}
		e.saveLookupValues(o, items)
		e.retainLookupResponse(LookupResponse{document, items})
		for _, item := range items {
			records = append(records, e.parseRecord(item))
		}
		cursor, ok := lookup.NextCursor.SelectString(document)
		if !ok || cursor == "" || cursor == vars["next"].String() {
			return records, nil
		}
		vars["next"] = template.NewString(cursor)
	}
	err = fmt.Errorf("%s has more than %d pages", lookup.Describe(), maxPageCount)
	if e.options.ValidatesTarget {
		// Each retry would fetch all the pages again.
		e.abort(e.stack.AppendOutputToError(fmt.Errorf("lookup: %w", err)))
	}
	return nil, err
}

// fetchDocument sends a request whose response must be a 2xx with a document, or a 204.
func (e *Execution) fetchDocument(ctx context.Context, session *client.Session, request template.Request, vars template.Values) (client.Response, error) {
	renderedRequest, err := request.RenderRequest(vars)
	if err != nil {
		return client.Response{}, err
	}
	response, err := session.SendDirectRequest(ctx, renderedRequest)
	e.abortOnLimitError(request.Route, err)
	switch {
	case err != nil:
		return response, fmt.Errorf("%s: %w", request.Route, err)
	case response.IsError || response.IsPartial:
		return response, fmt.Errorf("%s returned %d %s", request.Route, response.StatusCode, e.stack.BuildExcerpt(response.Body))
	case response.Doc.IsZero() && response.StatusCode != http.StatusNoContent:
		return response, fmt.Errorf("%s returned %d %s; expected JSON, XML or a form", request.Route, response.StatusCode, e.stack.BuildExcerpt(response.Body))
	}
	return response, nil
}

func (e *Execution) parseRecord(item template.Document) history.Record {
	lookup := e.target.Lookup
	var record history.Record
	record.ID, _ = lookup.ID.SelectString(item)
	if lookup.Status != nil {
		record.Status, _ = lookup.Status.Path.SelectString(item)
	}
	record.Status, record.State = e.stack.BuildExcerpt([]byte(record.Status)), GetRecordState(lookup.Status, record.Status)
	record.Amount, record.CapturedAmount = e.parseAmount(lookup.Amount, item), e.parseAmount(lookup.CapturedAmount, item)
	record.RefundedAmount = e.parseAmount(lookup.RefundedAmount, item)
	return record
}
