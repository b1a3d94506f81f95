package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/paytwice/paytwice/internal/curl"
)

// readDocumentation returns the text of each documentation page, keyed by path.
func readDocumentation(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../examples/README.md") {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		pages[path] = string(text)
	}
	return pages
}

func findCodeBlocks(page, language string) []string {
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

var commandLinePattern = regexp.MustCompile(`(?m)^(?:    |\$ |\./)?(paytwice (?:check|validate|replay|report|init|learn|mock|reference|schema)\b.*)$`)

// parseCommands returns the arguments of each paytwice command on a page.
func parseCommands(t *testing.T, page string) [][]string {
	t.Helper()
	var argumentLists [][]string
	for _, match := range commandLinePattern.FindAllStringSubmatch(page, -1) {
		parsedLine, err := syntax.NewParser().Parse(strings.NewReader(match[1]), "")
		require.NoError(t, err, match[1])
		call, ok := parsedLine.Stmts[0].Cmd.(*syntax.CallExpr)
		if !ok || strings.Contains(match[1], "$(") {
			continue
		}
		args, err := expand.Fields(nil, call.Args[1:]...)
		require.NoError(t, err, match[1])
		argumentLists = append(argumentLists, args)
	}
	return argumentLists
}

func TestEveryDocumentedCommandIsValid(t *testing.T) {
	commandCount := 0
	for path, page := range readDocumentation(t) {
		for _, args := range parseCommands(t, page) {
			cmd, remainingArgs, err := newRootCommand().Find(args)
			require.NoError(t, err, "%s: %q", path, args)
			require.NoError(t, cmd.ParseFlags(remainingArgs), "%s: %q", path, args)
			require.NoError(t, cmd.ValidateArgs(cmd.Flags().Args()), "%s: %q", path, args)
			if curlCommand, _ := cmd.Flags().GetString("curl"); curlCommand != "" {
				_, err := curl.LoadTarget(curlCommand)
				require.NoError(t, err, "%s: %q", path, args)
			}
			commandCount++
		}
	}
	require.Greater(t, commandCount, 20)
}

func TestEveryDocumentationLinkResolves(t *testing.T) {
	linkPattern := regexp.MustCompile(`\]\(([^):#\s]+\.\w+)(#[^)]*)?\)`)
	for path, page := range readDocumentation(t) {
		for _, match := range linkPattern.FindAllStringSubmatch(page, -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), match[1]))
			assert.NoError(t, err, path)
		}
	}
}

// This test runs the commands that require no user-provided service, in one initially empty directory.
func TestDocumentedCommandsProduceTheDocumentedResults(t *testing.T) {
	pages := readDocumentation(t)
	runBinary := buildBinary(t)
	requireResult := func(page, commandLine string, expectedStatus int, expectedOutput string) {
		t.Helper()
		require.Contains(t, pages["../../"+page], "paytwice "+commandLine)
		output, status := runBinary(strings.Fields(commandLine)...)
		require.Equal(t, expectedStatus, status, "%s\n%s", commandLine, output)
		require.Contains(t, output, expectedOutput, commandLine)
	}
	saveFirstYAMLBlock := func(name, page string) {
		require.NoError(t, os.WriteFile(name, []byte(findCodeBlocks(pages["../../"+page], "yaml")[0]), 0o600))
	}

	requireResult("README.md", "check flawed/fresh-provider-key --fail-fast", 1, "FAIL no-double-capture")
	requireResult("README.md", "replay paytwice-out/failures/no-double-capture-1.yaml", 1, "FAIL no-double-capture")
	requireResult("docs/reports.md", "report paytwice-out --out elsewhere", 1, "FAIL no-double-capture")

	saveFirstYAMLBlock("plan.yaml", "docs/plans.md")
	requireResult("docs/plans.md", "replay plan.yaml", 1, "FAIL no-double-capture")
	requireResult("docs/plans.md", "replay plan.yaml --target flawed/none", 0, "PASS")

	saveFirstYAMLBlock("paytwice.yaml", "docs/tutorial.md")
	requireResult("docs/testing.md", "check --dry-run", 0, "paytwice.yaml is valid")
}
