package scenarios

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// The limits of a plan, in addition to the limits of package yamlfile.
const (
	maxStepCount              = 1000
	maxRaceRequestCount       = 64
	maxCopiedRaceRequestCount = 256
	maxIdleDuration           = time.Hour
	maxAdvance                = 10_000 * time.Hour
	maxIdleTimeout            = 10 * time.Second
)

// keySuffixes are the suffixes of a key name that derive a similar key from the base key.
var keySuffixes = []string{"first", "last", "lower", "upper"}

// LoadPlan reads a plan file.
func LoadPlan(path string) (Plan, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return Plan{}, err
	}
	return ParsePlan(path, data)
}

// ParsePlan decodes a plan. source identifies the input in error messages.
func ParsePlan(source string, data []byte) (Plan, error) {
	loader := yamlfile.Loader{Source: source}
	root := loader.ParseDocument(data).Root
	if err := loader.Err(); err != nil {
		return Plan{}, err
	}
	// The version is checked first, because a newer format may have unknown keys.
	if _, format := yamlfile.FindPair(root, "format"); format != nil {
		if version, err := yamlfile.ParseInteger(format.Value, Format+1, math.MaxInt); err == nil {
			loader.RecordErrorf(format, "format %d is from a newer paytwice; this version reads format %d", version, Format)
		}
	}
	var plan Plan
	if loader.DecodeNode(root, &plan); loader.Err() != nil {
		return Plan{}, loader.Err()
	}
	plan.Format = Format
	return plan, nil
}

// EncodeYAML returns the plan as YAML.
func (p Plan) EncodeYAML() ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(p), encoder.Close())
	return text.Bytes(), err
}

// ComputeDigest returns a value that identifies the plan's name and steps in every run of a check.
func (p Plan) ComputeDigest() string {
	text, _ := json.Marshal(p) // Every field has a type that JSON can encode.
	return fmt.Sprintf("%.12x", sha256.Sum256(text))
}

// MarshalYAML writes a link that is selected by name as ROLE.NAME, which is never ambiguous.
func (f Fault) MarshalYAML() (any, error) {
	type faultWithoutMarshaler Fault
	f.Link = history.Role(f.GetLinkID().String())
	return faultWithoutMarshaler(f), nil
}

// Validate implements yamlfile.Validator, which validates each nested struct separately.
func (p Plan) Validate() error {
	if len(p.Steps) == 0 || len(p.Steps) > maxStepCount {
		return fmt.Errorf("expected 1 to %d `steps`, got %d", maxStepCount, len(p.Steps))
	}
	return nil
}

// Validate implements yamlfile.Validator.
func (s Step) Validate() error {
	actionCount := 0
	for _, isSet := range []bool{s.Send != "", len(s.Race) > 0, s.Wait != "", s.Webhook != "", s.Idle != 0, s.Advance != 0} {
		if isSet {
			actionCount++
		}
	}
	switch {
	case actionCount != 1:
		return fmt.Errorf("a step needs exactly one of `send`, `race`, `wait`, `webhook`, `idle` and `advance` that is not empty or zero, got %d", actionCount)
	case s.CopyCount > 0 && len(s.ListOwnRequests()) == 0:
		return errors.New("`copies` applies only to a step with `send` or `race`")
	case s.CopyCount > 0 && slices.ContainsFunc(s.ListOwnRequests(), func(r Request) bool { return r.Amount != 0 }):
		return errors.New("a step with `copies` can't have `amount`, because each copy needs its own amount")
	case s.Send != "":
		return s.Request.Validate()
	case s.Request != Request{}:
		return errors.New("only a step with `send` has request keys such as `order`, `key` and `percent`; in a `race`, move them into each request")
	case len(s.Race) > maxRaceRequestCount:
		return fmt.Errorf("race: expected at most %d requests, got %d", maxRaceRequestCount, len(s.Race))
	case len(s.Race)*s.CopyCount > maxCopiedRaceRequestCount:
		return fmt.Errorf("race: expected at most %d requests in all copies, got %d", maxCopiedRaceRequestCount, len(s.Race)*s.CopyCount)
	case s.Advance > maxAdvance || s.Advance%time.Second != 0:
		return fmt.Errorf("advance: expected whole seconds, and at most %s, got %s", maxAdvance, s.Advance)
	case s.Idle > maxIdleDuration:
		return fmt.Errorf("idle: expected at most %s, got %s", maxIdleDuration, s.Idle)
	}
	return nil
}

// Validate implements yamlfile.Validator.
func (f Fault) Validate() error {
	switch err := f.CheckFields(); {
	case err != nil:
		return err
	case f.ConcurrentRequest != nil && !f.HasTrait(faults.CreatesRace):
		return fmt.Errorf("`rival` applies only to %s, not to fault %q", faults.FormatKinds(faults.CreatesRace), f.Kind)
	case (f.ConcurrentEvents != "" || f.AwaitsWorkers) && !f.HasTrait(faults.CreatesRace):
		return fmt.Errorf("`events` and `workers` apply only to %s, not to fault %q", faults.FormatKinds(faults.CreatesRace), f.Kind)
	case !slices.Contains([]EventSelection{"", AllEvents, NewEvents}, f.ConcurrentEvents):
		return fmt.Errorf("events: expected %s or %s, got %.60q", AllEvents, NewEvents, f.ConcurrentEvents)
	case f.RetriesUntilFinal && f.ConcurrentRequest == nil:
		return errors.New("`insist` needs a `rival`")
	case f.IdleTimeout != 0 && !f.HasTrait(idleWaitTraits):
		return fmt.Errorf("`idle-timeout` applies only to %s, not to fault %q", faults.FormatKinds(idleWaitTraits), f.Kind)
	case f.IdleTimeout > maxIdleTimeout:
		return fmt.Errorf("idle-timeout: expected at most %s, got %s", maxIdleTimeout, f.IdleTimeout)
	case f.StepCount != 0 && !f.HasTrait(faults.CoversLink):
		return fmt.Errorf("`steps` applies only to %s, not to fault %q", faults.FormatKinds(faults.CoversLink), f.Kind)
	case f.HasTrait(faults.CoversLink) && (f.Message != "" || f.Occurrence != 0):
		return fmt.Errorf("fault %q covers every message of its link; delete `message` and `occurrence`", f.Kind)
	}
	return nil
}

// Validate implements yamlfile.Validator.
func (r Request) Validate() error {
	_, variant, hasVariant := strings.Cut(r.Key, ".")
	switch {
	case r.Send == "" || r.Order == "" || r.Key == "":
		return errors.New("a request needs `send`, `order` and `key`, as in {send: pay, order: A, key: k1}")
	case r.Amount != 0 && r.Percent != 0:
		return errors.New("a request has either `amount` or `percent`, got both")
	case hasVariant && !slices.Contains(keySuffixes, variant):
		return fmt.Errorf("key %.60q: unknown suffix after the dot; %s", r.Key, yamlfile.SuggestName(variant, keySuffixes, "%q"))
	}
	return nil
}

// GoString returns the plan as YAML, so that rapid logs a failing plan in the form that can be saved and replayed.
func (p Plan) GoString() string {
	text, _ := p.EncodeYAML() // Every field has a type that YAML can encode.
	return "\n" + string(text)
}
