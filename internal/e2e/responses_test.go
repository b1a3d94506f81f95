package e2e

import (
	"crypto/rand"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/properties"
)

const (
	// acceptsEachPayload queues another payment for each payload under a used key.
	acceptsEachPayload flaw = "accepts each payload"
	// abandonsCharge keeps the key of a payment whose only provider call failed.
	abandonsCharge flaw = "abandons the charge"
)

func TestANewIDForAChangedAmountIsAViolation(t *testing.T) {
	checkCorrectAndFlawed(t, serviceConfig{}, acceptsEachPayload, properties.MismatchRejected, func(t *testing.T, config serviceConfig) *paytwice.Report {
		var mu sync.Mutex
		bodyByKey, idByRequest := map[string]string{}, map[string]string{}
		url := startServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			key := r.Header.Get("Idempotency-Key")
			mu.Lock()
			defer mu.Unlock()
			if firstBody, isKeyUsed := bodyByKey[key]; err != nil || isKeyUsed && firstBody != string(body) && config.Flaw != acceptsEachPayload {
				writeError(w, http.StatusUnprocessableEntity, "invalid body or payload mismatch")
				return
			}
			if bodyByKey[key] = string(body); idByRequest[key+string(body)] == "" {
				idByRequest[key+string(body)] = rand.Text()
			}
			writeJSON(w, http.StatusCreated, jsonObject{"id": idByRequest[key+string(body)], "status": "pending"})
		}))
		return runCheck(t, formatURLService(url)+payYAML+"\n    status: {done: succeeded}", paytwice.Options{Plans: new(0)})
	})
}

func TestOverlappingMatchersDoNotHideALostPayment(t *testing.T) {
	const targetYAML = providerEnvYAML + "\n  settle: 500ms" + providerYAML + payYAML + "\ncontract: {replayed: {status: 409}, mismatch: {status: 409}}"
	checkCorrectAndFlawed(t, serviceConfig{Contract: uniformConflict}, abandonsCharge, properties.NoLostOperation, func(t *testing.T, config serviceConfig) *paytwice.Report {
		options := config.getHandlerOptions()
		options.Plans, options.Faults = new(0), []faults.Family{faults.OnProvider}
		return runCheck(t, targetYAML, options)
	})
}
