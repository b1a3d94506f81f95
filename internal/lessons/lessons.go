// Package lessons explains each flaw of package flawed: for `paytwice learn`, and as docs/failure-modes.md.
package lessons

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"slices"

	"github.com/paytwice/paytwice/internal/yamlfile"
	"github.com/paytwice/paytwice/mocks/flawed"
)

//go:embed families/*.yaml templates/*.tmpl
var embeddedFiles embed.FS

// Family groups the lessons whose flaws violate one rule.
type Family struct {
	Title   string   `yaml:"title"`
	Rule    string   `yaml:"rule"`
	Lessons []Lesson `yaml:"lessons"`
}

// Lesson explains one flaw. Its text fields are Markdown that is also readable as plain text.
type Lesson struct {
	Name     string `yaml:"name"`
	Mistake  string `yaml:"mistake"`
	Scenario string `yaml:"scenario"`
	// Fix describes the complete fix for the ejected service.
	Fix string `yaml:"fix"`
	// Reference describes how the reference core avoids the flaw.
	Reference string `yaml:"reference"`
	// PublicReportURL is the URL of a public report of this kind of flaw.
	PublicReportURL string `yaml:"public-report"`
	// Operations are the operations that Scenario involves. The default is pay.
	Operations []string `yaml:"operations"`
	// FaultFamilies restricts the check to the faults that Scenario describes. The default is all families.
	FaultFamilies []string `yaml:"faults"`
	// WorkshopNumber is the lesson's position in the workshop, from 1. It is zero for a lesson outside the workshop.
	WorkshopNumber int `yaml:"workshop"`

	Flaw flawed.Variant `yaml:"-"`
}

// Course holds all lessons, grouped by family.
type Course []Family

// LoadCourse reads the built-in lessons.
func LoadCourse() (Course, error) {
	paths, _ := fs.Glob(embeddedFiles, "families/*.yaml")
	course := make(Course, len(paths))
	for i, path := range paths {
		data, _ := embeddedFiles.ReadFile(path) // reading an embedded file cannot fail
		loader := yamlfile.Loader{Source: path}
		loader.DecodeNode(loader.ParseDocument(data).Root, &course[i])
		err := loader.Err()
		if err != nil {
			return nil, err
		}
		for j := range course[i].Lessons {
			lesson := &course[i].Lessons[j]
			if len(lesson.Operations) == 0 {
				lesson.Operations = []string{"pay"}
			}
			if lesson.Flaw, err = flawed.FindVariant(lesson.Name); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	return course, nil
}

// ListLessons returns every lesson, ordered by family.
func (c Course) ListLessons() []Lesson {
	var lessons []Lesson
	for _, family := range c {
		lessons = append(lessons, family.Lessons...)
	}
	return lessons
}

// ListWorkshopLessons returns the lessons of the one-hour workshop, sorted by WorkshopNumber.
func (c Course) ListWorkshopLessons() []Lesson {
	workshopLessons := slices.DeleteFunc(c.ListLessons(), func(l Lesson) bool { return l.WorkshopNumber == 0 })
	slices.SortFunc(workshopLessons, func(a, b Lesson) int { return cmp.Compare(a.WorkshopNumber, b.WorkshopNumber) })
	return workshopLessons
}

// FindLesson returns the lesson whose Name equals name, or an error.
func (c Course) FindLesson(name string) (Lesson, error) {
	for _, lesson := range c.ListLessons() {
		if lesson.Name == name {
			return lesson, nil
		}
	}
	return Lesson{}, fmt.Errorf("there is no lesson %q; `paytwice learn` lists them", name)
}
