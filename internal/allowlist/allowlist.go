// Package allowlist restricts connections to loopback addresses and to the hosts passed with --allow-host.
package allowlist

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// DialFunc is the signature of net.Dialer.DialContext.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Dialer connects only to allowed hosts.
type Dialer struct {
	allowedHosts []string
	dial         DialFunc
}

// NewDialer wraps dial, or a net.Dialer if dial is nil. Each of allowHosts is a name or an IP address,
// and allows every port.
func NewDialer(allowHosts []string, dial DialFunc) Dialer {
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	d := Dialer{dial: dial}
	for _, host := range allowHosts {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
		d.allowedHosts = append(d.allowedHosts, NormalizeHost(host))
	}
	return d
}

// NormalizeHost returns host in lower case, without brackets or a trailing dot.
func NormalizeHost(host string) string {
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
}

// DialContext dials the IP addresses that it checked, so a second DNS lookup cannot redirect the connection.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := d.ResolveAddresses(ctx, host, port)
	if err != nil {
		return nil, err
	}
	var firstErr error
	for _, address := range addresses {
		conn, err := d.dial(ctx, network, address)
		if err == nil {
			return conn, nil
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	return nil, firstErr
}

// ErrHostNotAllowed is wrapped by the error for a host that is not allowed.
var ErrHostNotAllowed = errors.New("not a loopback address")

// hostsFileResolver resolves without DNS, so that no query is sent for a host that will be rejected.
var hostsFileResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
	return nil, ErrHostNotAllowed
}}

// ResolveAddresses returns the addresses to dial for host and port, or an error that wraps ErrHostNotAllowed.
func (d Dialer) ResolveAddresses(ctx context.Context, host, port string) ([]string, error) {
	name := NormalizeHost(host)
	if slices.Contains(d.allowedHosts, name) {
		return []string{net.JoinHostPort(host, port)}, nil
	}
	var ips []netip.Addr
	if ip, err := netip.ParseAddr(name); err == nil {
		ips = []netip.Addr{ip}
	} else if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		ips = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	} else {
		ips, _ = hostsFileResolver.LookupNetIP(ctx, "ip", name) // an unknown name is rejected below
	}
	var addresses []string
	for _, ip := range ips {
		// Servers print 0.0.0.0 as their address, and a connection to that address is local.
		if ip = ip.Unmap(); ip.IsLoopback() || ip.IsUnspecified() {
			addresses = append(addresses, net.JoinHostPort(ip.String(), port))
		}
	}
	if len(ips) == 0 || len(addresses) < len(ips) {
		return nil, fmt.Errorf("%s is %w, and paytwice sends real payment requests; if it is a test system of yours, add --allow-host %[1]s", name, ErrHostNotAllowed)
	}
	return addresses, nil
}
