// Command search measures how long the sweep takes to find each flaw, compared with random stock toxics and kills
// under the same workload, oracle and limits. docs/benchmarks.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/mocks/flawed"
	"github.com/paytwice/paytwice/properties"
)

var (
	searchTimeout     = flag.Duration("cap", 15*time.Second, "timeout of one search; an undetected flaw counts as this duration")
	meanFaultInterval = flag.Duration("gap", 15*time.Millisecond, "the baseline's mean time between faults on one stack")
	maxToxicDuration  = flag.Duration("spell", 30*time.Millisecond, "maximum duration of one of the baseline's toxics")
	clientCount       = flag.Int("clients", 24, "number of plans that the baseline runs concurrently")
	seedCount         = flag.Uint64("seeds", 5, "number of seeds, each of which both strategies run")
	flawPattern       = flag.String("only", "", "a `pattern` of the flaws to measure")
	targetPath        = flag.String("target", "", "measure each symptom of the service in this target `file`, instead of the known flaws")
)

// faultFreeFlaws need no fault and no race, so the benchmark excludes them.
var faultFreeFlaws = []string{
	"key-ignored", "payload-unchecked", "partial-fingerprint", "path-unchecked", "moving-fingerprint", "shared-keys",
	"merged-by-content", "mismatch-500", "decline-forgotten", "order-paid-twice", "shared-provider-key",
	"capture-after-void", "orphaned-hold", "card-in-log", "float-amount", "decline-replayed",
}

// subject is a service with defects.
type subject struct {
	loadTarget func() (*target.Target, error)
	// nameDefect returns the name of the defect that a finding shows, or "".
	nameDefect func(properties.Finding) string
	// onlyDefect, if set, ends a search when it is found, and is measured even if no search finds it.
	onlyDefect string
}

func main() {
	flag.Parse()
	if err := runBenchmark(); err != nil {
		log.Fatal(err)
	}
}

func listSubjects() (subjects []subject, err error) {
	if *targetPath != "" {
		return []subject{{
			loadTarget: func() (*target.Target, error) { return target.LoadFile(*targetPath) },
			nameDefect: func(f properties.Finding) string { return fmt.Sprint(f.Operation, " ", f.Property, " ", f.Rule) },
		}}, nil
	}
	pattern, err := regexp.Compile(*flawPattern)
	if err != nil {
		return nil, err
	}
	for _, variant := range flawed.ListVariants() {
		if variant.Correct || slices.Contains(faultFreeFlaws, variant.Name) || !pattern.MatchString(variant.Name) {
			continue
		}
		subjects = append(subjects, subject{
			onlyDefect: variant.Name,
			loadTarget: func() (*target.Target, error) {
				targetFile, err := flawed.RenderTargetFile(variant.Name)
				if err != nil {
					return nil, err
				}
				return target.ParseContent("flawed/"+variant.Name, ".", targetFile)
			},
			nameDefect: func(f properties.Finding) string {
				if slices.Contains(variant.Properties, f.Property) {
					return variant.Name
				}
				return ""
			},
		})
	}
	return subjects, nil
}

// score sums the times of one strategy.
type score struct {
	searchCount, detectedCount int
	logSum                     float64
}

func (s *score) addSearch(duration time.Duration, isDetected bool) {
	if s.searchCount++; isDetected {
		s.detectedCount++
	} else {
		duration = *searchTimeout
	}
	s.logSum += math.Log(duration.Seconds())
}

func (s *score) getGeometricMean() float64 { return math.Exp(s.logSum / float64(s.searchCount)) }

func (s *score) String() string {
	return fmt.Sprintf("%7.2f s %3d of %3d", s.getGeometricMean(), s.detectedCount, s.searchCount)
}

func runBenchmark() error {
	subjects, err := listSubjects()
	if err != nil {
		return err
	}
	tempDirectory, removeDirectory, err := process.CreateTempDir("paytwice-search")
	if err != nil {
		return err
	}
	defer removeDirectory()
	var settings runner.Settings
	settings.Executable = filepath.Join(tempDirectory, "paytwice")
	buildCommand := exec.Command("go", "build", "-o", settings.Executable, "github.com/paytwice/paytwice/cmd/paytwice")
	if buildCommand.Stderr = os.Stderr; buildCommand.Run() != nil {
		return errors.New("go build of paytwice failed")
	}
	random := &randomStrategy{}
	strategies := [2]searchFunc{searchBySweep, random.searchAtRandom}
	var totals [2]score
	fmt.Printf("%-44s %-20s %-20s\n", "time to the violating event, and searches", "sweep", "random")
	for _, s := range subjects {
		if err := random.discoverFlowsOnce(s, settings); err != nil {
			return err
		}
		timesByStrategy, err := measureSubject(s, settings, strategies)
		if err != nil {
			return fmt.Errorf("%s: %w", s.onlyDefect, err)
		}
		defects := slices.DeleteFunc([]string{s.onlyDefect}, func(name string) bool { return name == "" })
		for _, times := range slices.Concat(timesByStrategy[:]...) {
			defects = slices.AppendSeq(defects, maps.Keys(times))
		}
		for _, defect := range slices.Compact(slices.Sorted(slices.Values(defects))) {
			var scores [2]score
			for i, searches := range timesByStrategy {
				for _, times := range searches {
					duration, isDetected := times[defect]
					scores[i].addSearch(duration, isDetected)
					totals[i].addSearch(duration, isDetected)
				}
			}
			fmt.Printf("%-44s %s %s\n", defect, &scores[0], &scores[1])
		}
	}
	fmt.Printf("%-44s %s %s\n", "geometric mean, and found within "+searchTimeout.String(), &totals[0], &totals[1])
	fmt.Printf("random/sweep: %.1fx\n", math.Floor(10*totals[1].getGeometricMean()/totals[0].getGeometricMean())/10)
	return nil
}

// measureSubject returns, for each strategy and seed, the time at which each defect showed. The strategies take turns to run first.
func measureSubject(s subject, settings runner.Settings, strategies [2]searchFunc) (timesByStrategy [2][]map[string]time.Duration, err error) {
	for seed := uint64(1); seed <= *seedCount; seed++ {
		for _, i := range []uint64{seed % 2, 1 - seed%2} {
			ctx, cancelSearch := context.WithTimeout(context.Background(), *searchTimeout)
			timer := newSearchTimer(s, cancelSearch)
			parsedTarget, err := s.loadTarget()
			if err == nil {
				err = strategies[i](ctx, parsedTarget, settings, seed, timer)
			}
			hasEnded := ctx.Err() != nil
			if cancelSearch(); err != nil && !hasEnded {
				return timesByStrategy, err
			}
			timesByStrategy[i] = append(timesByStrategy[i], timer.eventTimes)
		}
	}
	return timesByStrategy, nil
}
