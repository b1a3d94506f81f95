package baseline

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/scenarios"
)

var (
	fullSearch   = Search{Profile: scenarios.Full, RandomPlans: RandomPlans{Seed: 0, Count: 200}}
	randomDefect = defect.Defect{
		Symptoms: []defect.Symptom{{Property: "books-agree", Rule: "amount", Operation: "pay"}, {Property: "stable-replay"}},
		Triggers: []defect.Trigger{{"kill at store UPDATE payments", "race"}, {}}, IsRandom: true,
	}
)

func TestWriteEntriesKeepsTheEntriesOfOtherTargetFiles(t *testing.T) {
	directory := t.TempDir()
	loadFile := func(targetName string) *File {
		file, err := LoadFile(filepath.Join(directory, targetName))
		require.NoError(t, err)
		return file
	}
	entry := NewEntry(randomDefect, "an example", fullSearch)
	require.NoError(t, loadFile("redis.yaml").WriteEntries([]Entry{entry}))
	assert.Empty(t, loadFile(defaultTargetName).Entries)

	require.NoError(t, loadFile(defaultTargetName).WriteEntries([]Entry{entry}))
	assert.Equal(t, []Entry{entry}, loadFile(defaultTargetName).Entries)
	assert.Equal(t, randomDefect, loadFile("redis.yaml").Entries[0].GetDefect())
}

func TestEntryIsTestedOnlyByASearchThatIncludesItsPlans(t *testing.T) {
	entry := NewEntry(randomDefect, "", fullSearch)
	assert.True(t, entry.IsTestedBy(Search{scenarios.Deep, RandomPlans{0, 300}}))
	for _, search := range []Search{{scenarios.Quick, RandomPlans{0, 200}}, {scenarios.Full, RandomPlans{2, 200}}, {scenarios.Full, RandomPlans{0, 10}}} {
		assert.False(t, entry.IsTestedBy(search), search)
	}
}

func TestLoadFileRejectsAnInvalidBaseline(t *testing.T) {
	for content, expectedError := range map[string]string{
		"defects: [{property: books-agree}]":                     FileName + ":1:11: the defect books-agree needs `triggers`",
		"defects: [{triggers: [race]}]":                          "needs `property`",
		"defects: [{property: a, triggers: [race], reasons: b}]": `unknown key "reasons"`,
		"defects: [{property: a, triggers: race, profile: all}]": "profile: expected quick, full or deep",
		"format: 2": "format 2 is from a newer paytwice",
	} {
		directory := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(directory, FileName), []byte(content), 0o644))
		_, err := LoadFile(filepath.Join(directory, defaultTargetName))
		assert.ErrorContains(t, err, expectedError)
	}
}
