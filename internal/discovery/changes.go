package discovery

import (
	"context"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/scenarios"
)

// MaxChangeCount bounds the number of fault-free runs for a request with a very large body.
const MaxChangeCount = 40

// changeOutcome classifies the behaviour of a request with one changed field, relative to the original request.
type changeOutcome int

const (
	changeRejected changeOutcome = iota
	changeEquivalent
	changeDivergent
)

// discoverChanges finds the fields that a plan can change. A change qualifies only if the request then succeeds
// under a new key: otherwise its rejection under a reused key would prove nothing.
func (d *discoverer) discoverChanges(ctx context.Context, spec *target.Operation) error {
	if spec.Key.IsDisabled || spec.ExpectsRefusal {
		return nil
	}
	fields := slices.DeleteFunc(spec.ListChangeableFields(), func(field string) bool { return d.target.Contract.IgnoresField(*spec, field) })
	if spec.Request.HasPlaceholder("amount") && !slices.Contains(executor.ListSavedNames(d.target), "amount") {
		fields = append([]string{scenarios.ChangeAmount}, fields...)
	}
	outcomes, err := concurrency.MapSlice(fields[:min(len(fields), MaxChangeCount)], func(field string) (changeOutcome, error) {
		flow := d.profile.BuildDefaultFlow(d.profile.FindOperation(spec.Name), d.hasTrailingWork)
		flow.Step.Change = field
		plan := flow.BuildPlan("fault-free: "+spec.Name+" with another "+field, nil)
		result, err := d.Pool.RunPlan(ctx, d.getExecutor(), plan, executor.RunOptions{IsExclusive: true, HasShortTimeouts: true})
		if err != nil {
			return changeRejected, err
		}
		return classifyChange(d.getOperation(spec.Name).Baseline, result), nil
	})
	d.updateModel(func(model *executor.ServiceModel) {
		operation := model.GetOperation(spec.Name)
		for i, outcome := range outcomes {
			switch outcome {
			case changeEquivalent:
				operation.Changes = append(operation.Changes, fields[i])
			case changeDivergent:
				operation.BoundKeyChanges = append(operation.BoundKeyChanges, fields[i])
			}
		}
	})
	return err
}

func classifyChange(baseline history.OperationBaseline, result executor.Result) changeOutcome {
	h := result.History
	lastAttempt := h.Attempts[len(h.Attempts)-1]
	hasFailedEffect := slices.ContainsFunc(h.Effects, func(e history.Effect) bool { return e.State == history.EffectFailed })
	lacksEffect := slices.ContainsFunc(baseline.Effects, func(kind history.EffectKind) bool {
		return !slices.ContainsFunc(h.Effects, func(e history.Effect) bool { return e.Kind == kind || e.Kind.CollectsMoney() && kind.CollectsMoney() })
	})
	switch {
	case h.Operations[lastAttempt.Operation].ChangedField == "", !executor.IsAcknowledgement(lastAttempt.Class), hasFailedEffect:
		return changeRejected
	case len(result.Evaluation.Findings) > 0, lastAttempt.Class == history.Accepted && !baseline.IsAsync, lacksEffect:
		return changeDivergent
	default:
		return changeEquivalent
	}
}
