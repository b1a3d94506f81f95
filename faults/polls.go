package faults

import (
	"maps"
	"slices"
	"time"

	"github.com/paytwice/paytwice/history"
)

// pollKey identifies one polling statement of one instance.
type pollKey struct {
	instance int
	name     string
}

// ListPolls returns the names of the statements for which IsPoll is true, except the heartbeats, which never find work,
// and the polls that MarkInfrequentPolls has marked.
func (b *BackgroundTraffic) ListPolls() []string {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(b.messageByName)), func(name string) bool {
		message := b.messageByName[name]
		return message.isInfrequent || message.class != pollMessage && !message.hasFoundWork
	})
}

// getLastPollTime returns the time at which instance last sent the named poll, or else the stack's start time.
func (d *MessageDispatcher) getLastPollTime(instance int, name string) history.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return max(d.startTime, d.lastPollTimes[pollKey{instance, name}])
}

// HasPolledSince reports whether instance has sent each poll of ListPolls after startTime.
func (d *MessageDispatcher) HasPolledSince(startTime history.Time, instance int) bool {
	return !slices.ContainsFunc(d.backgroundTraffic.ListPolls(), func(name string) bool { return d.getLastPollTime(instance, name) < startTime })
}

// MarkInfrequentPolls marks the polls that instance hasn't sent within maxInterval, such as that of an hourly job.
// No fault may be blocking the instance's workers.
func (d *MessageDispatcher) MarkInfrequentPolls(instance int, maxInterval time.Duration) {
	for _, name := range d.backgroundTraffic.ListPolls() {
		if history.Now().Sub(d.getLastPollTime(instance, name)) > maxInterval {
			d.backgroundTraffic.updateMessage(name, func(message *backgroundMessage) { message.isInfrequent = true })
		}
	}
}
