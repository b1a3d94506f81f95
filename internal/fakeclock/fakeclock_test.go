package fakeclock

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/testenv"
)

func newClock(t *testing.T) *Clock {
	if _, err := FindLibrary(); err != nil {
		testenv.SkipOrFail(t, err.Error())
	}
	c, err := New(t.Context())
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestCommandFollowsTheClock(t *testing.T) {
	c := newClock(t)
	require.NoError(t, c.AddOffset(100*365*24*time.Hour))
	var output process.Tail
	require.NoError(t, process.RunCommand(t.Context(), process.Spec{Command: "date -u +%C", Env: c.Env, Output: &output}))
	assert.Equal(t, fmt.Sprint(c.Now().UTC().Year()/100), strings.TrimSpace(output.String()))
	assert.NotEqual(t, time.Now().Year()/100, c.Now().Year()/100)
}

// readySignal is closed at a process's first output.
type readySignal chan struct{}

func (s readySignal) Write(text []byte) (int, error) {
	close(s)
	return len(text), nil
}

func TestServerWithoutTheLibraryIsRefused(t *testing.T) {
	c, nodePath := newClock(t), testenv.RequireProgram(t, "node")
	verifyServer := func(env []string) error {
		isReady := make(readySignal)
		server, err := process.StartCommand(process.Spec{
			Command: "exec " + process.QuoteWords(nodePath, "-e", `net.createServer().listen(0, "127.0.0.1", () => console.log())`), Env: env, Output: isReady,
		})
		require.NoError(t, err)
		defer server.KillGroup()
		<-isReady
		return VerifyProcesses([]int{server.GetGroupID()})
	}
	assert.NoError(t, verifyServer(c.Env))
	assert.ErrorContains(t, verifyServer(nil), "hasn't loaded libfaketime")
}

func TestGoProgramNeedsPackageClock(t *testing.T) {
	directory := t.TempDir()
	require.NoError(t, os.Symlink(testenv.RequireProgram(t, "go"), filepath.Join(directory, "exe")))
	assert.ErrorContains(t, verifyProcess(directory), "paytwice/clock")
}
