package verdict

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/target"
)

func TestCoverageGapsPreventAPassUnlessAccepted(t *testing.T) {
	storeGap := Gap{GapID: GapID{target.GapStore, "redis"}}
	providerGap := Gap{GapID: GapID{target.GapProvider, "bank"}, IsProvisional: true}
	messageGap := Gap{GapID: GapID{target.GapMessage, "POST /charges"}, IsProvisional: true}
	unfiredHistory := history.History{Plan: "failures/a.yaml", Faults: []history.InjectedFault{{Role: history.Provider, Name: "POST /charges"}}}
	firedHistory := history.History{
		Messages: []history.Message{{Role: history.Provider, Link: "bank"}},
		Faults:   []history.InjectedFault{{Role: history.Provider, Name: "POST /charges", Activations: []history.FaultActivation{{}}}},
	}
	for _, testCase := range []struct {
		name        string
		source      string
		history     history.History
		modifyInput func(*Input)
		// expectedID is zero if the check has no gap.
		expectedID GapID
	}{
		{name: "unused store", modifyInput: func(input *Input) { input.Gaps = []Gap{storeGap} }, expectedID: storeGap.GapID},
		{name: "provider that no plan called", modifyInput: func(input *Input) { input.Gaps = []Gap{providerGap} }, expectedID: providerGap.GapID},
		{name: "provider that a plan called", history: firedHistory, modifyInput: func(input *Input) { input.Gaps = []Gap{providerGap} }},
		{name: "provider that another shard may call", modifyInput: func(input *Input) { input.Gaps, input.IsShard = []Gap{providerGap}, true }},
		{name: "call without a fault", history: unfiredHistory, modifyInput: func(input *Input) { input.Gaps = []Gap{messageGap} }, expectedID: messageGap.GapID},
		{name: "call with a fault", history: firedHistory, modifyInput: func(input *Input) { input.Gaps = []Gap{messageGap} }},
		{name: "unfired point", modifyInput: func(input *Input) { input.Plans[0].hasFired = false }, expectedID: messageGap.GapID},
		{name: "saved plan with an unfired fault", source: SourceSaved, history: unfiredHistory, expectedID: GapID{target.GapSavedPlan, "failures/a.yaml"}},
		{name: "saved plan with a fired fault", source: SourceSaved, history: firedHistory},
		{name: "no fault point", modifyInput: func(input *Input) { input.Points, input.Plans[0].point = nil, nil }, expectedID: GapID{Kind: GapIncomplete}},
		{name: "skipped plans", modifyInput: func(input *Input) { input.SkippedPlanCount = 1 }, expectedID: GapID{Kind: GapIncomplete}},
		{name: "skipped point", modifyInput: func(input *Input) { input.Points = append(input.Points, Point{}) }, expectedID: GapID{Kind: GapIncomplete}},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			input := newInput(PlanRecord{Source: testCase.source, History: &testCase.history, HasFired: true}, nil)
			if testCase.modifyInput != nil {
				testCase.modifyInput(&input)
			}
			decideCheck := func(acceptedGaps ...target.AcceptedGap) Decision {
				input.AcceptedGaps = acceptedGaps
				decision, err := DecideCheck(input)
				require.NoError(t, err)
				return decision
			}
			decision, id := decideCheck(), testCase.expectedID
			if id == (GapID{}) {
				assert.Equal(t, Pass, decision.Verdict, decision.Reasons)
				return
			}
			require.Len(t, decision.Gaps, 1)
			assert.Equal(t, id, decision.Gaps[0].GapID)
			assert.Equal(t, Inconclusive, decision.Verdict)
			assert.NotEmpty(t, decision.Reasons[0].Fix)
			assert.Equal(t, Inconclusive, decideCheck(target.AcceptedGap{Kind: id.Kind, Name: "other", Reason: "known"}, target.AcceptedGap{Kind: target.GapStub, Reason: "known"}).Verdict)
			if id.Kind != GapIncomplete {
				assert.Equal(t, Pass, decideCheck(target.AcceptedGap{Kind: id.Kind, Reason: "known"}).Verdict)
				assert.Equal(t, "known", decideCheck(target.AcceptedGap{Kind: id.Kind, Name: id.Name, Reason: "known"}).Gaps[0].Accepted)
			}
		})
	}
}
