package report

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
)

// buildReplayFact returns the replay command of v for the working directory of the check.
func buildReplayFact(v verdict.Violation) fact {
	return fact{Label: "Replay", Command: timeline.EscapeText(v.Replay)}
}

// buildPageReplayFact returns the replay command of v for the report's directory, since a reader of the page doesn't know the
// working directory of the check.
func (r *Report) buildPageReplayFact(v verdict.Violation) fact {
	planPath := filepath.Join(outputdir.PlanDirectory, filepath.Base(v.Plan))
	flags, isCommandLine := strings.CutPrefix(v.Replay, process.QuoteWords("paytwice", "replay", v.Plan))
	if !isCommandLine || r.Dir == "" || !isRegularFile(filepath.Join(r.Dir, planPath)) {
		return buildReplayFact(v)
	}
	command := []string{"paytwice", "replay", planPath}
	// A built-in target is not a file, and the plan has its name.
	if isRegularFile(r.Scope.Target) {
		targetPath, err := filepath.Rel(resolvePath(r.Dir), filepath.Join(resolvePath(filepath.Dir(r.Scope.Target)), filepath.Base(r.Scope.Target)))
		if err != nil {
			return buildReplayFact(v)
		}
		command = append(command, "--target", targetPath)
	}
	return fact{Label: "Replay", Text: "In this page's directory:", Command: timeline.EscapeText(process.QuoteWords(command...) + flags)}
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// resolvePath returns the absolute path without symbolic links, through which ".." would lead elsewhere, or "" on an error.
func resolvePath(path string) string {
	absolutePath, err := filepath.Abs(path)
	if err != nil {
		return ""
	}
	resolvedPath, _ := filepath.EvalSymlinks(absolutePath)
	return resolvedPath
}

// describeVariables names the environment variables that the replay of v requires. Their values may be secret.
func describeVariables(v verdict.Violation) string {
	if v.Replay == "" || len(v.Variables) == 0 {
		return ""
	}
	return "It needs " + formatList(v.Variables) + " in the environment, as set for this check."
}
