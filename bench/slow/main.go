// Command slow checks a service that starts slowly and sends many statements, with this build and with that of an earlier
// commit. docs/benchmarks.md describes the method. It must run in a clone of the repository.
package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/paytwice/paytwice/internal/process"
)

//go:embed paytwice.yaml
var targetFile []byte

var (
	baseCommit = flag.String("base", "1d7ebcd", "the `commit` to compare with")
	flawList   = flag.String("flaws", "amount-unchecked deleted-on-error key-per-process", "the flaws that each build must find, one check for each")
)

func main() {
	flag.Parse()
	if err := runBenchmark(); err != nil {
		log.Fatal(err)
	}
}

func runBenchmark() error {
	directory, removeDirectory, err := process.CreateTempDir("paytwice-slow")
	if err != nil {
		return err
	}
	defer removeDirectory()
	build := exec.Command("sh", "-ec", `go build -o "$1/service" ./bench/slow/service && go build -o "$1/current" ./cmd/paytwice
		mkdir "$1/source" && git archive "$2" | tar -x -C "$1/source" && go build -C "$1/source" -o "$1/base" ./cmd/paytwice`, "sh", directory, *baseCommit)
	build.Stderr = os.Stderr
	if err := errors.Join(build.Run(), os.WriteFile(filepath.Join(directory, "paytwice.yaml"), targetFile, 0o600)); err != nil {
		return err
	}
	var passDurations []time.Duration
	// The correct service gets a whole check. With a flaw, a check ends at its first violation.
	for _, flaw := range append([]string{""}, strings.Fields(*flawList)...) {
		for _, binary := range []string{"current", "base"} {
			duration, summary, err := runCheck(directory, binary, flaw)
			if err != nil {
				return err
			}
			fmt.Printf("%-8s %-18s %6.0f s  %s\n", binary, flaw, duration.Seconds(), summary)
			passDurations = append(passDurations, duration)
		}
	}
	fmt.Printf("base/current: %.1fx\n", math.Floor(10*passDurations[1].Seconds()/passDurations[0].Seconds())/10)
	return nil
}

// runCheck returns the duration of a check and a summary of its report.
func runCheck(directory, binary, flaw string) (duration time.Duration, summary string, err error) {
	outputDirectory := filepath.Join(directory, "out-"+binary+flaw)
	check := exec.Command(filepath.Join(directory, binary), "check", "--seed", "1", "--fail-fast", "--out", outputDirectory)
	check.Dir, check.Env = directory, append(os.Environ(), "FLAWS="+flaw)
	startTime := time.Now()
	output, _ := check.CombinedOutput()
	duration = time.Since(startTime)
	content, err := os.ReadFile(filepath.Join(outputDirectory, "report.json"))
	if err != nil {
		return 0, "", fmt.Errorf("%s wrote no report: %s", binary, output)
	}
	var report struct {
		Verdict    string
		Plans      int
		Violations []struct{ Property string }
	}
	err = json.Unmarshal(content, &report)
	return duration, fmt.Sprintf("%s, %d plans %v", report.Verdict, report.Plans, report.Violations), err
}
