// Package browsertest starts headless Chromium for a test.
package browsertest

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/paytwice/paytwice/internal/testenv"
)

// StartBrowser returns the context of a tab in a new browser, which ends with the test.
func StartBrowser(t *testing.T, extraOptions ...chromedp.ExecAllocatorOption) context.Context {
	path := testenv.RequireProgram(t, "chromium")
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(3*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel = chromedp.NewExecAllocator(ctx, slices.Concat(options, extraOptions)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}
