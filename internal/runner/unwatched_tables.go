package runner

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/scheduler"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// maxTableHints bounds the hints, since a service may have many tables that are only logs.
const maxTableHints = 3

// tableWatcher passes records on, and finds the tables that the target doesn't watch and into which a fault makes the service insert twice.
type tableWatcher struct {
	scheduler.RecordStore
	// insertCounts holds the number of rows that one fault-free request inserts, by operation and unwatched table.
	insertCounts map[string]map[string]int

	mu          sync.Mutex
	planByTable map[string]string
}

// upsertPattern matches an insert that can succeed without adding a row.
var upsertPattern = regexp.MustCompile(`(?i)\bON (CONFLICT|DUPLICATE KEY)\b`)

func getInsertedTable(message history.Message) (table string, isInsert bool) {
	return strings.CutPrefix(faults.GetSelector(message), "INSERT ")
}

func newTableWatcher(records scheduler.RecordStore, t *target.Target, profile *scenarios.ServiceProfile) *tableWatcher {
	ignoredTables := faults.GetTableAccess(strings.Join(t.ListSQLQueries(), "; ")).Tables
	w := &tableWatcher{RecordStore: records, insertCounts: map[string]map[string]int{}, planByTable: map[string]string{}}
	for _, flow := range profile.Flows {
		w.insertCounts[flow.Name] = map[string]int{}
		for _, message := range flow.Messages {
			if table, isInsert := getInsertedTable(history.Message{Role: message.Role, Name: message.Name}); isInsert && message.MayChangeState() && flow.IsReplay {
				// Every request adds a row, so this is a log.
				ignoredTables = append(ignoredTables, strings.ToLower(table))
			} else if isInsert && message.MayChangeState() && flow.Name == flow.Operation {
				w.insertCounts[flow.Name][table]++
			}
		}
	}
	for _, counts := range w.insertCounts {
		maps.DeleteFunc(counts, func(table string, _ int) bool { return slices.Contains(ignoredTables, strings.ToLower(table)) })
	}
	return w
}

func (w *tableWatcher) AddRecord(record verdict.PlanRecord, evaluation properties.Evaluation) error {
	if h := record.History; record.Point != nil && h != nil && len(h.Faults) > 0 && len(w.insertCounts[record.Point.Flow]) > 0 && !evaluation.HasSignificantFinding() {
		w.mu.Lock()
		for table, count := range countCommittedInserts(h, record.Point.Flow) {
			if expectedCount := w.insertCounts[record.Point.Flow][table]; expectedCount > 0 && count > expectedCount && w.planByTable[table] == "" {
				w.planByTable[table] = h.Plan
			}
		}
		w.mu.Unlock()
	}
	return w.RecordStore.AddRecord(record, evaluation)
}

// countCommittedInserts counts, by table, the inserts of the named operation. It returns nil if another operation follows it before the probe.
func countCommittedInserts(h *history.History, operationName string) map[string]int {
	startTime, endTime := h.End, h.End
	for _, attempt := range h.Attempts {
		switch operation := h.Operations[attempt.Operation]; {
		case operation.IsProbe:
			endTime = min(endTime, attempt.Start)
		case attempt.Operation == slices.IndexFunc(h.Operations, func(o history.Operation) bool { return o.Name == operationName }):
			startTime = min(startTime, attempt.Start)
		case attempt.Start > startTime:
			return nil
		}
	}
	counts, uncommittedTables := map[string]int{}, map[int][]string{}
	for _, m := range h.Messages {
		if m.Role != history.Store || m.Start < startTime || m.Start > endTime {
			continue
		}
		hasFailed := m.Response == "" || strings.HasPrefix(m.Response, "ERROR") || strings.HasPrefix(m.Response, "ROLLBACK")
		table, isInsert := getInsertedTable(m)
		switch hasInserted := isInsert && !m.IsEmpty && !hasFailed && !upsertPattern.MatchString(m.Name); {
		case hasInserted && m.IsInTransaction:
			uncommittedTables[m.Instance] = append(uncommittedTables[m.Instance], table)
		case hasInserted:
			counts[table]++
		case hasFailed:
			delete(uncommittedTables, m.Instance)
		case strings.HasPrefix(m.Name, "COMMIT"):
			for _, table := range uncommittedTables[m.Instance] {
				counts[table]++
			}
			delete(uncommittedTables, m.Instance)
		}
	}
	return counts
}

// listHints returns a note for each table. No plan may be running.
func (w *tableWatcher) listHints() (hints []string) {
	for _, table := range slices.Sorted(maps.Keys(w.planByTable))[:min(len(w.planByTable), maxTableHints)] {
		hints = append(hints, fmt.Sprintf("The service inserted into %[1]s more often than without a fault, in the plan %.100[2]q. If that must happen once, add under `side-effects:` "+
			"the line `%[1]s: {sql: \"SELECT * FROM %[1]s WHERE reference = ${ref}\"}`, with its own column.", table, w.planByTable[table]))
	}
	return hints
}
