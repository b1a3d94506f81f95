package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/target"
)

const maxExcerptCount = 5

// offenderCounts is a multiset of the rows or values that violate invariants.
type offenderCounts map[offender]int

type offender struct{ invariantName, description string }

// validateInvariants aborts the first plan on a stack if an invariant is invalid or already violated, which no plan has caused.
func (e *Execution) validateInvariants(ctx context.Context) {
	if e.stack.CountOrders() > 0 {
		return
	}
	for _, invariant := range e.target.Invariants {
		descriptions, err := e.listOffenders(ctx, invariant)
		if err == nil && len(descriptions) > 0 {
			err = fmt.Errorf("it is violated before the first order: %s", e.stack.BuildExcerpt([]byte(descriptions[0])))
		}
		if err != nil {
			e.abortUnlessCanceled(ctx, fmt.Errorf("invariants.%s: %w", invariant.Name, err))
		}
	}
}

// readInvariants evaluates the invariants after a plan's last step. The offenders that an earlier plan has reported are omitted.
// A run whose findings aren't reported reads none, so that the next plan reports its offenders.
func (e *Execution) readInvariants(ctx context.Context) {
	var isHealed bool
	e.withLock(func(h *history.History) { isHealed = h.HealedAt != 0 })
	if len(e.target.Invariants) == 0 || !isHealed || e.options.HasShortTimeouts || e.hasEnded.Load() {
		return
	}
	e.stack.mu.Lock()
	reportedCounts, currentCounts := e.stack.reportedOffenders, offenderCounts{}
	e.stack.mu.Unlock()
	var results []history.InvariantResult
	for _, invariant := range e.target.Invariants {
		result := history.InvariantResult{Name: invariant.Name}
		descriptions, err := e.listOffenders(ctx, invariant)
		if err != nil {
			result.Error = e.stack.BuildExcerpt([]byte(err.Error()))
			maps.Copy(currentCounts, reportedCounts.selectInvariant(invariant.Name))
		}
		for _, description := range descriptions {
			key := offender{invariant.Name, description}
			if currentCounts[key]++; currentCounts[key] <= reportedCounts[key] {
				continue
			}
			if result.OffendingCount++; result.OffendingCount <= maxExcerptCount {
				result.Excerpts = append(result.Excerpts, e.stack.BuildExcerpt([]byte(description)))
			}
		}
		results = append(results, result)
	}
	e.withLock(func(h *history.History) { h.Invariants, e.offenders = results, currentCounts })
}

func (counts offenderCounts) selectInvariant(name string) offenderCounts {
	selectedCounts := maps.Clone(counts)
	maps.DeleteFunc(selectedCounts, func(key offender, _ int) bool { return key.invariantName != name })
	return selectedCounts
}

// markOffendersReported excludes the offenders of the last evaluation from the following plans on the stack.
func (e *Execution) markOffendersReported() {
	var offenders offenderCounts
	e.withLock(func(*history.History) { offenders, e.offenders = e.offenders, nil })
	if offenders != nil {
		e.stack.mu.Lock()
		defer e.stack.mu.Unlock()
		e.stack.reportedOffenders = offenders
	}
}

// listOffenders describes each row or value that violates invariant.
func (e *Execution) listOffenders(ctx context.Context, invariant target.Invariant) (descriptions []string, err error) {
	if invariant.SQL != "" {
		rows, err := e.stack.QueryRows(ctx, invariant.SQL)
		for _, row := range rows {
			descriptions = append(descriptions, row.String())
		}
		return descriptions, err
	}
	session := e.stack.client.GetBaseSession(0)
	var response client.Response
	e.stack.Dispatcher.RunLookup(func() { response, err = e.fetchDocument(ctx, session, invariant.Request, session.Vars) })
	if errors.Is(err, client.ErrRequestLimit) {
		e.abort(err)
	}
	if err != nil {
		return nil, err
	}
	nodes := invariant.Path.SelectDocuments(response.Doc)
	if len(nodes) == 0 && invariant.Path.IsSingular() {
		return nil, fmt.Errorf("the response has no %s: %s", invariant.Path, e.stack.BuildExcerpt(response.Body))
	}
	for _, node := range nodes {
		actualValue := string(node.MarshalCanonical())
		if scalar, isScalar := node.GetScalar(); isScalar {
			actualValue = scalar.String()
		}
		if !areValuesEqual(actualValue, invariant.ExpectedValue) {
			descriptions = append(descriptions, fmt.Sprintf("%s is %s instead of %s", invariant.Path, actualValue, invariant.ExpectedValue))
		}
	}
	return descriptions, nil
}

// areValuesEqual compares decimal numbers by value, so that 0.00 equals 0, and anything else as text.
func areValuesEqual(a, b string) bool {
	if !decimalPattern.MatchString(a) || !decimalPattern.MatchString(b) {
		return a == b
	}
	x, _ := new(big.Rat).SetString(a)
	y, _ := new(big.Rat).SetString(b)
	return x.Cmp(y) == 0
}

var decimalPattern = regexp.MustCompile(`^-?[0-9]{1,100}(\.[0-9]{1,100})?$`)
