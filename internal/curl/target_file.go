package curl

import (
	"net/http"
	"regexp"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// targetFile is the subset of the target file's keys that a curl command can set.
type targetFile struct {
	Service struct {
		URL string `yaml:"url"`
		CA  string `yaml:"ca,omitempty"`
	} `yaml:"service"`
	Key        infer.KeySection            `yaml:"key"`
	Headers    headerSection               `yaml:"headers,omitempty"`
	Basic      string                      `yaml:"basic,omitempty"`
	Amount     infer.AmountSection         `yaml:"amount,omitempty"`
	Operations map[string]operationSection `yaml:"operations"`
}

type operationSection struct {
	Request string        `yaml:"request"`
	Headers headerSection `yaml:"headers,omitempty"`
	Body    string        `yaml:"body,omitempty"`
}

type headerSection map[string]headerValues

type headerValues []string

// MarshalYAML writes a list only for a repeated header.
func (v headerValues) MarshalYAML() (any, error) {
	if len(v) == 1 {
		return v[0], nil
	}
	return []string(v), nil
}

func convertRequest(r *request) (conversion, error) {
	inferrer, err := newInference(r)
	if err != nil {
		return conversion{}, err
	}
	file := targetFile{Headers: headerSection{}}
	operation := operationSection{Headers: headerSection{}}
	var needsDefaultHeader bool
	if file.Key, needsDefaultHeader = inferrer.inferKey(); needsDefaultHeader {
		operation.Headers[idempotency.DefaultHeader] = headerValues{"${key}"}
	}
	file.Amount = inferrer.inferAmount()
	inferrer.inferReference()

	b := &templateBuilder{expansionTable: r.expansions}
	file.Service.URL, file.Service.CA, file.Basic = b.buildTemplate(r.baseURL), b.buildTemplate(r.caPath), b.buildTemplate(r.basicAuth)
	operation.Request = r.method + " " + b.buildTemplate(r.path) + infer.BuildTemplate(r.query, inferrer.fields, true, b.buildTemplate)
	for _, h := range r.headers {
		section, name := file.Headers, http.CanonicalHeaderKey(h.name)
		if name == "Content-Type" {
			section = operation.Headers
		}
		section[name] = append(section[name], b.buildTemplate(h.value))
	}
	operation.Body = infer.BuildTemplate(r.body, inferrer.fields, false, b.buildTemplate)
	if b.err != nil {
		return conversion{}, b.err
	}
	name := history.OperationPay
	if regexp.MustCompile(`(?i)(refund|void|cancel|revers)[^/]*/?$`).MatchString(r.path) {
		name = history.OperationWrite
		r.addNote("The request reverses an earlier payment, so it is checked as a keyed write that moves no money.")
	}
	file.Operations = map[string]operationSection{string(name): operation}

	content, err := yamlfile.EncodeValue(file)
	return conversion{content, r.notes, b.unsetVariableErr}, err
}

func newInference(r *request) (*inference, error) {
	bodyFields, err := r.listBodyFields()
	if err != nil {
		return nil, err
	}
	fields, err := infer.ListFields(bodyFields, r.query)
	return &inference{r, fields}, err
}
