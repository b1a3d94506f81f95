package testenv

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// namespaceVariable is set in a test binary that has been started in its own network namespace.
const namespaceVariable = "PAYTWICE_TEST_NAMESPACE"

// EnterLoopbackNamespace reruns the test in a child process, whose network namespace has only the loopback interface.
// It returns true in that child. In the parent it adopts the child's result and returns false, and the test must then return.
// The test is skipped if no namespace can be created.
func EnterLoopbackNamespace(t *testing.T) (isInNamespace bool) {
	t.Helper()
	if os.Getenv(namespaceVariable) != "" {
		if err := enableLoopback(); err != nil {
			SkipOrFail(t, "can't enable the namespace's loopback interface: "+err.Error())
		}
		requireOnlyLoopback(t)
		return true
	}
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	command := exec.CommandContext(t.Context(), executable, "-test.v", "-test.run="+pattern)
	command.Env = append(os.Environ(), namespaceVariable+"=1")
	output, err := runInNamespace(command)
	switch {
	case command.ProcessState == nil:
		SkipOrFail(t, "can't create a network namespace: "+err.Error())
	case err == nil && strings.Contains(string(output), "--- SKIP: "+t.Name()+" "):
		t.Skipf("%s", output)
	case err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" "):
		t.Fatalf("the test didn't pass in its network namespace (%v):\n%s", err, output)
	}
	t.Logf("%s", output)
	return false
}

func requireOnlyLoopback(t *testing.T) {
	t.Helper()
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, networkInterface := range interfaces {
		if networkInterface.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp {
			t.Fatalf("%s is set, but the interface %s is up", namespaceVariable, networkInterface.Name)
		}
	}
}
