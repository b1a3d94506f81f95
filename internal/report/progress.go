package report

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/fatih/color"
	"github.com/schollz/progressbar/v3"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/properties"
)

// logInterval is the minimum interval between progress lines if the output isn't a terminal.
const logInterval = 10 * time.Second

const updateInterval = time.Second

// Progress renders a progress bar on a terminal and plain lines on any other writer. It is safe for concurrent use.
type Progress struct {
	output     printer
	isTerminal bool
	getTime    func() time.Time

	mu                         sync.Mutex
	bar                        *progressbar.ProgressBar
	phase                      string
	completedCount, totalCount int
	startTime, lastLogTime     time.Time
	estimateRemainingTime      func() time.Duration
	// stopTicker ends the periodic updates of the current phase.
	stopTicker func()
}

// NewProgress returns a Progress that writes to w.
func NewProgress(w io.Writer) *Progress {
	return &Progress{output: newPrinter(w), isTerminal: isTerminal(w), getTime: time.Now}
}

// PrintLine prints line above the progress bar.
func (p *Progress) PrintLine(line string) { p.printAboveBar(timeline.EscapeLines(line)) }

// ReportFinding prints a finding before its plan is shrunk.
func (p *Progress) ReportFinding(f properties.Finding, _ *history.History) {
	p.printAboveBar(p.output.applyStyle("found", color.FgRed, color.Bold) + ": " + timeline.EscapeText(f.Property+": "+f.Summary))
}

func (p *Progress) printAboveBar(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	fmt.Fprintln(p.output, line)
}

// BeginPhase ends the current phase and starts a phase with stepCount steps. estimateRemainingTime returns 0 while it has no estimate.
func (p *Progress) BeginPhase(phase string, stepCount int, estimateRemainingTime func() time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endPhaseLocked()
	p.phase, p.completedCount, p.totalCount, p.estimateRemainingTime = timeline.EscapeText(phase), 0, stepCount, estimateRemainingTime
	p.startTime, p.lastLogTime = p.getTime(), p.getTime()
	if p.isTerminal && stepCount > 0 {
		p.bar = progressbar.NewOptions(stepCount,
			progressbar.OptionSetWriter(p.output), progressbar.OptionSetDescription(p.phase),
			progressbar.OptionSetWidth(20), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetRenderBlankState(true))
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.stopTicker = cancel
	go func() {
		// A phase may complete no step for minutes, while it waits for a timeout.
		for concurrency.SleepContext(ctx, updateInterval); ctx.Err() == nil; concurrency.SleepContext(ctx, updateInterval) {
			p.printEstimate()
		}
	}()
}

// CompleteStep increments the number of completed steps in the current phase.
func (p *Progress) CompleteStep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Fault pairs are generated from earlier results, so completedCount can exceed totalCount.
	if p.completedCount++; p.bar != nil && p.completedCount < p.totalCount {
		_ = p.bar.Add(1)
	}
}

// printEstimate updates the bar, or prints a line if logInterval has passed.
func (p *Progress) printEstimate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.totalCount == 0 || p.bar == nil && p.getTime().Sub(p.lastLogTime) < logInterval {
		return
	}
	estimate := ""
	if remainingTime := p.estimateRemainingTime(); remainingTime > 0 {
		estimate = fmt.Sprintf(", about %s left", max(time.Second, remainingTime.Round(time.Second)))
	}
	if p.lastLogTime = p.getTime(); p.bar != nil {
		p.bar.Describe(p.phase + estimate)
	} else {
		fmt.Fprintf(p.output, "%s: %d of %d%s\n", p.phase, p.completedCount, max(p.completedCount, p.totalCount), estimate)
	}
}

// EndPhase ends the current phase, if any.
func (p *Progress) EndPhase() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endPhaseLocked()
}

func (p *Progress) endPhaseLocked() {
	if p.stopTicker != nil {
		p.stopTicker()
	}
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	if p.phase != "" && p.totalCount > 0 {
		fmt.Fprintf(p.output, "%s: %d of %d in %s\n", p.phase, p.completedCount, max(p.completedCount, p.totalCount), formatDuration(p.getTime().Sub(p.startTime).Seconds()))
	}
	p.bar, p.phase, p.totalCount = nil, "", 0
}
