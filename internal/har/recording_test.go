package har_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/har"
	"github.com/paytwice/paytwice/internal/project"
	"github.com/paytwice/paytwice/internal/target"
)

const (
	serviceOrigin = "http://localhost:3000"
	formHeader    = "Content-Type: application/x-www-form-urlencoded"
	jsonHeader    = "Content-Type: application/json"
	htmlHeader    = "Content-Type: text/html"
)

type jsonObject = map[string]any

// exchange is one entry of a test recording. line is a method and a path or URL. status defaults to 200.
type exchange struct {
	line, body string
	// headers and responseHeaders have one header on each line. A JSON body needs no Content-Type.
	headers, responseHeaders string
	status                   int
	response                 string
	// edit applies a browser's peculiarity to the entry's request and to its response's content.
	edit func(entry, request, content jsonObject)
}

func buildHeaders(lines, body string) (headers []jsonObject, mimeType string) {
	if strings.HasPrefix(body, "{") || strings.HasPrefix(body, "[") {
		lines += "\n" + jsonHeader
	}
	for line := range strings.SplitSeq(lines, "\n") {
		if name, value, isHeader := strings.Cut(line, ": "); isHeader {
			if headers = append(headers, jsonObject{"name": name, "value": value}); name == "Content-Type" {
				mimeType = value
			}
		}
	}
	return headers, mimeType
}

func (x exchange) buildEntry() jsonObject {
	method, address, _ := strings.Cut(x.line, " ")
	if strings.HasPrefix(address, "/") {
		address = serviceOrigin + address
	}
	headers, mimeType := buildHeaders(x.headers+"\nUser-Agent: Mozilla/5.0\nOrigin: "+serviceOrigin, x.body)
	request := jsonObject{"method": method, "url": address, "headers": headers}
	if x.body != "" {
		request["postData"] = jsonObject{"mimeType": mimeType, "text": x.body}
	}
	headers, mimeType = buildHeaders(x.responseHeaders, x.response)
	content := jsonObject{"mimeType": mimeType, "text": x.response}
	entry := jsonObject{"request": request, "response": jsonObject{"status": max(x.status, 200), "headers": headers, "content": content}}
	if x.edit != nil {
		x.edit(entry, request, content)
	}
	return entry
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "checkout.har")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func encodeRecording(exchanges ...exchange) string {
	entries := []jsonObject{}
	for _, x := range exchanges {
		entries = append(entries, x.buildEntry())
	}
	content, _ := json.Marshal(jsonObject{"log": jsonObject{"version": "1.2", "entries": entries}})
	return string(content)
}

var providerPattern = regexp.MustCompile(`(?m)^provider: .*`)

// convertRecording returns the file for exchanges, and its content without comments. It requires that the file loads.
func convertRecording(t *testing.T, exchanges ...exchange) (file har.TargetFile, settings string) {
	t.Helper()
	file, err := har.BuildTargetFile(writeFile(t, encodeRecording(exchanges...)), project.Service{})
	require.NoError(t, err)
	for _, variable := range file.Variables {
		t.Setenv(variable.Name, "1234")
	}
	// The tests compare the provider's line as text.
	_, err = target.ParseContent("recorded", ".", providerPattern.ReplaceAll(file.Content, []byte("provider: stripe")))
	require.NoError(t, err, "%s", file.Content)
	return file, regexp.MustCompile(`(?m)^ *#.*\n`).ReplaceAllString(string(file.Content), "")
}
