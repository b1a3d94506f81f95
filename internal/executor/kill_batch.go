package executor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/scenarios"
)

// This file lets several plans share one kill, and so one restart. They run their earlier steps concurrently. Then each in turn
// has the stack to itself until its kill fault holds a message. After the last one the instance is killed, and all recover concurrently.

// maxHoldDuration keeps the first held request well within the client's timeout.
const maxHoldDuration = 10 * time.Second

// killBatch coordinates the executions that share a kill.
type killBatch struct {
	stack *StackState
	// setupGroup is done when every member has reached the step of its kill, or has ended.
	setupGroup sync.WaitGroup
	members    []*batchMember
	// killSignal is closed after the kill, or once no member can reach its message.
	killSignal chan struct{}

	mu sync.Mutex
	// instance is the instance of the first held message, or anyInstance. No member joins once isClosed is set.
	instance int
	isClosed bool
}

// batchMember is the part of one execution in a killBatch.
type batchMember struct {
	*killBatch
	isLast                  bool
	finishSetup, finishTurn func()
	turnSignal, doneSignal  chan struct{}
	// isStillHeld is set once the member holds its message, under mu. It reports whether the service still waits for that message.
	isStillHeld func() bool
	// isKilledInTime is the result of isStillHeld at the kill. It is read after killSignal.
	isKilledInTime bool
}

// BatchResult is the result of one plan of a batch.
type BatchResult struct {
	Result
	// IsEquivalent means that the kill found the request in the state in which a kill of its own would have.
	IsEquivalent bool
}

// ExecuteKillBatch runs plans, each of which has one kill, with a single kill. No other plan may run on the stack.
// The service must be waiting for the message of each kill but the last, which therefore can be delayed.
func (executor Executor) ExecuteKillBatch(ctx context.Context, state *StackState, plans []scenarios.Plan) ([]BatchResult, error) {
	batch := &killBatch{stack: state, instance: anyInstance, killSignal: make(chan struct{})}
	batch.setupGroup.Add(len(plans))
	for i := range plans {
		member := &batchMember{killBatch: batch, isLast: i == len(plans)-1, turnSignal: make(chan struct{}), doneSignal: make(chan struct{})}
		member.finishSetup, member.finishTurn = sync.OnceFunc(batch.setupGroup.Done), sync.OnceFunc(func() { close(member.doneSignal) })
		batch.members = append(batch.members, member)
	}
	go batch.runTurns(ctx)
	return concurrency.MapSlice(batch.members, func(member *batchMember) (BatchResult, error) {
		plan := plans[slices.Index(batch.members, member)]
		result, err := executor.executePlanOnce(ctx, state, plan, RunOptions{ExpectsFaults: true, batchMember: member})
		member.finishSetup()
		member.finishTurn()
		<-batch.killSignal
		return BatchResult{result, member.isKilledInTime}, err
	})
}

// runTurns gives each member its turn, and then kills the instance.
func (b *killBatch) runTurns(ctx context.Context) {
	b.setupGroup.Wait()
	holdContext, cancel := context.WithTimeout(ctx, maxHoldDuration)
	defer cancel()
	turnCount := 0
	for ; turnCount < len(b.members) && holdContext.Err() == nil; turnCount++ {
		close(b.members[turnCount].turnSignal)
		select {
		case <-b.members[turnCount].doneSignal:
		case <-holdContext.Done():
		}
	}
	b.mu.Lock()
	b.isClosed = true
	b.mu.Unlock()
	b.stack.Dispatcher.SetExclusiveRecorder(nil)
	isHeld := make([]bool, len(b.members))
	for i, member := range b.members {
		isHeld[i] = member.isStillHeld != nil && member.isStillHeld()
	}
	isKilled := b.instance != anyInstance && b.stack.KillInstance(ctx, b.instance)
	for i, member := range b.members {
		member.isKilledInTime = isKilled && isHeld[i]
	}
	close(b.killSignal)
}

// waitForTurn returns when the execution has the stack to itself, or after the kill.
func (m *batchMember) waitForTurn(recorder *faults.MessageRecorder) {
	m.finishSetup()
	select {
	case <-m.turnSignal:
	case <-m.killSignal:
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.isClosed {
		m.stack.Dispatcher.SetExclusiveRecorder(recorder)
	}
}

// waitForSharedKill holds the controller's message until the batch's kill, and reports whether its instance was killed.
func (c *planController) waitForSharedKill(ctx context.Context, instance int, disconnectSignal <-chan struct{}) bool {
	member, responseCount := c.options.batchMember, c.countResponses()
	member.mu.Lock()
	canJoin := !member.isClosed && (member.instance == anyInstance || member.instance == instance)
	if canJoin {
		member.instance = instance
		member.isStillHeld = func() bool {
			select {
			case <-disconnectSignal:
				return member.isLast
			default:
				return member.isLast || c.countResponses() == responseCount
			}
		}
	}
	member.mu.Unlock()
	if !canJoin {
		return false
	}
	defer c.recorder.BlockInstance(instance)()
	if !member.isLast {
		// The request's concurrent statements must not receive the next member's fault.
		c.waitUntilIdle(ctx, c.getIdleThreshold())
	}
	member.finishTurn()
	<-member.killSignal
	return member.isKilledInTime
}

func (e *Execution) countResponses() (responseCount int) {
	e.withLock(func(h *history.History) {
		for _, attempt := range h.Attempts {
			if attempt.End > attempt.Start {
				responseCount++
			}
		}
	})
	return responseCount
}
