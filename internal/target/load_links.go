package target

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	proxy "github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

func (l *loader) loadFixedPort(field intField) int {
	port := l.loadInteger(field, 0, 1, 65535)
	if port != 0 && slices.Contains(l.fixedPorts, port) {
		l.recordFieldError(field, "port %d is already assigned to another link", port)
	}
	l.fixedPorts = append(l.fixedPorts, port)
	return port
}

// ListDynamicKeys implements yamlfile.DynamicKeyLister.
func (linkSpec) ListDynamicKeys() (keys []yamlfile.DynamicKey) {
	for _, protocol := range proxy.ListStoreProtocols() {
		keys = append(keys, yamlfile.DynamicKey{Name: string(protocol), Help: protocol.GetAddressHelp()})
	}
	return keys
}

func (l *loader) loadLinks(entries []entry[linkSpec], mocks *mocksSpec) {
	for _, linkEntry := range entries {
		link := Link{Name: l.loadName(linkEntry.Name), Port: l.loadFixedPort(linkEntry.Value.Port), Address: l.loadText(linkEntry.Value.Address, scope{names: []string{"port.NAME"}})}
		var protocols []string
		for key, value := range yamlfile.IteratePairs(linkEntry.Value.node) {
			if value != linkEntry.Value.Port.node {
				link.Protocol, protocols = key.Value, append(protocols, key.Value)
			}
		}
		if len(protocols) != 1 {
			l.recordFieldError(sourcePosition{linkEntry.Name.node, linkEntry.Value.path}, "expected exactly one of the keys %v", proxy.ListStoreProtocols())
		}
		if host, port, err := net.SplitHostPort(RenderSample(link.Address)); err != nil || host == "" || strings.ContainsAny(host, "/@") || !isPort(port) {
			l.recordFieldError(linkEntry.Value, "expected an address of the form host:port")
		}
		l.target.Links = append(l.target.Links, link)
	}
	if mocks != nil {
		options := ListenOptions{BindAddress: l.loadPlainText(mocks.BindAddress), AdvertisedHost: l.loadPlainText(mocks.AdvertisedHost)}
		if _, err := netip.ParseAddr(options.BindAddress); err != nil && options.BindAddress != "" && options.BindAddress != "localhost" {
			l.recordFieldError(mocks.BindAddress, "expected an IP address without a port, such as 0.0.0.0, got %.60q", mocks.BindAddress.String())
		}
		if _, err := netip.ParseAddr(options.AdvertisedHost); err != nil && strings.ContainsAny(options.AdvertisedHost, ":/ ") {
			l.recordFieldError(mocks.AdvertisedHost, "expected a host without a scheme or port, such as host.docker.internal")
		}
		l.target.Mocks = options
	}
}

// IsPeer reports whether the link leads to another of the user's services, and not to a store.
func (l Link) IsPeer() bool { return proxy.Protocol(l.Protocol) == proxy.HTTP }

// HasReservedPort reports whether the link's address has a ${port.NAME}, on which a command of the service starts the receiver.
func (l Link) HasReservedPort() bool { return len(l.Address.ListPlaceholders()) > 0 }

// checkLinkPorts requires each ${port.NAME} in a link's address to be passed to a command that can listen on it.
func (l *loader) checkLinkPorts(entries []entry[linkSpec]) {
	service := l.target.Service
	texts := []template.Text{service.StartCommand}
	for _, command := range service.RunCommands {
		texts = append(texts, command.Line)
	}
	for _, variable := range service.Env {
		texts = append(texts, variable.Value)
	}
	for i, link := range l.target.Links {
		for _, name := range link.Address.ListPlaceholders() {
			if !slices.ContainsFunc(texts, func(text template.Text) bool { return text.HasPlaceholder(name) }) {
				l.recordFieldError(entries[i].Value.Address, "no process can listen on ${%s}; pass it to one in service.env or service.run", name)
			}
		}
	}
}

var linkURLPattern = regexp.MustCompile(`^(\w+ +)\$\{link\.([^.{}]+)\.url\}(.*)$`)

// cutLinkURL returns the request line in field without the ${link.NAME.url} that its path may start with, and that NAME.
func (l *loader) cutLinkURL(field textField, fieldScope scope) (line, linkName string) {
	line = strings.TrimSpace(field.String())
	groups := linkURLPattern.FindStringSubmatch(line)
	switch {
	case groups == nil:
		return line, ""
	case !fieldScope.allowsLinkURL:
		l.recordFieldError(field, "${link.%.60s.url} is supported only in setup, order, lookup, balance, side-effects and invariants", groups[2])
	case !slices.ContainsFunc(l.target.Links, func(link Link) bool { return link.Name == groups[2] && link.IsPeer() }):
		l.recordFieldError(field, "${link.%.60s.url} requires an entry of that name with `http` under `links:`", groups[2])
	}
	return groups[1] + groups[3], groups[2]
}
