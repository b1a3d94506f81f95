package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/allowlist"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks"
)

type mockFlags struct {
	listenAddress, webhookURL, webhookSecret string
	allowHosts                               []string
	isIntercepted                            bool
}

func newMockCommand() *cobra.Command {
	var flags mockFlags
	command := &cobra.Command{
		Use:   "mock [TARGET]",
		Short: "Serve the Stripe mock, or a target file's providers, standalone",
		Long: "Serve the Stripe mock, or the providers of a target file, until interrupted.\n" +
			"It prints each movement of money, and shows the whole ledger at " + mocks.LedgerPath + ".",
		Example: "  paytwice mock --webhook http://127.0.0.1:3000/webhooks/stripe\n" +
			"  paytwice mock paytwice.yaml --listen 127.0.0.1:9100",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := flags.buildConfig(args, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return flags.serveProviders(cmd.Context(), config, cmd.OutOrStdout())
		},
	}
	command.Flags().StringVar(&flags.listenAddress, "listen", "127.0.0.1:12111", "the `address` to listen on; with no host, loopback")
	command.Flags().StringVar(&flags.webhookURL, "webhook", "", "send webhooks to this `URL`")
	command.Flags().StringVar(&flags.webhookSecret, "webhook-secret", "", "sign webhooks with this `secret` (default: the target's, or a random one)")
	command.Flags().StringArrayVar(&flags.allowHosts, "allow-host", nil, "allow webhooks to this non-loopback `host`")
	command.Flags().BoolVar(&flags.isIntercepted, "intercept", false, "also serve each preset at its vendor's host names, and print the environment for the service")
	return command
}

func (f mockFlags) buildConfig(args []string, warningWriter io.Writer) (mocks.Config, error) {
	presetOrPath := mocks.DefaultPreset
	if len(args) > 0 {
		presetOrPath = args[0]
	}
	config := mocks.Config{Providers: []mockspec.Provider{{Name: presetOrPath, Preset: presetOrPath}}, Vars: template.Values{}}
	if !mocks.IsPreset(presetOrPath) {
		t, err := target.LoadFile(presetOrPath)
		if err != nil {
			return config, err
		}
		if config.Providers = t.Providers; len(t.Providers) == 0 {
			return config, fmt.Errorf("%s defines no provider to serve", presetOrPath)
		}
		for _, name := range t.ListPlaceholderSuffixes("secret") {
			config.Vars["secret."+name] = template.NewString(rand.Text()[:24])
		}
	}
	if f.isIntercepted {
		for i, provider := range config.Providers {
			config.Providers[i].InterceptedHosts = mocks.ListPresetHosts(provider.Preset)
		}
	}
	if f.webhookURL == "" {
		return config, nil
	}
	hasWebhook := false
	for i := range config.Providers {
		provider := &config.Providers[i]
		if provider.Webhook == nil && provider.Preset != "" {
			rootRoute, _ := template.ParseRoute("POST /")
			provider.Webhook = &mockspec.Webhook{Request: template.Request{Route: rootRoute}}
		}
		if provider.Webhook != nil && f.webhookSecret != "" {
			provider.Webhook.Secret = template.NewLiteral(f.webhookSecret)
		}
		hasWebhook = hasWebhook || provider.Webhook != nil
	}
	if !hasWebhook {
		return config, errors.New("--webhook: no provider of the target has a `webhook`")
	}
	sendWebhook, err := mocks.NewWebhookSender(f.webhookURL, &http.Transport{DialContext: allowlist.NewDialer(f.allowHosts, nil).DialContext, DisableKeepAlives: true})
	if err != nil {
		return config, fmt.Errorf("--webhook: %w", err)
	}
	config.SendWebhook = logFirstFailure(sendWebhook, warningWriter)
	return config, nil
}

// logFirstFailure wraps send to log only the first of consecutive failed deliveries, which are retried several times per second.
func logFirstFailure(sendWebhook mocks.SendFunc, warningWriter io.Writer) mocks.SendFunc {
	var isFailing atomic.Bool
	return func(ctx context.Context, provider string, effect history.Effect, request template.RenderedRequest) (int, error) {
		status, err := sendWebhook(ctx, provider, effect, request)
		if hasFailed := status/100 != 2; !isFailing.Swap(hasFailed) && hasFailed && ctx.Err() == nil {
			fmt.Fprintln(warningWriter, "paytwice: a webhook wasn't acknowledged:", cmp.Or(err, fmt.Errorf("the response status was %d", status)))
		}
		return status, err
	}
}

func (f mockFlags) serveProviders(ctx context.Context, config mocks.Config, stdout io.Writer) error {
	providers, err := mocks.New(config)
	if err != nil {
		return err
	}
	defer providers.Close()
	host, port, err := net.SplitHostPort(f.listenAddress)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	stopProxy, err := f.startMockProxy(config.Providers, listener.Addr().String(), stdout)
	defer stopProxy()
	if err != nil {
		return fmt.Errorf("intercept: %w", err)
	}
	baseURL := "http://" + listener.Addr().String()
	for _, provider := range config.Providers {
		fmt.Fprintf(stdout, "%s: %s%s\n", provider.Name, baseURL, providers.GetPathPrefix(provider.Name))
		// Print the secret only if this command generated it.
		if f.webhookURL != "" && provider.Webhook != nil && (provider.Webhook.Secret.IsZero() || len(provider.Webhook.Secret.ListPlaceholders()) > 0) {
			fmt.Fprintf(stdout, "%s webhook secret: %s\n", provider.Name, providers.GetWebhookSecret(provider.Name))
		}
	}
	fmt.Fprintf(stdout, "ledger: %s%s\n", baseURL, mocks.LedgerPath)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := &http.Server{Handler: routeInterceptedHosts(providers, config.Providers, listener.Addr().String()), ReadTimeout: 30 * time.Second}
	serveResult := make(chan error, 1)
	go func() {
		serveResult <- server.Serve(listener)
		cancel()
	}()
	providers.PrintChanges(ctx, stdout)
	_ = server.Close()
	if err := <-serveResult; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
