package report

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestHeartbeatPrintsTheStageAtEachTick(t *testing.T) {
	var output strings.Builder
	ticks := make(chan time.Time)
	heartbeat := startHeartbeat(&output, "replay", time.Time{}, ticks)
	heartbeat.SetStage("running the plan")
	ticks <- time.Time{}.Add(20 * time.Second)
	heartbeat.Stop()
	assert.Equal(t, "replay: running the plan, 20s so far\n", output.String())
}
