package stack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/target"
)

// newExternalUpstream returns the upstream of an entry of `links`.
func (s *Stack) newExternalUpstream(externalLink target.Link) upstream {
	u := upstream{
		descriptor: faults.LinkDescriptor{Role: history.Store, LinkName: externalLink.Name}, protocol: link.Protocol(externalLink.Protocol),
		fixedPort: externalLink.Port, prefixes: []string{"link." + externalLink.Name},
	}
	if externalLink.IsPeer() {
		u.descriptor.Role, u.options.HasUnknownRoutes = history.Peer, true
		u.descriptor.BuildExcerpt, u.descriptor.RedactName = s.BuildExcerpt, s.Target.GetRedactor().RedactTextWithoutTags
		u.descriptor.BuildError, u.buildPlaceholders = buildPlainError, buildURLPlaceholder
	}
	return u
}

func buildPlainError(status int) (http.Header, []byte) {
	return http.Header{"Content-Type": {"text/plain"}}, []byte(http.StatusText(status))
}

func buildURLPlaceholder(host string, port int) map[string]string {
	return map[string]string{"url": "http://" + net.JoinHostPort(host, strconv.Itoa(port))}
}

// resolveLinkAddresses sets the address of each entry of `links`. The instance's ports must have been reserved.
func (in *Instance) resolveLinkAddresses() (err error) {
	in.addressByLink = map[string]string{}
	for _, externalLink := range in.stack.Target.Links {
		if in.addressByLink[externalLink.Name], err = externalLink.Address.RenderString(in.vars); err != nil {
			return fmt.Errorf("links.%s: %w", externalLink.Name, err)
		}
	}
	return nil
}

// newReceiverDialer returns the function that connects directly to the receiver of an entry of `links`.
func (in *Instance) newReceiverDialer(linkName string) dialFunc {
	return func(ctx context.Context) (net.Conn, error) {
		return in.stack.dialService(ctx, "tcp", in.addressByLink[linkName])
	}
}

// waitForLinkReceivers waits until each receiver that may start with the instance accepts a connection.
func (in *Instance) waitForLinkReceivers(ctx context.Context, timeout time.Duration) error {
	startTime := time.Now()
	for _, externalLink := range in.stack.Target.Links {
		for externalLink.IsPeer() || externalLink.HasReservedPort() {
			conn, err := in.newReceiverDialer(externalLink.Name)(ctx)
			if err == nil {
				conn.Close()
				break
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			} else if !errors.Is(err, syscall.ECONNREFUSED) || time.Since(startTime) > timeout {
				return fmt.Errorf("links.%s: %w; check that its receiver starts, and listens on that address", externalLink.Name, err)
			}
			concurrency.SleepContext(ctx, getProbeInterval(startTime))
		}
	}
	return nil
}
