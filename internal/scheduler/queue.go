package scheduler

import (
	"cmp"
	"hash/fnv"
	"slices"
	"sync"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/scenarios"
)

// The sources of a plan, as a report stores them.
const (
	sourceSaved  = verdict.SourceSaved
	sourceNamed  = "named"
	sourceSweep  = "sweep"
	sourcePair   = "pair"
	sourceRandom = verdict.SourceRandom
)

// randomBatchSize is the number of random plans generated per batch, so that memory and startup time don't grow with --plans.
const randomBatchSize = 200

// Workload selects the plans of a check.
type Workload struct {
	Service         *scenarios.ServiceProfile
	Profile         scenarios.Profile
	SavedPlans      []scenarios.Plan
	Seed            uint64
	RandomPlanCount int
	// Shard is in the range 1 to ShardCount. A ShardCount below 2 selects all plans.
	Shard, ShardCount int
	// ReuseEarlierResult, if set, reports whether an earlier run of the check has the result of a plan, which then doesn't run.
	// The records of those results have IDs up to LastEarlierID.
	ReuseEarlierResult func(scenarios.Plan) bool
	LastEarlierID      int
}

// isInShard reports whether name hashes to w.Shard. Plan indexes can't be used, because each shard runs its own discovery.
func (w Workload) isInShard(name string) bool {
	if w.ShardCount <= 1 {
		return true
	}
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return int(hash.Sum64()>>8%uint64(w.ShardCount)) == w.Shard-1
}

func (w Workload) hasEarlierResult(plan scenarios.Plan) bool {
	return w.ReuseEarlierResult != nil && w.ReuseEarlierResult(plan)
}

// task is one plan of a check.
type task struct {
	// id is a positive sequence number.
	id     int
	source string
	plan   scenarios.Plan
	// regeneratePlan is set for a random plan, which therefore needn't stay in memory after it has run.
	regeneratePlan func() scenarios.Plan
	// point and its message are set for a plan of the sweep.
	point   *verdict.Point
	message scenarios.MessageRef
	// generatesPairs marks a plan from whose history the plans with a second fault are generated.
	generatesPairs bool
	// unconfirmedRun is an earlier run of the plan, whose finding must be reproduced.
	unconfirmedRun *completedRun
	// preemptedRunCount is the number of earlier runs for which isRacePreempted was true.
	preemptedRunCount int
	// batchCount is the number of kill batches in which the task got no result. runsAlone excludes it from further batches.
	batchCount int
	runsAlone  bool
	// timeoutLink is the link of a generated plan's timeout fault.
	timeoutLink faults.LinkID
	timeoutMode timeoutMode
}

// placement holds the conditions that determine whether a plan may share its stack.
type placement struct {
	stackLimit int
	// isAlwaysExclusive is set if effects are correlated by time, or if the target has a balance.
	isAlwaysExclusive bool
}

// hasSpareStacks reports whether plans can have a stack each and still run in parallel.
func (p placement) hasSpareStacks() bool { return p.stackLimit > 2 }

// requiresExclusiveStack reports whether t must not share its stack. With spare stacks, that applies to all non-random plans:
// the history then includes the store's messages, and no other plan's message can trigger the fault.
func (p placement) requiresExclusiveStack(t task) bool {
	if t.timeoutMode == modeShared {
		return false
	}
	hasOutboundFault := slices.ContainsFunc(t.plan.ListFaults(), func(f scenarios.Fault) bool { return f.Link != history.Client })
	prefersExclusive := t.source != sourceRandom && (p.hasSpareStacks() && !t.plan.HasIdleStep() || hasOutboundFault)
	return prefersExclusive || t.unconfirmedRun != nil || t.plan.NeedsExclusiveStack() || p.isAlwaysExclusive
}

// selectNextTask returns the index of the task to run next. tasks must not be empty.
//
// The slowest faults are late in the queue, and occupy every stack while the cores are idle. If isSaturatedLate, the plans at the
// end of the queue that share a stack use that time. If they ran earlier, they would report defects before a simpler plan does.
func (p placement) selectNextTask(tasks []task, isSaturatedLate bool) int {
	if lastIndex := len(tasks) - 1; isSaturatedLate && p.hasSpareStacks() && !p.requiresExclusiveStack(tasks[lastIndex]) {
		return lastIndex
	}
	return 0
}

// taskQueue holds the tasks that haven't started. It is safe for concurrent use.
type taskQueue struct {
	workload Workload
	timeouts timeoutTracker

	mu    sync.Mutex
	tasks []task
	// deferredTasks run in small batches, after all other tasks.
	deferredTasks []task
	lastID        int
	// pendingRandomIndexes are the indexes of this shard's random plans that haven't been generated.
	pendingRandomIndexes []int
	// plannedFamilies have a fault in a named or sweep plan of any shard.
	plannedFamilies []faults.Family
	// representedCounts holds each positive FaultPoint.RepresentedCount.
	representedCounts map[verdict.Point]int
}

// namedPhase is the position of a named plan in the queue.
type namedPhase int

const (
	beforeSweep namedPhase = iota
	duringSweep
	afterSweep
)

// getNamedPhase returns duringSweep for a plan with copies. It is too slow to run first, and it must precede most of the sweep,
// whose declines add up to a backlog: a plan that fails only because of those wouldn't fail on a new stack.
func getNamedPhase(plan scenarios.Plan) namedPhase {
	switch {
	case plan.GetCopyCount() > 0:
		return duringSweep
	case plan.IsNondeterministic():
		return afterSweep
	default:
		return beforeSweep
	}
}

// newTaskQueue returns this shard's queue, and the fault points of all shards. The order finds a defect early, and with a
// plan that reproduces it every time: nondeterministic scenarios come after the sweep, which covers the same defects.
func newTaskQueue(workload Workload) (q *taskQueue, points []verdict.Point) {
	q = &taskQueue{workload: workload, lastID: workload.LastEarlierID, timeouts: timeoutTracker{byLink: map[faults.LinkID]linkTimeouts{}}}
	q.representedCounts = map[verdict.Point]int{}
	for _, plan := range workload.SavedPlans {
		q.appendTask(plan.Name, task{source: sourceSaved, plan: plan})
	}
	namedPlans := workload.Service.BuildNamedPlans()
	if workload.Profile == scenarios.Quick {
		namedPlans = slices.DeleteFunc(namedPlans, func(plan scenarios.Plan) bool { return plan.GetCopyCount() > 0 })
	}
	appendNamedPlans := func(phase namedPhase) {
		for _, plan := range namedPlans {
			if getNamedPhase(plan) == phase {
				q.appendTask(plan.Name, task{source: sourceNamed, plan: plan})
			}
		}
	}
	faultPoints := workload.Service.ListFaultPoints(workload.Profile)
	appendPairGenerators := func(movesMoney bool) {
		for _, p := range faultPoints {
			if plan, ok := p.BuildFirstFaultPlan(workload.Profile); ok && movesMoney == (p.Message.Effect != "") {
				q.appendTask(plan.Name, task{source: sourcePair, plan: plan, generatesPairs: true})
			}
		}
	}
	appendNamedPlans(beforeSweep)
	for i, p := range faultPoints {
		// After the first quarter of the single faults, these pairs are more likely to find a defect than the rest.
		if i == len(faultPoints)/4 {
			appendPairGenerators(true)
			appendNamedPlans(duringSweep)
		}
		var shardKey string
		point := verdict.Point{
			Flow: p.Flow.Name, Link: p.Message.Role, LinkName: p.Message.LinkName,
			Message: cmp.Or(p.Message.Name, "the request"), Occurrence: p.Message.Occurrence, Fault: p.Label,
		}
		points, shardKey = append(points, point), point.String()
		if point.Link == history.Store {
			// Two shards may select different representatives of a class, so one shard has the whole class.
			shardKey = point.Flow + " " + point.Fault
		}
		if p.RepresentedCount > 0 {
			q.representedCounts[point] = p.RepresentedCount
		}
		for _, plan := range p.Plans {
			q.appendTask(shardKey, task{source: sourceSweep, plan: plan, point: &point, message: p.Message})
		}
	}
	if len(faultPoints) == 0 {
		appendNamedPlans(duringSweep)
	}
	q.advanceTimeoutProbes()
	appendNamedPlans(afterSweep)
	appendPairGenerators(false)
	for index := range workload.RandomPlanCount {
		if workload.isInShard(scenarios.FormatRandomPlanName(workload.Seed, index)) {
			q.pendingRandomIndexes = append(q.pendingRandomIndexes, index)
		}
	}
	q.appendRandomBatch()
	return q, points
}

// appendTask appends t if shardKey belongs to this shard. The caller must hold mu, unless the queue isn't shared yet.
func (q *taskQueue) appendTask(shardKey string, t task) {
	if t.source == sourceNamed || t.source == sourceSweep {
		for _, f := range t.plan.ListFaults() {
			if !slices.Contains(q.plannedFamilies, f.GetFamily()) {
				q.plannedFamilies = append(q.plannedFamilies, f.GetFamily())
			}
		}
	}
	if q.workload.isInShard(shardKey) && !q.workload.hasEarlierResult(t.plan) {
		q.lastID++
		if t.id = q.lastID; t.source != sourceSaved {
			t.timeoutLink = q.workload.Service.FindTimeoutLink(t.plan)
		}
		q.tasks = append(q.tasks, t)
	}
}

// appendRandomBatch generates and appends up to randomBatchSize of the pending random plans.
func (q *taskQueue) appendRandomBatch() {
	batchSize := min(len(q.pendingRandomIndexes), randomBatchSize)
	var exclusiveTasks, sharedTasks []task
	for _, index := range q.pendingRandomIndexes[:batchSize] {
		generatePlan := func() scenarios.Plan { return q.workload.Service.GenerateRandomPlan(q.workload.Seed, index) }
		if t := (task{source: sourceRandom, plan: generatePlan(), regeneratePlan: generatePlan}); t.plan.NeedsExclusiveStack() {
			exclusiveTasks = append(exclusiveTasks, t)
		} else {
			sharedTasks = append(sharedTasks, t)
		}
	}
	q.pendingRandomIndexes = q.pendingRandomIndexes[batchSize:]
	// A plan that needs an exclusive stack waits for the other plans on it to end, so those plans are adjacent.
	for _, t := range append(exclusiveTasks, sharedTasks...) {
		q.appendTask(t.plan.Name, t)
	}
}

// prependPairTasks inserts a task for each of plans at the front of the queue.
func (q *taskQueue) prependPairTasks(plans []scenarios.Plan) {
	q.mu.Lock()
	defer q.mu.Unlock()
	plans = slices.DeleteFunc(plans, q.workload.hasEarlierResult)
	tasks := make([]task, len(plans))
	for i, plan := range plans {
		q.lastID++
		tasks[i] = task{id: q.lastID, source: sourcePair, plan: plan}
	}
	q.tasks = slices.Insert(q.tasks, 0, tasks...)
}

// allocateID returns an ID that no task has.
func (q *taskQueue) allocateID() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastID++
	return q.lastID
}

// requeueTask reinserts tasks at the front of the queue.
func (q *taskQueue) requeueTask(tasks ...task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks = slices.Insert(q.tasks, 0, tasks...)
}

// removeNextTask removes and returns the result of selectNextTask. The tasks that wait for a long timeout come last.
// ok is false if the queue is empty.
func (q *taskQueue) removeNextTask(p placement, isSaturatedLate bool) (t task, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	isReady := func(t task) bool { return !q.timeouts.shouldDeferTask(t, p) }
	if !slices.ContainsFunc(q.tasks, isReady) {
		q.appendRandomBatch()
	}
	if len(q.tasks) == 0 {
		return task{}, false
	}
	i := slices.IndexFunc(q.tasks, isReady)
	if i >= 0 {
		i += p.selectNextTask(q.tasks[i:], isSaturatedLate)
	} else {
		// The tasks that can share a stack start first, because each of the others may have to wait for a free stack.
		i = max(0, slices.IndexFunc(q.tasks, func(t task) bool { return !t.plan.NeedsExclusiveStack() }))
	}
	t = q.timeouts.startTask(q.tasks[i], p)
	q.tasks = slices.Delete(q.tasks, i, i+1)
	return t, true
}

// countRemaining counts the tasks that haven't started, including the random plans that haven't been generated.
func (q *taskQueue) countRemaining() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.tasks) + len(q.deferredTasks) + len(q.pendingRandomIndexes)
}
