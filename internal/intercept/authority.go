package intercept

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

// validityYears exceeds any advance of a fake clock. The keys exist only until this program exits.
const validityYears = 50

// authority is a certificate authority whose key exists only in memory. Its name constraints permit only the intercepted domains.
type authority struct {
	root *tls.Certificate

	mu           sync.Mutex
	configByHost map[string]*tls.Config
}

func newAuthority(hosts HostPatterns) (*authority, error) {
	root, err := createCertificate(&x509.Certificate{
		Subject: pkix.Name{CommonName: "paytwice temporary CA " + rand.Text()},
		IsCA:    true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		PermittedDNSDomainsCritical: true, PermittedDNSDomains: hosts.listDomains(),
		ExcludedIPRanges: []*net.IPNet{{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(0, 32)}, {IP: net.IPv6zero, Mask: net.CIDRMask(0, 128)}},
	}, nil)
	return &authority{root: root, configByHost: map[string]*tls.Config{}}, err
}

// createCertificate generates a key and a certificate for it, which is self-signed if issuer is nil.
func createCertificate(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().AddDate(-1, 0, 0), time.Now().AddDate(validityYears, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func (a *authority) encodeRootPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Leaf.Raw})
}

// getServerConfig returns the TLS configuration of host. It negotiates no HTTP/2, which the links don't decode.
func (a *authority) getServerConfig(host string) (*tls.Config, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.configByHost[host] == nil {
		certificate, err := createCertificate(&x509.Certificate{
			Subject: pkix.Name{Organization: []string{"paytwice"}}, DNSNames: []string{host},
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}, a.root)
		if err != nil {
			return nil, err
		}
		a.configByHost[host] = &tls.Config{Certificates: []tls.Certificate{*certificate}, NextProtos: []string{"http/1.1"}, MinVersion: tls.VersionTLS12}
	}
	return a.configByHost[host], nil
}
