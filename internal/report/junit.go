package report

import (
	"encoding/xml"
	"strings"

	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
)

type junitSuite struct {
	XMLName        xml.Name    `xml:"testsuite"`
	Name           string      `xml:"name,attr"`
	TestCount      int         `xml:"tests,attr"`
	FailureCount   int         `xml:"failures,attr"`
	ErrorCount     int         `xml:"errors,attr"`
	SkippedCount   int         `xml:"skipped,attr"`
	ElapsedSeconds float64     `xml:"time,attr"`
	Cases          []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// newSkippedOutcome has the reason twice, since some viewers show only the attribute, and others only the text.
func newSkippedOutcome(reason string) *junitOutcome {
	return &junitOutcome{timeline.EscapeText(reason), timeline.EscapeText(reason)}
}

// renderJUnit returns a test case for each property, and a case named "complete" for the check itself. The suite has a failure or
// an error if and only if the exit status isn't 0.
func renderJUnit(r *Report) ([]byte, error) {
	suite := junitSuite{Name: "paytwice " + timeline.EscapeText(r.Scope.Target), ElapsedSeconds: r.Seconds}
	addCase := func(name string, testCase junitCase) {
		testCase.Name, testCase.Class = name, suite.Name
		suite.Cases = append(suite.Cases, testCase)
		suite.TestCount++
		switch {
		case testCase.Failure != nil:
			suite.FailureCount++
		case testCase.Error != nil:
			suite.ErrorCount++
		case testCase.Skipped != nil:
			suite.SkippedCount++
		}
	}
	for _, name := range r.ListPropertyNames() {
		addCase(name, r.buildJUnitCase(name))
	}
	addCase("complete", junitCase{Error: r.buildInconclusiveOutcome("")})
	for _, testCase := range r.listWithdrawnCases() {
		addCase(testCase.Name, testCase)
	}

	content, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	return append([]byte(xml.Header), content...), err
}

func (r *Report) buildJUnitCase(property string) junitCase {
	violations, inconclusiveOutcome := r.ListViolations(property), r.buildInconclusiveOutcome(property)
	var details strings.Builder
	for _, v := range violations {
		PrintViolation(&details, v)
	}
	switch {
	case verdict.HasUnacceptedViolation(violations):
		return junitCase{Failure: &junitOutcome{formatSummary(verdict.SelectUnacceptedViolations(violations)[0]), details.String()}}
	case inconclusiveOutcome != nil:
		return junitCase{Error: inconclusiveOutcome}
	case len(violations) > 0:
		return junitCase{Skipped: &junitOutcome{"accepted: " + timeline.EscapeText(violations[0].Accepted), details.String()}}
	case r.Properties[property] == verdict.StatusUnchecked:
		return junitCase{Skipped: newSkippedOutcome("unchecked: " + r.EnableHints[property])}
	case r.Properties[property] == verdict.StatusWithdrawn:
		return junitCase{Skipped: newSkippedOutcome("withdrawn: " + r.describeWithdrawnFindings(property))}
	default:
		return junitCase{}
	}
}

func (r *Report) buildInconclusiveOutcome(property string) *junitOutcome {
	var reasonTexts []string
	for _, reason := range r.InconclusiveReasons {
		if reason.Property == property {
			reasonTexts = append(reasonTexts, strings.TrimSuffix(formatReason(reason)+". "+timeline.EscapeText(reason.Fix), ". "))
		}
	}
	if len(reasonTexts) == 0 {
		return nil
	}
	if property == "" && r.NextStep != "" {
		reasonTexts = append(reasonTexts, timeline.EscapeText(r.NextStep))
	}
	return &junitOutcome{"inconclusive: " + reasonTexts[0], strings.Join(reasonTexts, "\n")}
}
