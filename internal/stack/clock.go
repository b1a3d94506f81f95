package stack

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paytwice/paytwice/internal/fakeclock"
)

// startClock gives the stack a fake clock if the target has one. The stores' servers follow it, so the stack needs its own.
func (s *Stack) startClock(ctx context.Context) (err error) {
	if s.storePool = s.SharedResources.storePool; !s.Target.Service.HasFakeClock {
		return nil
	}
	if !s.RunsProcesses() {
		return errors.New("service.fake-clock: paytwice must start the service; add `service.run:`")
	}
	for _, store := range s.usedStores {
		if !store.SupportsFakeClock {
			return fmt.Errorf("service.fake-clock: the clock of ${%s.url} can't be advanced; remove `fake-clock`", store.Name)
		}
	}
	if s.Clock, err = fakeclock.New(ctx); err != nil {
		return fmt.Errorf("service.fake-clock: %w", err)
	}
	s.addCleanup(s.Clock.Close)
	s.storePool = s.storePool.WithClock(s.Clock.Env)
	s.addCleanup(func() { _ = s.storePool.Close() })
	return nil
}

func (s *Stack) verifyClock() error {
	if s.Clock != nil {
		if err := fakeclock.VerifyProcesses(s.ListProcessGroups()); err != nil {
			return fmt.Errorf("service.fake-clock: %w", err)
		}
	}
	return nil
}

// AdvanceClock advances the fake clock of the service, its stores and the mocks. If expiresObjects is set, the mocks then expire
// what has become too old.
func (s *Stack) AdvanceClock(ctx context.Context, duration time.Duration, expiresObjects bool) error {
	// SIGCONT also interrupts epoll_wait, so that an event loop finds its timers due.
	defer s.FreezeAllInstances()()
	err := s.Clock.AddOffset(duration)
	for _, database := range s.databases {
		if database.AdvanceClock != nil {
			err = errors.Join(err, database.AdvanceClock(ctx, duration))
		}
	}
	if s.Mocks != nil {
		if s.Mocks.AdvanceClock(duration); expiresObjects {
			s.Mocks.ExpireObjects(duration)
		}
	}
	return err
}

// FreezeAllInstances suspends each instance that is running, and returns a function that resumes those.
func (s *Stack) FreezeAllInstances() (resume func()) {
	var resumeFuncs []func()
	for index, instance := range s.instances {
		s.mu.Lock()
		isFrozen := instance.isFrozen
		s.mu.Unlock()
		if !isFrozen {
			resumeFuncs = append(resumeFuncs, s.FreezeInstance(index))
		}
	}
	return func() {
		for _, resumeInstance := range resumeFuncs {
			resumeInstance()
		}
	}
}
