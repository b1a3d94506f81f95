package target

import (
	"slices"

	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/mocks"
)

// loadInterceptedHosts returns the host names that the provider serves, or nil unless `intercept` is true.
func (l *loader) loadInterceptedHosts(field boolField, preset string) []string {
	if !l.loadBool(field, false) {
		return nil
	}
	if preset == "" {
		l.recordFieldError(field, "`intercept` serves the host names of a `preset`; pass ${provider.url} to the service instead")
	}
	if slices.ContainsFunc(l.target.Providers, func(p mockspec.Provider) bool { return p.Preset == preset && p.InterceptedHosts != nil }) {
		l.recordFieldError(field, "another provider already intercepts the host names of preset %q", preset)
	}
	return mocks.ListPresetHosts(preset)
}

// ListInterceptedHosts returns the host names of all providers with `intercept: true`.
func (t *Target) ListInterceptedHosts() (hosts []string) {
	for _, provider := range t.Providers {
		hosts = append(hosts, provider.InterceptedHosts...)
	}
	return hosts
}
