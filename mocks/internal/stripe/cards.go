package stripe

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

// testCard is the behaviour of a test payment method. The zero value succeeds immediately.
type testCard struct {
	// code and declineCode are set for a card that is declined, after any 3-D Secure challenge.
	code, declineCode                     string
	last4                                 string
	requiresChallenge, passesVerification bool
	// isDelayed marks a bank debit, whose attempt is pending with no action for the customer.
	isDelayed bool
	// hasUnknownStatus makes the attempt pending under provider.UnknownStatus, with no action for the customer.
	hasUnknownStatus bool
	// paymentOutcome is the optional outcome of a payment that needs no challenge and isn't declined.
	paymentOutcome, refundOutcome ledger.Outcome
}

var (
	declinedCard = testCard{code: "card_declined", declineCode: "generic_decline"}
	// authenticationRequiredCard requires a challenge in an off-session payment. authenticationFailedCard fails its challenge.
	authenticationRequiredCard = testCard{code: "authentication_required", declineCode: "authentication_required"}
	authenticationFailedCard   = testCard{code: "payment_intent_authentication_failure", requiresChallenge: true}
)

// testCards are Stripe's test cards, by their tokens without the prefixes that findTestCard removes.
var testCards = map[string]testCard{
	"chargeDeclined":                                        {last4: "0002", code: "card_declined", declineCode: "generic_decline"},
	"chargeCustomerFail":                                    {last4: "0341", code: "card_declined", declineCode: "generic_decline", passesVerification: true},
	"chargeDeclinedInsufficientFunds":                       {last4: "9995", code: "card_declined", declineCode: "insufficient_funds"},
	"chargeDeclinedLostCard":                                {last4: "9987", code: "card_declined", declineCode: "lost_card"},
	"chargeDeclinedStolenCard":                              {last4: "9979", code: "card_declined", declineCode: "stolen_card"},
	"chargeDeclinedExpiredCard":                             {last4: "0069", code: "expired_card", declineCode: "expired_card"},
	"chargeDeclinedIncorrectCvc":                            {last4: "0127", code: "incorrect_cvc", declineCode: "incorrect_cvc"},
	"chargeDeclinedProcessingError":                         {last4: "0119", code: "processing_error", declineCode: "processing_error"},
	"chargeDeclinedVelocityLimitExceeded":                   {last4: "6975", code: "card_declined", declineCode: "card_velocity_exceeded"},
	"chargeDeclinedFraudulent":                              {code: "card_declined", declineCode: "fraudulent"},
	"radarBlock":                                            {last4: "0019", code: "card_declined", declineCode: "fraudulent"},
	"authenticationRequired":                                {last4: "3184", requiresChallenge: true},
	"threeDSecureRequired":                                  {requiresChallenge: true},
	"threeDSecure2Required":                                 {last4: "3220", requiresChallenge: true},
	"threeDSecureRequiredChargeDeclined":                    {code: "card_declined", declineCode: "generic_decline", requiresChallenge: true},
	"threeDSecureRequiredProcessingError":                   {code: "card_declined", declineCode: "processing_error", requiresChallenge: true},
	"authenticationRequiredChargeDeclinedInsufficientFunds": {last4: "3178", code: "card_declined", declineCode: "insufficient_funds", requiresChallenge: true},
	"pendingRefund":                                         {refundOutcome: ledger.PendingThenSucceeded},
	"refundFail":                                            {refundOutcome: ledger.SucceededThenFailed},
	"createDispute":                                         {paymentOutcome: ledger.SucceededThenDisputed},
	"debit_partialAuthorization":                            {paymentOutcome: ledger.PartiallyApproved},
	// The token that the reference core's other mocks decline.
	"pm_declined": declinedCard,
}

func isTestToken(id string) bool {
	return strings.HasPrefix(id, "pm_card_") || strings.HasPrefix(id, "tok_")
}

func findTestCard(token string) testCard {
	for _, prefix := range []string{"pm_card_", "tok_", "visa_"} {
		token = strings.TrimPrefix(token, prefix)
	}
	return testCards[token]
}

// findTestCardByNumber compares only the last digits, which are unique among testCards.
func findTestCardByNumber(number string) testCard {
	for _, card := range testCards {
		if card.last4 != "" && strings.HasSuffix(number, card.last4) {
			return card
		}
	}
	return testCard{}
}

// failsVerification reports whether the card is declined already when it is saved.
func (card testCard) failsVerification() bool {
	return card.code != "" && !card.requiresChallenge && !card.passesVerification
}

// selectCard returns the behaviour of the intent's payment method on this call, with OutcomeHeader applied.
func (c *apiCall) selectCard() testCard {
	card := c.intent.method.behavior
	switch forcedOutcome := c.GetForcedOutcome(); {
	case card.code != "":
	case c.ForcesUnknownStatus():
		card = declinedCard
		card.hasUnknownStatus = true
	case forcedOutcome == ledger.Declined:
		card = declinedCard
	case card.paymentOutcome == ledger.PartiallyApproved && !c.intent.allowsPartialAuthorization:
		card = testCards["chargeDeclinedInsufficientFunds"]
	case forcedOutcome == ledger.PendingThenSucceeded && c.isCustomerPresent():
		card.requiresChallenge = true
	case forcedOutcome == ledger.PendingThenFailed && c.isCustomerPresent():
		card = authenticationFailedCard
	}
	card.paymentOutcome = cmp.Or(card.paymentOutcome, c.GetForcedOptionalOutcome(c.getOptionalOutcomes()))
	if c.intent.isAuthenticated {
		card.requiresChallenge = false
	}
	if card.requiresChallenge && !c.isCustomerPresent() {
		return authenticationRequiredCard
	}
	return card
}

func (card testCard) getOutcome() ledger.Outcome {
	switch isPending := card.hasUnknownStatus || card.requiresChallenge || card.isDelayed; {
	case isPending && card.code != "":
		return ledger.PendingThenFailed
	case isPending:
		return ledger.PendingThenSucceeded
	case card.code != "":
		return ledger.Declined
	}
	return card.paymentOutcome
}

// getCaptureOutcome returns the outcome of the capture of a hold, which can be disputed but not partially approved.
func (card testCard) getCaptureOutcome() ledger.Outcome {
	if card.paymentOutcome == ledger.SucceededThenDisputed {
		return card.paymentOutcome
	}
	return ledger.Succeeded
}

func (card testCard) buildError() *apiError {
	apiErr := newAPIError(http.StatusPaymentRequired, card.code, "Your card was declined.")
	if apiErr.DeclineCode = card.declineCode; apiErr.DeclineCode == "" {
		apiErr.Message = "The customer failed to authenticate."
	} else {
		apiErr.Type = "card_error"
	}
	return apiErr
}
