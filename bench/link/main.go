// Command link compares the throughput of a link, with an interceptor that observes every message,
// to that of stock toxiproxy with no toxic. Its last output line is the minimum ratio.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"text/tabwriter"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/rig"
)

var (
	roundCount    = flag.Int("rounds", 11, "rounds per workload")
	roundDuration = flag.Duration("length", 400*time.Millisecond, "duration of one proxy's measurement in a round")
	clientCount   = flag.Int("clients", 8, "concurrent clients")
)

func main() {
	flag.Parse()
	if *roundCount < 1 || *clientCount < 1 || *roundDuration <= 0 {
		log.Fatal("-rounds, -length and -clients must be positive")
	}
	if err := runBenchmark(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func runBenchmark(ctx context.Context) error {
	var workloads []workload
	for _, startWorkloads := range workloadStarters {
		serverWorkloads, stopServer, err := startWorkloads(ctx)
		defer stopServer()
		if err != nil {
			return err
		}
		workloads = append(workloads, serverWorkloads...)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "workload\tlink/s\ttoxiproxy/s\tratio\tlink CPU µs\ttoxiproxy CPU µs")
	minRatio := math.Inf(1)
	for _, w := range workloads {
		linkResult, toxiproxyResult, err := compareProxies(ctx, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		// A ratio per round cancels changes in the machine's load.
		ratios := make([]float64, *roundCount)
		for i := range ratios {
			ratios[i] = linkResult.rates[i] / toxiproxyResult.rates[i]
		}
		minRatio = min(minRatio, rig.GetQuantile(ratios, 0.5))
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.2f\t%.1f\t%.1f\n",
			w.name, rig.GetQuantile(linkResult.rates, 0.5), rig.GetQuantile(toxiproxyResult.rates, 0.5), rig.GetQuantile(ratios, 0.5), rig.GetQuantile(linkResult.cpuMicros, 0.5), rig.GetQuantile(toxiproxyResult.cpuMicros, 0.5))
	}
	table.Flush()
	fmt.Printf("link/toxiproxy: %.1fx\n", math.Floor(minRatio*10)/10)
	return nil
}

func compareProxies(ctx context.Context, w workload) (linkResult, toxiproxyResult *proxyResult, err error) {
	var counter responseCounter
	proxyLink, err := link.Listen(link.Config{Protocol: w.protocol, Interceptor: &counter, Dial: func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", w.serverAddress)
	}})
	if err != nil {
		return nil, nil, err
	}
	defer proxyLink.Close()
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), w.name, "127.0.0.1:0", w.serverAddress)
	if err := proxy.Start(); err != nil {
		return nil, nil, err
	}
	defer proxy.Stop()

	linkResult, toxiproxyResult = &proxyResult{address: proxyLink.Addr().String()}, &proxyResult{address: proxy.Listen}
	results := []*proxyResult{linkResult, toxiproxyResult}
	for range *roundCount {
		for _, result := range results {
			if err := result.measureRound(ctx, w); err != nil {
				return nil, nil, err
			}
		}
		slices.Reverse(results)
	}
	if observedCount := counter.responseCount.Load(); observedCount < linkResult.messageCount {
		return nil, nil, fmt.Errorf("the interceptor observed %d of %d messages", observedCount, linkResult.messageCount)
	}
	return linkResult, toxiproxyResult, nil
}

// proxyResult has one measurement per round. cpuMicros is the CPU time per message of the client, proxy and HTTP server.
type proxyResult struct {
	address          string
	messageCount     int64
	rates, cpuMicros []float64
}

func (result *proxyResult) measureRound(ctx context.Context, w workload) error {
	var calls []func() error
	for range *clientCount {
		call, disconnect, err := w.connect(ctx, result.address)
		if err != nil {
			return err
		}
		defer disconnect()
		if err := call(); err != nil { // The untimed first call opens the connection and prepares the statement.
			return err
		}
		calls = append(calls, call)
	}
	var (
		group     errgroup.Group
		callCount atomic.Int64
	)
	start, startCPU := time.Now(), rig.GetCPUTime()
	for _, call := range calls {
		group.Go(func() (err error) {
			for err == nil && time.Since(start) < *roundDuration {
				err = call()
				callCount.Add(1)
			}
			return err
		})
	}
	err := group.Wait()
	result.messageCount += callCount.Load()
	result.rates = append(result.rates, float64(callCount.Load())/time.Since(start).Seconds())
	result.cpuMicros = append(result.cpuMicros, float64((rig.GetCPUTime()-startCPU).Microseconds())/float64(callCount.Load()))
	return err
}

// responseCounter observes every message.
type responseCounter struct{ responseCount atomic.Int64 }

func (c *responseCounter) InterceptRequest(*link.Request) link.MessageObserver { return c }
func (c *responseCounter) GetScript() link.Script                              { return nil }

func (c *responseCounter) HandleResponse(response *link.Response) {
	if response != nil {
		c.responseCount.Add(1)
	}
}
