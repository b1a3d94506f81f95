// Package flawed holds payment services that have one known flaw each, and correct services for comparison.
// They are ordinary targets, and share no code with the harness.
package flawed

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/paytwice/paytwice/mocks/flawed/market"
	"github.com/paytwice/paytwice/mocks/flawed/service"
)

// Correct is the name of the payment service with no method overridden.
const Correct = "none"

// The patterns exclude the tests, overridable.go and variants.go, which an ejected service does not need.
//
//go:embed */flaw_*.go */design_*.go */schema.sql */paytwice.yaml.tmpl main.go.txt
//go:embed service/api.go service/keys.go service/lookup.go service/operation.go service/payment.go
//go:embed service/provider.go service/recovery.go service/request.go service/response.go
//go:embed service/service.go service/store.go service/webhook.go
//go:embed market/accounts.go market/api.go market/checkout.go market/payout.go market/receipt.go market/service.go market/stripe.go
var embeddedFiles embed.FS

// Variant is the service with one flaw, or with a design that is correct but different.
type Variant struct {
	Name    string
	Correct bool
	// Properties are the properties that this flaw may violate.
	Properties []string
	// Control names the variant that has the same code with no method overridden.
	Control string
	// File is the path of Source, relative to this package. Both are empty for a control.
	File, Source string

	directory  string
	runCommand func(ctx context.Context, command string, getenv func(string) string) error
}

// ListVariants returns the flaws and then the correct variants of the payment service, and those of the marketplace.
func ListVariants() (variants []Variant) {
	for _, v := range service.Variants {
		variants = append(variants, Variant{Name: v.Name, Properties: slices.Clone(v.Properties), Control: Correct, directory: "service", runCommand: v.Run})
	}
	for _, v := range market.Variants {
		variants = append(variants, Variant{Name: v.Name, Properties: slices.Clone(v.Properties), Control: "market", directory: "market", runCommand: v.Run})
	}
	for i := range variants {
		v, prefix := &variants[i], "/flaw_"
		if v.Correct = len(v.Properties) == 0; v.Correct {
			prefix = "/design_"
		}
		if v.Name != v.Control {
			v.File = v.directory + prefix + strings.ReplaceAll(v.Name, "-", "_") + ".go"
			v.Source = readEmbeddedFile(v.File)
		}
	}
	return variants
}

// FindVariant returns the variant whose Name equals name, or an error.
func FindVariant(name string) (Variant, error) {
	for _, v := range ListVariants() {
		if v.Name == name {
			return v, nil
		}
	}
	return Variant{}, fmt.Errorf("there is no flawed service %q; `paytwice learn` lists them", name)
}

// RunCommand runs the command "migrate" or "serve", with settings from getenv.
func (v Variant) RunCommand(ctx context.Context, command string, getenv func(string) string) error {
	return v.runCommand(ctx, command, getenv)
}

// RenderTargetFile returns the target file of the named variant.
func RenderTargetFile(name string) ([]byte, error) {
	return targetFile{Contract: name, Service: name}.renderYAML()
}

// RenderControlFile returns a target file that runs the correct service under the contract of the named flaw.
func RenderControlFile(name string) ([]byte, error) {
	v, _ := FindVariant(name) // renderYAML returns the error
	return targetFile{Contract: name, Service: v.Control}.renderYAML()
}

// targetFile is the data of paytwice.yaml.tmpl: the variant whose contract it declares, and the variant that it runs.
// Service is empty for an ejected copy.
type targetFile struct{ Contract, Service string }

func (f targetFile) BuildCommand(subcommand string) string {
	if f.Service == "" {
		return "./" + ejectedName + " " + subcommand
	}
	return "${paytwice} flawed " + subcommand + " " + f.Service
}

func (f targetFile) renderYAML() ([]byte, error) {
	v, err := FindVariant(f.Contract)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = template.Must(template.ParseFS(embeddedFiles, v.directory+"/paytwice.yaml.tmpl")).Execute(&out, f)
	return out.Bytes(), err
}

func readEmbeddedFile(path string) string {
	data, err := embeddedFiles.ReadFile(path)
	if err != nil {
		panic(err) // the variant's file name does not match its name
	}
	return string(data)
}
