package report

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/creack/pty"
	"github.com/sebdah/goldie/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/report/historytest"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// Run with -update to write the golden files.
func TestTerminalOutputMatchesGoldenFiles(t *testing.T) {
	inconclusiveCheck, acceptedCheck := newPassingCheck(8), newPassingCheck(8)
	inconclusiveCheck.records[2].HasFired, inconclusiveCheck.records[3].History = false, buildStuckHistory(0)
	inconclusiveCheck.records, inconclusiveCheck.runResult.InconclusiveReasons = inconclusiveCheck.records[:6], []string{"the budget of 10m ended first"}
	inconclusiveCheck.runResult.NextStep = "Raise `--budget`, or continue with `paytwice check paytwice.yaml --seed 7 --resume`"
	addAcceptedViolation(acceptedCheck)
	acceptedCheck.scope.EnableHints = map[string]string{properties.NoSecretsLogged: "no request has card data; send ${card} or ${cvv} in one"}
	acceptedCheck.scope.Gaps, acceptedCheck.scope.AcceptedGaps = []verdict.Gap{storeGap}, acceptedStoreGaps
	acceptedCheck.scope.Limitations = []string{"No kills: the target sets `durable: false`."}
	failFastCheck := newFailingCheck(buildDoubleCapture())
	failFastCheck.records = failFastCheck.records[:2]
	for name, c := range map[string]*checkFixture{
		"pass": newPassingCheck(8), "inconclusive": inconclusiveCheck, "accepted": acceptedCheck, "injection": newInjectionCheck(), "fail-fast": failFastCheck,
		"double": newFailingCheck(buildDoubleCapture()), "race": newFailingCheck(historytest.BuildRace().History), "stuck": newFailingCheck(buildStuckHistory(time.Second)),
	} {
		var output bytes.Buffer
		Print(&output, c.buildReport(t, ""))
		goldie.New(t).Assert(t, name, output.Bytes())
	}
}

func TestAPassMentionsMoneyOnlyForAWholeCheckWithALedger(t *testing.T) {
	const claim = "no money moved twice"
	c := newPassingCheck(6)
	assert.Contains(t, c.buildReport(t, "").formatHeadline(), claim)
	assert.NotContains(t, c.splitIntoShards()[0].buildReport(t, "").formatHeadline(), claim)
	r := c.buildReport(t, "")
	r.TargetSettings.HasLedger = false
	assert.NotContains(t, r.formatHeadline(), "money")
}

func TestCIFilesMatchGoldenFiles(t *testing.T) {
	directory := newFailingCheck(buildDoubleCapture()).saveReport(t)
	for _, name := range []string{"summary.md", "junit.xml"} {
		goldie.New(t).Assert(t, name, []byte(readFile(t, directory, name)))
	}
}

func hasJUnitFailure(t *testing.T, directory string) bool {
	var file struct {
		Suite junitSuite `xml:"testsuite"`
	}
	require.NoError(t, xml.Unmarshal([]byte(readFile(t, directory, "junit.xml")), &file))
	for _, testCase := range file.Suite.Cases {
		if testCase.Skipped != nil {
			assert.Regexp(t, `\w+ \w+`, testCase.Skipped.Text, "the reason why %s is skipped", testCase.Name)
		}
	}
	return file.Suite.FailureCount+file.Suite.ErrorCount > 0
}

func TestServiceOutputIsEscaped(t *testing.T) {
	directory := t.TempDir()
	var output strings.Builder
	Print(&output, newInjectionCheck().buildReport(t, directory))
	progress := NewProgress(&output)
	progress.ReportFinding(properties.Finding{Summary: injectionText}, nil)
	progress.PrintLine(injectionText)

	for _, text := range []string{output.String(), readFile(t, directory, "summary.md"), readFile(t, directory, "junit.xml"), readFile(t, directory, outputdir.PageFile)} {
		assert.Contains(t, text, `\x1b[2J`)
		assert.False(t, strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }))
	}
	assert.True(t, hasJUnitFailure(t, directory))

	var renderedHTML strings.Builder
	require.NoError(t, markdownRenderer.Convert([]byte(readFile(t, filepath.Join(directory, "summary.md"))), &renderedHTML))
	assert.Contains(t, renderedHTML.String(), "&lt;script&gt;")
	assert.NotContains(t, renderedHTML.String(), "<script")
	assert.NotContains(t, renderedHTML.String(), "<img")
}

func TestPlainProgressPrintsTheRemainingTime(t *testing.T) {
	var output strings.Builder
	var now time.Time
	p := NewProgress(&output)
	p.getTime = func() time.Time { return now }
	p.BeginPhase("sweep", 10, func() time.Duration { return time.Time{}.Add(30 * time.Second).Sub(now) })
	p.stopTicker()
	for i := range 10 {
		now = now.Add(3 * time.Second)
		p.CompleteStep()
		p.printEstimate()
		if i == 5 {
			p.ReportFinding(properties.Finding{Property: "no-double-capture", Summary: "order A was charged twice"}, nil)
		}
	}
	p.EndPhase()
	p.EndPhase()
	assert.Equal(t, `sweep: 4 of 10, about 18s left
found: no-double-capture: order A was charged twice
sweep: 8 of 10, about 6s left
sweep: 10 of 10 in 30.0s
`, output.String())
}

func TestTerminalProgressUsesColorUnlessNoColorIsSet(t *testing.T) {
	t.Setenv("TERM", "xterm")
	for _, noColor := range []string{"", "1"} {
		t.Setenv("NO_COLOR", noColor)
		ptyMaster, terminal, err := pty.Open()
		require.NoError(t, err)
		p := NewProgress(terminal)
		p.BeginPhase("sweep", 10, func() time.Duration { return 0 })
		p.ReportFinding(properties.Finding{Summary: "a duplicate"}, nil)
		p.EndPhase()
		fmt.Fprint(terminal, "$")
		output, err := bufio.NewReader(ptyMaster).ReadString('$')
		require.NoError(t, errors.Join(err, terminal.Close(), ptyMaster.Close()))
		assert.Contains(t, output, "(0/10)")
		assert.Equal(t, noColor == "", strings.Contains(output, "\x1b["), output)
	}
}

// markdownRenderer passes raw HTML through, so that the test detects HTML outside a code span.
var markdownRenderer = goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
