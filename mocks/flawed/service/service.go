package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// service processes payments. It keeps all its state in PostgreSQL, so any number of instances can run.
type service struct {
	settings
	variant         overridable
	pool            *pgxpool.Pool
	client          *http.Client
	log             *slog.Logger
	backgroundTasks sync.WaitGroup
}

type settings struct {
	port, databaseURL string
	// apiKeys holds one bearer key for each caller.
	apiKeys []string
	// domesticURL is the provider for EUR, and foreignURL the provider for other currencies.
	domesticURL, foreignURL, webhookSecret string
	// oncePerOrder allows one payment for each reference, regardless of the idempotency keys.
	oncePerOrder bool
	// isAccountShared means that the events of another site arrive too.
	isAccountShared bool
	// leaseDuration is the duration for which an instance owns an operation that it has claimed or resumed.
	leaseDuration, providerTimeout, storeTimeout time.Duration
}

func readSettings(getenv func(string) string) (settings, error) {
	var errs []error
	readString := func(name string) string {
		if getenv(name) == "" {
			errs = append(errs, fmt.Errorf("%s is not set", name))
		}
		return getenv(name)
	}
	readDuration := func(name string) time.Duration {
		d, err := time.ParseDuration(getenv(name))
		if err != nil || d <= 0 {
			errs = append(errs, fmt.Errorf("%s is %q; expected a duration such as 200ms", name, getenv(name)))
		}
		return d
	}
	parsedSettings := settings{
		port:            getenv("PORT"),
		databaseURL:     readString("DATABASE_URL"),
		apiKeys:         strings.Split(readString("API_KEYS"), ","),
		domesticURL:     readString("HOME_PROVIDER_URL"),
		foreignURL:      readString("ABROAD_PROVIDER_URL"),
		webhookSecret:   readString("WEBHOOK_SECRET"),
		oncePerOrder:    getenv("ONCE_PER_ORDER") == "true",
		isAccountShared: getenv("SHARED_ACCOUNT") == "true",
		leaseDuration:   readDuration("LEASE"),
		providerTimeout: readDuration("PROVIDER_TIMEOUT"),
		storeTimeout:    readDuration("STORE_TIMEOUT"),
	}
	return parsedSettings, errors.Join(errs...)
}

func newService(ctx context.Context, getenv func(string) string) (*service, error) {
	settings, err := readSettings(getenv)
	if err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(settings.databaseURL)
	if err != nil {
		return nil, fmt.Errorf("DATABASE_URL: %w", err)
	}
	config.MaxConns = 4
	config.ConnConfig.ConnectTimeout = 5 * time.Second
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return &service{
		settings: settings,
		pool:     pool,
		client:   &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}},
		log:      slog.New(slog.NewTextHandler(os.Stderr, nil)),
	}, nil
}

// runCommand runs the command migrate or serve.
func (s *service) runCommand(ctx context.Context, command string) error {
	defer s.pool.Close()
	switch command {
	case "migrate":
		return s.migrateSchema(ctx)
	case "serve":
		listener, err := net.Listen("tcp", "127.0.0.1:"+s.port)
		if err != nil {
			return err
		}
		return s.serveRequests(ctx, listener)
	}
	return fmt.Errorf("unknown command %q; expected migrate or serve", command)
}

// serveRequests serves HTTP until ctx is done. There is no graceful shutdown, since a stop at any instant must be safe.
func (s *service) serveRequests(ctx context.Context, listener net.Listener) error {
	defer s.client.CloseIdleConnections()
	defer s.backgroundTasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	server := &http.Server{Handler: s.newRouter(), ReadTimeout: time.Minute}
	context.AfterFunc(ctx, func() { server.Close() })
	s.backgroundTasks.Go(func() { s.variant.runWorker(ctx) })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
