package stack

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/paytwice/paytwice/internal/stores"
)

// minTemplateDuration is the duration of a migration from which copying its result is worth the search for the stack's own values.
const minTemplateDuration = 500 * time.Millisecond

// migrateDatabases runs service.migrate, unless the databases are copies of migrated ones.
func (s *Stack) migrateDatabases(ctx context.Context) error {
	if s.isCopied() {
		return nil
	}
	startTime := time.Now()
	err := s.runCommand(ctx, "migrate", s.Target.Service.MigrateCommand)
	isSlow := time.Since(startTime) >= minTemplateDuration
	for _, database := range s.databases {
		if err == nil && database.FinishMigration != nil {
			err = database.FinishMigration(ctx)
		}
	}
	// A migration may also have changed another store or a provider, which a copy of one database wouldn't show.
	if err == nil && isSlow && len(s.databases) == 1 && s.databases[0].SaveTemplate != nil && !s.hasCalledProvider.Load() &&
		!s.options.MigratesEachStack && s.Clock == nil && s.GetMaxStacks() > 1 && s.hasTriedTemplate.CompareAndSwap(false, true) {
		// Without a template, each stack runs its own migration.
		_ = s.databases[0].SaveTemplate(ctx, s.listUniqueValues())
	}
	return err
}

func (s *Stack) isCopied() bool {
	return slices.ContainsFunc(s.databases, func(database stores.Database) bool { return database.IsCopy })
}

// listUniqueValues returns the ports and secrets that differ between stacks.
func (s *Stack) listUniqueValues() (values []string) {
	for _, instance := range s.instances {
		for _, outboundLink := range instance.outboundLinks {
			values = append(values, strconv.Itoa(outboundLink.Addr().Port))
		}
	}
	s.reservedPorts.Range(func(port, _ any) bool {
		values = append(values, port.(string))
		return true
	})
	for _, provider := range s.Target.Providers {
		if provider.Webhook != nil && provider.Webhook.Secret.IsZero() {
			values = append(values, s.Mocks.GetWebhookSecret(provider.Name))
		}
	}
	return values
}

// HasCopiedDatabase reports whether any stack has started with a copy of a migrated database.
func (r *SharedResources) HasCopiedDatabase() bool { return r.hasCopiedDatabase.Load() }
