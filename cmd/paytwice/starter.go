package main

import (
	_ "embed"
	"slices"

	"github.com/paytwice/paytwice/internal/credentials"
	"github.com/paytwice/paytwice/internal/curl"
	"github.com/paytwice/paytwice/internal/har"
	"github.com/paytwice/paytwice/internal/project"
)

var (
	//go:embed starter/blank.yaml
	defaultTargetTemplate []byte
	//go:embed starter/next.yaml
	targetTemplateComments []byte
)

// initialFile is what init writes and prints.
type initialFile struct {
	Content   []byte
	Notes     []string
	Variables []credentials.Variable
}

// buildRecordedTargetFile returns the target file for a browser's recording of a service whose source is in directory.
func buildRecordedTargetFile(harPath, directory string) (initialFile, error) {
	file, err := har.BuildTargetFile(harPath, project.InspectDirectory(directory))
	return initialFile(file), err
}

// buildInitialTargetFile returns the target file that init writes for curlCommand, or for a typical service if curlCommand is empty.
func buildInitialTargetFile(curlCommand string) (_ initialFile, err error) {
	var file curl.TargetFile
	if file.Content = defaultTargetTemplate; curlCommand != "" {
		file, err = curl.BuildTargetFile(curlCommand)
	}
	file.Content = slices.Concat(file.Content, targetTemplateComments)
	return initialFile(file), err
}
