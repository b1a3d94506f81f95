package report

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/report/historytest"
	"github.com/paytwice/paytwice/internal/testenv/browsertest"
	"github.com/paytwice/paytwice/properties"
)

func TestPageInChromium(t *testing.T) {
	ctx := browsertest.StartBrowser(t)
	runActions := func(t *testing.T, actions ...chromedp.Action[chromedp.Void]) {
		require.NoError(t, chromedp.Do(ctx, actions...))
	}
	openPage := func(t *testing.T, c *checkFixture, width int64) {
		runActions(t, chromedp.EmulateViewport(width, 900), chromedp.Navigate("file://"+filepath.Join(c.saveReport(t), outputdir.PageFile)))
	}
	evaluateScript := func(t *testing.T, script string) string {
		text, err := chromedp.Run(ctx, chromedp.Evaluate[string]("{ const all = s => [...document.querySelectorAll(s)]; String("+script+") }"))
		require.NoError(t, err)
		return text
	}
	getTexts := func(t *testing.T, selector string) string {
		return evaluateScript(t, fmt.Sprintf("all(%q).map(e => e.innerText.replace(/\\s+/g, ' ')).join('|')", selector))
	}

	t.Run("a double capture", func(t *testing.T) {
		openPage(t, newFailingCheck(buildDoubleCapture()), 1200)
		assert.Equal(t, "Order A was charged 40.00 EUR instead of 20.00 EUR", getTexts(t, "h1"))
		assert.Equal(t, "client|service|provider", getTexts(t, ".lanes b"))
		assert.Equal(t, "FAULT: the response is lost", getTexts(t, ".fault .text"))
		assert.Equal(t, "money moved|money moved", getTexts(t, ".money"))
		assert.Contains(t, getTexts(t, ".comparison"), "502 → 201, id r1 The ledger contains charge 20.00 EUR, key p1")
		assert.Equal(t, "11,1", evaluateScript(t, "[all('td .fired').length, all('td .broke').length]"))
		assert.Equal(t, "8", evaluateScript(t, "all('.checklist li').length"))

		assert.NotContains(t, getTexts(t, ".diagram"), "Idempotency-Key")
		runActions(t, chromedp.Click(chromedp.CSS(".diagram summary")))
		assert.Contains(t, getTexts(t, ".diagram"), "Idempotency-Key: k1")
	})

	t.Run("the list, the properties and the map link to each violation", func(t *testing.T) {
		c := newFailingCheck(buildDoubleCapture())
		c.records[6].History = buildStuckHistory(time.Second)
		c.runResult.Violations = append(c.runResult.Violations, newViolation(c.records[6].History))
		openPage(t, c, 1200)
		assert.Equal(t, "lose-reply #1|kill before #2", getTexts(t, "#map a"))
		for _, selector := range []string{"#violations", "#properties", "#map"} {
			assert.Equal(t, "#1 no-double-capture,#2 no-lost-operation", evaluateScript(t,
				fmt.Sprintf("all('%s a').map(a => (a.click(), document.querySelector(':target .label').innerText))", selector)), selector)
		}
	})

	t.Run("the print view has the bodies and every flow of the map", func(t *testing.T) {
		openPage(t, newPassingCheck(101), 800)
		const countVisibleElements = "['pre', 'td li'].map(s => all(s).filter(e => e.checkVisibility()).length)"
		assert.Equal(t, "0,100", evaluateScript(t, countVisibleElements))
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: "print"})
		require.NoError(t, err)
		assert.Equal(t, "6,101", evaluateScript(t, countVisibleElements))
		_, err = chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{})
		require.NoError(t, err)
	})

	t.Run("an arrow connects its source and destination lanes", func(t *testing.T) {
		openPage(t, newFailingCheck(historytest.BuildRace().History), 1200)
		assert.Equal(t, "client|service 1|service 2|store|provider", getTexts(t, ".lanes b"))
		assert.Equal(t, "service 2,provider", evaluateScript(t, `['left', 'right'].map(end => {
			const x = all('.money')[0].closest('.track').querySelector('.arrow').getBoundingClientRect()[end]
			return all('.lanes b').find(b => { const r = b.getBoundingClientRect(); return Math.abs(r.x + r.width/2 - x) < 2 })?.innerText
		})`))
	})

	t.Run("a pass shows a sample plan in the light and dark color schemes", func(t *testing.T) {
		openPage(t, newPassingCheck(8), 1200)
		assert.Equal(t, "PASS", getTexts(t, ".badge"))
		assert.Equal(t, "money moved", getTexts(t, ".money"))
		assert.Contains(t, getTexts(t, "#gaps"), properties.NoSecretsLogged+": none of the plans")
		var backgroundColors []string
		for _, scheme := range []string{"light", "dark"} {
			_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			require.NoError(t, err)
			backgroundColors = append(backgroundColors, evaluateScript(t, "getComputedStyle(document.body).backgroundColor"))
		}
		assert.NotEqual(t, backgroundColors[0], backgroundColors[1])
	})

	t.Run("service output is escaped, and the page fits a narrow viewport", func(t *testing.T) {
		openPage(t, newInjectionCheck(), 360)
		assert.Equal(t, "FAIL: paytwice paytwice.yaml", evaluateScript(t, "document.title"))
		assert.Equal(t, "0", evaluateScript(t, "all('script, img, link, [src], [href]:not([href^=\"#violation-\"])').length"))
		evaluateScript(t, "all('details').forEach(d => d.open = true)")
		assert.Contains(t, getTexts(t, "pre"), `<script>document.title='run'</script><img src=x>\x1b[2J`)
		assert.Equal(t, "0", evaluateScript(t, "document.documentElement.scrollWidth - document.documentElement.clientWidth"))
	})
}

func TestMapDoesNotDependOnTheOrderOfTheSweep(t *testing.T) {
	c := newPassingCheck(120)
	expectedPage := readFile(t, c.saveReport(t), outputdir.PageFile)
	slices.Reverse(c.scope.Points)
	assert.Equal(t, expectedPage, readFile(t, c.saveReport(t), outputdir.PageFile))
}

func TestMapShowsStatementsInFullIfTheirAbbreviationsAreEqual(t *testing.T) {
	c := newPassingCheck(3)
	statement := "SELECT " + strings.Repeat("column, ", 20) + "%s FROM %s"
	for i, message := range []string{fmt.Sprintf(statement, "fee", "orders"), fmt.Sprintf(statement, "tax", "orders"), fmt.Sprintf(statement, "fee", "refunds")} {
		c.scope.Points[i].Message, c.records[i].Point.Message = message, message
	}
	page := readFile(t, c.saveReport(t), outputdir.PageFile)
	for _, expected := range []string{"column, fee FROM orders", "column, tax FROM orders", "column, … FROM refunds"} {
		assert.Contains(t, page, expected)
	}
}

func TestPageHasTheReplayCommandForItsOwnDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("paytwice.yaml", nil, 0o600))
	c := newFailingCheck(buildDoubleCapture())
	c.runResult.Violations[0].Replay += " --allow-host staging"
	c.runResult.Violations[0].Variables = []string{"API_KEY", "FLAW"}
	r := c.buildReport(t, "paytwice-out")
	require.NoError(t, os.MkdirAll("paytwice-out/failures", 0o700))
	require.NoError(t, os.WriteFile(r.Violations[0].Plan, nil, 0o600))
	for targetName, targetFlag := range map[string]string{"paytwice.yaml": " --target ../paytwice.yaml", "flawed/key-ignored": ""} {
		r.Scope.Target = targetName
		page, err := renderHTML(r)
		require.NoError(t, err)
		assert.Contains(t, string(page), ">paytwice replay failures/no-double-capture-1.yaml"+targetFlag+" --allow-host staging<")
		assert.Contains(t, string(page), "It needs API_KEY and FLAW in the environment")
	}
}

func TestPageForTenThousandPlansIsUnder5MB(t *testing.T) {
	c := newPassingCheck(10_000)
	b := historytest.BuildRace()
	for i := range 200 {
		messageIndex := b.AddMessage(history.Provider, fmt.Sprint("GET /charges/", i))
		b.Messages[messageIndex].Response = strings.Repeat(`"`, 4000)
	}
	for range 30 {
		c.runResult.Violations = append(c.runResult.Violations, newViolation(b.History))
	}
	r := c.buildReport(t, "")
	page, err := renderHTML(r)
	require.NoError(t, err)
	t.Log(len(page), "bytes")
	assert.Equal(t, 10_000, strings.Count(string(page), `<li class="fired">`)-1, "the legend has one more")
	assert.Less(t, len(page), 5_000_000)
}
