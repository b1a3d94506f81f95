// Package clock lets paytwice advance the time of a Go service, which reads the system clock without libc.
// Outside a check with `service.fake-clock`, its functions equal those of package time.
package clock

import (
	"context"
	"os"
	"strconv"
	"strings"
	"time"
)

// pollInterval bounds how late Sleep notices an advance.
const pollInterval = 20 * time.Millisecond

// FileVariable names the environment variable with the path of a file that holds the clock's offset in seconds.
const FileVariable = "PAYTWICE_CLOCK_FILE"

var offsetPath = os.Getenv(FileVariable)

// Now returns the current time, including the time by which paytwice has advanced the clock.
func Now() time.Time {
	if offsetPath == "" {
		return time.Now()
	}
	// The file is replaced atomically, and is missing only once the check has ended.
	text, _ := os.ReadFile(offsetPath)
	seconds, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return time.Now().Add(time.Duration(seconds) * time.Second)
}

// Sleep returns once Now has passed duration, or with the error of ctx.
func Sleep(ctx context.Context, duration time.Duration) error {
	for endTime := Now().Add(duration); duration > 0; duration = endTime.Sub(Now()) {
		if offsetPath != "" {
			duration = min(duration, pollInterval)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(duration):
		}
	}
	return nil
}
