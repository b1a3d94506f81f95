package executor

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/matcher"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/scenarios"
)

// ServiceModel holds the properties of a service that its target file doesn't specify. Discovery builds it.
// It must not be modified after it is assigned to an Executor.
type ServiceModel struct {
	Operations []OperationModel
	// InitialRecordCount is the number of records that the lookup returns for a new order.
	InitialRecordCount int
	// CorrelatesByTime means that provider calls contain no identifier of their order.
	CorrelatesByTime bool
}

// OperationModel describes one operation, from the target file and from its fault-free runs.
type OperationModel struct {
	scenarios.Operation
	Classifier ResponseClassifier
	// IsDiscovered means that the fault-free runs of the operation are complete.
	IsDiscovered bool
	// HasTrailingWork means that the service sends messages after its response.
	HasTrailingWork bool
}

// ResponseClassifier holds the paths and status values that classify the responses of one operation.
type ResponseClassifier struct {
	IDPath, StatusPath template.Path
	// Statuses lists the status values by meaning. It is nil if the target file has none.
	Statuses *target.StatusMapping
	// BaselineStatus is the status value in a fault-free response, and ParentStatus that of the parent operation.
	BaselineStatus, ParentStatus string
	// DuplicateStatusCode is the HTTP status of a replay that is rejected but contains the ID of the first result, or 0.
	DuplicateStatusCode int
	// Success and Failure are the operation's matchers in the target file.
	Success, Failure matcher.List
	// IsGraphQL means that a status code is no evidence of success.
	IsGraphQL bool
	// Locations match the redirects of the fault-free runs. It is nil until those runs have been compared.
	Locations []LocationPattern
}

// SelectID returns the resource id in the body of response, or else in the location that it redirects to, or "".
func (c *ResponseClassifier) SelectID(response client.Response) string {
	bodyID, _ := c.IDPath.SelectString(response.Doc)
	locationID, _ := c.matchLocation(response.GetRedirectLocation())
	return cmp.Or(bodyID, locationID)
}

func (c *ResponseClassifier) matchLocation(location string) (id string, isMatch bool) {
	for _, pattern := range c.Locations {
		if id, isMatch = pattern.MatchLocation(location); isMatch {
			break
		}
	}
	return id, isMatch
}

// GetOperation returns the operation with the given name, which must exist.
func (m ServiceModel) GetOperation(name string) *OperationModel {
	return &m.Operations[slices.IndexFunc(m.Operations, func(o OperationModel) bool { return o.Name == name })]
}

// BuildProbeRequest returns a request that creates a new order, with a synchronous operation if there is one.
func (m ServiceModel) BuildProbeRequest(probeNumber int) scenarios.Request {
	rootOperations := slices.DeleteFunc(slices.Clone(m.Operations), func(o OperationModel) bool { return o.ParentName != "" || o.Baseline.ExpectsRefusal })
	o := rootOperations[max(0, slices.IndexFunc(rootOperations, func(o OperationModel) bool { return !o.Baseline.IsAsync }))]
	name := fmt.Sprintf("fresh%d", probeNumber)
	return o.BuildRequest(name, name)
}

// classification holds the class and the resource ID of one response, independent of other attempts.
type classification struct {
	class      history.ResponseClass
	id         string
	isReplayed bool
}

// defaultBusyStatusCodes are classified as Busy if the contract doesn't define the in-flight response.
var defaultBusyStatusCodes = []int{http.StatusConflict, http.StatusLocked, http.StatusTooEarly}

func matchesResponse(matchers matcher.List, response client.Response) bool {
	return matchers.MatchesMessage(response.StatusCode, response.Header, response.Body, response.Doc)
}

func (m *OperationModel) classifyResponse(contract *target.Contract, outcome client.Outcome) classification {
	response := outcome.Response
	isInFlight, isMismatch := matchesResponse(contract.InFlight, response), matchesResponse(contract.Mismatch, response)
	result := classification{isReplayed: matchesResponse(contract.Replayed, response)}
	id, isFailure := m.Classifier.SelectID(response), matchesResponse(m.Classifier.Failure, response)
	isServerError := response.StatusCode >= http.StatusInternalServerError
	hasResult := !isFailure && !isServerError && m.containsResult(response, id)
	mayRejectReplay := !isServerError && (!hasResult || response.GetRedirectLocation() != "" && m.Classifier.Success == nil)
	switch {
	case outcome.ShouldResend, response.StatusCode == http.StatusTooManyRequests, response.StatusCode == http.StatusRequestTimeout:
		result.class = history.Busy
	case mayRejectReplay && (result.isReplayed && !isStoredRejection(contract, response) || response.StatusCode == m.Classifier.DuplicateStatusCode):
		result.class, result.id, result.isReplayed = history.Duplicate, id, result.isReplayed && !isInFlight && !isMismatch
	case isInFlight:
		result.class = history.Busy
	case isMismatch:
		result.class = history.Mismatch
	case isFailure:
		result.class = history.Refused
	case isServerError:
		result.class = history.ServerError
	case hasResult:
		result.class, result.id = m.classifySuccess(response), id
	case len(contract.InFlight) == 0 && !result.isReplayed && slices.Contains(defaultBusyStatusCodes, response.StatusCode):
		result.class = history.Busy
	case response.GetEffectiveStatus() >= http.StatusBadRequest:
		result.class = history.Refused
	case response.StatusCode/100 == 2 && !response.IsError && m.classifySuccess(response) == history.Failed:
		result.class, result.id = history.Failed, id
	default:
		result.class = history.UnspecifiedError
	}
	return result
}

// containsResult reports whether response describes the operation's result, as opposed to an error.
func (m *OperationModel) containsResult(response client.Response, id string) bool {
	c := &m.Classifier
	switch location := response.GetRedirectLocation(); {
	case c.Success != nil:
		return matchesResponse(c.Success, response)
	case location != "":
		// Any other location may be an error page.
		_, isKnownLocation := c.matchLocation(location)
		return isKnownLocation || c.Locations == nil || id != ""
	case c.IsGraphQL && id == "" && (m.Baseline.CreatesResource || response.IsPartial):
		// The query may select no field of an error type in a union.
		return false
	case c.IsGraphQL && slices.Equal(response.Doc.GetMember("data").ListScalars(), []string{"false"}):
		return false
	}
	return response.StatusCode/100 == 2 && !response.IsError
}

// isStoredRejection distinguishes a replayed rejection from a replayed success that has the form of an error. The former has a
// replay marker that any status can have; the latter is matched by its status, its location or its body.
func isStoredRejection(contract *target.Contract, response client.Response) bool {
	if response.StatusCode == http.StatusOK {
		response.StatusCode = 0
	} else {
		response.StatusCode = http.StatusOK
	}
	return matchesResponse(contract.Replayed, response) &&
		!slices.ContainsFunc(contract.Replayed, func(m matcher.Matcher) bool { return m.Substring != "" || m.LocationSubstring != "" })
}

// classifySuccess classifies a response that contains a result. An ambiguous response is classified as Accepted,
// so that the records and the ledger determine the outcome.
func (m *OperationModel) classifySuccess(response client.Response) history.ResponseClass {
	status, hasStatus := m.Classifier.StatusPath.SelectString(response.Doc)
	state := history.RecordPending
	if m.Classifier.Statuses != nil {
		state = GetRecordState(m.Classifier.Statuses, status)
	}
	// The page behind a redirect may show a failure, and an error may have removed the status from a partial result.
	mayHideStatus := response.IsPartial || response.GetRedirectLocation() != "" && m.Classifier.Success == nil
	switch {
	case response.StatusCode == http.StatusAccepted, !hasStatus && (m.Baseline.IsAsync || mayHideStatus):
		return history.Accepted
	case !hasStatus, status == m.Classifier.BaselineStatus && !m.Baseline.IsAsync:
		return history.Succeeded
	case state == history.RecordDone && m.ParentName != "" && status == m.Classifier.ParentStatus:
		// The response shows the payment in its state before this operation.
		return history.Accepted
	case state == history.RecordDone,
		state == history.RecordHeld && m.Kind == history.OperationAuthorize,
		m.Kind == history.OperationVoid && (state == history.RecordVoided || state == history.RecordFailed && !m.IsDiscovered):
		return history.Succeeded
	case state == history.RecordFailed:
		return history.Failed
	default:
		return history.Accepted
	}
}

// GetRecordState returns the state under which statuses lists status. statuses may be nil.
func GetRecordState(statuses *target.StatusMapping, status string) history.RecordState {
	switch {
	case statuses == nil:
		return history.RecordListed
	case slices.Contains(statuses.HeldValues, status):
		return history.RecordHeld
	case slices.Contains(statuses.VoidedValues, status):
		return history.RecordVoided
	case slices.Contains(statuses.ParkedValues, status):
		return history.RecordParked
	case slices.Contains(statuses.DoneValues, status):
		return history.RecordDone
	case slices.Contains(statuses.FailedValues, status):
		return history.RecordFailed
	default:
		return history.RecordPending
	}
}

// rankClass returns 1 for Succeeded, 0 for Accepted, and -1 for a class that doesn't acknowledge the operation.
func rankClass(class history.ResponseClass) int {
	return slices.Index([]history.ResponseClass{history.Accepted, history.Succeeded}, class)
}

// IsAcknowledgement reports whether class confirms that the operation exists.
func IsAcknowledgement(class history.ResponseClass) bool { return rankClass(class) >= 0 }

// IsRefusal reports whether class states that the operation wasn't applied.
func IsRefusal(class history.ResponseClass) bool {
	return class == history.Refused || class == history.Mismatch || class == history.Failed
}

// isFinal reports whether a client stops retrying after a response of this class.
func isFinal(class history.ResponseClass) bool {
	return IsAcknowledgement(class) || class == history.Duplicate || IsRefusal(class)
}
