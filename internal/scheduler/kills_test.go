package scheduler

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

func TestKillBatchHasOneKillThatCannotBeDelayed(t *testing.T) {
	newKillTask := func(source string, role history.Role) task {
		killTask := newTask(source, faults.Kill, role)
		killTask.message.Role = role
		return killTask
	}
	q := &taskQueue{tasks: []task{newKillTask(sourceSweep, history.Webhook), newKillTask(sourceRandom, history.Store), newTask(sourceSweep, faults.Drop, history.Store)}}
	assert.Len(t, q.removeKillBatch(newKillTask(sourceSweep, history.Client), maxKillBatchSize), 1)
	assert.Len(t, q.tasks, 3)
}
