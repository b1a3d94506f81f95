package scenarios

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

var testLinks = []faults.LinkID{
	{Role: history.Store, Name: "orders"},
	{Role: history.Store, Name: "bank"},
	{Role: history.Store, Name: "provider"},
	{Role: history.Provider, Name: "bank"},
	{Role: history.Provider, Name: "wallet"},
	{Role: history.Registry, Name: "fines"},
}

func resolveFault(fields string) (Fault, error) {
	plan, err := ParsePlan("plan.yaml", []byte("steps: {wait: A, faults: {"+fields+"}}"))
	if err == nil {
		plan, err = (&ServiceProfile{Links: testLinks}).ResolvePlan(plan)
	}
	if err != nil {
		return Fault{}, err
	}
	return plan.ListFaults()[0], nil
}

func TestLinkIsSelectedByRoleOrName(t *testing.T) {
	for selector, expected := range map[string]faults.LinkID{
		"store":          {Role: history.Store},
		"orders":         {Role: history.Store, Name: "orders"},
		"fines":          {Role: history.Registry, Name: "fines"},
		"provider.bank":  {Role: history.Provider, Name: "bank"},
		"provider":       {Role: history.Provider},
		"store.provider": {Role: history.Store, Name: "provider"},
	} {
		fault, err := resolveFault("fault: drop, link: " + selector)
		require.NoError(t, err, selector)
		assert.Equal(t, expected, fault.GetLinkID(), selector)
	}
}

func TestInvalidLinkIsRejected(t *testing.T) {
	for fields, expected := range map[string]string{
		"fault: drop, link: ordres":                    `step 1: unknown link "ordres"; roles: client, peer, provider, registry, store, webhook; links of this target: provider.bank, provider.wallet`,
		"fault: drop, link: store.wallet":              `unknown link "store.wallet"`,
		"fault: drop, link: bank":                      `link "bank" is ambiguous; expected one of: provider.bank, store.bank`,
		"fault: decline, link: orders":                 `fault "decline" does not support link "store"`,
		"fault: error-before, with: 429, link: orders": `has no variant "429"`,
		"fault: melt, link: orders":                    `plan.yaml:1:26: unknown fault "melt"`,
	} {
		_, err := resolveFault(fields)
		assert.ErrorContains(t, err, expected)
	}
}

// discoverCharges returns the profile of a service whose flow charges at the given providers in each run.
func discoverCharges(providersByRun ...[]string) *ServiceProfile {
	profile := &ServiceProfile{Families: faults.ListFamilies(), Links: testLinks, Operations: []Operation{{Name: "pay"}}}
	var runs []*history.History
	for _, providers := range providersByRun {
		var calls []history.Message
		for _, provider := range providers {
			call := chargeCall
			call.Link = provider
			calls = append(calls, call)
		}
		runs = append(runs, buildFaultFreeRun(1, len(calls), calls...))
	}
	flow := profile.BuildDefaultFlow(&profile.Operations[0], matchNoName)
	flow.DiscoverMessages(runs, matchNoName)
	profile.Flows = []Flow{flow}
	return profile
}

func TestSweepSelectsEachLinkThatCarriesTheSameMessage(t *testing.T) {
	for _, test := range []struct {
		name           string
		providersByRun [][]string
		expected       []string
	}{
		{"one link", [][]string{{"bank", "bank"}, {"bank", "bank"}}, []string{"provider 0", "provider 2"}},
		{"two links in any order", [][]string{{"bank", "wallet"}, {"wallet", "bank"}}, []string{"provider.bank 0", "provider.wallet 0"}},
		{"one balanced call", [][]string{{"bank"}, {"wallet"}}, []string{"provider 0"}},
		{"two balanced calls", [][]string{{"bank", "wallet"}, {"bank", "bank"}}, []string{"provider 0", "provider 2"}},
	} {
		profile := discoverCharges(test.providersByRun...)
		var actual []string
		for _, point := range profile.ListFaultPoints(Quick) {
			if point.Label == "lose-reply" && point.Message.Role == history.Provider {
				actual = append(actual, fmt.Sprint(point.Fault.GetLinkID(), " ", point.Fault.Occurrence))
				requireRunnablePlan(t, profile, point.Plans[0])
			}
		}
		assert.Equal(t, test.expected, actual, test.name)
	}
}

func TestEachLinkHasItsOwnDeclinedFlow(t *testing.T) {
	flows := discoverCharges([]string{"bank", "wallet"}).Flows[0].BuildOutcomeFlows(func(string, string) (bool, bool) { return true, false })
	require.Len(t, flows, 2)
	assert.Equal(t, "pay, wallet charge declined", flows[1].Name)
	assert.False(t, flows[1].forcesMessageOutcome(flows[1].Messages[1]))
	assert.True(t, flows[1].forcesMessageOutcome(flows[1].Messages[2]))
}
