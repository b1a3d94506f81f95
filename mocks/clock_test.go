package mocks_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/mocks"
)

func (f stripeFixture) passTime(duration time.Duration) {
	f.AdvanceClock(duration)
	f.ExpireObjects(duration)
}

func TestStripeExpiresKeysAndSessionsAfterADay(t *testing.T) {
	f := newStripeFixture(t)
	createSession := func() string { return f.createObject("checkout/sessions", sessionForm, "Idempotency-Key: k1") }
	id := createSession()
	f.passTime(23 * time.Hour)
	assert.Equal(t, id, createSession())
	assert.Equal(t, "open", f.sendGet("checkout/sessions/"+id).getField("$.status"))
	f.passTime(24 * time.Hour)
	assert.NotEqual(t, id, createSession())
	assert.Equal(t, "expired", f.sendGet("checkout/sessions/"+id).getField("$.status"))
}

func TestStripeReleasesAHoldAfterSevenDays(t *testing.T) {
	f := newStripeFixture(t)
	id := f.requireAction(f.createObject("checkout/sessions", sessionForm+"&payment_intent_data[capture_method]=manual"), mocks.CustomerPays).IntentID
	f.passTime(6 * 24 * time.Hour)
	assert.Equal(t, "requires_capture", f.sendGet("payment_intents/"+id).getField("$.status"))
	f.passTime(24 * time.Hour)
	assert.Equal(t, "automatic", f.sendGet("payment_intents/"+id).getField("$.cancellation_reason"))
	assert.Equal(t, []string{"hold 2000 succeeded", "void 2000 succeeded"}, f.summarizeLedger())
}

func TestStripeRenewsEachPeriodThatHasEnded(t *testing.T) {
	f := newStripeFixture(t)
	f.requireAction(f.createObject("checkout/sessions", subscriptionForm), mocks.CustomerPays)
	f.passTime(63 * 24 * time.Hour)
	assert.Equal(t, []string{"charge 2000 succeeded", "charge 2000 succeeded", "charge 2000 succeeded"}, f.summarizeLedger())
}
