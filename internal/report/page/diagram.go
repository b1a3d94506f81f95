package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/timeline"
)

const (
	// maxTotalExcerptBytes limits the size of all excerpts before HTML escaping, which can expand one byte to five.
	maxTotalExcerptBytes = 400 << 10
	maxExcerptLength     = 2000
)

// diagram is a sequence diagram, with a lane for each participant and a row for each line.
type diagram struct {
	Lanes []timeline.Lane
	Rows  []diagramRow
}

type diagramRow struct {
	timeline.Line
	// LeftIndex and RightIndex are the indexes of the lanes that the arrow spans.
	LeftIndex, RightIndex int
	IsRightToLeft         bool
	ElapsedText           string
}

var laneOrder = []history.Role{history.Customer, history.Client, timeline.Service, history.Store, history.Peer, history.Provider, history.Registry, history.Webhook}

func compareRoles(a, b history.Role) int {
	return cmp.Compare(slices.Index(laneOrder, a), slices.Index(laneOrder, b))
}

func buildDiagram(lines []timeline.Line, remainingBytes *int) diagram {
	var d diagram
	for _, line := range lines {
		for _, lane := range []timeline.Lane{line.From, line.To} {
			if lane.Name != "" && !slices.Contains(d.Lanes, lane) {
				d.Lanes = append(d.Lanes, lane)
			}
		}
	}
	slices.SortFunc(d.Lanes, func(a, b timeline.Lane) int {
		return cmp.Or(compareRoles(a.Role, b.Role), cmp.Compare(a.Name, b.Name))
	})
	for _, line := range lines {
		fromIndex, toIndex := slices.Index(d.Lanes, line.From), slices.Index(d.Lanes, cmp.Or(line.To, line.From))
		line.RequestExcerpt, line.ResponseExcerpt = limitExcerpt(line.RequestExcerpt, remainingBytes), limitExcerpt(line.ResponseExcerpt, remainingBytes)
		d.Rows = append(d.Rows, diagramRow{
			Line: line, LeftIndex: min(fromIndex, toIndex), RightIndex: max(fromIndex, toIndex), IsRightToLeft: toIndex < fromIndex,
			ElapsedText: fmt.Sprintf("%.1f ms", line.Elapsed.Seconds()*1000),
		})
	}
	return d
}

func limitExcerpt(excerpt string, remainingBytes *int) string {
	excerpt = timeline.TruncateText(excerpt, maxExcerptLength)
	if len(excerpt) > *remainingBytes {
		return "(omitted to limit the page size; it is in report.json)"
	}
	*remainingBytes -= len(excerpt)
	return excerpt
}
