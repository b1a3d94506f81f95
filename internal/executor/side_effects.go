package executor

import (
	"context"
	"errors"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

// readSideEffects records the side effects of staleOrders, and the calls to the mock for all orders.
func (e *Execution) readSideEffects(ctx context.Context, staleOrders []*order) {
	if len(e.target.SideEffects) == 0 || e.isReloaded {
		return
	}
	var orders []*order
	e.withLock(func(*history.History) {
		orders = slices.DeleteFunc(slices.Clone(e.orders), func(o *order) bool { return o.skipsLookup })
	})
	for _, sideEffect := range e.target.SideEffects {
		for _, o := range orders {
			result := history.SideEffectResult{SideEffectRule: sideEffect.SideEffectRule, Order: o.index}
			switch {
			case sideEffect.IsCall:
				result.Items = e.listSideEffectCalls(sideEffect, o)
			case slices.Contains(staleOrders, o):
				e.stack.Dispatcher.RunLookup(func() { result.Items, result.Error = e.querySideEffect(ctx, sideEffect, o) })
			default:
				continue
			}
			e.withLock(func(h *history.History) {
				h.SideEffects = append(slices.DeleteFunc(slices.Clone(h.SideEffects), func(other history.SideEffectResult) bool {
					return other.Name == result.Name && other.Order == result.Order
				}), result)
			})
		}
	}
}

func (e *Execution) listSideEffectCalls(sideEffect target.SideEffect, o *order) (items []history.SideEffectItem) {
	occurrences, _ := e.stack.SideEffects.ListOccurrencesSince(e.sideEffectOffset)
	for _, occurrence := range occurrences {
		if orderIndex, _ := e.attributeCall(&occurrence.Call, ""); occurrence.Name == sideEffect.Name && orderIndex == o.index {
			items = append(items, history.SideEffectItem{Excerpt: e.stack.BuildExcerpt(occurrence.Body), Amount: e.parseAmount(sideEffect.Amount, occurrence.Doc)})
		}
	}
	return items
}

func (e *Execution) querySideEffect(ctx context.Context, sideEffect target.SideEffect, o *order) (items []history.SideEffectItem, errorText string) {
	documents, _, err := e.runQuery(ctx, o.session, &sideEffect.Query, o.session.Vars)
	if errors.Is(err, client.ErrRequestLimit) {
		e.abort(err)
	} else if err != nil {
		return nil, e.target.GetRedactor().RedactText(err.Error())
	}
	for _, document := range documents {
		items = append(items, history.SideEffectItem{Excerpt: e.stack.BuildExcerpt(document.MarshalCanonical()), Amount: e.parseAmount(sideEffect.Amount, document)})
	}
	return items, ""
}

// parseAmount returns the amount that path selects in document, or nil.
func (e *Execution) parseAmount(path template.Path, document template.Document) *int64 {
	text, _ := path.SelectString(document)
	if minorUnits, err := e.target.Amount.ParseAmount(text); err == nil {
		return &minorUnits
	}
	return nil
}
