// Package intercept serves a vendor's host names to child processes, through a proxy and a temporary certificate authority.
// The processes learn of both from environment variables. The proxy connects to nothing but loopback addresses.
package intercept

import (
	"maps"
	"slices"
	"sync"

	"github.com/paytwice/paytwice/internal/allowlist"
	"github.com/paytwice/paytwice/internal/process"
)

// Config describes a Session.
type Config struct {
	// Hosts are the intercepted names.
	Hosts HostPatterns
	// DirectHosts are the user's test systems, to which a process connects without the proxy.
	DirectHosts []string
	// Dial opens the connections to loopback addresses. The default is a net.Dialer.
	Dial allowlist.DialFunc
}

// Session holds the certificate authority and the files that its proxies share. It is safe for concurrent use.
type Session struct {
	config          Config
	authority       *authority
	loopbackDialer  allowlist.Dialer
	directory       string
	removeDirectory func()

	mu sync.Mutex
	// refusedHosts and untrustedHosts are sets.
	refusedHosts, untrustedHosts map[string]bool
	// bundlePathBySource maps the path of a file of root certificates to a copy that includes the session's root.
	bundlePathBySource map[string]string
}

// NewSession creates a certificate authority for config.Hosts, and the files that make a process use it.
func NewSession(config Config) (_ *Session, err error) {
	s := &Session{
		config: config, loopbackDialer: allowlist.NewDialer(nil, config.Dial),
		refusedHosts: map[string]bool{}, untrustedHosts: map[string]bool{}, bundlePathBySource: map[string]string{},
	}
	if s.authority, err = newAuthority(config.Hosts); err != nil {
		return nil, err
	}
	// $TMPDIR may be private or contain a space, which RUBYOPT can't quote.
	if s.directory, s.removeDirectory, err = process.CreateTempDirIn("/tmp", "paytwice-intercept-"); err != nil {
		return nil, err
	}
	if err := s.writePreloadFiles(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close removes the session's files. No process may use them any more.
func (s *Session) Close() { s.removeDirectory() }

// ListRefusedHosts returns the hosts to which a proxy has refused a connection, sorted.
func (s *Session) ListRefusedHosts() []string { return s.listHosts(s.refusedHosts) }

// ListUntrustedHosts returns the intercepted hosts whose certificate a client has rejected, sorted.
func (s *Session) ListUntrustedHosts() []string { return s.listHosts(s.untrustedHosts) }

func (s *Session) listHosts(hostSet map[string]bool) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(hostSet))
}

// maxRecordedHosts bounds each set of hosts.
const maxRecordedHosts = 20

func (s *Session) recordHost(hostSet map[string]bool, host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(hostSet) < maxRecordedHosts {
		hostSet[host] = true
	}
}
