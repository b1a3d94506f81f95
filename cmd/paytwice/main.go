// Command paytwice tries to make a payment service pay twice, or not at all.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/reference"
)

// exitError is an error that sets the process's exit status and prints no message, because the command has printed its
// result.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func newExitError(status int) error {
	if status == 0 {
		return nil
	}
	return exitError(status)
}

const (
	exitUsageError  = 2
	exitInterrupted = 130
)

// version is set by the release build.
var version string

// getProgramVersion returns version or, if it is empty, the module version that `go install` records.
func getProgramVersion() string {
	if buildInfo, ok := debug.ReadBuildInfo(); ok && version == "" {
		return buildInfo.Main.Version
	}
	return version
}

func main() {
	os.Exit(runMain())
}

func runMain() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A later signal terminates the process immediately. timeout(1) sends each signal twice: to its child and to the process group.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })

	err := newRootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitError](err); ok {
		return int(status)
	}
	if ctx.Err() != nil {
		fmt.Fprintln(os.Stderr, "paytwice: interrupted")
		return exitInterrupted
	}
	// The error may quote a service's output.
	for line := range strings.Lines("paytwice: " + redact.ReplaceByFormat(err.Error())) {
		fmt.Fprintln(os.Stderr, timeline.EscapeText(strings.TrimRight(line, "\r\n")))
	}
	return exitUsageError
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "paytwice",
		Short:         "Try to make a payment service pay twice, or not at all",
		Version:       getProgramVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newCheckCommand(),
		newValidateCommand(),
		newReplayCommand(),
		newInitCommand(),
		newMockCommand(),
		newSchemaCommand(),
		reference.NewCommand(serveDemo),
		newReportCommand(),
		newLearnCommand(),
		newFlawedCommand(),
	)
	return root
}
