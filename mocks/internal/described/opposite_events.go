package described

import (
	"crypto/rand"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

func (m *mock) BuildOppositeEvents(entry *ledger.Entry, isForeign bool) []webhook.Event {
	state := history.EffectDone
	if entry.Outcome.GetFinalState() == history.EffectDone {
		state = history.EffectFailed
	}
	vars := m.buildEntryVars(entry, state, nil)
	for _, name := range []string{"id", "parent"} {
		if isForeign && vars[name].String() != "" {
			vars[name] = template.NewString("obj_" + rand.Text())
		}
	}
	event, err := m.Webhooks.NewEvent(vars)
	if err != nil {
		return nil // as in emitEvent
	}
	return []webhook.Event{event}
}
