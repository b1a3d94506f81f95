package properties

import (
	"strings"

	"github.com/paytwice/paytwice/history"
)

// historyIndex is a history partitioned into order groups.
type historyIndex struct {
	history       *history.History
	settings      *history.TargetSettings
	allOperations []*operation
	groups        []*orderGroup
	// operationsByKeyStem and operationsByResourceID index the operations that have a key.
	operationsByKeyStem, operationsByResourceID map[string][]*operation
	// compensationIDs identify the service's own compensations. A group with none of them uses the likeliest choice.
	compensationIDs []string

	// The check stage sets these fields.
	currentProperty string
	findings        []Finding
}

func buildHistoryIndex(h *history.History, operations []*operation) *historyIndex {
	index := &historyIndex{
		history: h, settings: &h.Settings, allOperations: operations,
		operationsByKeyStem: map[string][]*operation{}, operationsByResourceID: map[string][]*operation{},
	}
	groupByOrder := index.groupOrders()
	for _, g := range index.groups {
		g.faults = summarizeFaults(h, g.orderIndexes)
	}
	for _, o := range operations {
		o.group = groupByOrder[o.Order]
		o.group.operations = append(o.group.operations, o)
		if stem := getKeyStem(o.Key); o.Key != "" {
			index.operationsByKeyStem[stem] = append(index.operationsByKeyStem[stem], o)
			if o.resourceID != "" {
				index.operationsByResourceID[o.resourceID] = append(index.operationsByResourceID[o.resourceID], o)
			}
		}
	}
	for i := range h.Effects {
		if e := &h.Effects[i]; e.Order != history.Unattributed {
			groupByOrder[e.Order].ledger = append(groupByOrder[e.Order].ledger, &effect{Effect: e, index: i, rule: getEffectRule(e.Kind)})
		}
	}
	for i := range h.Messages {
		if message := &h.Messages[i]; message.Call != nil && message.Call.Kind != "" && message.Role != history.Customer && message.Order != history.Unattributed {
			groupByOrder[message.Order].callIndexes = append(groupByOrder[message.Order].callIndexes, i)
		}
	}
	for _, leak := range h.Leaks {
		groupByOrder[leak.Order].leaks = append(groupByOrder[leak.Order].leaks, leak)
	}
	latestLookups := make([]*history.LookupResult, len(h.Orders))
	for i := range h.Lookups {
		lookup := &h.Lookups[i]
		latestLookups[lookup.Order], groupByOrder[lookup.Order].lookups = lookup, append(groupByOrder[lookup.Order].lookups, lookup)
	}
	for orderIndex, lookup := range latestLookups {
		if lookup != nil {
			groupByOrder[orderIndex].addRecords(lookup)
		}
	}
	return index
}

// groupOrders creates the groups with a union-find over the orders, and returns each order's group.
func (index *historyIndex) groupOrders() []*orderGroup {
	h := index.history
	parents := make([]int, len(h.Orders))
	findRoot := func(i int) int {
		for parents[i] != i {
			i = parents[i]
		}
		return i
	}
	// correlator is a value by which a provider call is matched to an order.
	type correlator struct {
		ref, key string
		amount   int64
	}
	orderByCorrelator := make(map[correlator]int, len(h.Orders)+len(h.Operations))
	mergeOrders := func(c correlator, orderIndex int) {
		if otherIndex, exists := orderByCorrelator[c]; exists {
			otherRoot, orderRoot := findRoot(otherIndex), findRoot(orderIndex)
			parents[max(otherRoot, orderRoot)] = min(otherRoot, orderRoot)
		}
		orderByCorrelator[c] = orderIndex
	}
	for i, order := range h.Orders {
		parents[i] = i
		mergeOrders(correlator{ref: order.Ref}, i)
		if h.Settings.CorrelatesByTime {
			mergeOrders(correlator{}, i)
		}
	}
	for _, o := range h.Operations {
		if o.Key != "" && o.Amount != 0 {
			mergeOrders(correlator{key: o.Key, amount: o.Amount}, o.Order)
		}
	}
	groupByOrder := make([]*orderGroup, len(h.Orders))
	for i, order := range h.Orders {
		if findRoot(i) == i {
			groupByOrder[i] = &orderGroup{historyIndex: index}
			index.groups = append(index.groups, groupByOrder[i])
		}
		g := groupByOrder[findRoot(i)]
		groupByOrder[i], g.orderIndexes = g, append(g.orderIndexes, i)
		g.initialRecordCount += order.InitialRecordCount
	}
	return groupByOrder
}

// getKeyStem returns a value that is equal for keys that differ only in case or at one end: k1, k1.upper, k1.last.
func getKeyStem(key string) string {
	stem, _, _ := strings.Cut(key, ".")
	return stem
}
