package executor

import (
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
)

// Observation is all that one discovery run has sent and received, up to its end or its failure. Only History is redacted.
type Observation struct {
	History *history.History
	// Traces is indexed like History.Operations.
	Traces []OperationTrace
	Model  ServiceModel
	Lookup LookupResponse
	// IsBaseline is RunOptions.ValidatesTarget.
	IsBaseline bool
}

// LookupResponse is one page of a lookup, and the records that `items` selects in it.
type LookupResponse struct {
	Document template.Document
	Items    []template.Document
}

func (e *Execution) retainLookupResponse(response LookupResponse) {
	if e.executor.OnDiscoveryRun != nil {
		e.withLock(func(*history.History) { e.lookupResponse = response })
	}
}

func (e *Execution) notifyObserver() {
	if !e.options.IsDiscovery || e.executor.OnDiscoveryRun == nil {
		return
	}
	observation := Observation{History: e.copyHistory(), Model: e.executor.Model, IsBaseline: e.options.ValidatesTarget}
	e.withLock(func(*history.History) {
		observation.Lookup = e.lookupResponse
		for _, op := range e.operations {
			observation.Traces = append(observation.Traces, op.OperationTrace)
		}
	})
	e.executor.OnDiscoveryRun(observation)
}
