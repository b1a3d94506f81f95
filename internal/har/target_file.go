package har

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/project"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// mapping builds a YAML mapping whose keys keep their order and have comments.
type mapping struct{ *yaml.Node }

func newMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }

func newString(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// parseFlow parses a value in flow style that this package has formatted.
func parseFlow(text string) *yaml.Node {
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil {
		return newString(text)
	}
	return document.Content[0]
}

func formatGuesses(guesses []string) string {
	var lines []string
	for _, guess := range guesses {
		lines = append(lines, "# Guess: "+strings.Join(strings.Fields(guess), " "))
	}
	return strings.Join(lines, "\n")
}

// addNode omits an empty value.
func (m mapping) addNode(key string, value *yaml.Node, guesses ...string) {
	if len(value.Content) > 0 || value.Value != "" {
		m.Content = append(m.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key, HeadComment: formatGuesses(guesses)}, value)
	}
}

func (m mapping) addString(key, value string, guesses ...string) {
	m.addNode(key, newString(value), guesses...)
}

func encodeFlow(value any) *yaml.Node {
	node := &yaml.Node{}
	_ = node.Encode(value) // The sections have only strings, numbers and booleans.
	node.Style = yaml.FlowStyle
	return node
}

func buildNamedValues(values []project.NamedValue) *yaml.Node {
	m := newMapping()
	for _, value := range values {
		m.addString(value.Name, value.Value)
	}
	return m.Node
}

func (im *importer) encodeFile() ([]byte, error) {
	file, payment := newMapping(), im.getPayment()
	vendor := cmp.Or(im.vendor, im.tokenVendor, im.service.Vendor)
	file.addNode("service", im.buildService(vendor))
	file.Content[0].HeadComment = "# Written from a browser's recording. Review each guess, and run `paytwice validate`."
	if payment.key != nil {
		file.addNode("key", encodeFlow(payment.key))
	} else {
		file.addString("key", "none", "the payment has no idempotency key, so a retry is the same request again.")
	}
	if payment.key == nil && im.reference != nil && im.checkoutID == "" {
		file.addNode("contract", parseFlow("{once-per: order}"), "an order is paid at most once.")
	}
	file.addNode("headers", im.extractSharedHeaders())
	file.addNode("amount", encodeFlow(im.amount))
	setup, order := &yaml.Node{Kind: yaml.SequenceNode}, &yaml.Node{Kind: yaml.SequenceNode}
	for _, c := range im.listKeptCalls() {
		section, item := order, c.buildRequest()
		if c.position <= im.setupEnd {
			section = setup
		}
		item.HeadComment, section.Content = formatGuesses(c.guesses), append(section.Content, item.Node)
	}
	file.addNode("setup", setup)
	file.addNode("order", order)
	file.addNode("operations", im.buildOperations())
	if im.lookup != nil {
		file.addNode("lookup", im.buildLookup(), im.lookup.guesses...)
	}
	if vendor != nil {
		im.addProvider(file, vendor)
	} else {
		im.addNote("No payment provider was found, so no ledger counts the charges. Add `provider:`, and pass ${provider.url} to the service.")
	}
	return yamlfile.EncodeValue(file.Node)
}

// buildService names the recorded origin only if it is on loopback, and if paytwice needn't configure the service.
func (im *importer) buildService(vendor *infer.Vendor) *yaml.Node {
	service, commands := newMapping(), im.service.RunCommands
	source := fmt.Sprintf("the commands come from %s.", im.service.Manifest)
	if !isLoopback(im.origin) {
		im.addNote("The recording is of %s, which is not loopback, so the file starts a local copy of the service and sends nothing there.", im.origin.Hostname())
	}
	switch {
	case len(commands) == 1:
		service.addString("run", commands[0].Value, source)
	case len(commands) > 1:
		service.addNode("run", buildNamedValues(commands), source)
	case vendor == nil && isLoopback(im.origin):
		service.addString("url", getOrigin(im.origin), "the service is still running here. To test crashes too, replace `url` with the `run` command that starts it on ${port}.")
		return service.Node
	default:
		service.addString("run", "./start-the-service", "replace this with the command that starts the service on ${port}.")
		im.addNote("No start command was found in the file's directory. Set `service.run`.")
	}
	service.addString("migrate", im.service.MigrateCommand)
	service.addNode("env", buildNamedValues(im.service.ListVariables(vendor)), "the service reads these variables.")
	return service.Node
}

func (im *importer) addProvider(file mapping, vendor *infer.Vendor) {
	text := "preset: " + vendor.Preset
	if im.vendor != nil || !im.service.HasVendorAddress(vendor) {
		text += ", intercept: true"
	}
	guesses := []string{"the service's source names this provider."}
	if im.vendor != nil {
		guesses[0] = "the browser has contacted this provider."
	} else if im.tokenVendor != nil {
		guesses[0] = "a request has a token of this provider."
	}
	if path := im.service.FindWebhookPath(vendor); path != "" {
		text, guesses = text+", webhook: POST "+path, append(guesses, "the source has this route for its events.")
	} else {
		im.addNote("A browser sees no webhook. If the service has one, add `webhook: POST /its/route` to `provider`, and pass it ${provider.secret}.")
	}
	file.addNode("provider", parseFlow("{"+text+"}"), guesses...)
}

func escapeLiteral(text string) string { return template.NewLiteral(text).String() }

func (h *header) buildTemplate() string {
	return infer.BuildTemplate(h.text, []*infer.Field{&h.Field}, false, escapeLiteral)
}

// extractSharedHeaders removes from the calls each header that all of them send after `setup` with one value, and returns those headers.
func (im *importer) extractSharedHeaders() *yaml.Node {
	sharedHeaders, payment := newMapping(), im.getPayment()
	for _, h := range slices.Clone(payment.headers) {
		isEqual := func(other *header) bool { return other.Name == h.Name && other.buildTemplate() == h.buildTemplate() }
		origin := payment.valuesByField[&h.Field]
		if h.Name == "Content-Type" || origin != nil && origin.source.position > im.setupEnd || origin == nil && h.Template != "" && !strings.HasPrefix(h.Template, "${env.") ||
			slices.ContainsFunc(im.calls[im.setupEnd+1:], func(c *call) bool { return c.isKept && !slices.ContainsFunc(c.headers, isEqual) }) {
			continue
		}
		sharedHeaders.addString(h.Name, h.buildTemplate())
		for _, c := range im.calls {
			c.headers = slices.DeleteFunc(c.headers, isEqual)
		}
	}
	return sharedHeaders.Node
}

func (c *call) buildRequest() mapping {
	request, headers := newMapping(), newMapping()
	request.addString("request", c.Request.Method+" "+infer.BuildTemplate(c.path, c.segments, false, escapeLiteral)+infer.BuildTemplate(c.query, c.fields, true, escapeLiteral))
	for _, h := range c.headers {
		headers.addString(h.Name, h.buildTemplate())
	}
	headers.Style = yaml.FlowStyle
	request.addNode("headers", headers.Node)
	request.addString("body", infer.BuildTemplate(c.body, c.fields, false, escapeLiteral))
	var entries []string
	for _, v := range c.savedValues {
		entries = append(entries, v.selector.FormatEntry(v.name))
	}
	request.addNode("save", parseFlow("{"+strings.Join(entries, ", ")+"}"))
	return request
}

func (im *importer) buildOperations() *yaml.Node {
	operations, paymentKey := newMapping(), im.getPayment().key
	for _, o := range im.operations {
		request := o.buildRequest()
		if o.hasExplicitID() {
			request.addString("id", o.id.selector.String())
		}
		if o.keepsParentID {
			request.addNode("keeps-id", parseFlow("true"))
		}
		if o.key == nil && paymentKey != nil {
			request.addString("key", "none")
		} else if o.key != nil && (paymentKey == nil || *o.key != *paymentKey) {
			request.addNode("key", encodeFlow(o.key))
		}
		if o.parent == nil && im.returnRequest != nil {
			request.addNode("return-request", im.returnRequest.buildRequest().Node, im.returnRequest.guesses...)
		}
		operations.addNode(string(o.kind), request.Node, o.guesses...)
	}
	return operations.Node
}

func (im *importer) buildLookup() *yaml.Node {
	l := im.lookup
	request, fields := l.buildRequest(), infer.ListDocumentFields(l.record)
	request.addString("items", l.itemsPath)
	if path := l.record.InferPath("id").String(); path != "$.id" {
		request.addString("id", path)
	}
	request.addNode("status", parseFlow(l.status.String()))
	amounts := infer.ListAmounts(fields, infer.GetValue)
	if amount := findFirst(amounts, func(f *infer.Field) bool { return !template.ContainsAnyWord(f.Name, "refund", "captur") }); amount != nil {
		request.addString("amount", amount.Path)
	}
	refundedAmount := findFirst(amounts, func(f *infer.Field) bool { return template.ContainsAnyWord(f.Name, "refunded") })
	if refundedAmount != nil && im.hasRefund() {
		request.addString("refunded", refundedAmount.Path)
	}
	return request.Node
}
