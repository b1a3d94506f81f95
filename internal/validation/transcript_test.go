package validation

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/targettest"
	"github.com/paytwice/paytwice/internal/template"
)

func TestTranscriptHasNoUnsavedCredentialAndNoControlCharacter(t *testing.T) {
	body := []byte(`{"session": "7b0c1a52-6f0e-4d53-9a52-0d7e3f1c8a11", "name": "Ada"}`)
	recorder := NewRecorder(targettest.ParseTarget(t, ""))
	recorder.AddCall(client.Call{Section: "setup", Response: client.Response{StatusCode: 200, Body: body, Doc: template.ParseDocument("", body)}})
	recorder.AddCall(client.Call{Section: "setup", Response: client.Response{StatusCode: 500, Body: []byte("\x1b[2J")}})
	var output strings.Builder
	recorder.PrintTranscript(&output)
	assert.Contains(t, output.String(), `{"session": "[redacted]", "name": "Ada"}`)
	assert.NotContains(t, output.String(), "\x1b")
}
