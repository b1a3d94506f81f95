package har

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/selector"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

// listKeptCalls returns the calls of `setup` and `order`.
func (im *importer) listKeptCalls() []*call {
	return slices.DeleteFunc(slices.Clone(im.calls[:im.getPayment().position]), func(c *call) bool { return !c.isKept })
}

// listClientValues returns the values of c that have no placeholder and come from no response.
func (c *call) listClientValues(values []*infer.Field) []*infer.Field {
	return infer.FilterFields(values, func(f *infer.Field) bool { return c.valuesByField[f] == nil })
}

// assignKeys finds the idempotency key of each operation. An `order` call with a key gets a new one for each order.
func (im *importer) assignKeys() {
	findKey := func(c *call, isKeyName func(string) bool) *infer.Field {
		return findFirst(c.listClientValues(c.listValues()), func(f *infer.Field) bool { return isKeyName(f.Name) && !slices.Contains(c.segments, f) })
	}
	for _, o := range im.operations {
		key := findKey(o.call, infer.IsKeyName)
		if key == nil {
			if key = findKey(o.call, infer.IsPossibleKeyName); key == nil {
				continue
			}
			o.addGuess("%s is the idempotency key. If it only identifies a trace, write `key: none`.", key)
		}
		if slices.Contains(o.fields, key) {
			o.key = new(infer.AssignKey(key, infer.GetKeyFormat(key.Value)))
		} else {
			o.key = &infer.KeySection{Header: key.Name, Format: infer.GetKeyFormat(key.Value)}
			o.headers = slices.DeleteFunc(o.headers, func(h *header) bool { return &h.Field == key })
		}
	}
	suffix := ""
	for _, c := range im.listKeptCalls() {
		if key := findKey(c, func(name string) bool { return infer.IsKeyName(name) || infer.IsPossibleKeyName(name) }); key != nil && !key.IsRaw {
			key.Template, suffix = "${uuid}"+suffix, fmt.Sprint("-", c.position)
		}
	}
}

// findTotal returns the last amount in a response before the payment. If a later message has an amount, it prefers one that equals it.
func (im *importer) findTotal() (source *call, total *infer.Field) {
	payment := im.getPayment()
	paidAmounts := slices.Concat(infer.ListAmounts(payment.fields, infer.GetValue), listResponseAmounts(payment.response.Doc))
	if im.lookup != nil {
		paidAmounts = append(paidAmounts, listResponseAmounts(im.lookup.record)...)
	}
	for _, c := range slices.Backward(im.calls[:payment.position]) {
		// A read may have the price of any product, so it must have the amount that is paid.
		isUsable := c.isWrite && c.isKept || !c.isWrite && c.bodyErr == nil && len(paidAmounts) > 0
		total = findFirst(listResponseAmounts(c.response.Doc), func(f *infer.Field) bool { return len(paidAmounts) == 0 || f.Value == paidAmounts[0].Value })
		if isUsable && total != nil {
			return c, total
		}
	}
	return nil, nil
}

func listResponseAmounts(document template.Document) []*infer.Field {
	return infer.ListAmounts(infer.ListDocumentFields(document), infer.GetValue)
}

// assignAmount saves the total that the service computes, and varies the amount that the client chooses.
func (im *importer) assignAmount() {
	hasFormat := false
	setFormat := func(c *call, field *infer.Field) (isSameFormat bool) {
		if digitCount := infer.CountDecimalDigits(field.Value); !hasFormat {
			hasFormat, im.amount = true, infer.AmountSection{DecimalDigits: digitCount}
		} else if (digitCount > 0) != (im.amount.DecimalDigits > 0) && (digitCount > 0 || c.position < im.getPayment().position) {
			return false
		}
		if im.amount.DecimalDigits == 0 {
			c.addGuess("%s is the amount, in minor units: 2000 is 20.00.", field)
		} else {
			c.addGuess("%s is the amount.", field)
		}
		return true
	}
	source, total := im.findTotal()
	if total != nil {
		setFormat(source, total)
		im.saveValue(&savedValue{source: source, selector: newPathSelector(total.Path), value: total.Value, name: "amount"})
	}
	var chosenValue string
	for _, c := range im.calls {
		amounts := infer.ListAmounts(c.listClientValues(c.fields), infer.GetValue)
		if !c.isKept || !c.isWrite || isLogin(c) || len(amounts) == 0 {
			continue
		}
		amount, isOperation := amounts[0], slices.ContainsFunc(im.operations, func(o *operation) bool { return o.call == c })
		isTotal := total != nil && c.position > source.position && amount.Value == total.Value
		// A value that an earlier response has is a price, which the service may verify.
		isPrice := slices.ContainsFunc(im.calls[:c.position], func(earlier *call) bool {
			return !earlier.isWrite && len(earlier.listMatches(amount.Value)) > 0
		})
		isChosen := !isPrice && !infer.HasLineItem(amounts) && (total == nil || c.position <= source.position) && cmp.Or(chosenValue, amount.Value) == amount.Value
		if (isTotal || isChosen || isOperation && c != im.getPayment().call) && setFormat(c, amount) {
			amount.Template, chosenValue = "${amount}", amount.Value
		}
	}
	if !hasFormat {
		im.addNote("The recording shows no amount, so none is compared. `paytwice validate` looks for it in the responses.")
	}
}

// isOrderValue reports whether v differs between orders and is no credential: a write, or the page after one, has created it.
func (im *importer) isOrderValue(v *savedValue) bool {
	followsWrite := slices.ContainsFunc(im.calls[:v.source.position], func(c *call) bool { return c.isWrite })
	return v.name != "amount" && !infer.IsCSRFName(v.name) && !redact.IsCredential(v.name, v.value) && !isLogin(v.source) &&
		(v.source.isWrite || v.source.isRedirect() || followsWrite && template.ContainsAnyWord(v.name, "order", "cart", "checkout", "invoice")) &&
		!template.ContainsAnyWord(v.name, "customer", "user", "address", "method", "account")
}

// findClientReference returns the fields in which the client sends its own reference, and the first call that has them.
func (im *importer) findClientReference() (*call, []*infer.Field) {
	for _, c := range append(im.listKeptCalls(), im.getPayment().call) {
		var copies []*infer.Field
		for _, field := range c.fields {
			copies = append(copies, new(*field))
		}
		copies = infer.FilterFields(copies, func(f *infer.Field) bool { return c.isWrite && im.findOrigin(c, f) == nil })
		if _, fields := infer.AssignReference(copies, infer.GetValue); len(fields) > 0 && fields[0].Value != "" {
			return c, fields
		}
	}
	return nil, nil
}

func (im *importer) isClientReference(value string) bool {
	_, fields := im.findClientReference()
	return len(fields) > 0 && fields[0].Value == value
}

// assignReference makes ${ref} the reference that the client sends, or else the latest id of the order that the payment or the lookup sends.
func (im *importer) assignReference() {
	if firstCall, references := im.findClientReference(); firstCall != nil {
		firstCall.addGuess("%s is the order's reference, so each order gets a new one.", references[0])
		for _, c := range im.calls[firstCall.position:] {
			for _, field := range c.listClientValues(c.listValues()) {
				if field.Value == references[0].Value && !field.IsRaw {
					field.Template = "${ref}"
				}
			}
		}
		return
	}
	users := []*call{im.getPayment().call}
	if im.lookup != nil {
		users = append(users, im.lookup.call)
	}
	for _, c := range users {
		for _, field := range slices.Concat(c.segments, c.fields) {
			if v := c.valuesByField[field]; v != nil && im.isOrderValue(v) && (im.reference == nil || v.source.position > im.reference.source.position) {
				im.reference = v
			}
		}
		if im.reference != nil {
			im.reference.source.addGuess("`ref` identifies the order.")
			return
		}
	}
}

var invalidNamePattern = regexp.MustCompile(`[^a-z0-9]+`)

// proposeName returns a placeholder's name for the value of field.
func proposeName(field *infer.Field) string {
	name := strings.TrimPrefix(strings.Trim(invalidNamePattern.ReplaceAllString(strings.ToLower(field.Name), "_"), "_"), "x_")
	switch resource, isIdentifier := getResource(field.Name); {
	case infer.IsCSRFName(field.Name):
		return "csrf"
	case name == "authorization":
		return "token"
	case isIdentifier && resource != "" && strings.HasSuffix(name, "id"):
		name = resource
	}
	if name == "" || name == "ref" || name == "amount" || name == "currency" || name == "checkout" || target.IsReservedName(name) {
		name = strings.TrimPrefix(name+"_value", "_")
	}
	return name[:min(len(name), 40)]
}

// nameSavedValues makes the names unique, and assigns them to the fields that use them.
func (im *importer) nameSavedValues() {
	useCounts := map[string]int{}
	for _, c := range im.calls {
		for _, v := range c.savedValues {
			if v == im.reference {
				v.name = "ref"
			} else if useCounts[v.name]++; useCounts[v.name] > 1 {
				v.name += fmt.Sprint("-", useCounts[v.name])
			}
		}
	}
	for _, c := range im.calls {
		for field, v := range c.valuesByField {
			field.Template = "${" + v.name + "}"
		}
	}
}

// hasExplicitID reports whether the target file must name the path of the operation's id.
func (o *operation) hasExplicitID() bool {
	return o.id != nil && o.id.selector.Kind == selector.Path && o.id.selector.String() != "$.id"
}
