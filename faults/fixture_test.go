package faults_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testTimeout bounds each wait, so that a deadlock fails the test.
const testTimeout = time.Minute

const maxActivations = 4

// fixture is one link with a dispatcher, between an HTTP client and a receiver. It is also the plan's controller.
type fixture struct {
	*faults.MessageRecorder
	t          *testing.T
	role       history.Role
	dispatcher *faults.MessageDispatcher
	link       *link.Link
	// cancelInFlight cancels the request in flight.
	cancelInFlight context.CancelFunc

	mu sync.Mutex
	// events are the complete requests at the receiver, and the calls to the controller.
	events []string
}

func newFixture(t *testing.T, role history.Role, timeout time.Duration) *fixture {
	f := &fixture{t: t, role: role, MessageRecorder: faults.NewMessageRecorder(t.Context(), faults.Limits{SenderTimeout: timeout, MaxActivations: maxActivations})}
	f.dispatcher = faults.NewMessageDispatcher(faults.NewBackgroundTraffic(), func(*history.Call) (*faults.MessageRecorder, int, bool) { return f.MessageRecorder, 0, true })
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, err := io.ReadAll(request.Body); err == nil {
			eventCount := f.recordEvent(strings.TrimSpace(request.URL.Path + " " + request.Header.Get("Key") + " " + request.Header.Get("Outcome")))
			w.WriteHeader(http.StatusCreated)
			fmt.Fprint(w, "response ", eventCount)
		}
	}))
	t.Cleanup(receiver.Close)
	f.startLink(link.HTTP, receiver.Listener.Addr().String(), faults.LinkDescriptor{
		Role:     role,
		LinkName: "bank",
		ParseRequest: func(request *link.Request) (string, *history.Call) {
			call := &history.Call{Key: request.HTTP.Header.Get("Key"), Features: history.QueriesState | history.LagsBehindWrites}
			if request.Name != "POST /queries" {
				call.Kind, call.Features = history.Charge, history.ReportsStatus
			}
			if call.Kind != "" && call.Key != "" {
				call.Features |= history.RejectsDuplicates | history.SavesErrors
			}
			return request.Name, call
		},
		ForceOutcome:    func(exchange link.Exchange, outcome string) { exchange.SetHeader("Outcome", outcome) },
		BuildError:      func(int) (http.Header, []byte) { return http.Header{}, []byte("error") },
		BuildSavedError: func(isReplay bool) (http.Header, []byte) { return nil, fmt.Append(nil, "replay: ", isReplay) },
	})
	f.BeginStep(1)
	return f
}

func (f *fixture) startLink(protocol link.Protocol, receiverAddress string, descriptor faults.LinkDescriptor) {
	var err error
	f.link, err = link.Listen(link.Config{Protocol: protocol, Interceptor: f.dispatcher.NewInterceptor(descriptor), Dial: func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", receiverAddress)
	}})
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, f.link.Close()) })
}

func (f *fixture) recordEvent(event string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
	return len(f.events)
}

func (f *fixture) RunConcurrentRequest(context.Context, int) { f.recordEvent("concurrent") }
func (f *fixture) WaitUntilIdle(context.Context)             { f.recordEvent("idle") }
func (f *fixture) RunDowntime(context.Context, string) bool  { return true }
func (f *fixture) SuspendInstance(context.Context, int)      { f.recordEvent("freeze") }
func (f *fixture) SendExtraEvents(_ context.Context, effectID string) bool {
	f.recordEvent("events")
	return effectID != ""
}

func (f *fixture) KillInstance(context.Context, int, <-chan struct{}) bool {
	f.recordEvent("kill")
	return true
}

func (f *fixture) DisconnectClient() {
	if f.recordEvent("hang-up"); f.role == history.Client {
		f.cancelRequest()
	}
}

func (f *fixture) cancelRequest() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cancelInFlight()
}

func (f *fixture) armFault(fault faults.Fault) {
	fault.Link = f.role
	require.NoError(f.t, fault.CheckFields())
	f.ArmFault(fault, f)
}

// The results of a request that has no complete response.
const disconnectedResult, truncatedResult = "disconnected", "truncated response"

// postRequest sends exactly one request, and returns its status and body.
func (f *fixture) postRequest(path, key string) string {
	ctx, cancel := context.WithTimeout(f.t.Context(), testTimeout)
	defer cancel()
	f.mu.Lock()
	f.cancelInFlight = cancel
	f.mu.Unlock()
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if rule := f.ClaimClientRule(); rule != nil && err == nil {
			f.dispatcher.ExpectClientRequest(conn.LocalAddr().String(), f.MessageRecorder, rule, 0)
		}
		return conn, err
	}}
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprint("http://", f.link.Addr(), path), strings.NewReader(`{"amount":2000}`))
	request.Header.Set("Key", key)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return disconnectedResult
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return truncatedResult
	}
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func (f *fixture) waitUntil(condition func(faults.State) bool) {
	for state := f.GetState(); !condition(state); state = f.GetState() {
		select {
		case <-state.ChangeSignal:
		case <-time.After(testTimeout):
			require.FailNow(f.t, "timed out waiting for the recorder state", "%+v", state)
		}
	}
}

// getEvents waits for the faults in progress, and returns the recorded events.
func (f *fixture) getEvents() []string {
	f.waitUntil(func(state faults.State) bool { return state.ActiveFaultCount == 0 && state.OpenCallCount == 0 })
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.events)
}

// getFirstFaultRecord returns the record of the first fault.
func (f *fixture) getFirstFaultRecord() history.InjectedFault {
	f.getEvents()
	_, recordedFaults := f.CopyRecords()
	return recordedFaults[0]
}
