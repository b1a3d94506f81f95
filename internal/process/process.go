// Package process runs shell commands so that they can be killed and frozen with all their descendants, and so that
// none outlives this program, however it exits. It works on Linux and macOS.
//
// The unit is the process group. A program that changes its process group (setsid, a daemon) can't be signalled.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// signalTimeout limits the wait for SIGKILL or SIGSTOP to take effect. Only a process that is blocked in the kernel exceeds it.
	signalTimeout = 30 * time.Second
	// stopGracePeriod is how long a command with a StopSignal has to exit after its context or this program has ended.
	stopGracePeriod = 10 * time.Second
	// outputTimeout limits the wait for EOF on the output, which a background process can keep open.
	outputTimeout = time.Second
	// startBarrier blocks the shell until the watchdog has its group id. If this program exits first, it reads EOF and runs nothing.
	startBarrier = "read -r paytwice_gate || exit; exec </dev/null; "
)

// Spec describes a command line for /bin/sh.
type Spec struct {
	Command string
	Dir     string
	// Env holds NAME=value pairs that are added to this program's environment.
	Env []string
	// Output receives stdout and stderr from one goroutine; nil discards them.
	Output io.Writer
	// User is the OS user of the command; nil means the current user.
	User *syscall.Credential
	// StopSignal lets a program clean up before it exits. StopGroup sends it instead of SIGTERM, and RunCommand and the
	// watchdog send it before SIGKILL.
	StopSignal syscall.Signal
}

// Process is a running command and its descendants. Its methods are safe for concurrent use.
type Process struct {
	groupID     int
	stopSignal  syscall.Signal
	err         error
	signalSent  chan struct{}
	shellExited chan struct{}
	groupExited chan struct{}
}

// StartCommand runs the command in a new process group.
func StartCommand(spec Spec) (*Process, error) {
	cmd := exec.Command("/bin/sh", "-c", startBarrier+spec.Command)
	cmd.Dir = spec.Dir
	cmd.Env = append(cmd.Environ(), spec.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: spec.User}
	// With SysProcAttr set, os/exec would report a missing directory as an error of /bin/sh.
	if _, err := os.Stat(cmp.Or(spec.Dir, ".")); err != nil {
		return nil, fmt.Errorf("working directory: %w", err)
	}

	outputDrained := make(chan struct{})
	if spec.Output == nil {
		close(outputDrained)
	} else {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer w.Close()
		cmd.Stdout, cmd.Stderr = w, w
		go drainOutput(spec.Output, r, outputDrained)
	}

	barrierWriter, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	defer barrierWriter.Close()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{
		groupID:     cmd.Process.Pid,
		stopSignal:  spec.StopSignal,
		signalSent:  make(chan struct{}, 1),
		shellExited: make(chan struct{}),
		groupExited: make(chan struct{}),
	}
	unregister, err := watchGroup(p.groupID, spec.StopSignal)
	if err != nil {
		_ = barrierWriter.Close()
		_ = cmd.Wait()
		return nil, err
	}
	// This fails only if the shell has already exited on a syntax error, which GetExitError returns.
	_, _ = io.WriteString(barrierWriter, "\n")
	go p.reapGroup(cmd, outputDrained, unregister)
	return p, nil
}

// RunCommand waits for the command to exit, or kills it when ctx is done. Its background processes, such as those of a
// `start:` command, keep running and writing to Output until this program exits.
func RunCommand(ctx context.Context, spec Spec) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p, err := StartCommand(spec)
	if err != nil {
		return err
	}
	select {
	case <-p.shellExited:
		return p.err
	case <-ctx.Done():
		if spec.StopSignal != 0 {
			p.StopGroup(stopGracePeriod)
		}
		p.KillGroup()
		return context.Cause(ctx)
	}
}

// GetPID returns the process id of the shell, which is also the group id.
func (p *Process) GetPID() int { return p.groupID }

// WatchExit returns a channel that is closed once the shell has exited and its output has been written.
func (p *Process) WatchExit() <-chan struct{} { return p.shellExited }

// GetExitError returns the command's exit error. It is nil while the command runs, and after exit status 0.
func (p *Process) GetExitError() error {
	select {
	case <-p.shellExited:
		return p.err
	default:
		return nil
	}
}

// KillGroup sends SIGKILL to the group, frozen or not, and returns when its files and sockets are closed.
func (p *Process) KillGroup() {
	_ = p.sendSignal(syscall.SIGKILL)
	waitForClose(p.groupExited, signalTimeout)
}

// StopGroup sends the stop signal to the group, and SIGKILL after gracePeriod.
func (p *Process) StopGroup(gracePeriod time.Duration) {
	_ = p.sendSignal(cmp.Or(p.stopSignal, syscall.SIGTERM))
	_ = p.ResumeGroup()
	if !waitForClose(p.groupExited, gracePeriod) {
		p.KillGroup()
	}
}

// FreezeGroup sends SIGSTOP to the group, and returns once none of its threads runs.
func (p *Process) FreezeGroup() error {
	deadline := time.Now().Add(signalTimeout)
	for interval := initialPollInterval; time.Now().Before(deadline); interval = increaseInterval(interval) {
		if err := p.sendSignal(syscall.SIGSTOP); err != nil {
			return err
		}
		time.Sleep(interval)
		if isGroupStopped(p.groupID) {
			return nil
		}
	}
	return fmt.Errorf("process %d is still running %s after SIGSTOP", p.groupID, signalTimeout)
}

// GetGroupID returns the id of the process group.
func (p *Process) GetGroupID() int { return p.groupID }

// IsRunnable reports whether a thread of the group is running or waiting for a CPU. It is always false on macOS.
func (p *Process) IsRunnable() bool { return isGroupRunnable(p.groupID) }

// ResumeGroup sends SIGCONT to the group.
func (p *Process) ResumeGroup() error { return p.sendSignal(syscall.SIGCONT) }

func (p *Process) sendSignal(sig syscall.Signal) error {
	select {
	case <-p.groupExited:
		// The group id may have been reused.
		return os.ErrProcessDone
	default:
	}
	err := syscall.Kill(-p.groupID, sig)
	select {
	case p.signalSent <- struct{}{}:
	default:
	}
	if errors.Is(err, syscall.ESRCH) {
		return os.ErrProcessDone
	}
	return err
}

// reapGroup waits for the shell to exit, and then for the rest of its group.
func (p *Process) reapGroup(cmd *exec.Cmd, outputDrained <-chan struct{}, unregister func()) {
	p.err = cmd.Wait()
	go func() {
		waitForClose(outputDrained, outputTimeout)
		close(p.shellExited)
	}()
	// wait(2) doesn't cover grandchildren, so they are polled with a backoff that each signal resets.
	for interval := initialPollInterval; isGroupAlive(p.groupID); interval = increaseInterval(interval) {
		select {
		case <-p.signalSent:
			interval = initialPollInterval
		case <-time.After(interval):
		}
	}
	unregister()
	<-p.shellExited
	close(p.groupExited)
}

func drainOutput(output io.Writer, pipe *os.File, outputDrained chan<- struct{}) {
	defer close(outputDrained)
	defer pipe.Close()
	if _, err := io.Copy(output, pipe); err != nil {
		// A writer that fails must not block the process, or terminate it with SIGPIPE.
		_, _ = io.Copy(io.Discard, pipe)
	}
}

const initialPollInterval = 200 * time.Microsecond

func increaseInterval(interval time.Duration) time.Duration {
	return min(interval*3/2, 250*time.Millisecond)
}

func waitForClose(channel <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-channel:
		return true
	case <-time.After(timeout):
		return false
	}
}
