package timeline

import (
	"fmt"
	"slices"
	"time"
)

const (
	// maxSequenceLength is the maximum number of lines in a repeated sequence that can be collapsed.
	maxSequenceLength = 12
	// A timeline that still exceeds maxLines keeps only its ledger changes, its faults, and boundaryLineCount lines at each end.
	maxLines          = 90
	boundaryLineCount = 25
)

// insertDelayGaps inserts a Gap for each delay of a second or more before a client request, because elapsed time can cause a
// violation.
func insertDelayGaps(lines []Line) []Line {
	var linesWithGaps []Line
	for i, line := range lines {
		if delay := line.timestamp.Sub(lines[max(0, i-1)].timestamp); delay >= time.Second && line.From == clientLane {
			linesWithGaps = append(linesWithGaps, Line{Kind: Gap, Text: fmt.Sprintf("… %.1f s later", delay.Seconds())})
		}
		linesWithGaps = append(linesWithGaps, line)
	}
	return linesWithGaps
}

// collapseRepeats keeps the first of consecutive equal sequences, and replaces the repetitions with their count.
func collapseRepeats(lines []Line) []Line {
	var collapsedLines []Line
	for len(lines) > 0 {
		size, repeatCount := findRepeatedPrefix(lines)
		collapsedLines = append(collapsedLines, lines[:size]...)
		if repeatCount > 0 {
			collapsedLines = append(collapsedLines, Line{Kind: Gap, Text: fmt.Sprintf("… %d more times", repeatCount)})
		}
		lines = lines[size*(repeatCount+1):]
	}
	return collapsedLines
}

// findRepeatedPrefix returns the size of the shortest prefix of lines that is repeated at least twice, and its repeat count. It returns
// (1, 0) if there is none.
func findRepeatedPrefix(lines []Line) (size, repeatCount int) {
	if lines[0].Kind == Response {
		return 1, 0
	}
	for size = 1; size <= maxSequenceLength && 3*size <= len(lines); size++ {
		repeatCount = 0
		for remainingLines := lines[size:]; len(remainingLines) >= size && slices.EqualFunc(lines[:size], remainingLines[:size], areLinesEquivalent); remainingLines = remainingLines[size:] {
			repeatCount++
		}
		if repeatCount >= 2 {
			return size, repeatCount
		}
	}
	return 1, 0
}

// areLinesEquivalent reports whether a and b are equal apart from their instance, which alternates between retries. It returns
// false if b is a ledger change or is cited, and so must not be collapsed.
func areLinesEquivalent(a, b Line) bool {
	return a.Kind == Gap && b.Kind == Gap || !a.ChangesLedger && !b.isCited && a.From.Role == b.From.Role && a.To.Role == b.To.Role && a.Text == b.Text && a.Note == b.Note
}

func truncateLines(lines []Line) []Line {
	if len(lines) <= maxLines {
		return lines
	}
	var retainedLines []Line
	omittedCount := 0
	for i, line := range lines {
		isEssential := line.isCited || (line.ChangesLedger || line.IsFault) && len(retainedLines) < maxLines-boundaryLineCount
		if i >= boundaryLineCount && i < len(lines)-boundaryLineCount && !isEssential {
			omittedCount++
			continue
		}
		if omittedCount > 0 {
			retainedLines = append(retainedLines, Line{Kind: Gap, Text: fmt.Sprintf("… %d omitted", omittedCount)})
		}
		retainedLines, omittedCount = append(retainedLines, line), 0
	}
	return retainedLines
}
