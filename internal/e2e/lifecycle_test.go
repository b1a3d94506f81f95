package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/testenv"
	"github.com/paytwice/paytwice/properties"
)

func TestAFailedStartIsReportedWithTheOutputTail(t *testing.T) {
	t.Parallel()
	for name, testCase := range map[string]struct {
		serviceYAML      string
		expectedMessages []string
	}{
		"nonzero exit status": {formatRunService("seq 100000; echo no such table >&2; exit 7"), []string{"exit status 7", "100000", "no such table"}},
		"zero exit status":    {formatRunService("true"), []string{"exit status 0", "`start:`"}},
		"command not found":   {formatRunService("no-such-program"), []string{"exit status 127", "no-such-program"}},
		"migration failure":   {formatRunService("sleep 100") + "\n  migrate: echo bad column; false", []string{"service.migrate failed", "bad column"}},
		"connection refused":  {formatURLService(reserveUnusedURL(t)), []string{"isn't ready", "connection refused"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output := newTestShell(t, testCase.serviceYAML+payYAML).runPaytwice(2, "check")
			for _, expected := range testCase.expectedMessages {
				assert.Contains(t, output, expected)
			}
			assert.Less(t, len(output), 16<<10)
		})
	}
}

// reserveUnusedURL reserves a port without listening on it, and returns its URL.
func reserveUnusedURL(t *testing.T) string {
	port, releasePort, err := process.ReservePort()
	require.NoError(t, err)
	t.Cleanup(releasePort)
	return fmt.Sprint("http://127.0.0.1:", port)
}

func TestKillFaultsSupportRunAndLifecycleCommands(t *testing.T) {
	t.Parallel()
	formatLifecycleService := func(commandLine string) string {
		return fmt.Sprintf(`
service:
  url: http://127.0.0.1:${port}
  start: %q
  kill: kill -9 $(cat pid)
  stop: kill -9 $(cat pid); echo >> stopped
  ready: GET /healthz
  env:
    PORT: ${port}`, commandLine+" >/dev/null 2>&1 & echo $! > pid")
	}
	for name, formatService := range map[string]func(string) string{"run": formatRunService, "commands": formatLifecycleService} {
		for _, journalPath := range []string{"journal", ""} {
			t.Run(name+" "+journalPath, func(t *testing.T) {
				t.Parallel()
				pidDirectory := t.TempDir()
				env := fmt.Sprintf("\n    JOURNAL: %q\n    PID_DIR: %q", journalPath, pidDirectory)
				path := writeTargetFile(t, formatService(serviceConfig{}.getChildCommand(t))+env+providerURLYAML+providerYAML+payYAML)
				r, err := paytwice.Run(t.Context(), path, applyQuickDefaults(paytwice.Options{Faults: []faults.Family{faults.OnProcess}, Plans: new(0)}))
				require.NoError(t, err)
				if journalPath != "" {
					requirePass(t, r)
				} else {
					requireViolated(t, r, properties.NoDoubleCapture)
				}
				startedPIDs := listFileNames(t, pidDirectory)
				assert.Greater(t, len(startedPIDs), 2)
				waitUntilExited(t, startedPIDs)
				if name == "commands" {
					assert.Equal(t, "\n", readFile(t, filepath.Join(filepath.Dir(path), "stopped")))
				}
			})
		}
	}
}

func TestAServiceThatIsNotDurableIsNeverKilled(t *testing.T) {
	t.Parallel()
	r := runCheck(t, formatRunService(serviceConfig{}.getChildCommand(t))+"\n  durable: false"+payYAML, paytwice.Options{Stacks: 1})
	requirePass(t, r)
	assert.Contains(t, formatReport(r), "No kills")
}

func listFileNames(t *testing.T, dir string) (fileNames []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		fileNames = append(fileNames, entry.Name())
	}
	return fileNames
}

func waitUntilExited(t *testing.T, pids []string) {
	t.Helper()
	testenv.RequireProgram(t, "ps")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		// ps fails if no process matches. Zombie processes are allowed, because init reaps them.
		states, _ := exec.Command("ps", "-o", "stat=,args=", "-p", strings.Join(pids, ",")).Output()
		for state := range strings.Lines(string(states)) {
			assert.True(c, strings.HasPrefix(strings.TrimSpace(state), "Z"), state)
		}
	}, time.Minute, 20*time.Millisecond)
}

// listDescendants returns the PIDs of all direct and indirect child processes of pid.
func listDescendants(t *testing.T, pid int) []string {
	processTable, err := exec.Command("ps", "-A", "-o", "ppid=,pid=").Output()
	require.NoError(t, err)
	childrenByParent := map[string][]string{}
	for line := range strings.Lines(string(processTable)) {
		parent, child, _ := strings.Cut(strings.Join(strings.Fields(line), " "), " ")
		childrenByParent[parent] = append(childrenByParent[parent], child)
	}
	descendantPIDs := childrenByParent[fmt.Sprint(pid)]
	for i := 0; i < len(descendantPIDs); i++ {
		descendantPIDs = append(descendantPIDs, childrenByParent[descendantPIDs[i]]...)
	}
	return descendantPIDs
}

func TestTerminatedCheckLeaksNoProcessOrDirectory(t *testing.T) {
	testenv.RequireProgram(t, "ps")
	t.Parallel()
	for signal, expectedStatus := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			// The path must be short, and accessible to the user that PostgreSQL runs as.
			tempDirectory, removeDirectory, err := process.CreateTempDir("e2e-")
			require.NoError(t, err)
			defer removeDirectory()
			require.NoError(t, os.Chmod(tempDirectory, 0o755))
			shell := newTestShell(t, formatRunService("sleep 600 & "+serviceConfig{}.getChildCommand(t))+"\n    DB: ${postgres.url}\n    JOURNAL: journal-${port}"+payYAML)
			shell.env = []string{"TMPDIR=" + tempDirectory}
			cmd := shell.newCommand("check", "--plans", "20000", "--stacks", "2", "--faults", "client")
			stderrPipe, err := cmd.StderrPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			for scanner := bufio.NewScanner(stderrPipe); !strings.Contains(scanner.Text(), "random with seed"); {
				require.True(t, scanner.Scan(), "the check exited before the signal, with the output: %s", shell.output.String())
				shell.output.WriteString(scanner.Text() + "\n")
			}
			pids := listDescendants(t, cmd.Process.Pid)
			require.Greater(t, len(pids), 3)
			require.NotEmpty(t, listFileNames(t, tempDirectory))

			require.NoError(t, cmd.Process.Signal(signal))
			require.Error(t, cmd.Wait())
			assert.Equal(t, expectedStatus, cmd.ProcessState.ExitCode())
			waitUntilExited(t, pids)
			assert.Empty(t, listFileNames(t, tempDirectory))
			if signal == syscall.SIGKILL {
				assert.NoFileExists(t, filepath.Join(shell.dir, "paytwice-out", "report.json"))
			} else {
				assert.Equal(t, paytwice.VerdictInconclusive, shell.readReport("paytwice-out").Verdict)
			}
		})
	}
}
