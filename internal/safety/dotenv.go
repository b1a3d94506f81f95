package safety

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// dotenvFileNames are the files that the dotenv libraries and web frameworks load in every environment.
var dotenvFileNames = []string{".env", ".env.local"}

// assignmentPattern captures a variable's name, and its value up to a comment.
var assignmentPattern = regexp.MustCompile(`^\s*(?:export\s+)?([\w.]+)\s*=([^#]*)`)

// checkDotenvFiles returns an error if an intercepted service would load a live credential from its working directory.
// Such a service is configured with the vendor's real host, which it reaches if it bypasses the proxy.
func checkDotenvFiles(t *target.Target) error {
	if len(t.ListInterceptedHosts()) == 0 {
		return nil
	}
	for _, name := range dotenvFileNames {
		path := filepath.Join(t.WorkingDirectory, name)
		content, _ := os.ReadFile(path) // The service can't load a file that is missing or unreadable either.
		for index, line := range strings.Split(string(content), "\n") {
			match := assignmentPattern.FindStringSubmatch(line)
			if match == nil || slices.ContainsFunc(t.Service.Env, func(variable template.NamedText) bool { return variable.Name == match[1] }) {
				continue
			}
			if prefix := FindLivePrefix(match[2]); prefix != "" {
				return &yamlfile.Error{Source: path, Line: index + 1, Message: match[1] + " looks live (" + prefix +
					"…), and a call that bypasses the proxy of `intercept: true` would move real money; set a test value under service.env"}
			}
		}
	}
	return nil
}
