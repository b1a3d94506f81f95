package curl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/infer"
)

// inference finds the idempotency key, the amount and the reference in a request, and assigns placeholders to them.
type inference struct {
	*request
	fields []*infer.Field
}

// inferKey returns the `key` section, and whether the operation must also send the key in idempotency.DefaultHeader.
func (in *inference) inferKey() (section infer.KeySection, needsDefaultHeader bool) {
	section, hasKey := in.findKey(infer.IsKeyName)
	if !hasKey {
		if section, hasKey = in.findKey(infer.IsPossibleKeyName); hasKey && section.Header != idempotency.DefaultHeader {
			in.addNote("That name may not be an idempotency key, so the key is also sent in an %s header.", idempotency.DefaultHeader)
			needsDefaultHeader = true
		}
	}
	if !hasKey {
		in.addNote("The command has no idempotency key, so one is sent in an %s header. If the service reads it elsewhere, add it to the command.", idempotency.DefaultHeader)
	}
	return section, needsDefaultHeader
}

func (in *inference) findKey(matchesName func(string) bool) (section infer.KeySection, hasKey bool) {
	if index := slices.IndexFunc(in.headers, func(h header) bool { return matchesName(h.name) }); index >= 0 {
		key := in.headers[index]
		in.headers = slices.DeleteFunc(in.headers, func(h header) bool { return strings.EqualFold(h.name, key.name) })
		in.addNote("The key is the header %s.", key.name)
		return infer.KeySection{Header: key.name, Format: inferKeyFormat(key.value)}, true
	}
	candidates := infer.FilterFields(in.fields, func(f *infer.Field) bool { return matchesName(f.Name) })
	if len(candidates) == 0 {
		return infer.KeySection{Header: idempotency.DefaultHeader}, false
	}
	in.addNote("The key is %s.", candidates[0])
	return infer.AssignKey(candidates[0], inferKeyFormat(candidates[0].Value)), true
}

// inferKeyFormat keeps only the quotes of a sample that contains a variable.
func inferKeyFormat(sample string) string {
	if markerPattern.MatchString(sample) {
		sample = strings.Repeat(`"`, strings.Count(sample, `"`))
	}
	return infer.GetKeyFormat(sample)
}

func (in *inference) resolveValue(f *infer.Field) string {
	value, _ := in.expansions.resolveMarkers(f.Value)
	return value
}

// inferAmount assigns ${amount} to at most one field, and returns the `amount` section.
func (in *inference) inferAmount() (section infer.AmountSection) {
	const instruction = "To choose the amount, edit ${amount} in the file that `paytwice init --curl` writes."
	candidates := infer.ListAmounts(in.fields, in.resolveValue)
	if len(candidates) == 0 {
		in.addNote("No amount was found in the request. %s", instruction)
		return section
	}
	amount, otherCandidates := candidates[0], candidates[1:]
	if infer.HasLineItem(otherCandidates) {
		in.addNote("No amount is varied, because %s may have to add up with %s. %s", amount, infer.JoinFields(otherCandidates), instruction)
		return section
	}
	amount.Template, section.IsQuoted = "${amount}", amount.IsQuoted
	unit := "in minor units: 2000 is 20.00"
	if section.DecimalDigits = infer.CountDecimalDigits(in.resolveValue(amount)); section.DecimalDigits > 0 {
		unit = fmt.Sprintf("with %d decimal places", section.DecimalDigits)
	}
	in.addNote("The amount is %s, %s.", amount, unit)
	if len(otherCandidates) > 0 {
		in.addNote("These may also be the amount, and are sent unchanged: %s. %s", infer.JoinFields(otherCandidates), instruction)
	}
	return section
}

func (in *inference) inferReference() {
	if reference, assignedFields := infer.AssignReference(in.fields, in.resolveValue); len(assignedFields) > 0 {
		in.addNote("The reference is %s, so each order gets a new one.", infer.JoinFields(assignedFields))
	} else if reference != nil {
		in.addNote("The reference %s is not a string, so every order is sent with the same one.", reference)
	}
}
