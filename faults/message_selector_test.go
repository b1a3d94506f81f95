package faults

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
)

func TestVerbAndTableSelectAStatementThatIsNotAPoll(t *testing.T) {
	const pollStatement = "UPDATE jobs SET owner = ?"
	traffic := NewBackgroundTraffic()
	traffic.updateMessage(pollStatement, func(message *backgroundMessage) { message.class = pollMessage })
	recorder := NewMessageRecorder(t.Context(), Limits{})
	recorder.ArmFault(Fault{Kind: Drop, Link: history.Store, Message: "UPDATE jobs", Occurrence: 2}, nil)
	var hasFault []bool
	for _, name := range []string{pollStatement, "UPDATE payments SET state = ?", `UPDATE "jobs" SET attempts = ?`, "UPDATE jobs SET state = ?", "UPDATE jobs SET state = ?"} {
		observer := recorder.trackMessage(&LinkDescriptor{Role: history.Store}, history.Message{Role: history.Store, Name: name}, traffic)
		hasFault = append(hasFault, observer.GetScript() != nil)
	}
	assert.Equal(t, []bool{false, false, false, true, false}, hasFault)
}
