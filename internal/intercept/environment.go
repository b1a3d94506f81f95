package intercept

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/allowlist"
)

// preloadFiles adapt the runtimes that ignore the proxy variables, or whose SDKs pin their own root certificates.
//
//go:embed preload
var preloadFiles embed.FS

const rootFileName = "ca.pem"

// loopbackHosts has several notations, because clients differ in those that they accept in NO_PROXY.
var loopbackHosts = []string{"localhost", ".localhost", "127.0.0.1", "127.0.0.0/8", "0.0.0.0", "::1"}

// systemBundlePaths are the usual locations of the system's root certificates.
var systemBundlePaths = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

func (s *Session) getPath(name string) string { return filepath.Join(s.directory, name) }

// writeFile creates a file that is readable whatever the umask, because a service may switch to another user.
func (s *Session) writeFile(name string, content []byte) error {
	return errors.Join(os.WriteFile(s.getPath(name), content, 0o600), os.Chmod(s.getPath(name), 0o644))
}

func (s *Session) writePreloadFiles() error {
	entries, err := preloadFiles.ReadDir("preload")
	for _, entry := range entries {
		content, readErr := preloadFiles.ReadFile("preload/" + entry.Name())
		err = errors.Join(err, readErr, s.writeFile(entry.Name(), bytes.ReplaceAll(content, []byte("@DIRECTORY@"), []byte(s.directory))))
	}
	return errors.Join(err, os.Chmod(s.directory, 0o755), s.writeFile(rootFileName, s.authority.encodeRootPEM()))
}

// getBundlePath returns the path of a file with the session's root certificate and those in sourcePath.
func (s *Session) getBundlePath(sourcePath string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bundlePathBySource[sourcePath] == "" {
		certificates, _ := os.ReadFile(sourcePath) // The runtimes also ignore a file that they can't read.
		name := fmt.Sprintf("bundle-%d.pem", len(s.bundlePathBySource))
		if err := s.writeFile(name, append(s.authority.encodeRootPEM(), extractCertificates(certificates)...)); err != nil {
			return "", err
		}
		s.bundlePathBySource[sourcePath] = s.getPath(name)
	}
	return s.bundlePathBySource[sourcePath], nil
}

// extractCertificates omits every other PEM block, such as a private key, because the bundle is world-readable.
func extractCertificates(content []byte) (certificates []byte) {
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}

func findSystemBundle() string {
	for _, path := range systemBundlePaths {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// listDirectHosts returns the entries of NO_PROXY. It omits a host that would also exempt an intercepted subdomain.
func (s *Session) listDirectHosts() []string {
	hosts := slices.Clone(loopbackHosts)
	for _, host := range s.config.DirectHosts {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
		host = allowlist.NormalizeHost(host)
		isParentDomain := slices.ContainsFunc(s.config.Hosts, func(pattern string) bool { return strings.HasSuffix(pattern, strings.TrimLeft(host, "*.")) })
		if !isParentDomain && !s.config.Hosts.MatchesHost(host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// BuildEnv returns the NAME=value pairs that make a process use the proxy. The process runs in workingDirectory, and would otherwise
// have this program's environment with ownEnv added. Its own preloads, module paths and root certificates remain in effect.
func (p *Proxy) BuildEnv(ownEnv map[string]string, workingDirectory string) (env []string, err error) {
	s := p.session
	getOwnValue := func(name string) string {
		if value, isSet := ownEnv[name]; isSet {
			return value
		}
		return os.Getenv(name)
	}
	proxyURL := "http://" + p.listener.Addr().String()
	directHosts := strings.Join(s.listDirectHosts(), ",")
	for _, pair := range []string{"https_proxy=" + proxyURL, "http_proxy=" + proxyURL, "no_proxy=" + directHosts} {
		name, value, _ := strings.Cut(pair, "=")
		env = append(env, pair, strings.ToUpper(name)+"="+value)
	}
	systemBundle := cmp.Or(getOwnValue("SSL_CERT_FILE"), findSystemBundle())
	for _, variable := range []struct{ name, defaultPath string }{
		{"SSL_CERT_FILE", systemBundle}, {"REQUESTS_CA_BUNDLE", systemBundle}, {"CURL_CA_BUNDLE", systemBundle}, {"NODE_EXTRA_CA_CERTS", ""},
	} {
		sourcePath := cmp.Or(getOwnValue(variable.name), variable.defaultPath)
		if sourcePath != "" && !filepath.IsAbs(sourcePath) {
			sourcePath = filepath.Join(workingDirectory, sourcePath)
		}
		bundlePath, err := s.getBundlePath(sourcePath)
		if err != nil {
			return nil, err
		}
		env = append(env, variable.name+"="+bundlePath)
	}
	return append(env,
		// The preloads read their own variables, because a service may change the standard ones.
		fmt.Sprint("PAYTWICE_PROXY_PORT=", p.listener.Addr().(*net.TCPAddr).Port), "PAYTWICE_DIRECT_HOSTS="+directHosts,
		strings.TrimSpace("RUBYOPT=-r"+s.getPath("ruby.rb")+" "+getOwnValue("RUBYOPT")),
		// An empty element is the working directory in PYTHONPATH, and the default directory in PHP_INI_SCAN_DIR.
		strings.TrimSuffix("PYTHONPATH="+s.directory+":"+getOwnValue("PYTHONPATH"), ":"),
		"PHP_INI_SCAN_DIR="+getOwnValue("PHP_INI_SCAN_DIR")+":"+s.directory,
		strings.TrimSpace("NODE_OPTIONS=--require "+s.getPath("node.cjs")+" "+getOwnValue("NODE_OPTIONS")),
	), nil
}
