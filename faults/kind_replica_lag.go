package faults

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// ReplicaLag stops a read replica from applying its primary's writes.
const ReplicaLag Kind = "replica-lag"

var replicaLagKind = FaultKind{
	name:            ReplicaLag,
	roles:           storeRole,
	traits:          CoversLink | DelaysReplica,
	variants:        []variant{{description: Description{Text: "the replica stops applying writes", ReleaseText: "the replica applies writes again"}}},
	injectIntoLinks: injectReplicaLag,
	cases:           []Case{{usage: InRandomPlans, roles: storeRole, StepCount: 3}},
}

// injectReplicaLag is activated only if one of links leads to a replica that has been paused.
func injectReplicaLag(_ context.Context, in *linkInjection, links []*link.Link) (endFault func()) {
	for _, l := range links {
		resumeReplica := l.PauseReplica()
		if resumeReplica == nil {
			continue
		}
		in.recordActivation()
		r := in.recorder
		endFault = sync.OnceFunc(func() {
			resumeReplica()
			r.updateState(func() {
				r.faults[in.faultIndex].Activations[0].ReleasedAt = history.Now()
				delete(r.replicaLagEnds, in.faultIndex)
			})
		})
		r.updateState(func() { r.replicaLagEnds[in.faultIndex] = endFault })
		// The links of the other instances lead to the same replica.
		return endFault
	}
	return func() {}
}

// IsReplicaRead reports whether message was sent to a replica during lag, an activation of a fault with the trait DelaysReplica.
func IsReplicaRead(message history.Message, lag history.FaultActivation) bool {
	return LinkID{message.Role, message.Link}.IsReplica() && message.Start >= lag.At && (lag.ReleasedAt == 0 || message.Start <= lag.ReleasedAt)
}

func (r *MessageRecorder) listReplicaLagEnds() []func() {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.replicaLagEnds))
}

// IsReplicaLagging reports whether a fault with the trait DelaysReplica is in progress.
func (r *MessageRecorder) IsReplicaLagging() bool { return len(r.listReplicaLagEnds()) > 0 }

// endReplicaLag precedes each lookup and setup call, which the service may serve from its replica.
func (d *MessageDispatcher) endReplicaLag() {
	var recorder *MessageRecorder
	if d.updateState(func() { recorder = d.exclusiveRecorder }); recorder == nil {
		return
	}
	for _, endFault := range recorder.listReplicaLagEnds() {
		endFault()
	}
}
