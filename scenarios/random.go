package scenarios

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"pgregory.net/rapid"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// GenerateRandomPlan returns the random plan with the given index of a seed, the same on every call.
// It doesn't use rapid, whose only seeded entry point outside a test, Example, is meant for examples.
func (s *ServiceProfile) GenerateRandomPlan(seed uint64, index int) Plan {
	return s.generatePlan(FormatRandomPlanName(seed, index), rand.New(rand.NewPCG(seed, uint64(index))).IntN)
}

// FormatRandomPlanName returns the name of the random plan with the given index of a seed.
func FormatRandomPlanName(seed uint64, index int) string {
	return fmt.Sprintf("random plan %d of seed %d", index+1, seed)
}

// indexBitCount is the resolution of a choice under rapid.
const indexBitCount = 10

// NewPlanGenerator returns a generator of random plans for rapid.Check, which shrinks each choice toward 0.
func (s *ServiceProfile) NewPlanGenerator() *rapid.Generator[Plan] {
	return rapid.Custom(func(t *rapid.T) Plan {
		// rapid's integers are biased toward small values, and its booleans are uniform.
		return s.generatePlan("random plan", func(count int) int {
			fraction := 0
			for range indexBitCount {
				if fraction <<= 1; rapid.Bool().Draw(t, "bit") {
					fraction++
				}
			}
			return fraction * count >> indexBitCount
		})
	})
}

// planGenerator holds the state of one random plan.
type planGenerator struct {
	*ServiceProfile
	// chooseIndex returns a uniformly distributed integer from 0 to count-1.
	chooseIndex func(count int) int
	// hasExclusiveStack enables the faults that need exclusive use of a stack.
	hasExclusiveStack    bool
	requests             []Request
	keyCount, orderCount int
}

// generatePlan returns a plan with several orders, clients and faults. 10% of the plans may need an exclusive stack.
func (s *ServiceProfile) generatePlan(name string, chooseIndex func(count int) int) Plan {
	g := &planGenerator{ServiceProfile: s, chooseIndex: chooseIndex}
	g.hasExclusiveStack = g.chooseBool(10)
	plan := newPlan(name)
	for range 4 + chooseIndex(5) {
		step := g.generateStep()
		plan.Steps = append(plan.Steps, step)
		if order := step.ListOwnRequests()[0].Order; g.chooseBool(5) {
			plan.Steps = append(plan.Steps, chooseElement(g, []Step{{Wait: order}, {Webhook: order}}))
		}
	}
	return plan
}

// chooseBool returns true with the given probability, and shrinks to false.
func (g *planGenerator) chooseBool(percent int) bool { return g.chooseIndex(100) >= 100-percent }

func chooseElement[T any](g *planGenerator, elements []T) T {
	return elements[g.chooseIndex(len(elements))]
}

func (g *planGenerator) allocateKey() string {
	g.keyCount++
	return fmt.Sprintf("k%d", g.keyCount)
}

func (g *planGenerator) generateStep() Step {
	request := g.generateRequest()
	step := newSendStep(request)
	switch {
	case g.chooseBool(20):
		step = Step{Race: []Request{request, g.generateConflictingRequest(request)}}
		if g.chooseBool(25) {
			step.Race = append(step.Race, g.generateRequest())
		}
	case g.chooseBool(10):
		step.IsAbandoned = true
	}
	for range 2 {
		if g.chooseBool(30) {
			step.Faults = append(step.Faults, g.generateFault(request)...)
		}
	}
	return step
}

// generateRequest returns a request that starts an order, follows up on an earlier request, or conflicts with an earlier request.
func (g *planGenerator) generateRequest() (request Request) {
	if len(g.requests) == 0 || g.orderCount < 3 && g.chooseBool(30) {
		g.orderCount++
		request = chooseElement(g, g.listChildOperations("")).BuildRequest(string(rune('A'+g.orderCount-1)), g.allocateKey())
	} else if earlierRequest := chooseElement(g, g.requests); len(g.listChildOperations(earlierRequest.Send)) > 0 && earlierRequest.Caller == 0 && g.chooseBool(60) {
		request = g.generateChildRequest(earlierRequest.Send, earlierRequest.Order)
	} else {
		request = g.generateConflictingRequest(earlierRequest)
	}
	if g.InstanceCount > 1 && g.chooseBool(50) {
		request.Instance = 1 + g.chooseIndex(g.InstanceCount)
	}
	g.requests = append(g.requests, request)
	return request
}

func (g *planGenerator) generateChildRequest(parentName, order string) Request {
	operation := chooseElement(g, g.listChildOperations(parentName))
	request := Request{Send: operation.Name, Order: order, Key: g.allocateKey()}
	if operation.IsDivisible {
		request.Percent = chooseElement(g, []int{0, 20, 30, conflictingPercent, conflictingPercent + 1})
	}
	return request
}

func (g *planGenerator) generateConflictingRequest(request Request) Request {
	operation := g.FindOperation(request.Send)
	request.Instance = 0
	switch {
	case len(operation.Changes) > 0 && g.chooseBool(20):
		request.Change = chooseElement(g, operation.Changes)
	case operation.ParentName != "" && g.chooseBool(40):
		request = g.generateChildRequest(operation.ParentName, request.Order)
	case operation.HasKey && (!operation.Baseline.IsAsync || g.IsOncePerOrder) && g.chooseBool(15):
		// Two equal asynchronous operations would overlap, and their effects could not be attributed.
		request.Key = g.allocateKey()
	case g.canReuseKeyAsOtherCaller(operation) && g.chooseBool(10):
		request.Caller = 2
	}
	return request
}

// generateFault returns at most one fault, at a message of the request's fault-free runs.
func (g *planGenerator) generateFault(request Request) []Fault {
	messages := []MessageRef{{Role: history.Client}}
	if flows := g.listFlows(request.Send); len(flows) > 0 {
		if flow := chooseElement(g, flows); flow.hasForcedOutcome() && !flow.hasLateOutcome() && g.allowsFault(flow.Step.Faults[0]) && g.chooseBool(40) {
			return flow.Step.Faults
		}
		messages = g.findDefaultFlow(g.FindOperation(request.Send)).Messages
	}
	var candidates []Fault
	for _, message := range messages {
		candidates = append(candidates, g.buildFaults(faults.ListCases(message.Role, faults.InSweep, faults.InRandomPlans), message)...)
	}
	// A timeout is slow, and the sweep has injected it at every message.
	candidates = slices.DeleteFunc(candidates, func(fault Fault) bool {
		return fault.HasTrait(faults.AwaitsSenderTimeout) || fault.needsExclusiveStack() && !g.hasExclusiveStack
	})
	if len(candidates) == 0 {
		return nil
	}
	fault := chooseElement(g, candidates)
	if fault.HasTrait(faults.CreatesRace) {
		fault.ConcurrentRequest = new(g.generateConflictingRequest(request))
	}
	return []Fault{fault}
}
