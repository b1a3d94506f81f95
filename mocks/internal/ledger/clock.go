package ledger

import (
	"sync"
	"time"

	"github.com/paytwice/paytwice/history"
)

// wallClock converts the history's clock to the providers' time. Its methods don't need the ledger's lock.
type wallClock struct {
	// startWallTime and startTime are the same instant on both clocks.
	startWallTime time.Time
	startTime     history.Time

	clockMu  sync.Mutex
	advances []history.ClockAdvance
}

// AdvanceClock adds duration to every later time.
func (c *wallClock) AdvanceClock(duration time.Duration) {
	c.clockMu.Lock()
	defer c.clockMu.Unlock()
	c.advances = append(c.advances, history.ClockAdvance{At: history.Now(), Duration: duration})
}

// Now returns the providers' current time.
func (c *wallClock) Now() time.Time { return c.convertTime(history.Now()) }

// GetCreationTime returns the providers' time at which the entry was added.
func (c *wallClock) GetCreationTime(entry *Entry) time.Time { return c.convertTime(entry.createdAt) }

func (c *wallClock) convertTime(timestamp history.Time) time.Time {
	c.clockMu.Lock()
	defer c.clockMu.Unlock()
	wallTime := c.startWallTime.Add(timestamp.Sub(c.startTime))
	for _, advance := range c.advances {
		if advance.At <= timestamp {
			wallTime = wallTime.Add(advance.Duration)
		}
	}
	return wallTime.UTC()
}
