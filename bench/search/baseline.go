package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/scenarios"
)

// minUptimeFactor is the shortest time between two kills, in startup durations.
const minUptimeFactor = 5

// weightedRoles repeats each role in proportion to its share of a payment's messages. The empty role selects a kill.
var weightedRoles = []history.Role{history.Client, history.Provider, history.Provider, history.Store, history.Store, history.Webhook, ""}

// injectRandomFaults applies stock toxics and kills instances at random times, until ctx ends.
func injectRandomFaults(ctx context.Context, serviceStack *stack.Stack, random *rand.Rand) {
	lastKillTime := time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration(random.ExpFloat64() * float64(*meanFaultInterval))):
		}
		role, instanceIndex := weightedRoles[random.IntN(len(weightedRoles))], random.IntN(serviceStack.CountInstances())
		if role == "" {
			// A service that is always restarting would run no plan.
			if time.Since(lastKillTime) > minUptimeFactor*serviceStack.GetStartupDuration() && serviceStack.KillInstance(ctx, instanceIndex) {
				lastKillTime = time.Now()
			}
			continue
		}
		toxicCtx, cancelToxic := context.WithCancel(ctx)
		time.AfterFunc(time.Duration(random.Int64N(int64(*maxToxicDuration))), cancelToxic)
		// An instance has one link per provider, and the toxic is applied to each link.
		toxic, links := generateToxic(random), serviceStack.GetLinks(faults.LinkID{Role: role})
		linksPerInstance := len(links) / serviceStack.CountInstances()
		for _, l := range links[instanceIndex*linksPerInstance:][:linksPerInstance] {
			l.ApplyToxic(toxicCtx, toxic)
		}
	}
}

func generateToxic(random *rand.Rand) link.Toxic {
	candidateToxics := []toxics.Toxic{
		&toxics.ResetToxic{},
		&toxics.ResetToxic{},
		&toxics.TimeoutToxic{},
		&toxics.LatencyToxic{Latency: 20 + random.Int64N(300), Jitter: 20},
		&toxics.LimitDataToxic{Bytes: 1 + random.Int64N(600)},
		nil, // a disabled proxy
	}
	return link.Toxic{Stock: candidateToxics[random.IntN(len(candidateToxics))], Direction: []link.Direction{link.Upstream, link.Downstream}[random.IntN(2)]}
}

// generateWorkloadPlan returns a random plan with its retries, races, conflicts and provider outcomes, and no other fault.
func generateWorkloadPlan(profile *scenarios.ServiceProfile, seed uint64, index int) scenarios.Plan {
	plan := profile.GenerateRandomPlan(seed, index)
	for i := range plan.Steps {
		step := &plan.Steps[i]
		step.Faults = slices.DeleteFunc(step.Faults, func(f scenarios.Fault) bool { return !f.HasTrait(faults.ForcesOutcome) })
	}
	return plan
}
