package report

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/fatih/color"
	"github.com/mattn/go-isatty"

	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
)

// printer writes human-readable output, in color if the writer is a terminal and NO_COLOR is unset.
type printer struct {
	io.Writer
	usesColor bool
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && isatty.IsTerminal(file.Fd()) && os.Getenv("TERM") != "dumb"
}

func newPrinter(w io.Writer) printer {
	return printer{w, isTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

func (p printer) applyStyle(text string, style ...color.Attribute) string {
	if !p.usesColor {
		return text
	}
	c := color.New(style...)
	c.EnableColor()
	return c.Sprint(text)
}

// Print writes each violation, then the scope, then what the check doesn't cover, and last the verdict with its reasons.
func Print(w io.Writer, r *Report) {
	p := newPrinter(w)
	for _, v := range r.Violations {
		p.printViolation(v)
		fmt.Fprintln(p)
	}
	PrintSummary(w, r)
}

// PrintSummary writes the report without its violations.
func PrintSummary(w io.Writer, r *Report) {
	p := newPrinter(w)
	p.printFacts(r.listScopeFacts())
	p.printFacts(r.listPropertyFacts())
	p.printFacts(r.listNotes())
	if r.Dir != "" {
		p.printFacts([]fact{newFact("Report", filepath.Join(r.Dir, outputdir.PageFile))})
	}
	p.printFacts(r.listCoverageFacts())
	colorByVerdict := map[verdict.Verdict]color.Attribute{verdict.Pass: color.FgGreen, verdict.Fail: color.FgRed, verdict.Inconclusive: color.FgYellow}
	fmt.Fprintf(p, "\n%s: %s\n", p.applyStyle(r.getVerdictLabel(), colorByVerdict[r.Verdict], color.Bold), r.formatHeadline())
	p.printFacts(r.listVerdictReasons())
}

// listPropertyFacts returns one fact for the properties that held and one for the violated properties.
func (r *Report) listPropertyFacts() []fact {
	namesByStatus := map[verdict.Status][]string{}
	for _, name := range r.ListPropertyNames() {
		status := r.Properties[name]
		if r.HasOnlyAcceptedViolations(name) {
			name += " (accepted)"
		}
		namesByStatus[status] = append(namesByStatus[status], name)
	}
	heldFact := newFact("Held", strings.Join(namesByStatus[verdict.StatusHeld], ", "))
	if r.mayBePartial() && heldFact.Text != "" {
		heldFact = newFact("Unrefuted", fmt.Sprintf("in the %s that ran: %s", formatCount(r.Plans, "plan"), heldFact.Text))
	}
	return removeEmptyFacts(heldFact, newFact("Violated", strings.Join(namesByStatus[verdict.StatusViolated], ", ")))
}

// PrintViolation writes one violation with its timeline.
func PrintViolation(w io.Writer, v verdict.Violation) { newPrinter(w).printViolation(v) }

func (p printer) printViolation(v verdict.Violation) {
	label := p.applyStyle("FAIL", color.FgRed, color.Bold)
	if v.Accepted != "" {
		label = p.applyStyle("ACCEPTED", color.FgYellow, color.Bold)
	}
	fmt.Fprintf(p, "%s %s: %s\n\n", label, timeline.EscapeText(v.Property), p.applyStyle(formatSummary(v), color.Bold))
	lines := buildTimeline(v)
	if len(lines) > 0 {
		p.printTimeline(lines)
		fmt.Fprintln(p)
	}
	p.printFacts(listViolationFacts(v, lines, buildReplayFact(v)))
}

func (p printer) printFacts(facts []fact) {
	previousLabel := ""
	for _, f := range facts {
		label := f.Label
		if label == previousLabel {
			label = ""
		}
		previousLabel = f.Label
		fmt.Fprintf(p, "%s %s\n", p.applyStyle(padRight(label, 9), color.Bold), strings.TrimSpace(f.Text+" "+f.Command))
	}
}

// maxNoteColumn bounds the column at which the notes are aligned.
const maxNoteColumn = 64

func (p printer) printTimeline(lines []timeline.Line) {
	participantsWidth, noteColumn := 18, 23
	for _, l := range lines {
		participantsWidth = max(participantsWidth, utf8.RuneCountInString(formatParticipants(l)))
		if l.ChangesLedger {
			noteColumn = max(noteColumn, min(utf8.RuneCountInString(l.Text), maxNoteColumn))
		}
	}
	for _, l := range lines {
		text := l.Text
		switch {
		case l.Kind == timeline.Gap:
			fmt.Fprintf(p, "     %s\n", p.applyStyle(text, color.Faint))
			continue
		case l.IsFault && l.Note != "":
			text = padRight(text, noteColumn) + "   " + p.applyStyle(l.Note, color.FgRed)
		case l.IsFault:
			text = p.applyStyle(text, color.FgRed)
		case l.ChangesLedger:
			text = padRight(text, noteColumn) + "   " + p.applyStyle(l.Note, color.FgYellow, color.Bold)
		case l.Note != "":
			text = padRight(text, noteColumn) + "   " + p.applyStyle(l.Note, color.Faint)
		}
		fmt.Fprintf(p, "%3d  %s   %s\n", l.Number, padRight(formatParticipants(l), participantsWidth), text)
	}
}

func formatParticipants(l timeline.Line) string {
	switch {
	case l.To.Name == "":
		return l.From.Name
	case l.IsLost:
		return l.From.Name + " ✕ " + l.To.Name
	default:
		return l.From.Name + " → " + l.To.Name
	}
}

func padRight(text string, width int) string { return fmt.Sprintf("%-*s", width, text) }
