package har

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paytwice/paytwice/internal/template"
)

const (
	maxFileBytes  = 200 << 20
	maxEntryCount = 20_000
)

// entry holds the fields of a HAR 1.2 entry that the importer reads.
type entry struct {
	StartedDateTime string
	// ResourceType is Chrome's extension.
	ResourceType string `json:"_resourceType"`
	Request      struct {
		Method, URL string
		Headers     nameValues
		PostData    struct {
			MimeType, Text string
			Params         nameValues
		}
	}
	Response struct {
		// Status is 0 or less for a request that failed, or that a navigation aborted.
		Status      int
		Headers     nameValues
		RedirectURL string
		Content     struct{ MimeType, Text, Encoding string }
	}

	// index is the entry's position in log.entries.
	index     int
	url       *url.URL
	startTime time.Time
}

type nameValues []struct{ Name, Value string }

// buildHeader omits the pseudo-headers of HTTP/2, and splits the values that a browser has joined with line breaks.
func (pairs nameValues) buildHeader() http.Header {
	header := http.Header{}
	for _, pair := range pairs {
		if !template.IsHeaderName(pair.Name) {
			continue
		}
		for value := range strings.SplitSeq(pair.Value, "\n") {
			header.Add(pair.Name, strings.TrimSpace(value))
		}
	}
	return header
}

// readArchive returns the HTTP entries of a HAR file, in the order in which they started.
func readArchive(path string) ([]*entry, error) {
	data, err := readText(path)
	if err != nil {
		return nil, err
	}
	var archive struct{ Log struct{ Entries []*entry } }
	if err := json.Unmarshal(data, &archive); err != nil {
		return nil, describeJSONError(data, err)
	}
	entries := archive.Log.Entries
	switch {
	case entries == nil:
		return nil, errors.New("expected a HAR file, which has the list log.entries; export it from the Network panel of the browser's developer tools")
	case len(entries) > maxEntryCount:
		return nil, fmt.Errorf("log.entries has %d requests, and the limit is %d; clear the Network panel, and record one checkout", len(entries), maxEntryCount)
	}
	for i, e := range entries {
		if e == nil || e.Request.URL == "" || !template.IsHeaderName(e.Request.Method) {
			return nil, fmt.Errorf("log.entries[%d]: expected request.method and request.url", i)
		}
		// An invalid URL or time belongs to a request that the browser didn't send.
		e.index, e.Request.Method = i, strings.ToUpper(e.Request.Method)
		e.url, _ = url.Parse(e.Request.URL)
		e.startTime, _ = time.Parse(time.RFC3339, e.StartedDateTime)
	}
	entries = slices.DeleteFunc(entries, func(e *entry) bool { return e.url == nil || e.url.Scheme != "http" && e.url.Scheme != "https" })
	// Safari dates a redirect by another clock, so its order is only that of the file.
	if !slices.ContainsFunc(entries, func(e *entry) bool { return e.startTime.Year() < 2000 }) {
		slices.SortStableFunc(entries, func(a, b *entry) int { return a.startTime.Compare(b.startTime) })
	}
	return entries, nil
}

// readText returns the file in UTF-8, without a byte order mark.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxFileBytes:
		return nil, fmt.Errorf("the file is larger than %d MiB; clear the Network panel, and record one checkout", maxFileBytes>>20)
	case bytes.HasPrefix(data, []byte("PK\x03\x04")), bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return nil, errors.New("the file is compressed; extract the .har file from it")
	}
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // This transformer cannot fail.
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("the file is empty")
	}
	// encoding/json would replace such a byte, and so change a request.
	for offset := 0; offset < len(data); {
		character, size := utf8.DecodeRune(data[offset:])
		if character == utf8.RuneError && size == 1 {
			return nil, fmt.Errorf("%s: byte 0x%02X is not valid UTF-8; export the recording again", formatPosition(data, offset), data[offset])
		}
		offset += size
	}
	return data, nil
}

func formatPosition(data []byte, offset int) string {
	prefix := data[:min(max(offset, 0), len(data))]
	return fmt.Sprintf("line %d, column %d", bytes.Count(prefix, []byte("\n"))+1, len(prefix)-bytes.LastIndexByte(prefix, '\n'))
}

func describeJSONError(data []byte, err error) error {
	if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s: expected a HAR file, which is JSON: %w", formatPosition(data, int(syntaxErr.Offset)-1), err)
	}
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind, _, _ := strings.Cut(typeErr.Value, " ")
		return fmt.Errorf("%s: a HAR file has no %s at $.%s", formatPosition(data, int(typeErr.Offset)-1), kind, strings.ToLower(typeErr.Field))
	}
	return err
}
