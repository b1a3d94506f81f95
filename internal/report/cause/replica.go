package cause

import (
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// replicaRules precede the other rules, which assume that a read sees every earlier commit.
var replicaRules = []rule{
	{"", "A decision depends on a read of the replica, which may lack recent writes.",
		func(a *analysis) bool { return a.findFault(history.Store, faults.DelaysReplica) != nil }, citeStaleRead},
}

// citeStaleRead cites the first read of the replica that follows a commit on its primary during the lag.
func citeStaleRead(a *analysis) evidence {
	lag, hasCommitted := a.findFault(history.Store, faults.DelaysReplica), false
	readIndex := slices.IndexFunc(a.Messages, func(m history.Message) bool {
		hasCommitted = hasCommitted || m.Role == history.Store && m.Start >= lag.At && !m.IsReadOnly && !m.IsEmpty && !m.IsInTransaction
		return hasCommitted && faults.IsReplicaRead(m, lag.FaultActivation)
	})
	return citeLines("The replica lacks every write after line #, and the service reads it in line #.", referToFault(lag), referToMessage(readIndex))
}
