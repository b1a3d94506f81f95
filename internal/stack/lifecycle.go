package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/process"
)

const (
	// restartTimeout is how long a service may repeatedly exit during startup, as it does while its store is unreachable.
	restartTimeout  = 30 * time.Second
	restartInterval = 100 * time.Millisecond
	// disconnectTimeout is how long the connections of a killed instance may stay open.
	disconnectTimeout = 10 * time.Second
	// drainTimeout replaces disconnectTimeout if open connections may belong to another instance.
	drainTimeout = 100 * time.Millisecond
)

var (
	errExitedDuringStartup = errors.New("exited before it was ready")
	errExitStatusZero      = errors.New("exit status 0; a command that returns belongs under `start:`")
)

// updateState calls update with the lock held, and wakes every waitUntil.
func (s *Stack) updateState(update func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update()
	close(s.stateChanged)
	s.stateChanged = make(chan struct{})
}

// waitUntil returns when condition holds, the stack has failed or ctx is done. It calls condition with the lock held.
func (s *Stack) waitUntil(ctx context.Context, condition func() bool) error {
	for {
		s.mu.Lock()
		isMet, failure, stateChanged := condition(), s.failure, s.stateChanged
		s.mu.Unlock()
		if failure != nil || isMet {
			return failure
		}
		select {
		case <-stateChanged:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// startService starts the instance as the target specifies, and waits until it is ready.
func (in *Instance) startService(ctx context.Context) error {
	s := in.stack
	ctx, failStartup := context.WithCancelCause(ctx)
	defer failStartup(nil)
	timeout := startupTimeout
	var err error
	switch {
	case s.options.Handler != nil:
		err = in.startHandler()
	case s.RunsProcesses():
		err = in.startProcesses(failStartup)
	case !s.Target.Service.StartCommand.IsZero():
		err = s.runCommand(ctx, "start", s.Target.Service.StartCommand)
	default:
		timeout = externalServiceTimeout
	}
	if err != nil {
		return err
	}
	if err := in.waitUntilReady(ctx, timeout); err != nil {
		in.killProcesses()
		return s.AppendOutputToError(err)
	}
	s.updateState(func() { in.isReady = ctx.Err() == nil })
	if ctx.Err() != nil {
		return s.AppendOutputToError(context.Cause(ctx))
	}
	return nil
}

func (in *Instance) startProcesses(failStartup context.CancelCauseFunc) error {
	s := in.stack
	var generation int
	s.updateState(func() { generation = in.generation })
	for _, command := range s.Target.Service.RunCommands {
		spec, err := in.buildProcessSpec(command.Line)
		if err != nil {
			return fmt.Errorf("service.run: %w", err)
		}
		p, err := process.StartCommand(spec)
		if err != nil {
			return fmt.Errorf("service.run: %w", err)
		}
		s.updateState(func() { in.processes = append(in.processes, p) })
		s.supervisors.Go(func() {
			select {
			case <-s.ctx.Done():
			case <-p.WatchExit():
				in.handleExit(generation, func() {
					failStartup(fmt.Errorf("`%s` %w (%w)", s.Target.GetRedactor().RedactText(command.Line.String()), errExitedDuringStartup, cmp.Or(p.GetExitError(), errExitStatusZero)))
				})
			}
		})
	}
	return nil
}

// handleExit restarts the instance after a crash, or fails its startup. It ignores a process of an earlier generation.
func (in *Instance) handleExit(generation int, failStartup func()) {
	s := in.stack
	hasCrashed := false
	s.updateState(func() {
		if hasCrashed = in.generation == generation && in.isReady; hasCrashed {
			in.isReady = false
			s.crashTimes = append(s.crashTimes, history.Now())
		} else if in.generation == generation {
			failStartup()
		}
	})
	if hasCrashed {
		in.killProcesses()
		in.restartService()
	}
}

func (in *Instance) killProcesses() {
	var processes []*process.Process
	in.stack.updateState(func() {
		processes, in.processes, in.isFrozen = in.processes, nil, false
		in.generation++
	})
	for _, p := range processes {
		p.KillGroup()
	}
}

func (in *Instance) restartService() {
	s := in.stack
	startTime := time.Now()
	for s.ctx.Err() == nil {
		err := in.startService(s.ctx)
		if err == nil {
			return
		}
		if !errors.Is(err, errExitedDuringStartup) || time.Since(startTime) > restartTimeout {
			s.recordFailure(fmt.Errorf("the service failed to restart: %w", err))
			return
		}
		select {
		case <-time.After(restartInterval):
		case <-s.ctx.Done():
		}
	}
}

// KillInstance kills the instance at index, waits for its connections to close, and restarts it in the background.
// It returns false if the instance was not ready, or could not be killed.
func (s *Stack) KillInstance(ctx context.Context, index int) bool {
	instance := s.instances[index]
	wasReady := false
	s.updateState(func() { wasReady, instance.isReady = instance.isReady, false })
	if !wasReady {
		return false
	}
	instance.killProcesses()
	err := s.runCommand(ctx, "kill", s.Target.Service.KillCommand)
	if err == nil {
		err = instance.waitForDisconnect(ctx)
	}
	if err != nil && ctx.Err() == nil {
		s.recordFailure(err)
		return false
	}
	s.supervisors.Go(instance.restartService)
	return true
}

// waitForDisconnect waits until the outbound links have processed every request that a killed instance had sent.
func (in *Instance) waitForDisconnect(ctx context.Context) error {
	// Another instance may be connected to these links, if a link's address was stored in the shared database.
	// Multiple instances are always child processes, which are known to have exited, so their connections only need to be drained.
	hasOtherInstances, timeout := len(in.stack.instances) > 1, disconnectTimeout
	if hasOtherInstances {
		timeout = drainTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, outboundLink := range in.outboundLinks {
		if err := outboundLink.WaitUntilClosed(ctx); err != nil && !hasOtherInstances {
			return errors.New("a process of the service is still connected after a kill: " + err.Error())
		}
	}
	return nil
}

// FreezeInstance suspends the instance at index with SIGSTOP, and returns a function that resumes it.
func (s *Stack) FreezeInstance(index int) (resume func()) {
	instance := s.instances[index]
	var processes []*process.Process
	s.updateState(func() { processes, instance.isFrozen = slices.Clone(instance.processes), true })
	// Signalling fails only for a process that has exited, which handleExit handles.
	for _, p := range processes {
		_ = p.FreezeGroup()
	}
	return func() {
		for _, p := range processes {
			_ = p.ResumeGroup()
		}
		s.updateState(func() { instance.isFrozen = false })
	}
}

// CountInstances returns the number of instances.
func (s *Stack) CountInstances() int { return len(s.instances) }

// SelectInstance returns the first ready, unfrozen instance in round-robin order from preferredIndex.
// It blocks until such an instance exists.
func (s *Stack) SelectInstance(ctx context.Context, preferredIndex int) (selectedInstance *Instance, err error) {
	err = s.waitUntil(ctx, func() bool {
		for offset := range s.instances {
			if instance := s.instances[(preferredIndex+offset)%len(s.instances)]; instance.isReady && !instance.isFrozen {
				selectedInstance = instance
				return true
			}
		}
		return false
	})
	return selectedInstance, err
}

// WaitForAllInstances waits until every instance is ready.
func (s *Stack) WaitForAllInstances(ctx context.Context) error {
	return s.waitUntil(ctx, s.isReadyLocked)
}

// IsReady reports whether every instance is ready.
func (s *Stack) IsReady() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isReadyLocked()
}

// IsRunnable reports whether a process of a ready instance is running or waiting for a CPU.
func (s *Stack) IsRunnable() bool {
	return slices.ContainsFunc(s.listReadyProcesses(), (*process.Process).IsRunnable)
}

// ListProcessGroups returns the ids of the process groups of the ready instances.
func (s *Stack) ListProcessGroups() (groupIDs []int) {
	for _, p := range s.listReadyProcesses() {
		groupIDs = append(groupIDs, p.GetGroupID())
	}
	return groupIDs
}

func (s *Stack) listReadyProcesses() (processes []*process.Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, instance := range s.instances {
		if instance.isReady {
			processes = append(processes, instance.processes...)
		}
	}
	return processes
}

func (s *Stack) isReadyLocked() bool {
	return !slices.ContainsFunc(s.instances, func(instance *Instance) bool { return !instance.isReady })
}

// ListCrashTimes returns the times, at or after since, at which an instance exited without being killed.
func (s *Stack) ListCrashTimes(since history.Time) []history.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	firstIndex, _ := slices.BinarySearch(s.crashTimes, since)
	return slices.Clone(s.crashTimes[firstIndex:])
}

func (s *Stack) recordFailure(err error) { s.updateState(func() { s.failure = err }) }

// GetFailure returns the error that has made the stack unusable, or nil.
func (s *Stack) GetFailure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}
