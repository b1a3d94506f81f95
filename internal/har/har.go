// Package har converts a browser's recording of one checkout, in the HTTP Archive format, to a target file. It sends nothing.
//
// The stages are: read the archive (archive.go), keep the service's requests (traffic.go), find the operations (operations.go),
// trace each value to the response that it came from (dataflow.go), assign the other placeholders, and write the file (target_file.go).
package har

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/internal/credentials"
	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/project"
)

// TargetFile is the YAML target file for a recording.
type TargetFile struct {
	Content []byte
	// Notes state what was ignored, and what the user must still do.
	Notes []string
	// Variables replace the recording's credentials in Content.
	Variables []credentials.Variable
}

// importer holds the result of each stage.
type importer struct {
	traffic
	service project.Service

	// operations starts with the payment.
	operations    []*operation
	returnRequest *call
	lookup        *lookup
	// setupEnd is the index of the last call that belongs to `setup`, or -1.
	setupEnd int
	amount   infer.AmountSection
	// reference is the saved value that becomes ${ref}, or nil.
	reference *savedValue
	// tokenVendor is the vendor of a card token that a request sends, or nil.
	tokenVendor *infer.Vendor

	notes     []string
	variables []credentials.Variable
}

// BuildTargetFile returns the target file for the recording at path, and for service.
func BuildTargetFile(path string, service project.Service) (TargetFile, error) {
	im := &importer{service: service}
	content, err := im.convertFile(path)
	if err != nil {
		return TargetFile{}, fmt.Errorf("%s: %w", path, err)
	}
	content, variables := credentials.ExportFile(content)
	return TargetFile{content, im.notes, slices.Concat(im.variables, variables)}, nil
}

func (im *importer) convertFile(path string) ([]byte, error) {
	entries, err := readArchive(path)
	if err != nil {
		return nil, err
	}
	if err := im.selectTraffic(entries); err != nil {
		return nil, err
	}
	if err := im.findOperations(); err != nil {
		return nil, err
	}
	im.traceValues()
	im.assignKeys()
	im.assignAmount()
	im.assignReference()
	im.assignCredentials()
	im.nameSavedValues()
	return im.encodeFile()
}

func (im *importer) addNote(format string, arguments ...any) {
	im.notes = appendUnique(im.notes, fmt.Sprintf(format, arguments...))
}

func appendUnique(texts []string, text string) []string {
	if slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}

// findLast returns the last item for which isMatch returns true, or nil.
func findLast[T any](items []*T, isMatch func(*T) bool) *T {
	for _, item := range slices.Backward(items) {
		if isMatch(item) {
			return item
		}
	}
	return nil
}

// findFirst returns the first item for which isMatch returns true, or nil.
func findFirst[T any](items []*T, isMatch func(*T) bool) *T {
	if i := slices.IndexFunc(items, isMatch); i >= 0 {
		return items[i]
	}
	return nil
}
