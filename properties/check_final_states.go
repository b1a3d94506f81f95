package properties

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// recordVersion is a record as one lookup returned it.
type recordVersion struct {
	history.Record
	readAt history.Time
}

func (g *orderGroup) checkFinalStates() {
	versionsByID := map[string][]recordVersion{}
	for _, lookup := range g.lookups {
		for _, record := range lookup.Records {
			versionsByID[record.ID] = append(versionsByID[record.ID], recordVersion{record, lookup.Start})
		}
	}
	if slices.ContainsFunc(g.ledger, (*effect).hasLateOutcome) || g.history.MayHaveExpiry() {
		// The service may change a final record at any time after a late outcome, or if an expired order is paid. checkLateFailures checks the result.
		return
	}
	for _, currentRecord := range g.records {
		versions := versionsByID[currentRecord.ID]
		for i, previousVersion := range versions {
			if leavesFinalState(previousVersion.Record, currentRecord, versions[:i]) && g.isUniqueRecordID(currentRecord.ID) && g.isQuiescentSince(previousVersion.readAt) {
				g.addFinding("final-state", Standing, g.citeGroupEvidence(),
					fmt.Sprintf("%s went from %q back to %q", g, previousVersion.Status, currentRecord.Status),
					fmt.Sprintf("Record %s was final, and it changed although no operation was in progress.", currentRecord.ID))
				break
			}
		}
	}
}

// leavesFinalState reports whether the transition from previous to current leaves a final state.
func leavesFinalState(previousRecord, currentRecord history.Record, olderVersions []recordVersion) bool {
	switch {
	case currentRecord.State == history.RecordParked || previousRecord.Status == currentRecord.Status:
		return false
	case previousRecord.State == history.RecordDone:
		// A transition between two done statuses ("paid", "refunded") is valid unless it returns to an earlier status.
		return currentRecord.State != history.RecordDone && currentRecord.State != history.RecordVoided ||
			slices.ContainsFunc(olderVersions, func(v recordVersion) bool { return v.Status == currentRecord.Status })
	default:
		return isFailedOrVoided(previousRecord.State) && !isFailedOrVoided(currentRecord.State)
	}
}

func isFailedOrVoided(state history.RecordState) bool {
	return state == history.RecordFailed || state == history.RecordVoided
}

// isQuiescentSince reports whether no effect or operation could have changed a record after timestamp.
func (g *orderGroup) isQuiescentSince(timestamp history.Time) bool {
	return !slices.ContainsFunc(g.ledger, func(e *effect) bool { return e.isPending() || e.SettledAt > timestamp }) &&
		!g.hasOperation(func(o *operation) bool { return !o.wasFinishedBefore(timestamp) })
}

// wasFinishedBefore reports whether the operation finished before timestamp. It assumes that every effect had settled
// by timestamp, so an accepted operation is finished if it has no missing effect.
func (o *operation) wasFinishedBefore(timestamp history.Time) bool {
	return o.hasSucceeded() && o.firstSuccess.End < timestamp ||
		o.lastResponse.isRefusal() && o.lastResponse.getEndTime() < timestamp ||
		o.outcome == outcomeAccepted && o.usesLedger() && o.missingEffect == nil
}
