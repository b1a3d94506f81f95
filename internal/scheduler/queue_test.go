package scheduler

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/scenarios"
)

func newTask(source string, kind faults.Kind, link history.Role) task {
	step := scenarios.Step{Faults: []scenarios.Fault{{Fault: faults.Fault{Kind: kind, Link: link}}}}
	return task{source: source, plan: scenarios.Plan{Steps: []scenarios.Step{step}}}
}

func TestRequiresExclusiveStack(t *testing.T) {
	singleStackPlacement, multiStackPlacement := placement{stackLimit: 1}, placement{stackLimit: 8}
	for _, testCase := range []struct {
		name      string
		placement placement
		task      task
		expected  bool
	}{
		{"random plan", multiStackPlacement, newTask(sourceRandom, faults.Drop, history.Provider), false},
		{"random plan with a store fault", multiStackPlacement, newTask(sourceRandom, faults.Drop, history.Store), true},
		{"random plan with a kill", multiStackPlacement, newTask(sourceRandom, faults.Kill, history.Provider), true},
		{"client fault with spare stacks", multiStackPlacement, newTask(sourceSweep, faults.Drop, history.Client), true},
		{"client fault on the only stack", singleStackPlacement, newTask(sourceSweep, faults.Drop, history.Client), false},
		{"provider fault on the only stack", singleStackPlacement, newTask(sourceSweep, faults.Drop, history.Provider), true},
		{"idle plan", multiStackPlacement, task{source: sourceNamed, plan: scenarios.Plan{Steps: []scenarios.Step{{Idle: time.Second}}}}, false},
		{"reproduction", singleStackPlacement, task{source: sourceRandom, unconfirmedRun: &completedRun{}}, true},
		{"correlation by time", placement{stackLimit: 1, isAlwaysExclusive: true}, task{source: sourceRandom}, true},
	} {
		assert.Equal(t, testCase.expected, testCase.placement.requiresExclusiveStack(testCase.task), testCase.name)
	}
}

func TestSelectNextTaskReturnsTheLastIndexOnlyToUseIdleCores(t *testing.T) {
	exclusiveTask, sharedTask := newTask(sourceSweep, faults.Drop, history.Store), task{source: sourceRandom}
	for _, testCase := range []struct {
		name            string
		stackLimit      int
		isSaturatedLate bool
		lastTask        task
		expectedIndex   int
	}{
		{"free stacks", 8, false, sharedTask, 0},
		{"saturated", 8, true, sharedTask, 2},
		{"saturated with no shared task", 8, true, exclusiveTask, 0},
		{"saturated with two stacks", 2, true, sharedTask, 0},
	} {
		actualIndex := placement{stackLimit: testCase.stackLimit}.selectNextTask([]task{exclusiveTask, sharedTask, testCase.lastTask}, testCase.isSaturatedLate)
		assert.Equal(t, testCase.expectedIndex, actualIndex, testCase.name)
	}
}

// newWorkload returns a workload for a service whose only operation makes one provider call.
func newWorkload() Workload {
	service := &scenarios.ServiceProfile{
		Families: faults.ListFamilies(), CallerCount: 1, InstanceCount: 1, Operations: []scenarios.Operation{{Name: "pay", Kind: history.OperationPay, HasKey: true}},
	}
	flow := service.BuildDefaultFlow(&service.Operations[0], func(string) bool { return false })
	flow.DiscoverMessages([]*history.History{{
		Attempts: []history.Attempt{{Step: 1, Start: 1, End: 9}},
		Messages: []history.Message{{Role: history.Provider, Name: "POST /charges", Step: 1, Start: 2, End: 3, Call: &history.Call{Kind: history.Charge}}},
	}}, func(string) bool { return false })
	service.Flows = append(service.Flows, flow)
	return Workload{
		Service: service, Profile: scenarios.Full, SavedPlans: []scenarios.Plan{{Name: "saved plan"}},
		RandomPlanCount: 10,
	}
}

func removeAllTasks(q *taskQueue) (tasks []task) {
	for t, ok := q.removeNextTask(placement{}, false); ok; t, ok = q.removeNextTask(placement{}, false) {
		q.timeouts.addRun(t, faults.SenderWait{Timeout: time.Millisecond})
		tasks = append(tasks, t)
	}
	return tasks
}

func TestQueueRunsDeterministicPlansFirst(t *testing.T) {
	queue, points := newTaskQueue(newWorkload())
	expectedCount := queue.countRemaining()
	tasks := removeAllTasks(queue)
	require.NotEmpty(t, points)
	assert.Len(t, tasks, expectedCount)
	var sources []string
	assert.True(t, tasks[slices.IndexFunc(tasks, func(t task) bool { return t.source == sourceSweep })].tracksTimeout(), "the sweep starts with the probes")
	for _, task := range tasks {
		if task.source != sourcePair {
			sources = append(sources, task.source)
		}
		if task.source == sourceNamed {
			assert.Equal(t, slices.Contains(sources, sourceSweep), task.plan.IsNondeterministic() || task.plan.GetCopyCount() > 0, task.plan.Name)
		}
	}
	assert.Equal(t, []string{sourceSaved, sourceNamed, sourceSweep, sourceNamed, sourceSweep, sourceNamed, sourceRandom}, slices.Compact(sources))
}

func TestShardsPartitionThePlans(t *testing.T) {
	listPlanNames := func(shard, shardCount int) (names []string) {
		workload := newWorkload()
		workload.Shard, workload.ShardCount = shard, shardCount
		queue, _ := newTaskQueue(workload)
		for _, task := range removeAllTasks(queue) {
			names = append(names, task.plan.Name)
		}
		require.NotEmpty(t, names)
		return names
	}
	assert.ElementsMatch(t, listPlanNames(0, 0), slices.Concat(listPlanNames(1, 2), listPlanNames(2, 2)))
}
