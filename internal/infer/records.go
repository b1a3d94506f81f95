package infer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// StatusNames are the names of a record's status, in order of preference.
var StatusNames = []string{"paymentstatus", "paymentstate", "financialstatus", "status", "state"}

// IsPaymentName reports whether the name of a table, or a JSONPath, is that of payments.
func IsPaymentName(name string) bool {
	return template.ContainsAnyWord(name, "payment", "transaction", "charge") && !template.ContainsAnyWord(name, "method", "event", "session", "refund")
}

// FindItemsPath returns the `lookup.items` that selects the payment records in document, and the first such record.
// paymentID may be empty. It returns "" if no object has a status or that id.
func FindItemsPath(document template.Document, paymentID string) (itemsPath string, record template.Document) {
	scores := map[string]int{}
	for _, scalar := range document.ListLocatedScalars() {
		isStatus := slices.Contains(StatusNames, yamlfile.NormalizeName(scalar.Name)) && scalar.IsQuoted
		if !isStatus && (scalar.Name != "id" || scalar.Value != paymentID) || template.ContainsAnyWord(scalar.Path, "address", "refund", "shipp", "shipment") {
			continue
		}
		parentPath := scalar.GetParentPath()
		if scores[parentPath] == 0 && IsPaymentName(parentPath) {
			scores[parentPath] = 2
		}
		if isStatus {
			scores[parentPath] |= 4
		} else {
			scores[parentPath] |= 1
		}
		if scores[parentPath] > scores[itemsPath] {
			itemsPath = parentPath
		}
	}
	if path, err := template.ParsePath(itemsPath); err == nil {
		record = path.SelectDocuments(document)[0]
	}
	return itemsPath, record
}

// statusWords are tested in order, since "unpaid" contains "paid".
var statusWords = []struct {
	state history.RecordState
	words []string
}{
	{history.RecordHeld, []string{"requirescapture", "uncaptured"}},
	{history.RecordFailed, []string{"fail", "declin", "reject", "refus", "denied", "error", "unsuccess", "expired", "cancel"}},
	{history.RecordPending, strings.Fields("pending processing open created new unpaid notpaid await wait requires queued started initi progress incomplete draft")},
	{history.RecordVoided, []string{"void", "released"}},
	{history.RecordHeld, []string{"authori", "held"}},
}

// GuessState returns the state that a status value's name suggests. Any unknown name is history.RecordDone.
func GuessState(status string) history.RecordState {
	for _, entry := range statusWords {
		if template.ContainsAnyWord(status, entry.words...) {
			return entry.state
		}
	}
	return history.RecordDone
}

// StatusSection is the `status` of a lookup.
type StatusSection struct {
	Path          string
	ValuesByState map[history.RecordState][]string
}

// AddValue lists status under state, unless the section has it or state is pending.
func (s *StatusSection) AddValue(state history.RecordState, status string) {
	for _, values := range s.ValuesByState {
		if slices.Contains(values, status) {
			return
		}
	}
	if s.ValuesByState == nil {
		s.ValuesByState = map[history.RecordState][]string{}
	}
	if state != history.RecordPending && status != "" {
		s.ValuesByState[state] = append(s.ValuesByState[state], status)
	}
}

// String returns the section in YAML's flow style.
func (s StatusSection) String() string {
	var pairs []string
	if s.Path != "$.status" {
		pairs = append(pairs, "path: "+yamlfile.FormatFlowScalar(s.Path))
	}
	for _, state := range []history.RecordState{history.RecordDone, history.RecordHeld, history.RecordVoided, history.RecordFailed, history.RecordParked} {
		var values []string
		for _, value := range s.ValuesByState[state] {
			values = append(values, yamlfile.FormatFlowScalar(template.NewLiteral(value).String()))
		}
		if len(values) > 0 {
			pairs = append(pairs, fmt.Sprintf("%s: [%s]", state, strings.Join(values, ", ")))
		}
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}
