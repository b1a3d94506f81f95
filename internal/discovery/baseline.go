package discovery

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/scenarios"
)

// impliedEffects lists the effects that an operation kind can have, in order of preference.
var impliedEffects = map[history.OperationKind][]history.EffectKind{
	history.OperationPay: {history.Charge, history.Capture}, history.OperationCapture: {history.Capture, history.Charge},
	history.OperationAuthorize: {history.Hold}, history.OperationVoid: {history.Void}, history.OperationRefund: {history.Refund},
	history.OperationPayout: {history.Payout, history.Transfer}, history.OperationTransfer: {history.Transfer, history.Payout},
}

// newOperationModel returns the model of spec that the target file alone defines. The effect that spec.Kind implies is
// always expected: a fault-free run without that effect indicates a configuration error, and must never become the baseline.
func newOperationModel(t *target.Target, spec *target.Operation) executor.OperationModel {
	model := executor.OperationModel{
		Classifier: executor.ResponseClassifier{
			IDPath: spec.ID, Statuses: spec.Status, Success: spec.Success, Failure: spec.Failure, IsGraphQL: spec.Request.Route.GraphQLName != "",
		},
		Operation: scenarios.Operation{
			Name: spec.Name, Kind: spec.Kind, ParentName: spec.ParentName, HasKey: !spec.Key.IsDisabled && !spec.UsesReferenceAsKey(),
			IsDivisible: spec.ParentName != "" && spec.Request.HasPlaceholder("amount") && (spec.Kind == history.OperationRefund || spec.Kind == history.OperationCapture),
			Baseline:    history.OperationBaseline{PeriodCount: spec.PeriodCount, ExpectsRefusal: spec.ExpectsRefusal, IsAsync: true, Expectation: spec.Expectation.Expectation},
		},
	}
	model.Baseline.HasCustomer, model.HasReturnRequest = spec.ReturnRequest != nil, spec.ReturnRequest != nil
	model.Route, model.BillingPeriod = spec.Request.Route.String(), spec.BillingPeriod
	model.Baseline.IsPublished = spec.IsPublished()
	model.AcceptsAmount = model.IsDivisible || spec.ParentName == "" && t.HasKnownAmount(spec) && !slices.Contains(executor.ListSavedNames(t), "amount")
	if spec.Status != nil {
		model.Classifier.StatusPath = spec.Status.Path
	}
	if spec.ExpectsRefusal {
		// No redirect acknowledges the operation.
		model.Classifier.Locations = []executor.LocationPattern{}
		return model
	}
	if spec.ParentName == "" && spec.Kind != history.OperationWrite && !spec.Kind.SendsMoney() && t.Lookup != nil {
		model.Baseline.RecordCount = 1
	}
	for _, kind := range impliedEffects[spec.Kind] {
		if model.Baseline.Effects == nil && supportsEffect(t, kind) {
			model.Baseline.Effects = []history.EffectKind{kind}
		}
	}
	return model
}

func supportsEffect(t *target.Target, kind history.EffectKind) bool {
	return slices.ContainsFunc(t.Providers, func(p mockspec.Provider) bool {
		return p.Preset != "" || slices.ContainsFunc(p.Effects, func(e mockspec.Effect) bool { return e.Kind == string(kind) })
	})
}

// discoverBaseline runs an operation twice. The second run pauses its last provider call briefly,
// to detect whether the service responds before the effect is applied.
func (d *discoverer) discoverBaseline(ctx context.Context, spec *target.Operation) error {
	if spec.ParentName != "" {
		d.updateModel(func(model *executor.ServiceModel) {
			applyParent(model.GetOperation(spec.Name), model.GetOperation(spec.ParentName))
		})
	}
	firstRun, err := d.runBaseline(ctx, spec.Name)
	if err == nil && firstRun.trace != nil && firstRun.trace.HasOpenCheckout && len(firstRun.listEffects()) == 0 && (spec.Kind == history.OperationPay || spec.Kind == history.OperationAuthorize) {
		d.updateModel(func(model *executor.ServiceModel) { model.GetOperation(spec.Name).Baseline.HasCustomer = true })
		firstRun, err = d.runBaseline(ctx, spec.Name)
	}
	if err == nil && firstRun.hasUnattributedEffect() {
		d.updateModel(func(model *executor.ServiceModel) { model.CorrelatesByTime = true })
		firstRun, err = d.runBaseline(ctx, spec.Name)
	}
	if err != nil {
		return d.Resources.AppendBypassHelp(err)
	}
	if err := d.validateBaselineRun(spec, firstRun); err != nil {
		return firstRun.stack.AppendOutputToError(d.Resources.AppendBypassHelp(firstRun.stack.DiagnoseProtocol(ctx, err)))
	}
	d.updateModel(func(model *executor.ServiceModel) {
		inferPaths(&model.GetOperation(spec.Name).Classifier, spec, firstRun.trace.FirstResponse.Doc)
	})
	if err := d.discoverRedirects(ctx, spec, firstRun); err != nil {
		return err
	}
	pauses := firstRun.buildLastCallPause()
	secondRun, err := d.runBaseline(ctx, spec.Name, pauses...)
	if err == nil && pauses != nil && d.validateBaselineRun(spec, secondRun) != nil {
		// The pause has triggered a defect, which is for the plans to find. It is no error in the target file.
		secondRun, err = d.runBaseline(ctx, spec.Name)
	}
	if err != nil {
		return err
	}
	if err := d.validateBaselineRun(spec, secondRun); err != nil {
		return secondRun.stack.AppendOutputToError(err)
	}
	d.updateModel(func(model *executor.ServiceModel) {
		model.CorrelatesByTime = model.CorrelatesByTime || secondRun.hasUnattributedEffect()
		inferBaseline(model.GetOperation(spec.Name), firstRun, secondRun)
	})
	err = d.validateAgainstRequest(ctx, spec, secondRun)
	d.updateModel(func(model *executor.ServiceModel) {
		operation := model.GetOperation(spec.Name)
		operation.CanOverdraw = operation.ParentName == "" && operation.AcceptsAmount && d.canOverdraw(operation.Baseline)
		operation.HasAccountPerOrder = slices.ContainsFunc(d.target.Balances, func(b target.Balance) bool { return b.IsPerOrder && b.MinAmount != nil })
	})
	return err
}

// applyParent removes from model the effects that the parent's baseline excludes: a capture after an authorization that already
// charged, and a void of a hold that no provider has.
func applyParent(model, parent *executor.OperationModel) {
	model.Classifier.ParentStatus = parent.Classifier.BaselineStatus
	hasCollected := slices.ContainsFunc(parent.Baseline.Effects, history.EffectKind.CollectsMoney)
	if model.Kind == history.OperationCapture && hasCollected || model.Kind == history.OperationVoid && !slices.Contains(parent.Baseline.Effects, history.Hold) {
		model.Baseline.Effects = nil
	}
}

// inferPaths infers the ID and status paths of classifier from a fault-free response, unless the target file sets them.
func inferPaths(classifier *executor.ResponseClassifier, spec *target.Operation, response template.Document) {
	if _, hasID := classifier.IDPath.SelectString(response); !hasID && !spec.HasExplicitID {
		classifier.IDPath = response.InferPath("id")
	}
	if _, hasStatus := classifier.StatusPath.SelectString(response); !hasStatus {
		classifier.StatusPath = response.InferPath("status", "state")
	}
	classifier.BaselineStatus, _ = classifier.StatusPath.SelectString(response)
}

// inferStateChange sets the record count and the sign of the balance change. validateAgainstRequest then verifies both.
func inferStateChange(baseline *history.OperationBaseline, run baselineRun) {
	recordCount, balanceDelta := run.computeStateDelta()
	baseline.RecordCount, baseline.BalanceSign = recordCount, int64(cmp.Compare(balanceDelta, 0))
	attempt, _ := run.findAttempt()
	baseline.AccountChanges = run.listAccountChanges(run.History.Operations[attempt.Operation])
}

// inferBaseline completes model from the two runs of discoverBaseline.
func inferBaseline(model *executor.OperationModel, firstRun, secondRun baselineRun) {
	model.IsDiscovered = true
	baseline, classifier, trace := &model.Baseline, &model.Classifier, secondRun.trace
	if baseline.ExpectsRefusal {
		baseline.IsAsync = false
		return
	}
	id, firstID := classifier.SelectID(trace.FirstResponse), classifier.SelectID(firstRun.trace.FirstResponse)
	isEchoed := id == trace.OrderReference || len(id) >= executor.MinTokenLength && strings.Contains(trace.Wire.RequestURI+string(trace.Wire.Body), id)
	baseline.CreatesResource = id != "" && id != firstID && id != trace.ParentID && !isEchoed
	// Without a key each request opens another checkout, which is no result until it is paid.
	baseline.CreatesResource = baseline.CreatesResource && (!baseline.HasCustomer || model.HasKey)

	effects := secondRun.listEffects()
	baseline.Effects = slices.Clone(baseline.Effects)
	recipients := map[[2]string]bool{}
	for _, effect := range effects {
		if effect.Kind == history.Transfer || effect.Kind == history.Payout {
			recipients[[2]string{string(effect.Kind), effect.Recipient}] = true
		}
		baseline.HasProviderPosting = baseline.HasProviderPosting || effect.IsProviderPosting
		// A compensating effect isn't part of the operation.
		isCompensation := effect.Kind == history.Reverse || model.Kind == history.OperationPay && (effect.Kind == history.Void || effect.Kind == history.Refund)
		isEarlyCapture := model.Kind == history.OperationAuthorize && effect.Kind.CollectsMoney() && slices.Contains(baseline.Effects, history.Hold)
		if !isCompensation && !isEarlyCapture && !slices.Contains(baseline.Effects, effect.Kind) {
			baseline.Effects = append(baseline.Effects, effect.Kind)
		}
	}
	baseline.RecipientCount = len(recipients)
	inferStateChange(baseline, secondRun)

	attempt, _ := secondRun.findAttempt()
	respondsBeforeEffect := slices.ContainsFunc(effects, func(effect history.Effect) bool { return effect.SettledAt > attempt.End })
	isPending := classifier.BaselineStatus != "" && model.Kind != history.OperationWrite &&
		executor.GetRecordState(classifier.Statuses, classifier.BaselineStatus) == history.RecordPending
	firstStatusCode := firstRun.trace.FirstResponse.StatusCode
	isBareRedirect := trace.FirstResponse.GetRedirectLocation() != "" && classifier.Success == nil && classifier.BaselineStatus == ""
	baseline.IsAsync = firstStatusCode == http.StatusAccepted || isBareRedirect || isPending || respondsBeforeEffect && trace.FirstResponse.StatusCode == firstStatusCode
	model.HasTrailingWork = baseline.IsAsync || slices.ContainsFunc(secondRun.History.Messages, func(message history.Message) bool {
		return message.Step == secondRun.step && !message.IsEmpty && (message.Start > attempt.End || message.Role == history.Webhook)
	})

	// A replay may have a 4xx status if it contains the ID of the first result.
	replay := trace.ReplayResponse
	containsResultID := bytes.Contains(replay.Body, []byte(id)) || strings.Contains(replay.Header.Get("Location"), id)
	if replay.StatusCode/100 == 4 && baseline.CreatesResource && containsResultID {
		classifier.DuplicateStatusCode = replay.StatusCode
	}
}
