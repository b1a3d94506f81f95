// Command soak sends many payments through two instances of the core while messages are lost, the
// instances are killed and frozen, and PostgreSQL is crashed and fails over to a synchronous standby.
// It then audits the payments against the ledger.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/rig"
	"github.com/paytwice/paytwice/internal/sandbox"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/reference"
)

var paymentCount = flag.Int64("payments", 1_000_000, "number of orders to send")

const (
	clientCount = 32
	// overloadClientCount is several times the two instances' limit on concurrent requests.
	overloadClientCount = 512
	leaseTime           = 1500 * time.Millisecond
	settleTimeout       = 3 * time.Minute
)

// coreSettings increase the target file's timeouts for a machine under full load.
var coreSettings = []string{
	"PAYCORE_CALL_TIMEOUT=1s", "PAYCORE_LEASE_MARGIN=500ms", "PAYCORE_DATABASE_TIMEOUT=2s", "PAYCORE_DATABASE_CONNECTIONS=10",
	"PAYCORE_BACKOFF=50ms", "PAYCORE_BACKOFF_MAX=2s", "PAYCORE_MAX_ATTEMPTS=16", "PAYCORE_HEALTH_WINDOW=2s",
	"PAYCORE_UNKNOWN_FOR=20s", "PAYCORE_RECONCILE_EVERY=5s", "PAYCORE_RECONCILE_LAG=3s", "PAYCORE_RECONCILE_TIMEOUT=5s",
	"PAYCORE_MAX_REQUESTS=64", "PAYCORE_PROVIDER_ALPHA_KEY_LIFE=23h", "PAYCORE_LOG_LEVEL=error",
}

func main() {
	rig.RunRoleIfChild(map[string]rig.Role{"core": rig.ServeCore})
	flag.Parse()
	if *paymentCount < 5000 {
		log.Fatal("-payments must be 5000 or more")
	}
	if err := runSoak(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// soakRun holds the state of one soak test.
type soakRun struct {
	faultInjector
	merchant                       *merchantClient
	database                       replicatedDatabase
	frozenInstance, killedInstance *rig.Service
	// residentMBSamples holds frozenInstance's resident size in MB, sampled each second.
	residentMBSamples []float64
}

func runSoak(ctx context.Context) error {
	parsedTarget, err := target.ParseContent("reference", "", reference.TargetFile)
	if err != nil {
		return err
	}
	s := &soakRun{}
	defer s.database.closeServers()
	if err := s.database.startServers(ctx); err != nil {
		return err
	}
	db := s.database.writableDatabase.Load()
	dbLink, err := link.Listen(link.Config{Protocol: link.Postgres, Dial: s.database.dialPrimary, Interceptor: &s.faultInjector})
	if err != nil {
		return err
	}
	defer dbLink.Close()
	mockServers, err := sandbox.StartMocks(sandbox.Config{Target: parsedTarget, DatabaseURL: db.GetURL(), WrapMock: s.wrapMock, ServiceURL: func() string { return "http://" + s.frozenInstance.Address }})
	if err != nil {
		return err
	}
	defer mockServers.Close()
	migrator, err := rig.MigrateDatabase(ctx, mockServers.Env)
	if err != nil {
		return err
	}
	migrator.Close()
	env := slices.Concat(mockServers.Env, coreSettings, []string{"PAYCORE_DATABASE_URL=" + db.WithAddress("127.0.0.1", dbLink.Addr().Port).GetURL()})
	for _, service := range []**rig.Service{&s.frozenInstance, &s.killedInstance} {
		if *service, err = rig.StartService(os.Args[0], "core", env); err != nil {
			return err
		}
		defer (*service).Close()
	}
	s.merchant = &merchantClient{
		apiKey: mockServers.GetPlaceholderValue("secret.shop"), addresses: []string{s.frozenInstance.Address, s.killedInstance.Address}, faults: &s.faultInjector, paymentIDs: make([]string, *paymentCount),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: overloadClientCount}, Timeout: 10 * time.Second},
	}

	start := time.Now()
	if err := s.sendOrdersUnderFaults(ctx); err != nil {
		return err
	}
	log.Print("sending the overload")
	if err := s.merchant.sendOrders(ctx, overloadClientCount, *paymentCount); err != nil {
		return err
	}
	records, err := readSettledRecords(ctx, s.database.writableDatabase.Load().GetURL())
	if err != nil {
		return err
	}
	return s.reportVerdict(auditPayments(s.merchant.paymentIDs, records, mockServers.Mocks.ListEffectsSince(0)), time.Since(start))
}

// sendOrdersUnderFaults sends all orders except the last overloadOrderCount, while faults are injected.
func (s *soakRun) sendOrdersUnderFaults(ctx context.Context) error {
	const overloadOrderCount = 3000
	done := make(chan struct{})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.injectProcessFaults(ctx, done) })
	group.Go(func() error {
		defer close(done)
		return s.merchant.sendOrders(ctx, clientCount, *paymentCount-overloadOrderCount)
	})
	group.Go(func() error {
		for {
			residentMB, err := s.frozenInstance.GetResidentMB()
			if s.residentMBSamples = append(s.residentMBSamples, residentMB); err != nil {
				return err
			}
			if len(s.residentMBSamples)%15 == 0 {
				log.Printf("%d payments sent, %.0f MB", s.merchant.sentCount.Load(), residentMB)
			}
			select {
			case <-done:
				return nil
			case <-time.After(time.Second):
			}
		}
	})
	return group.Wait()
}

// readSettledRecords waits until no payment is due, and reads the core's records.
func readSettledRecords(ctx context.Context, databaseURL string) ([]paymentRow, error) {
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	log.Print("waiting until no payment is due")
	for deadline, hasDuePayments := time.Now().Add(settleTimeout), true; hasDuePayments && time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		// The query below reports a persistent error.
		_ = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM payments WHERE due_at IS NOT NULL)").Scan(&hasDuePayments)
	}
	rows, _ := conn.Query(ctx, "SELECT id, reference::bigint, status, amount, document <> '' FROM payments")
	return pgx.CollectRows(rows, pgx.RowToStructByPos[paymentRow])
}

func (s *soakRun) reportVerdict(result auditResult, elapsed time.Duration) error {
	const minFinalPercent, maxGrowthFactor = 99.99, 1.25
	quarterLength := len(s.residentMBSamples) / 4
	// The first quarter of the samples is excluded, because the pools are still growing.
	secondQuarterMB, lastQuarterMB := rig.GetQuantile(s.residentMBSamples[quarterLength:2*quarterLength+1], 0.5), rig.GetQuantile(s.residentMBSamples[3*quarterLength:], 0.5)
	finalPercent := 100 * (1 - float64(result.unfinishedCount)/float64(*paymentCount))

	fmt.Printf("%d payments in %.0f s\n", *paymentCount, elapsed.Seconds())
	fmt.Printf("faults: %d provider (%d of them a 5xx after the effect), %d store, %d client\n",
		s.providerFaultCount.Load(), s.errorAfterEffectCount.Load(), s.storeFaultCount.Load(), s.clientFaultCount.Load())
	fmt.Printf("%d kills, %d freezes, %d crashes of PostgreSQL, %d promotions of its standby\n",
		s.killCount.Load(), s.freezeCount.Load(), s.crashCount.Load(), s.standbyPromotionCount.Load())
	fmt.Printf("memory: %.0f MB in the second quarter, %.0f MB in the last\n", secondQuarterMB, lastQuarterMB)
	fmt.Printf("shed with 503 and Retry-After: %d requests\n", s.merchant.shedCount.Load())
	fmt.Printf("duplicated: %d, lost: %d, in review: %d (%.3f%% final)\n", result.duplicatedCount, result.lostCount, result.unfinishedCount, math.Floor(finalPercent*1000)/1000)
	switch {
	case result.duplicatedCount > 0 || result.lostCount > 0:
		return errors.New("FAIL: the records and the ledger differ")
	case finalPercent < minFinalPercent:
		return errors.New("FAIL: too many payments need an operator")
	case lastQuarterMB > secondQuarterMB*maxGrowthFactor:
		return errors.New("FAIL: the resident size grew by more than 25%")
	case s.standbyPromotionCount.Load() == 0:
		return errors.New("FAIL: the run ended before a standby was promoted; raise -payments")
	case s.merchant.shedCount.Load() == 0:
		return errors.New("FAIL: the overload never exceeded the core's capacity")
	}
	fmt.Println("soak: pass")
	return nil
}
