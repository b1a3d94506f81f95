package mocks

import (
	"maps"
	"slices"

	"github.com/paytwice/paytwice/mocks/internal/adyen"
	"github.com/paytwice/paytwice/mocks/internal/paypal"
	"github.com/paytwice/paytwice/mocks/internal/provider"
	"github.com/paytwice/paytwice/mocks/internal/stripe"
)

// DefaultPreset is the preset that `paytwice mock` serves when it has no argument.
const DefaultPreset = "stripe"

// preset is a built-in provider.
type preset struct {
	New func(provider.Env) provider.Provider
	// Hosts are the vendor's host names, in lower case. A leading * matches one or more characters.
	Hosts []string
	// CaptureModes are the values of the `capture` key, if the vendor has that setting for a whole account.
	CaptureModes []string
}

// presets holds the built-in providers, by the value of a target file's `preset` key.
var presets = map[string]preset{
	"adyen":  {New: adyen.New, Hosts: adyen.Hosts, CaptureModes: adyen.CaptureModes},
	"paypal": {New: paypal.New, Hosts: paypal.Hosts},
	"stripe": {New: stripe.New, Hosts: stripe.Hosts},
}

// IsPreset reports whether name is a built-in provider.
func IsPreset(name string) bool { return presets[name].New != nil }

// ListPresetHosts returns the host names that `intercept: true` serves for the preset with this name.
func ListPresetHosts(name string) []string { return presets[name].Hosts }

// ListPresets returns the names of the built-in providers, sorted.
func ListPresets() []string { return slices.Sorted(maps.Keys(presets)) }

// ListCaptureModes returns the values of a target file's `capture` key that the named presets support.
func ListCaptureModes(presetNames ...string) (modes []string) {
	for _, name := range presetNames {
		modes = append(modes, presets[name].CaptureModes...)
	}
	return modes
}
