package report

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// Heartbeat prints the current stage of a long command periodically. A short command prints nothing.
type Heartbeat struct {
	stage      atomic.Pointer[string]
	stopSignal chan struct{}
	printer    sync.WaitGroup
}

// StartHeartbeat prints a line that starts with commandName every logInterval, until Stop is called.
func StartHeartbeat(w io.Writer, commandName string) *Heartbeat {
	return startHeartbeat(w, commandName, time.Now(), time.Tick(logInterval))
}

func startHeartbeat(w io.Writer, commandName string, startTime time.Time, ticks <-chan time.Time) *Heartbeat {
	h := &Heartbeat{stopSignal: make(chan struct{})}
	h.SetStage("starting")
	h.printer.Go(func() {
		for {
			select {
			case now := <-ticks:
				fmt.Fprintf(w, "%s: %s, %s so far\n", commandName, *h.stage.Load(), now.Sub(startTime).Round(time.Second))
			case <-h.stopSignal:
				return
			}
		}
	})
	return h
}

// SetStage sets the description that the next lines have.
func (h *Heartbeat) SetStage(description string) { h.stage.Store(&description) }

// Stop returns after the last line has been printed.
func (h *Heartbeat) Stop() {
	close(h.stopSignal)
	h.printer.Wait()
}
