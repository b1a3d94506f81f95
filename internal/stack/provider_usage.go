package stack

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/mocks"
)

// fieldNamePattern matches the name of a field in JSON, XML, a form or a query.
var fieldNamePattern = regexp.MustCompile(`"([\w.-]+)"\s*:|<([\w:.-]+)|(?:^|&)([\w.%\[\]-]+)=`)

// ProviderUsage records which providers and stubs the service has called on any stack. It is safe for concurrent use.
type ProviderUsage struct {
	mu               sync.Mutex
	isProviderCalled map[string]bool
	// isEffectRouteCalled has the routes of the calls that request an effect.
	isEffectRouteCalled map[string]bool
	// movesMoneyByStub has the route of each stub that got a request which may change state.
	movesMoneyByStub map[string]bool
}

func newProviderUsage() *ProviderUsage {
	return &ProviderUsage{isProviderCalled: map[string]bool{}, isEffectRouteCalled: map[string]bool{}, movesMoneyByStub: map[string]bool{}}
}

func (u *ProviderUsage) recordCall(provider mockspec.Provider, call mocks.ParsedRequest, request *link.Request) {
	// A preset's own route takes precedence over a stub.
	isStub := call.Call.Kind == "" && slices.ContainsFunc(provider.Stubs, func(stub mockspec.Stub) bool { return stub.Route.String() == call.Name })
	isSafeMethod := request.HTTP.Method == http.MethodGet || request.HTTP.Method == http.MethodHead
	var movesMoney bool
	if isStub {
		hasAmount, hasMovementPath := hasAmountField(request.HTTP.URL.RawQuery) || hasAmountField(string(request.Body)), money.IsMovementPath(call.Name)
		// Some legacy gateways take a payment by GET.
		movesMoney = hasAmount && hasMovementPath || !isSafeMethod && (hasAmount || hasMovementPath)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.isProviderCalled[provider.Name] = true
	if call.Call.Kind != "" {
		u.isEffectRouteCalled[call.Name] = true
	}
	if movesMoney || isStub && !isSafeMethod {
		u.movesMoneyByStub[call.Name] = u.movesMoneyByStub[call.Name] || movesMoney
	}
}

func hasAmountField(text string) bool {
	return slices.ContainsFunc(fieldNamePattern.FindAllStringSubmatch(text, -1), func(match []string) bool {
		name, _ := url.QueryUnescape(match[1] + match[2] + match[3])
		return money.IsAmountField(name)
	})
}

// IsProviderCalled reports whether the service has sent any request to the provider or gateway with this name.
func (u *ProviderUsage) IsProviderCalled(name string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.isProviderCalled[name]
}

// ListEffectRoutes returns the routes at which the service has requested an effect.
func (u *ProviderUsage) ListEffectRoutes() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Sorted(maps.Keys(u.isEffectRouteCalled))
}

// ListWriteStubs returns the routes of the stubs that got a request which may change state. A route is in moneyRoutes
// if its path or a field of the request indicates a movement of money, and otherwise in otherRoutes.
func (u *ProviderUsage) ListWriteStubs() (moneyRoutes, otherRoutes []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, route := range slices.Sorted(maps.Keys(u.movesMoneyByStub)) {
		if u.movesMoneyByStub[route] {
			moneyRoutes = append(moneyRoutes, route)
		} else {
			otherRoutes = append(otherRoutes, route)
		}
	}
	return moneyRoutes, otherRoutes
}
