package target

import (
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/template"
)

// SideEffect is something that the service must do once for each successful operation of a kind, such as a shipment.
type SideEffect struct {
	history.SideEffectRule
	// Query counts the side effects of an order, unless they are calls to MockRoute.
	Query     Query
	MockRoute template.Route
	// DeduplicationKey is the location of a call's idempotency key.
	DeduplicationKey idempotency.KeyScheme
	// Amount is optional. It is relative to an item, or to the body of a call.
	Amount template.Path
}

type sideEffectSpec struct {
	sourcePosition
	querySpec
	MockRequest      textField   `yaml:"mock-request" help:"A route that paytwice serves at ${side-effects.url}. Each call to it is one side effect."`
	DeduplicationKey *keySpec    `yaml:"deduplicates" help:"With mock-request: the header or path where the receiver reads its key."`
	Amount           pathField   `yaml:"amount" help:"An item's amount, which must be that of the operation."`
	TriggerNames     []textField `yaml:"triggered-by" help:"The operations whose success causes it. Default: each pay and capture."`
	Guarantee        textField   `yaml:"guarantee" choices:"guarantees" help:"How often it may occur for one success. Default: exactly-once."`
}

// The values of `guarantee`.
const (
	exactlyOnce = "exactly-once"
	atLeastOnce = "at-least-once"
	atMostOnce  = "at-most-once"
)

// HasSideEffectMock reports whether a side effect has a `mock-request`.
func (t *Target) HasSideEffectMock() bool {
	return slices.ContainsFunc(t.SideEffects, func(s SideEffect) bool { return s.IsCall })
}

func (l *loader) loadSideEffects(entries []entry[sideEffectSpec], fieldScope scope) {
	for _, sideEffectEntry := range entries {
		spec := sideEffectEntry.Value
		sideEffect := SideEffect{Amount: l.loadPath(spec.Amount, ""), SideEffectRule: history.SideEffectRule{
			Name: l.loadName(sideEffectEntry.Name), TriggerNames: l.loadTriggerNames(sideEffectEntry), IsCall: spec.MockRequest.isSet(),
			MayRepeat: spec.Guarantee.getChoice() == atLeastOnce, MayBeOmitted: spec.Guarantee.getChoice() == atMostOnce,
		}}
		switch {
		case sideEffect.IsCall == (spec.Request.isSet() || spec.SQL.isSet()):
			l.recordFieldError(sideEffectEntry.Name, "expected one of `sql`, `request` and `mock-request` in %q", sideEffect.Name)
		case !sideEffect.IsCall && spec.DeduplicationKey != nil:
			l.recordFieldError(spec.DeduplicationKey, "applies only to `mock-request`")
		case !sideEffect.IsCall:
			sideEffect.Query = l.loadOrderQuery(spec.sourcePosition, spec.querySpec, fieldScope)
		case !l.target.HasPlaceholder(history.SideEffectsLink):
			l.recordFieldError(spec.MockRequest, "the service can't reach this route; pass it ${side-effects.url} in service.env")
		default:
			sideEffect.MockRoute = l.loadRoute(spec.MockRequest, scope{capturesValues: true})
			sideEffect.DeduplicationKey = l.loadKey(spec.DeduplicationKey, idempotency.KeyScheme{IsDisabled: true})
			sideEffect.IsDeduplicated = !sideEffect.DeduplicationKey.IsDisabled
		}
		l.target.SideEffects = append(l.target.SideEffects, sideEffect)
	}
}

func (l *loader) loadTriggerNames(sideEffectEntry entry[sideEffectSpec]) (names []string) {
	for _, field := range sideEffectEntry.Value.TriggerNames {
		l.checkOperationExists(field)
		names = append(names, field.String())
	}
	if names != nil {
		return names
	}
	for _, operation := range l.target.Operations {
		if (operation.Kind == history.OperationPay || operation.Kind == history.OperationCapture) && !operation.ExpectsRefusal {
			names = append(names, operation.Name)
		}
	}
	if names == nil {
		l.recordFieldError(sideEffectEntry.Name, "the target has no pay or capture; name the operation that causes %q in `triggered-by`", sideEffectEntry.Name.String())
	}
	return names
}
