// Package validation describes the fault-free runs of a target, and derives from them the lines that its file lacks.
package validation

import (
	"slices"
	"strings"
	"sync"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

// Recorder collects the calls and runs of one stack, which never overlap. Its exported methods may be called from any goroutine,
// but Recorder is read only after the last run.
type Recorder struct {
	target *target.Target

	mu sync.Mutex
	// setupCalls are those of `auth` and `setup`. orderCalls belong to the run in progress.
	setupCalls, orderCalls []client.Call
	runs                   []*run
}

// NewRecorder returns an empty recorder.
func NewRecorder(t *target.Target) *Recorder { return &Recorder{target: t} }

// run is one fault-free run, which has one order.
type run struct {
	executor.Observation
	orderCalls []client.Call
}

// AddCall records a call of `auth`, `setup` or `order`.
func (r *Recorder) AddCall(call client.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if call.Section == "order" {
		r.orderCalls = append(r.orderCalls, call)
	} else if len(r.runs) == 0 {
		r.setupCalls = append(r.setupCalls, call)
	}
}

// AddRun records a run, with the `order` calls since the previous run.
func (r *Recorder) AddRun(observation executor.Observation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs, r.orderCalls = append(r.runs, &run{observation, r.orderCalls}), nil
}

// operationRun is the latest baseline run of one operation.
type operationRun struct {
	*run
	spec *target.Operation
	// index is that of the operation in the history, or -1 if it was never sent.
	index int
}

// listOperationRuns returns a run for each operation that discovery has reached, in the order of the target file.
func (r *Recorder) listOperationRuns() (runs []operationRun) {
	for i := range r.target.Operations {
		spec := &r.target.Operations[i]
		for _, candidate := range slices.Backward(r.runs) {
			if candidate.IsBaseline && strings.HasSuffix(candidate.History.Plan, " "+spec.Name) {
				runs = append(runs, operationRun{candidate, spec, slices.IndexFunc(candidate.History.Operations, func(o history.Operation) bool { return o.Name == spec.Name })})
				break
			}
		}
	}
	return runs
}

func (o operationRun) listAttempts() []history.Attempt {
	return slices.DeleteFunc(slices.Clone(o.History.Attempts), func(a history.Attempt) bool { return a.Operation != o.index })
}

func (o operationRun) isAcknowledged() bool {
	return slices.ContainsFunc(o.listAttempts(), func(a history.Attempt) bool { return executor.IsAcknowledgement(a.Class) })
}

// listEffects returns the ledger entries since the operation's first request.
func (o operationRun) listEffects() []history.Effect {
	attempts := o.listAttempts()
	return slices.DeleteFunc(slices.Clone(o.History.Effects), func(e history.Effect) bool { return len(attempts) == 0 || e.At < attempts[0].Start })
}

// findID returns the id in the operation's response and its path, which is zero for an id in a redirect.
func (o operationRun) findID() (id string, path template.Path) {
	classifier, response := o.Model.GetOperation(o.spec.Name).Classifier, o.Traces[o.index].FirstResponse
	for _, path := range []template.Path{classifier.IDPath, response.Doc.InferPath("id")} {
		if id, isFound := path.SelectString(response.Doc); isFound {
			return id, path
		}
	}
	return classifier.SelectID(response), template.Path{}
}

// getLastLookup returns the zero value if the run has no lookup.
func (r *run) getLastLookup() history.LookupResult {
	if lookups := r.History.Lookups; len(lookups) > 0 {
		return lookups[len(lookups)-1]
	}
	return history.LookupResult{}
}

// hasOnlyFailedEffects reports whether the provider has declined the order's payment.
func (r *run) hasOnlyFailedEffects() bool {
	return len(r.History.Effects) > 0 && !slices.ContainsFunc(r.History.Effects, func(e history.Effect) bool { return e.State != history.EffectFailed })
}
