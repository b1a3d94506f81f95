package faults

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

func TestPersistentFaultFollowsTheRetriesOfOneCommand(t *testing.T) {
	for _, isPoll := range []bool{false, true} {
		recorder := NewMessageRecorder(t.Context(), Limits{MaxActivations: 3})
		recorder.ArmFault(Fault{Kind: LoseReply, Link: history.Store, Message: "db.jobs.findAndModify", IsPersistent: true, IsPoll: isPoll}, nil)
		const name = "db.jobs.findAndModify({status}, {$set: {status}})"
		traffic := NewBackgroundTraffic()
		if isPoll {
			traffic.updateMessage(name, func(message *backgroundMessage) { message.class = pollMessage })
		}
		dispatcher := NewMessageDispatcher(traffic, nil)
		dispatcher.SetExclusiveRecorder(recorder)
		interceptor := dispatcher.NewInterceptor(LinkDescriptor{Role: history.Store})
		var hasFault []bool
		for _, retryKey := range []string{"a/1", "b/1", "a/1", "a/2", "a/1", "a/1"} {
			message := interceptor.InterceptRequest(&link.Request{Name: name, RetryKey: retryKey}).(*trackedMessage)
			message.applyPollRules()
			hasFault = append(hasFault, message.hasFault())
		}
		assert.Equal(t, []bool{true, false, true, false, true, false}, hasFault, "isPoll: %v", isPoll)
	}
}
