package page

import (
	"cmp"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
)

// Point is one fault point and its state. Its strings are escaped for printing.
type Point struct {
	verdict.PointResult
	// ViolationNumber is the Case.Number of the violation that the point's plan showed, or 0.
	ViolationNumber int
}

const (
	// maxPoints limits the fault map's HTML to about 2 MB.
	maxPoints = 12_000
	// maxMessageLength bounds the name of a row.
	maxMessageLength = 1000
)

// faultMap has a table for each flow, with a row for each message that names its faults.
type faultMap struct {
	Flows []*flowTable
	// OmittedCount is the number of points beyond maxPoints.
	OmittedCount int
}

type flowTable struct {
	Name                                   string
	Rows                                   []*messageRow
	PointCount, FiredCount, ViolationCount int
	// IsExpanded is true if a fault point caused a violation or didn't fire.
	IsExpanded bool
}

type messageRow struct {
	Link   history.Role
	Name   string
	Points []Point
}

// comparePoints orders by name, because the order of the sweep depends on the timing of a run.
func comparePoints(a, b Point) int {
	return cmp.Or(cmp.Compare(a.Flow, b.Flow), compareMessages(a, b), cmp.Compare(a.Fault, b.Fault))
}

func compareMessages(a, b Point) int {
	return cmp.Or(compareRoles(a.Link, b.Link), cmp.Compare(a.LinkName, b.LinkName), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Occurrence, b.Occurrence))
}

func buildFaultMap(points []Point) faultMap {
	result := faultMap{OmittedCount: max(0, len(points)-maxPoints)}
	points = slices.SortedFunc(slices.Values(points[:min(len(points), maxPoints)]), comparePoints)
	labelByMessage := buildMessageLabels(points)
	var flow *flowTable
	for i, point := range points {
		if flow == nil || flow.Name != point.Flow {
			flow = &flowTable{Name: point.Flow}
			result.Flows = append(result.Flows, flow)
		}
		if len(flow.Rows) == 0 || compareMessages(points[i-1], point) != 0 {
			labeledPoint := point.Point
			labeledPoint.Message = labelByMessage[point.Message]
			flow.Rows = append(flow.Rows, &messageRow{Link: point.Link, Name: labeledPoint.FormatMessage()})
		}
		row := flow.Rows[len(flow.Rows)-1]
		row.Points = append(row.Points, point)
		flow.countPoint(point.State)
	}
	return result
}

// buildMessageLabels abbreviates each message's name, unless another message has the same abbreviation.
func buildMessageLabels(points []Point) map[string]string {
	labelByMessage, countByLabel := map[string]string{}, map[string]int{}
	for _, point := range points {
		if _, exists := labelByMessage[point.Message]; !exists {
			label := timeline.AbbreviateStatement(point.Message)
			labelByMessage[point.Message] = label
			countByLabel[label]++
		}
	}
	for message, label := range labelByMessage {
		if countByLabel[label] > 1 {
			labelByMessage[message] = timeline.TruncateText(message, maxMessageLength)
		}
	}
	return labelByMessage
}

func (f *flowTable) countPoint(state verdict.PointState) {
	if state != verdict.PointUnexercised {
		f.PointCount++
	}
	if state == verdict.PointFired || state == verdict.PointFiredWithViolation {
		f.FiredCount++
	}
	if state == verdict.PointFiredWithViolation {
		f.ViolationCount++
	}
	f.IsExpanded = f.IsExpanded || state == verdict.PointFiredWithViolation || state == verdict.PointUnfired
}
