// Package baseline reads and writes the file that lists a service's known defects.
package baseline

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/internal/yamlfile"
	"github.com/paytwice/paytwice/scenarios"
)

const (
	// FileName is the name of the baseline, which is in the directory of the target file.
	FileName = "paytwice-baseline.yaml"
	// defaultTargetName is the target file of an entry that names none.
	defaultTargetName = "paytwice.yaml"
	format            = 1
	header            = "# Known defects: a check fails only on a violation that no entry explains.\n" +
		"# `paytwice check --update-baseline` adds and removes entries, and keeps each `reason`.\n"
)

// profiles is ordered by coverage.
var profiles = []scenarios.Profile{scenarios.Quick, scenarios.Full, scenarios.Deep}

// Entry is one known defect.
type Entry struct {
	defect.Symptom `yaml:",inline"`
	Reason         string `yaml:"reason"`
	// Example is the summary of one violation. It is only for readers.
	Example string `yaml:"example,omitempty"`
	// Triggers are in the format of defect.Trigger.String.
	Triggers      []string         `yaml:"triggers"`
	OtherSymptoms []defect.Symptom `yaml:"also,omitempty"`
	// Target is the name of the target file, since several may share a directory.
	Target string `yaml:"target,omitempty"`
	// Profile is that of the check that found the defect. A smaller profile may miss it.
	Profile scenarios.Profile `yaml:"profile,omitempty"`
	// RandomPlans is set if only random plans showed the defect, which other random plans may miss.
	RandomPlans *RandomPlans `yaml:"random-plans,omitempty"`
}

// RandomPlans identifies the random plans of a check.
type RandomPlans struct {
	Seed  uint64 `yaml:"seed"`
	Count int    `yaml:"count"`
}

// Search holds the parameters that determine which plans a check runs.
type Search struct {
	Profile     scenarios.Profile
	RandomPlans RandomPlans
}

// NewEntry returns the entry for d, which search found. example is the summary of its violation.
func NewEntry(d defect.Defect, example string, search Search) Entry {
	entry := Entry{Symptom: d.Symptoms[0], Example: example, OtherSymptoms: d.Symptoms[1:]}
	for _, trigger := range d.Triggers {
		entry.Triggers = append(entry.Triggers, trigger.String())
	}
	if search.Profile != scenarios.Full {
		entry.Profile = search.Profile
	}
	if d.IsRandom {
		entry.RandomPlans = &search.RandomPlans
	}
	return entry
}

// GetDefect returns the identity that e stores.
func (e Entry) GetDefect() defect.Defect {
	d := defect.Defect{Symptoms: append([]defect.Symptom{e.Symptom}, e.OtherSymptoms...), IsRandom: e.RandomPlans != nil}
	for _, text := range e.Triggers {
		d.Triggers = append(d.Triggers, defect.ParseTrigger(text))
	}
	return d
}

// IsTestedBy reports whether search includes the plans that showed the defect, so that its absence proves a fix.
func (e Entry) IsTestedBy(search Search) bool {
	return slices.Index(profiles, search.Profile) >= slices.Index(profiles, cmp.Or(e.Profile, scenarios.Full)) &&
		(e.RandomPlans == nil || e.RandomPlans.Seed == search.RandomPlans.Seed && e.RandomPlans.Count <= search.RandomPlans.Count)
}

// Validate implements yamlfile.Validator.
func (e Entry) Validate() error {
	switch {
	case e.Property == "":
		return errors.New("a defect needs `property`")
	case len(e.Triggers) == 0 || slices.Contains(e.Triggers, ""):
		return fmt.Errorf("the defect %s needs `triggers`, none of them empty", e.Symptom)
	case e.Profile != "" && !slices.Contains(profiles, e.Profile):
		return fmt.Errorf("profile: expected quick, full or deep, got %.60q", e.Profile)
	}
	return nil
}

// fileContent is the YAML document.
type fileContent struct {
	Format  int     `yaml:"format"`
	Defects []Entry `yaml:"defects"`
}

// Validate implements yamlfile.Validator.
func (c fileContent) Validate() error {
	if c.Format > format {
		return fmt.Errorf("format %d is from a newer paytwice; this version reads format %d", c.Format, format)
	}
	return nil
}

// File is the baseline of one target file.
type File struct {
	Path string
	// Entries are those of the target file.
	Entries []Entry

	targetName   string
	otherEntries []Entry
}

// LoadFile reads the baseline beside the target file at targetPath. A missing baseline has no entries.
func LoadFile(targetPath string) (*File, error) {
	file := &File{Path: filepath.Join(filepath.Dir(targetPath), FileName), targetName: filepath.Base(targetPath)}
	if _, err := os.Stat(file.Path); errors.Is(err, os.ErrNotExist) {
		return file, nil
	}
	data, err := yamlfile.ReadFile(file.Path)
	if err != nil {
		return nil, err
	}
	var content fileContent
	loader := yamlfile.Loader{Source: file.Path}
	if loader.DecodeNode(loader.ParseDocument(data).Root, &content); loader.Err() != nil {
		return nil, loader.Err()
	}
	for _, entry := range content.Defects {
		if cmp.Or(entry.Target, defaultTargetName) == file.targetName {
			file.Entries = append(file.Entries, entry)
		} else {
			file.otherEntries = append(file.otherEntries, entry)
		}
	}
	return file, nil
}

// WriteEntries replaces the entries of the target file, and keeps those of other target files.
func (f *File) WriteEntries(entries []Entry) error {
	content := fileContent{Format: format, Defects: slices.Clone(f.otherEntries)}
	for _, entry := range entries {
		if f.targetName != defaultTargetName {
			entry.Target = f.targetName
		}
		content.Defects = append(content.Defects, entry)
	}
	slices.SortStableFunc(content.Defects, func(a, b Entry) int { return cmp.Compare(a.Target, b.Target) })
	text := bytes.NewBufferString(header)
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(content), encoder.Close()); err != nil {
		return err
	}
	return os.WriteFile(f.Path, text.Bytes(), 0o644)
}
