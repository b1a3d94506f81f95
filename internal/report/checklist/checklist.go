package checklist

import (
	"fmt"

	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// Result is the result of one question.
type Result string

// The values of Result.
const (
	Yes           Result = "yes"
	No            Result = "no"
	Partly        Result = "partly"
	NotObservable Result = "not observable"
)

// Item is one question with its result.
type Item struct {
	Question string `json:"question"`
	Result   Result `json:"answer"`
	Evidence string `json:"evidence"`
}

// Outcome holds the results of the check that the questions depend on.
type Outcome struct {
	Statuses map[string]verdict.Status
	// EnableHints maps each unchecked property to the reason.
	EnableHints map[string]string
	// HasRaceViolation is true if a duplicate took effect in a staged race.
	HasRaceViolation bool
	// MaxCalls is the contract's limit on provider calls, or 0.
	MaxCalls int
}

func (o Outcome) isViolated(property string) bool {
	return o.Statuses[property] == verdict.StatusViolated
}

func (o Outcome) hasDuplicateEffect() bool {
	return o.isViolated(properties.NoDoubleCapture) || o.isViolated(properties.NoDoubleEffect)
}

func newItem(result Result, format string, args ...any) Item {
	return Item{Result: result, Evidence: fmt.Sprintf(format, args...)}
}

var questions = []struct {
	text         string
	evaluateItem func(Evidence, Outcome) Item
}{
	{"Does one key go through all retries?", evaluateKeyReuse},
	{"Is the original result replayed?", evaluateReplay},
	{"Are duplicates stopped at storage?", evaluateStorageGuard},
	{"Are retries bounded, and do they back off?", evaluateRetryLimit},
	{"Are only safe calls retried?", evaluateRetrySafety},
	{"Are retries visible?", evaluateVisibility},
	{"Is an unknown outcome reconciled?", evaluateReconciliation},
	{"Is card data kept out of the logs?", evaluateCardData},
}

// EvaluateQuestions returns one Item for each question.
func (e Evidence) EvaluateQuestions(o Outcome) []Item {
	items := make([]Item, len(questions))
	for i, q := range questions {
		items[i] = q.evaluateItem(e, o)
		items[i].Question = q.text
	}
	return items
}

const noResendText = "No provider call was sent again after its outcome was hidden."

func (e Evidence) countResends() int {
	return e.counts[sameKeyResendCount] + e.counts[resendAfterQueryCount] + e.counts[newKeyResendCount] + e.counts[keylessResendCount]
}

func evaluateKeyReuse(e Evidence, _ Outcome) Item {
	switch {
	case e.countResends() == 0:
		return newItem(NotObservable, noResendText)
	case e.counts[newKeyResendCount] > 0:
		return newItem(No, "%d of %d resent provider calls had a new key.", e.counts[newKeyResendCount], e.countResends())
	case e.counts[sameKeyResendCount] == 0:
		return newItem(NotObservable, "The resent calls carried no key that the provider knows.")
	default:
		return newItem(Yes, "All %d keyed provider calls that were sent again kept their key.", e.counts[sameKeyResendCount])
	}
}

func evaluateReplay(e Evidence, o Outcome) Item {
	switch {
	case e.counts[differentIDReplayCount] > 0:
		return newItem(No, "%d of %d repeated successes named another resource.", e.counts[differentIDReplayCount], e.counts[replayCount])
	case o.isViolated(properties.StableReplay):
		return newItem(No, "%s is violated.", properties.StableReplay)
	case e.counts[replayCount] == 0:
		return newItem(NotObservable, "No request succeeded twice.")
	default:
		return newItem(Yes, "None of %d repeated successes named another resource, and %d were the same byte for byte.", e.counts[replayCount], e.counts[identicalReplayCount])
	}
}

func evaluateStorageGuard(e Evidence, o Outcome) Item {
	switch {
	case o.HasRaceViolation:
		return newItem(No, "A duplicate took effect while the first request was held.")
	case e.counts[injectedRaceCount] == 0:
		return newItem(NotObservable, "No race was staged at the store between two instances.")
	case o.hasDuplicateEffect():
		return newItem(Partly, "%d races were staged at the store, and the reported duplicates have another cause.", e.counts[injectedRaceCount])
	default:
		return newItem(Yes, "In %d races a duplicate reached another instance while the first was held at the store, and none took effect twice.", e.counts[injectedRaceCount])
	}
}

func evaluateRetryLimit(e Evidence, o Outcome) Item {
	observation := fmt.Sprintf("One call was sent at most %d times in all, and the delays increased in %d of %d long retry sequences.", e.maxSequenceLength, e.counts[backoffSequenceCount], e.counts[longSequenceCount])
	switch {
	case o.MaxCalls > 0 && o.isViolated(properties.PoliteRetries):
		return newItem(No, "%s is violated. %s", properties.PoliteRetries, observation)
	case e.counts[longSequenceCount] == 0:
		return newItem(NotObservable, "The service never sent one call four times without a client retry, which is the minimum for measuring a backoff.")
	case o.MaxCalls == 0:
		return newItem(Partly, "%s The contract sets no `max-calls`, so no bound was checked.", observation)
	case 2*e.counts[backoffSequenceCount] < e.counts[longSequenceCount]:
		return newItem(Partly, "The bound of %d calls for each attempt of the client held. %s", o.MaxCalls, observation)
	default:
		return newItem(Yes, "The bound of %d calls for each attempt of the client held. %s", o.MaxCalls, observation)
	}
}

func evaluateRetrySafety(e Evidence, o Outcome) Item {
	unsafeCount := e.counts[newKeyResendCount] + e.counts[keylessResendCount]
	switch {
	case e.countResends() == 0:
		return newItem(NotObservable, noResendText)
	case unsafeCount == 0:
		return newItem(Yes, "Of the calls with a hidden outcome, %d were sent again under their key and %d after querying the provider.", e.counts[sameKeyResendCount], e.counts[resendAfterQueryCount])
	case o.hasDuplicateEffect():
		return newItem(No, "%d of %d calls with a hidden outcome were sent again with neither their key nor a prior query.", unsafeCount, e.countResends())
	default:
		return newItem(Partly, "%d of %d calls with a hidden outcome were sent again with neither their key nor a prior query. No duplicate effect resulted.", unsafeCount, e.countResends())
	}
}

func evaluateVisibility(e Evidence, _ Outcome) Item {
	if e.counts[markedReplayCount] == 0 {
		return newItem(NotObservable, "No response had the contract's replay marker. Metrics and traces aren't read.")
	}
	return newItem(Partly, "%d of %d repeated successes were marked as replays. Metrics and traces aren't read.", e.counts[markedReplayCount], e.counts[replayCount])
}

func evaluateReconciliation(e Evidence, o Outcome) Item {
	observation := fmt.Sprintf("%d of %d operations got a final record after the provider's response was hidden and the client had abandoned them.", e.counts[reconciledOperationCount], e.counts[abandonedOperationCount])
	switch {
	case e.counts[abandonedOperationCount] == 0:
		return newItem(NotObservable, "No history has the record of an operation that the client abandoned while the provider's response was hidden.")
	case e.counts[reconciledOperationCount] == 0:
		return newItem(No, "%s", observation)
	case e.counts[reconciledOperationCount] < e.counts[abandonedOperationCount]:
		return newItem(Partly, "%s", observation)
	case o.isViolated(properties.BooksAgree):
		return newItem(Partly, "%s But %s is violated.", observation, properties.BooksAgree)
	default:
		return newItem(Yes, "%s", observation)
	}
}

func evaluateCardData(_ Evidence, o Outcome) Item {
	switch {
	case o.isViolated(properties.NoSecretsLogged):
		return newItem(No, "Card data from a request is in the service's output.")
	case o.Statuses[properties.NoSecretsLogged] == verdict.StatusHeld:
		return newItem(Yes, "The card data in requests never appeared in the service's output.")
	default:
		return newItem(NotObservable, "%s is unchecked: %s.", properties.NoSecretsLogged, o.EnableHints[properties.NoSecretsLogged])
	}
}
