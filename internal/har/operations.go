package har

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/template"
)

// maxOrderCallCount bounds the writes before the payment, each of which a check sends for every order.
const maxOrderCallCount = 50

// operation is a call that moves money.
type operation struct {
	*call
	kind   history.OperationKind
	parent *operation
	// id is the value of the response that a later request uses as ${id}, or nil.
	id            *savedValue
	keepsParentID bool
	// key is nil if the request has no idempotency key.
	key *infer.KeySection
}

// isPaymentName reports whether name is that of a request which pays, or which completes a checkout.
func isPaymentName(name string) bool {
	return money.IsMovementName(name) ||
		template.ContainsAnyWord(name, "checkout", "complete", "confirm", "placeorder", "buy", "donat", "subscri", "authorize", "finalize")
}

// getFollowUpKind returns the kind of a call that acts on an earlier payment, or "".
func getFollowUpKind(c *call) history.OperationKind {
	for _, kind := range []history.OperationKind{history.OperationRefund, history.OperationCapture, history.OperationVoid} {
		if c.isWrite && template.ContainsAnyWord(c.name, string(kind)) {
			return kind
		}
	}
	return ""
}

func (im *importer) getPayment() *operation { return im.operations[0] }

func (im *importer) hasRefund() bool {
	return im.operations[len(im.operations)-1].kind == history.OperationRefund
}

func (im *importer) findOperations() error {
	payment := im.findPayment()
	if payment == nil {
		return errors.New("the recording has no successful request that could be a payment, such as a POST to " + getOrigin(im.origin) +
			"; enable the Network panel's option to preserve the log, and record until the order is paid")
	}
	im.operations = []*operation{{call: payment, kind: history.OperationPay}}
	payment.isKept = true
	if err := im.keepOrderCalls(); err != nil {
		return err
	}
	im.findReturnRequest()
	for _, c := range im.calls[payment.position+1:] {
		kind, parent := getFollowUpKind(c), im.operations[len(im.operations)-1]
		switch {
		case c == im.returnRequest:
		case kind == history.OperationRefund && parent.kind != history.OperationRefund && parent.kind != history.OperationVoid:
			im.operations = append(im.operations, &operation{call: c, kind: kind, parent: parent})
		case kind != "" && parent.parent == nil:
			parent.kind, im.operations = history.OperationAuthorize, append(im.operations, &operation{call: c, kind: kind, parent: parent})
		case c.isWrite:
			im.addNote("Ignored %s, which follows the payment. If it moves money, add it to `operations`.", c)
		}
	}
	for _, o := range im.operations {
		if o.isKept = true; o.bodyErr != nil {
			return fmt.Errorf("log.entries[%d]: %s appears to be the operation %s, but %w", o.index, o.call, o.kind, o.bodyErr)
		} else if o.parent != nil {
			o.addGuess("this is a %s, by its name.", o.kind)
		}
	}
	return nil
}

// findPayment returns the call that pays, or that opens the checkout at the vendor. It returns nil if there is none.
func (im *importer) findPayment() (payment *call) {
	candidates := im.calls
	if im.checkoutID != "" {
		candidates = im.calls[:im.checkoutIndex]
		payment = findFirst(candidates, func(c *call) bool {
			return bytes.Contains(c.response.Body, []byte(im.checkoutID)) || strings.Contains(c.response.Header.Get("Location"), im.checkoutID)
		})
	} else if first := findFirst(im.calls, func(c *call) bool { return getFollowUpKind(c) != "" }); first != nil &&
		slices.ContainsFunc(im.calls[:first.position], func(c *call) bool { return c.isWrite }) {
		candidates = im.calls[:first.position]
	}
	if payment != nil {
		payment.addGuess("this request opens the checkout that the customer then pays at the provider.")
		return payment
	}
	if payment = findLast(candidates, func(c *call) bool { return c.isWrite && isPaymentName(c.name) }); payment != nil {
		payment.addGuess("this is the payment, because it is the last request with such a name.")
	} else if payment = findLast(candidates, func(c *call) bool { return c.isWrite }); payment != nil {
		payment.addGuess("this is the payment, because it is the last write.")
	}
	return payment
}

// keepOrderCalls keeps the writes before the payment, and the first page that sets each cookie.
func (im *importer) keepOrderCalls() error {
	payment, writeCount := im.getPayment(), 0
	var cookieNames []string
	for _, c := range im.calls[:payment.position] {
		cookieCount := len(cookieNames)
		for _, cookie := range c.response.Cookies {
			cookieNames = appendUnique(cookieNames, cookie.Name)
		}
		switch isSameRoute := c.String() == payment.String() && c.name == payment.name; {
		case c.isWrite && isSameRoute && (c.body == payment.body || money.IsMovementName(c.name)):
			im.addNote("Ignored an earlier %s, which may also be a payment.", c)
		case c.bodyErr != nil:
			im.addNote("Ignored %s, because %v.", c, c.bodyErr)
		case c.isWrite:
			if c.isKept, writeCount = true, writeCount+1; writeCount > maxOrderCallCount {
				return fmt.Errorf("log.entries[%d]: more than %d writes precede the payment; record one checkout", c.index, maxOrderCallCount)
			}
		case len(cookieNames) > cookieCount:
			c.isKept = true
		}
	}
	if page := findFirst(im.calls[:payment.position], (*call).isPage); page != nil && !im.hasCookies {
		page.isKept = true
		page.addGuess("this page may set a cookie. The recording has none, as Chrome's sanitized export removes them.")
	}
	return nil
}

// findReturnRequest finds the first request with which the browser reports the vendor's checkout to the service.
func (im *importer) findReturnRequest() {
	if im.checkoutID == "" {
		return
	}
	laterCalls := slices.DeleteFunc(slices.Clone(im.calls[im.checkoutIndex:]), func(c *call) bool { return c.bodyErr != nil || getFollowUpKind(c) == history.OperationRefund })
	hasCheckoutID := func(c *call) bool {
		return slices.ContainsFunc(c.listValues(), func(f *infer.Field) bool { return f.Value == im.checkoutID })
	}
	// A page that receives the id may only pass it to a script, whose request then does the work.
	for _, isMatch := range []func(*call) bool{
		func(c *call) bool { return c.isWrite && (hasCheckoutID(c) || isPaymentName(c.name)) },
		func(c *call) bool { return hasCheckoutID(c) && !c.isPage() && !c.isRedirect() },
		hasCheckoutID,
		(*call).isPage,
	} {
		if im.returnRequest = findFirst(laterCalls, isMatch); im.returnRequest != nil {
			im.returnRequest.isKept = true
			im.returnRequest.addGuess("the browser sends this after the customer has paid.")
			return
		}
	}
}
