package executor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/properties"
)

// runQuery returns the items of query, and the document that has them. A 404 has no items.
func (e *Execution) runQuery(ctx context.Context, session *client.Session, query *target.Query, vars template.Values) (items []template.Document, document template.Document, err error) {
	itemsPath, err := query.Items.BindValues(vars)
	if err != nil {
		return nil, document, err
	}
	if query.SQL.IsZero() {
		response, err := e.fetchDocument(ctx, session, query.Request, vars)
		if response.GetEffectiveStatus() == http.StatusNotFound {
			return nil, document, nil
		}
		return itemsPath.SelectDocuments(response.Doc), response.Doc, err
	}
	sql, arguments, err := query.SQL.RenderSQL(e.stack.GetSQLDialect(), vars)
	if err != nil {
		return nil, document, err
	}
	rows, err := e.stack.QueryRows(ctx, sql, arguments...)
	if err != nil {
		return nil, document, fmt.Errorf("the SQL query failed: %w", err)
	}
	text, _ := json.Marshal(rows) // A row has only strings and nulls.
	document = template.ParseDocument("application/json", text)
	return itemsPath.SelectDocuments(document), document, nil
}

// saveLookupValues stores each value of `lookup.save` that the order lacks, from the first of items that has it.
// A value never changes afterwards, so that each retry of an operation is the same request.
func (e *Execution) saveLookupValues(o *order, items []template.Document) {
	e.withLock(func(*history.History) {
		for _, savedValue := range e.target.Lookup.SavedValues {
			for _, item := range items {
				value, isFound := savedValue.Path.SelectValue(item)
				if _, isSaved := o.savedVars[savedValue.Name]; isFound && value.String() != "" && !isSaved && o.savedVars != nil {
					o.savedVars[savedValue.Name] = value
					e.stack.correlator.addToken(value.String(), orderRef{e, o.index})
				}
			}
		}
	})
}

// waitForSavedValues returns the order's placeholder values, once they include those of `lookup.save` that spec uses.
// Unless canWait is set, it looks the order up only once. ok is false if a value is still missing.
func (e *Execution) waitForSavedValues(ctx context.Context, o *order, spec *target.Operation, canWait bool) (vars template.Values, ok bool) {
	vars = maps.Clone(o.session.Vars)
	if e.target.Lookup == nil {
		return vars, true
	}
	isMissing := func(savedValue target.SavedValue) bool {
		_, exists := vars[savedValue.Name]
		return !exists && spec.Request.HasPlaceholder(savedValue.Name)
	}
	for round, startTime := 0, history.Now(); ctx.Err() == nil; round++ {
		e.withLock(func(*history.History) { maps.Copy(vars, o.savedVars) })
		if !slices.ContainsFunc(e.target.Lookup.SavedValues, isMissing) {
			return vars, true
		}
		// Once the order has settled without the value, as after a decline, it will never have it.
		if round > 0 && (!canWait || history.Now().Sub(startTime) > e.getSettleTimeout(properties.Standing) || !e.hasOpenWork(o)) {
			break
		} else if round > 0 {
			concurrency.SleepContext(ctx, getBackoff(round))
		}
		e.lookUpOrders(ctx, []*order{o})
	}
	return nil, false
}

// hasOpenWork reports whether the order has moved money or may still do so, which a later lookup may show.
func (e *Execution) hasOpenWork(o *order) bool {
	effects := slices.DeleteFunc(e.listExecutionEffects(), func(effect history.Effect) bool { return effect.Order != o.index })
	return len(effects) == 0 || slices.ContainsFunc(effects, func(effect history.Effect) bool { return effect.State != history.EffectFailed })
}
