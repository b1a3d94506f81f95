// Package project guesses from a service's source directory how the service starts and which settings it reads.
// It runs nothing, and reads no .env file that may have values.
package project

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/paytwice/paytwice/internal/infer"
)

// Service is what a directory shows of a service. Each field is zero without evidence.
type Service struct {
	// RunCommands starts with the process that serves HTTP.
	RunCommands    []NamedValue
	MigrateCommand string
	// Manifest is the name of the file that the commands come from.
	Manifest string
	// Vendor is the provider that the source mentions most often.
	Vendor *infer.Vendor

	source sourceSummary
}

// NamedValue is a process or an environment variable. Value is in the syntax of a target file.
type NamedValue struct{ Name, Value string }

// manifests are in order of precedence. readCommands receives the file's content.
var manifests = []struct {
	path         string
	readCommands func(content []byte) (runCommands []NamedValue, migrateCommand string)
}{
	{"Procfile", readProcfile},
	{"manage.py", useCommands("python3 manage.py runserver --noreload 127.0.0.1:${port}", "python3 manage.py migrate")},
	{"bin/rails", useCommands("bin/rails server -b 127.0.0.1 -p ${port} --pid tmp/pids/${port}.pid", "bin/rails db:prepare")},
	{"artisan", useCommands("php artisan serve --no-reload --port ${port}", "php artisan migrate --force")},
	{"go.mod", useCommands("go run .", "")},
	{"package.json", readPackageScripts},
}

// InspectDirectory returns the service whose source is in directory. It skips each file that it can't read.
func InspectDirectory(directory string) (service Service) {
	for _, manifest := range manifests {
		if content, err := os.ReadFile(filepath.Join(directory, manifest.path)); err == nil {
			if runCommands, migrateCommand := manifest.readCommands(content); len(runCommands) > 0 {
				service = Service{RunCommands: runCommands, MigrateCommand: migrateCommand, Manifest: manifest.path}
				break
			}
		}
	}
	service.source = summarizeSource(directory)
	for _, vendor := range infer.Vendors {
		if count := service.source.wordCounts[vendor.Preset]; count > 0 && (service.Vendor == nil || count > service.source.wordCounts[service.Vendor.Preset]) {
			service.Vendor = vendor
		}
	}
	// Otherwise the migration would change the database of the developer's own configuration.
	if !service.hasDatabaseVariable() {
		service.MigrateCommand = ""
	}
	return service
}

func useCommands(runCommand, migrateCommand string) func([]byte) ([]NamedValue, string) {
	return func([]byte) ([]NamedValue, string) { return []NamedValue{{"web", runCommand}}, migrateCommand }
}

func readProcfile(content []byte) (runCommands []NamedValue, migrateCommand string) {
	for _, groups := range regexp.MustCompile(`(?m)^\x{FEFF}?([\w-]+):[ \t]*(\S.*?)\s*$`).FindAllStringSubmatch(string(content), -1) {
		switch command := (NamedValue{groups[1], groups[2]}); command.Name {
		case "release":
			migrateCommand = command.Value
		case "web":
			runCommands = slices.Insert(runCommands, 0, command)
		case "console":
		default:
			runCommands = append(runCommands, command)
		}
	}
	if len(runCommands) == 0 || runCommands[0].Name != "web" {
		return nil, ""
	}
	return runCommands, migrateCommand
}

func readPackageScripts(content []byte) (runCommands []NamedValue, migrateCommand string) {
	var manifest struct{ Scripts map[string]string }
	if json.Unmarshal(content, &manifest) != nil || manifest.Scripts["start"] == "" {
		return nil, ""
	}
	findScript := func(names ...string) string {
		if i := slices.IndexFunc(names, func(name string) bool { return manifest.Scripts[name] != "" }); i >= 0 {
			return "npm run " + names[i]
		}
		return ""
	}
	runCommands = []NamedValue{{"web", "npm start"}}
	if command := findScript("worker", "start:worker"); command != "" {
		runCommands = append(runCommands, NamedValue{"worker", command})
	}
	return runCommands, findScript("migrate", "db:migrate")
}
