package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// Point identifies a fault point: one fault at one message of one flow. One or two plans inject it.
type Point struct {
	// Flow is an operation and its outcome: "pay", "pay, declined", "refund, replayed".
	Flow string       `json:"flow"`
	Link history.Role `json:"link"`
	// LinkName is set if the flow sends the message on several links of that role.
	LinkName   string `json:"linkName,omitempty"`
	Message    string `json:"message"`
	Occurrence int    `json:"occurrence"`
	// Fault is the fault with its variant: "kill after", "error-before 503".
	Fault string `json:"fault"`
}

// Sweep is the coverage of the fault points.
type Sweep struct {
	// Points excludes the unexercised points and those of other shards.
	Points      int `json:"points"`
	Fired       int `json:"fired"`
	Unexercised int `json:"unexercised"`
	// Represented is the number of further points that are equivalent to a fired point, and so weren't injected.
	Represented int `json:"represented,omitempty"`
	// Messages is the number of distinct messages at which a fault fired.
	Messages int           `json:"messages"`
	Map      []PointResult `json:"map,omitempty"`
}

// PointResult is a fault point and its state.
type PointResult struct {
	Point
	State PointState `json:"state"`
	// RepresentedCount is the number of equivalent points that the sweep omits in favour of this one.
	RepresentedCount int `json:"represents,omitempty"`
	// IsEarlier means that a plan of the point ran before the check was resumed.
	IsEarlier bool `json:"earlier,omitempty"`
}

// PointState is the result of one fault point.
type PointState string

// The states of a point.
const (
	PointFired PointState = "fired"
	// PointFiredWithViolation is the state of a point whose plan had a violating or accepted finding.
	PointFiredWithViolation PointState = "broke"
	PointUnfired            PointState = "unfired"
	PointUnexercised        PointState = "unexercised"
	PointNotRun             PointState = "not-run"
)

// statePrecedence selects the state of a point from those of its plans. Later entries take precedence.
var statePrecedence = []PointState{PointNotRun, PointFired, PointUnexercised, PointUnfired, PointFiredWithViolation}

func (p Point) String() string {
	return fmt.Sprintf("%s at %s %s in %s", p.Fault, p.Link, p.FormatMessage(), p.Flow)
}

// FormatMessage returns the message's name, prefixed with its link's name if that is set, and its occurrence unless that is 1.
func (p Point) FormatMessage() string {
	message := p.Message
	if p.Occurrence > 1 {
		message = fmt.Sprintf("#%d %s", p.Occurrence, message)
	}
	if p.LinkName != "" {
		return p.LinkName + ": " + message
	}
	return message
}

// DescribeMessage returns the point's flow, link and message, as the list of unstable messages has them.
func (p Point) DescribeMessage() string {
	return fmt.Sprintf("%s: %s %s", p.Flow, strings.TrimSuffix(string(p.Link)+"."+p.LinkName, "."), p.Message)
}

func (s PlanSummary) getPointState() PointState {
	switch {
	case s.isUnexercised:
		return PointUnexercised
	case !s.hasFired:
		return PointUnfired
	case len(s.violatingFindings) > 0 || s.hasAcceptedFinding:
		return PointFiredWithViolation
	default:
		return PointFired
	}
}

func buildSweep(input Input) Sweep {
	var sweep Sweep
	indexByPoint := map[Point]int{}
	setState := func(p Point, state PointState) {
		i, exists := indexByPoint[p]
		if !exists {
			indexByPoint[p] = len(sweep.Map)
			sweep.Map = append(sweep.Map, PointResult{Point: p, State: state, RepresentedCount: input.RepresentedCounts[p]})
		} else if slices.Index(statePrecedence, state) > slices.Index(statePrecedence, sweep.Map[i].State) {
			sweep.Map[i].State = state
		}
	}
	for _, p := range input.Points {
		setState(p, PointNotRun)
	}
	for _, plan := range input.Plans {
		if plan.point != nil {
			setState(*plan.point, plan.getPointState())
			result := &sweep.Map[indexByPoint[*plan.point]]
			result.IsEarlier = result.IsEarlier || plan.isEarlier
		}
	}

	hasFaultByMessage := map[Point]bool{}
	for _, p := range sweep.Map {
		switch {
		case p.State == PointUnexercised:
			sweep.Unexercised++
		case p.State == PointFired || p.State == PointFiredWithViolation:
			sweep.Points++
			sweep.Fired++
			sweep.Represented += p.RepresentedCount
			hasFaultByMessage[Point{Link: p.Link, LinkName: p.LinkName, Message: p.Message}] = true
		case p.State == PointUnfired || !input.IsShard:
			sweep.Points++
		}
	}
	sweep.Messages = len(hasFaultByMessage)
	return sweep
}

func (s Sweep) selectPoints(state PointState) []PointResult {
	return slices.DeleteFunc(slices.Clone(s.Map), func(p PointResult) bool { return p.State != state })
}

// CountSkipped returns the number of points that didn't run because the check ended early.
func (s Sweep) CountSkipped() int { return s.Points - s.Fired - len(s.selectPoints(PointUnfired)) }
