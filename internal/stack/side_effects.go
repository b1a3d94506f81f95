package stack

import (
	"context"
	"net"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"

	"github.com/paytwice/paytwice/mocks/sideeffects"
)

// startSideEffectMock serves the target's `mock-request` routes. Its link has the role of a provider, whose network faults apply to it.
func (s *Stack) startSideEffectMock() error {
	s.SideEffects = &sideeffects.Mock{}
	for _, sideEffect := range s.Target.SideEffects {
		if sideEffect.IsCall {
			s.SideEffects.Routes = append(s.SideEffects.Routes, sideeffects.Route{Route: sideEffect.MockRoute, Name: sideEffect.Name, DeduplicationKey: sideEffect.DeduplicationKey})
		}
	}
	if !s.Target.HasPlaceholder(history.SideEffectsLink) {
		return nil
	}
	address, err := s.serveHandler(s.SideEffects, "0")
	s.upstreams = append(s.upstreams, upstream{
		descriptor: faults.LinkDescriptor{
			Role: history.Provider, LinkName: history.SideEffectsLink, BuildExcerpt: s.BuildExcerpt, RedactName: s.Target.GetRedactor().RedactTextWithoutTags,
			ParseRequest: func(request *link.Request) (string, *history.Call) {
				route, occurrence := s.SideEffects.ParseRequest(request.HTTP, request.Body)
				if route == nil {
					return request.Name, &occurrence.Call
				}
				return route.String(), &occurrence.Call
			},
			BuildError: buildPlainError,
		},
		protocol: link.HTTP, prefixes: []string{history.SideEffectsLink},
		dial:              func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) },
		buildPlaceholders: buildURLPlaceholder,
	})
	return err
}
