package infer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/yamlfile"
)

// referenceNames are in order of preference.
var referenceNames = strings.Fields(`reference merchantreference referenceid clientreferenceid clientreference externalreference
	ref orderreference orderref orderid ordernumber merchantorderid externalid invoiceid invoicenumber customid txref
	outtradeno endtoendid order`)

func rankReference(f *Field) int { return slices.Index(referenceNames, yamlfile.NormalizeName(f.Name)) }

// AssignReference assigns a placeholder to the order's reference, and to other reference fields with the same value.
// reference is nil if no field has such a name. assignedFields is empty if reference is not a string.
func AssignReference(fields []*Field, getValue func(*Field) string) (reference *Field, assignedFields []*Field) {
	candidates := FilterFields(fields, func(f *Field) bool { return rankReference(f) >= 0 })
	if len(candidates) == 0 {
		return nil, nil
	}
	reference = slices.MinFunc(candidates, func(a, b *Field) int {
		return cmp.Or(cmp.Compare(a.Depth, b.Depth), cmp.Compare(rankReference(a), rankReference(b)))
	})
	if reference.IsRaw {
		return reference, nil
	}
	value, placeholder := getValue(reference), "${ref}"
	if regexp.MustCompile("^" + uuidPattern + "$").MatchString(value) {
		placeholder = "${uuid}"
	}
	assignedFields = slices.DeleteFunc(candidates, func(f *Field) bool { return f.IsRaw || getValue(f) != value })
	for _, f := range assignedFields {
		f.Template = placeholder
	}
	return reference, assignedFields
}
