package har

import (
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/template"
)

// lookup is a read after the payment that returns the order's records.
type lookup struct {
	*call
	itemsPath string
	record    template.Document
	status    infer.StatusSection
}

// findLookup selects the last read that names the order, or else the payment, and whose response has a record with a status.
func (im *importer) findLookup() {
	payment := im.getPayment()
	paymentID, _ := payment.response.Doc.InferPath("id").SelectString(payment.response.Doc)
	bestScore := 0
	for _, c := range im.calls[payment.position+1:] {
		itemsPath, record := infer.FindItemsPath(c.response.Doc, paymentID)
		if c.isWrite || c == im.returnRequest || c.bodyErr != nil || record.InferPath(infer.StatusNames...).IsZero() {
			continue
		}
		if score := im.scoreAsLookup(c); score > 0 && score >= bestScore {
			bestScore, im.lookup = score, &lookup{call: c, itemsPath: itemsPath, record: record}
		}
	}
	if im.lookup == nil {
		im.addNote("The recording has no request that reads the paid order as JSON, so the file has no `lookup`. `paytwice validate` suggests one.")
		return
	}
	im.lookup.isKept = true
	im.lookup.addGuess("this request returns the order's payments. `failed` lists the usual values; `paytwice validate` shows the real ones.")
	im.listStatuses()
}

// scoreAsLookup returns 2 if the URL or body of c identifies the order, 1 if it identifies only the payment, and otherwise 0.
func (im *importer) scoreAsLookup(c *call) (score int) {
	payment := im.getPayment()
	for _, field := range slices.Concat(c.segments, c.fields) {
		switch origin := im.findOrigin(c, field); {
		case origin != nil && origin.source == payment.call:
			score = max(score, 1)
		case origin != nil && origin.source.position < payment.position && im.isOrderValue(origin):
			return 2
		case origin == nil && im.isClientReference(field.Value):
			return 2
		}
	}
	return score
}

// listStatuses reads the status in each response of the lookup's route.
func (im *importer) listStatuses() {
	l := im.lookup
	statusPath, itemsPath := l.record.InferPath(infer.StatusNames...), newPathSelector(l.itemsPath).Path
	l.status.Path = statusPath.String()
	for _, c := range im.calls[im.getPayment().position:] {
		if c.String() != l.String() || c.name != l.name {
			continue
		}
		for _, record := range itemsPath.SelectDocuments(c.response.Doc) {
			status, _ := statusPath.SelectString(record)
			l.status.AddValue(infer.GuessState(status), status)
		}
	}
	addValues := func(state history.RecordState, values ...string) {
		for _, value := range values {
			l.status.AddValue(state, value)
		}
	}
	if !slices.ContainsFunc(l.status.ValuesByState[history.RecordDone], func(status string) bool { return !template.ContainsAnyWord(status, "refund") }) {
		l.addGuess("the recording shows no paid record, so `done` lists the usual values.")
		addValues(history.RecordDone, "paid", "succeeded", "completed", "captured")
	}
	if im.hasRefund() {
		addValues(history.RecordDone, "refunded", "partially_refunded")
	}
	addValues(history.RecordFailed, "failed", "declined")
}

// saveRecordValue returns the entry of `lookup.save` for the value of field. It returns nil if l is nil, or its record lacks the value.
func (l *lookup) saveRecordValue(field *infer.Field) *savedValue {
	if l == nil {
		return nil
	}
	recordField := findFirst(infer.ListDocumentFields(l.record), func(f *infer.Field) bool { return f.Value == field.Value })
	if recordField == nil {
		return nil
	}
	v := l.findSavedValue(&savedValue{source: l.call, selector: newPathSelector(recordField.Path), value: field.Value, name: proposeName(field)})
	if !slices.Contains(l.savedValues, v) {
		l.savedValues = append(l.savedValues, v)
	}
	return v
}
