// Package timeline converts a history to numbered lines, which the terminal prints and the page renders as a diagram.
package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// Kind is the type of a Line.
type Kind string

// The kinds of line.
const (
	Request  Kind = "request"
	Response Kind = "response"
	// Event involves a single lane, for example when a process is killed.
	Event Kind = "event"
	// Gap replaces omitted lines, and has no number.
	Gap Kind = "gap"
)

// Service is the role of the lanes of the service under test.
const Service history.Role = "service"

// Lane is a participant in the timeline.
type Lane struct {
	Role history.Role
	Name string
}

// Line is one message or event. Its strings are escaped for printing.
type Line struct {
	Number   int
	Kind     Kind
	From, To Lane
	// IsLost is true if the message didn't reach To.
	IsLost  bool
	IsFault bool
	Text    string
	// Note is the message's result, or the fault injected at it. ChangesLedger is true if Note describes a change to the ledger.
	Note          string
	ChangesLedger bool
	// IsEvidence is true if the finding refers to this line.
	IsEvidence bool
	// Elapsed is the time since the first line.
	Elapsed time.Duration
	// RequestExcerpt and ResponseExcerpt are from the exchange that the line belongs to.
	RequestExcerpt, ResponseExcerpt string
	// IsExchangeStart is true for the first of the lines that share those excerpts.
	IsExchangeStart bool

	timestamp history.Time
	// references are the elements of the history that the line shows. A line with isCited is never omitted.
	references []Reference
	isCited    bool
}

// maxTextLength bounds Line.Text. It exceeds an abbreviated statement, and a lookup of several records.
const maxTextLength = 400

// builder accumulates the lines of one timeline.
type builder struct {
	history *history.History
	finding properties.Finding
	*Aliases
	citations            []Reference
	hasMultipleInstances bool
	lines                []Line
}

// BuildLines returns the timeline of the orders in f.Orders, or of all orders except probes if f.Orders is empty.
// It also has a line for each of citations.
func BuildLines(h *history.History, f properties.Finding, citations ...Reference) []Line {
	b := &builder{history: h, finding: f, Aliases: NewAliases(h), citations: citations}
	b.hasMultipleInstances = slices.ContainsFunc(h.Attempts, func(a history.Attempt) bool { return a.Instance > 0 }) ||
		slices.ContainsFunc(h.Messages, func(m history.Message) bool { return m.Instance > 0 && m.Role != history.Store })
	b.addAttempts()
	b.addOtherOrders()
	b.addMessages()
	b.addLinkFaults()
	b.addLedgerEvents()
	b.addClockAdvances()
	b.addLookups()
	for i, line := range b.lines {
		b.lines[i].isCited = b.isAnyCited(line.references...)
	}
	slices.SortStableFunc(b.lines, func(first, second Line) int { return cmp.Compare(first.timestamp, second.timestamp) })

	lines := truncateLines(collapseRepeats(insertDelayGaps(b.lines)))
	lineNumber := 0
	for i := range lines {
		if line := &lines[i]; line.Kind != Gap {
			lineNumber++
			line.Number, line.Elapsed = lineNumber, line.timestamp.Sub(lines[0].timestamp)
		}
	}
	return lines
}

// includesOrder reports whether the timeline of f includes the order with the given index.
func includesOrder(h *history.History, f properties.Finding, order int) bool {
	if order == history.Unattributed {
		return true
	}
	isProbe := slices.ContainsFunc(h.Operations, func(o history.Operation) bool { return o.IsProbe && o.Order == order })
	if len(f.Orders) == 0 {
		return !isProbe
	}
	return slices.Contains(f.Orders, order)
}

func (b *builder) includesOrder(order int) bool { return includesOrder(b.history, b.finding, order) }

func (b *builder) addLine(line Line) {
	line.Text, line.Note = TruncateText(EscapeText(line.Text), maxTextLength), EscapeText(line.Note)
	line.RequestExcerpt, line.ResponseExcerpt = EscapeLines(line.RequestExcerpt), EscapeLines(line.ResponseExcerpt)
	b.lines = append(b.lines, line)
}

var clientLane = Lane{history.Client, "client"}

func (b *builder) getServiceLane(instance int) Lane {
	if !b.hasMultipleInstances {
		return Lane{Service, "service"}
	}
	return Lane{Service, fmt.Sprintf("service %d", instance+1)}
}

// getPeerLane returns the lane at the remote end of one of the service's links.
func (b *builder) getPeerLane(role history.Role, link string) Lane {
	if role == history.Webhook {
		return Lane{role, "webhooks"}
	}
	if role == history.Peer && link != "" {
		return Lane{role, EscapeText(link)}
	}
	// The link's name is needed only if another link has the same role.
	if link == string(role) || !slices.ContainsFunc(b.history.Messages, func(m history.Message) bool { return m.Role == role && m.Link != link }) {
		return Lane{role, EscapeText(string(role))}
	}
	return Lane{role, EscapeText(strings.TrimSpace(string(role) + " " + link))}
}

// ListEvidenceNumbers returns the numbers of the lines that the finding refers to.
func ListEvidenceNumbers(lines []Line) []int {
	var numbers []int
	for _, line := range lines {
		if line.IsEvidence {
			numbers = append(numbers, line.Number)
		}
	}
	return numbers
}
