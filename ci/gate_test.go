// Package ci_test tests the script and the templates that users add to their pipelines.
package ci_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/paytwice/paytwice/internal/testenv"
)

// fakeBinary records its arguments, writes a summary to the --out directory, and exits with $STATUS.
const fakeBinary = `#!/bin/sh
printf '%s\n' "$@" >args
while [ "$1" != --out ]; do shift; done
[ "$STATUS" = 2 ] || { mkdir -p "$2" && echo "the summary" >"$2/summary.md" && touch "$2/report.json"; }
echo "::error::printed by the service"
exit "$STATUS"
`

type job struct {
	*testing.T
	workingDirectory, sourceDirectory string
}

func newJob(t *testing.T) job {
	testenv.RequireProgram(t, "bash")
	sourceDirectory, err := os.Getwd()
	require.NoError(t, err)
	j := job{t, t.TempDir(), sourceDirectory}
	j.writeFile("paytwice", fakeBinary)
	return j
}

func (j job) writeFile(name, text string) {
	require.NoError(j, os.MkdirAll(filepath.Dir(filepath.Join(j.workingDirectory, name)), 0o755))
	require.NoError(j, os.WriteFile(filepath.Join(j.workingDirectory, name), []byte(text), 0o755))
}

func (j job) readFile(name string) string {
	data, _ := os.ReadFile(filepath.Join(j.workingDirectory, name))
	return string(data)
}

func (j job) readArguments() []string {
	return strings.Split(strings.TrimSpace(j.readFile("args")), "\n")
}

func (j job) runScript(script string, env ...string) (output string, exitStatus int) {
	cmd := exec.Command("bash", "-e", "-c", script)
	cmd.Dir = j.workingDirectory
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + j.workingDirectory, "SOURCE_DIRECTORY=" + j.sourceDirectory, "STATUS=0", "PAYTWICE_CI_BINARY=./paytwice"}, env...)
	combinedOutput, err := cmd.CombinedOutput()
	require.NotNil(j, cmd.ProcessState, err)
	return string(combinedOutput), cmd.ProcessState.ExitCode()
}

const (
	checkScript = `"$SOURCE_DIRECTORY/gate.sh" check`
	mergeScript = `"$SOURCE_DIRECTORY/gate.sh" merge`
)

var gitHubEnvironment = []string{"GITHUB_ACTIONS=true", "GITHUB_OUTPUT=output", "GITHUB_STEP_SUMMARY=page", "GITHUB_RUN_ID=77"}

func TestJobExitStatusMatchesTheVerdict(t *testing.T) {
	for _, testCase := range []struct {
		name, expectedVerdict, expectedStepSummary string
		env                                        []string
		expectedStatus                             int
	}{
		{"pass", "pass", "the summary\n", nil, 0},
		{"violation", "violation", "the summary\n", []string{"STATUS=1", "PAYTWICE_CI_INCONCLUSIVE=warn"}, 1},
		{"setup error", "error", "", []string{"STATUS=2", "PAYTWICE_CI_INCONCLUSIVE=warn"}, 2},
		{"inconclusive", "inconclusive", "the summary\n", []string{"STATUS=3"}, 3},
		{"inconclusive, warn", "inconclusive", "the summary\n", []string{"STATUS=3", "PAYTWICE_CI_INCONCLUSIVE=warn"}, 0},
		{"inconclusive shard", "inconclusive", "", []string{"STATUS=3", "PAYTWICE_CI_SHARD=1/2"}, 3},
		{"passing shard", "partial", "", []string{"PAYTWICE_CI_SHARD=1/2"}, 0},
		{"no report", "error", "", []string{"PAYTWICE_CI_BINARY=true"}, 2},
		{"violation in a shard", "violation", "", []string{"STATUS=1", "PAYTWICE_CI_SHARD=1/2"}, 1},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			j := newJob(t)
			j.writeFile("paytwice-out/summary.md", "## paytwice: PASS")
			output, status := j.runScript(checkScript, append(testCase.env, gitHubEnvironment...)...)
			assert.Equal(t, testCase.expectedStatus, status, output)
			assert.Equal(t, "verdict="+testCase.expectedVerdict+"\n", j.readFile("output"))
			assert.Equal(t, testCase.expectedStepSummary, j.readFile("page"))
		})
	}
}

func TestOutputIsNotReadAsWorkflowCommands(t *testing.T) {
	output, _ := newJob(t).runScript(checkScript, gitHubEnvironment...)
	tokenMatch := regexp.MustCompile(`^::stop-commands::(\w{32})\n`).FindStringSubmatch(output)
	require.NotNil(t, tokenMatch, output)
	assert.Equal(t, tokenMatch[0]+"::error::printed by the service\n::"+tokenMatch[1]+"::\n", output)
}

func TestInvalidSettingsAreRejected(t *testing.T) {
	for expectedError, script := range map[string]string{
		"check or merge, got 'chek'":        `"$SOURCE_DIRECTORY/gate.sh" chek`,
		"shard: expected I/N":               "PAYTWICE_CI_SHARD=../1 " + checkScript,
		"fail or warn, got 'ignore'":        "PAYTWICE_CI_INCONCLUSIVE=ignore " + checkScript,
		"has no shard-* directory to merge": mergeScript,
		"args contains --shard":             "PAYTWICE_CI_ARGS=--shard=1/2 " + checkScript,
	} {
		j := newJob(t)
		output, status := j.runScript(script)
		assert.Equal(t, 2, status)
		assert.Contains(t, output, expectedError)
		assert.Empty(t, j.readFile("args"))
	}
}

func TestMergeReadsEveryShardDirectory(t *testing.T) {
	j := newJob(t)
	j.writeFile("my out/shard-1/report.json", "")
	j.writeFile("my out/shard-2/report.json", "")
	_, status := j.runScript(mergeScript, append(gitHubEnvironment, "PAYTWICE_CI_OUT=my out", "STATUS=3")...)
	assert.Equal(t, 3, status)
	assert.Equal(t, []string{"report", "--out", "my out", "--", "my out/shard-1", "my out/shard-2"}, j.readArguments())
	assert.Equal(t, "the summary\n", j.readFile("page"))
}

func readYAML(t *testing.T, path string, destination any) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(data, destination))
}

func TestTheActionPassesItsInputsAsText(t *testing.T) {
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	readYAML(t, "github/action.yml", &action)
	inputs := map[string]string{"target": "my $(shop).yaml", "args": "--profile quick\n--allow-host *", "shard": "2/3", "binary": "./paytwice"}
	j := newJob(t)
	env := append([]string{"GITHUB_ACTION_PATH=" + j.sourceDirectory + "/github"}, gitHubEnvironment...)
	for name, expression := range action.Runs.Steps[0].Env {
		input, fallback, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}"), " || ")
		if input != "command" {
			assert.Equal(t, "env."+name, fallback, "an empty input must not override the job's variable")
			assert.Empty(t, action.Inputs[input].Default)
		}
		require.Contains(t, action.Inputs, input)
		value, isSet := inputs[input]
		if !isSet {
			value = action.Inputs[input].Default
		}
		env = append(env, name+"="+value)
	}
	output, status := j.runScript(action.Runs.Steps[0].Run, env...)
	require.Zero(t, status, output)
	assert.Equal(t, []string{"check", "--shard", "2/3", "--profile", "quick", "--allow-host", "*",
		"--out", "paytwice-out/shard-2", "--", "my $(shop).yaml"}, j.readArguments())
}

func TestUsageErrorRemovesOnlyThePreviousVerdict(t *testing.T) {
	j := newJob(t)
	require.NoError(t, os.CopyFS(filepath.Join(j.workingDirectory, "old"), os.DirFS("../internal/outputdir/testdata/no-manifest")))
	fileNames := []string{"report.json", "junit.xml", "report.html"}
	for _, name := range fileNames {
		j.writeFile("notes/"+name, "the user's content")
	}
	for _, outputDirectory := range []string{"old", "notes"} {
		_, status := j.runScript(checkScript, "PAYTWICE_CI_OUT="+outputDirectory, "PAYTWICE_CI_INCONCLUSIVE=ignore")
		assert.Equal(t, 2, status)
	}
	for _, name := range fileNames {
		assert.NoFileExists(t, filepath.Join(j.workingDirectory, "old", name))
		assert.Equal(t, "the user's content", j.readFile("notes/"+name))
	}
}

func TestGitHubShardRequiresAMergeStep(t *testing.T) {
	j := newJob(t)
	exampleWorkflow, err := os.ReadFile("github/example.yml")
	require.NoError(t, err)
	for workflow, expectedStatus := range map[string]int{string(exampleWorkflow): 0, strings.Replace(string(exampleWorkflow), "command: merge", "# command: merge", 1): 2} {
		j.writeFile(".github/workflows/paytwice.yml", workflow)
		output, status := j.runScript(checkScript, append(gitHubEnvironment, "GITHUB_WORKSPACE="+j.workingDirectory, "PAYTWICE_CI_SHARD=1/3")...)
		assert.Equal(t, expectedStatus, status, output)
	}
}

func TestOnlyAParallelJobIsSharded(t *testing.T) {
	for jobName, isSharded := range map[string]bool{"paytwice 2/3": true, "paytwice: [shop.yaml]": false, "paytwice: [a 2/3]": false, "": false} {
		j := newJob(t)
		output, status := j.runScript(checkScript, "CI_NODE_INDEX=2", "CI_NODE_TOTAL=3", "CI_JOB_NAME="+jobName)
		require.Zero(t, status, output)
		assert.Equal(t, isSharded, slices.Contains(j.readArguments(), "--shard"), jobName)
	}
}

type gitLabJob struct {
	Variables map[string]string
	Script    []string
}

func readGitLabJob(t *testing.T, name string) gitLabJob {
	var template map[string]gitLabJob
	readYAML(t, "gitlab/template.yml", &template)
	return template[name]
}

func TestGitLabTemplateRunsThePinnedVersion(t *testing.T) {
	j := newJob(t)
	testenv.RequireProgram(t, "git")
	output, status := j.runScript(`git init -q -b main origin && cd origin && mkdir ci && cp "$SOURCE_DIRECTORY/gate.sh" ci && git add .
		git config user.name test && git config user.email test@example.com && git commit -qm pinned && git tag v1
		echo 'exit 99' >ci/gate.sh && git commit -qam latest && git rev-parse v1`)
	require.Zero(t, status, output)

	checkJob := readGitLabJob(t, ".paytwice-check")
	for ref, expectedStatus := range map[string]int{"v1": 1, strings.TrimSpace(output): 1, "": 99} {
		// Top-level variables are listed first, because the job's variables override them.
		env := []string{"PAYTWICE_CI_REF=" + ref, "PAYTWICE_CI_REPOSITORY=file://" + j.workingDirectory + "/origin", "PAYTWICE_CI_OUT=out"}
		for name, value := range checkJob.Variables {
			env = append(env, name+"="+value)
		}
		env = append(env, "CI_JOB_NAME=paytwice 3/4", "CI_NODE_INDEX=3", "CI_NODE_TOTAL=4", "CI_PIPELINE_ID=9", "STATUS=1")
		output, status := j.runScript(strings.Join(checkJob.Script, "\n"), env...)
		assert.Equal(t, expectedStatus, status, output)
	}
	assert.Equal(t, []string{"check", "--shard", "3/4", "--out", "out/shard-3", "--", "paytwice.yaml"}, j.readArguments())
}

func TestGitLabPipelineFailsUntilShardsAreMerged(t *testing.T) {
	j := newJob(t)
	script := strings.Join(readGitLabJob(t, "paytwice-require-merge").Script, "\n")
	for _, step := range []struct {
		artifact       string
		expectedStatus int
	}{{"whole/histories.jsonl.gz", 0}, {"my out/shard-1/histories.jsonl.gz", 2}, {"my out/report.json", 0}} {
		j.writeFile(step.artifact, "")
		output, status := j.runScript(script)
		assert.Equal(t, step.expectedStatus, status, output)
	}
}

// actionlint validates the inputs of local actions only, so the example is rewritten to reference a local copy.
func TestTheExampleWorkflowPassesActionlint(t *testing.T) {
	testenv.RequireProgram(t, "actionlint")
	testenv.RequireProgram(t, "git")
	j := newJob(t)
	output, status := j.runScript(`git init -q && mkdir -p .github/workflows && cp -r "$SOURCE_DIRECTORY/github" action
		cp action/example.yml .github/workflows/remote.yml
		sed 's|paytwice/paytwice/ci/github@main|./action|' action/example.yml >.github/workflows/local.yml
		actionlint`)
	assert.Zero(t, status, output)

	output, status = j.runScript(`sed 's/command: merge/comand: merge/' .github/workflows/local.yml >.github/workflows/typo.yml; actionlint`)
	assert.Equal(t, 1, status)
	assert.Contains(t, output, `"comand"`)
}
