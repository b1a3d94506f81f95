package examples

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/har"
	"github.com/paytwice/paytwice/internal/project"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/testenv"
	"github.com/paytwice/paytwice/internal/testenv/browsertest"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// debuggerAddress is free, because the test has its own network namespace.
const debuggerAddress = "127.0.0.1:9222"

// These scripts run in Chromium's developer tools. The first waits until they observe the page, and the second is "Export HAR (sanitized)".
const (
	attachScript = `import('./core/sdk/sdk.js').then(async (SDK) => {
		while (!SDK.TargetManager.TargetManager.instance().primaryPageTarget()) await new Promise(resolve => setTimeout(resolve, 20));
		const target = SDK.TargetManager.TargetManager.instance().primaryPageTarget();
		(await import('./models/logs/logs.js')).NetworkLog.NetworkLog.instance();
		await target.runtimeAgent().invoke_evaluate({expression: '0'});
		return true;
	})`
	exportScript = `Promise.all(['./models/logs/logs.js', './models/har/har.js', './core/common/common.js'].map(path => import(path))).then(async ([Logs, HAR, Common]) => {
		const requests = Logs.NetworkLog.NetworkLog.instance().requests(), stream = new Common.StringOutputStream.StringOutputStream();
		while (requests.some(request => !request.finished)) await new Promise(resolve => setTimeout(resolve, 20));
		await HAR.Writer.Writer.write(stream, requests, {sanitize: true}, new Common.Progress.Progress());
		return stream.data();
	})`
)

// recordCheckout buys a gift card at the shop, and returns the path of the HAR file that the developer tools export.
func recordCheckout(t *testing.T) (harPath string) {
	shop, err := target.LoadFile("shop/correct.yaml")
	require.NoError(t, err)
	shopRunner, err := runner.StartRunner(t.Context(), shop, runner.Settings{StackLimit: 1})
	require.NoError(t, err)
	defer shopRunner.Close()
	instance, err := shopRunner.Pool.ListStacks()[0].SelectInstance(t.Context(), 0)
	require.NoError(t, err)
	shopAddress, _ := instance.GetClientAddress()

	// The port is only for the developer tools. With a value in the flag's name, chromedp keeps using its pipe.
	page := browsertest.StartBrowser(t, chromedp.Flag("remote-debugging-port=9222", true), chromedp.Flag("remote-allow-origins", "http://"+debuggerAddress))
	require.NoError(t, chromedp.Do(page, chromedp.Navigate("about:blank")))
	tools, closeTools := chromedp.NewContext(page)
	defer closeTools()
	toolsURL := fmt.Sprintf("http://%s/devtools/devtools_app.html?panel=network&ws=%[1]s/devtools/page/%s", debuggerAddress, chromedp.FromContext(page).Target.TargetID)
	require.NoError(t, chromedp.Do(tools, chromedp.Navigate(toolsURL)))
	_, err = chromedp.Run(tools, chromedp.Evaluate[bool](attachScript, chromedp.EvalAwaitPromise))
	require.NoError(t, err)

	require.NoError(t, chromedp.Do(page, chromedp.Navigate("http://"+shopAddress), chromedp.Click(chromedp.CSS("button"))))
	result, err := chromedp.Run(page, chromedp.Poll[string]("document.querySelector('output').value", chromedp.WithPollingMutation(), chromedp.WithPollingTimeout(0)))
	require.NoError(t, err)
	require.Contains(t, result, ": paid")
	archive, err := chromedp.Run(tools, chromedp.Evaluate[string](exportScript, chromedp.EvalAwaitPromise))
	require.NoError(t, err)
	harPath = filepath.Join(t.TempDir(), "checkout.har")
	require.NoError(t, os.WriteFile(harPath, []byte(archive), 0o600))
	return harPath
}

func TestUneditedTargetFromARecordingSeparatesTheCorrectAndNaiveShops(t *testing.T) {
	testenv.RequireNodeModules(t, ".")
	testenv.RequireProgram(t, "chromium")
	if !testenv.EnterLoopbackNamespace(t) {
		return
	}
	file, err := har.BuildTargetFile(recordCheckout(t), project.InspectDirectory("shop"))
	require.NoError(t, err)
	require.Empty(t, file.Variables)
	t.Logf("%s", file.Content)

	// The naive shop charges again when it repeats a job whose call has succeeded.
	kill := scenarios.Fault{Fault: faults.Fault{Kind: faults.Kill, Variant: faults.After, Link: "provider"}}
	plan := scenarios.Plan{Steps: []scenarios.Step{{Request: scenarios.Request{Send: "pay", Order: "A", Key: "k1"}, Faults: []scenarios.Fault{kill}}}}
	for shopName, expectedVerdict := range map[string]verdict.Verdict{"correct": verdict.Pass, "naive": verdict.Fail} {
		t.Setenv("SHOP", shopName)
		recordedTarget, err := target.ParseContent("recorded", "shop", file.Content)
		require.NoError(t, err)
		result, err := runner.ReplayPlan(t.Context(), recordedTarget, plan, runner.Settings{})
		require.NoError(t, err)
		decision := verdict.DecideReplay(result.History, result.Evaluation.Findings)
		require.Equal(t, expectedVerdict, decision.Verdict, shopName)
		assert.Equal(t, history.RecordDone, result.History.Lookups[len(result.History.Lookups)-1].Records[0].State)
		for _, violation := range decision.Violations {
			assert.True(t, violation.HasProperty(properties.NoDoubleCapture))
		}
	}
}
