package link

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// HTTP is HTTP/1.1. A message is one request.
const HTTP Protocol = "http"

var httpSpec = protocolSpec{
	newCodec:        newHTTPCodec,
	retryableError:  "503",
	addressHelp:     "host:port of another of your services. Single requests get faults.",
	isStateless:     true,
	truncateMessage: truncateHTTPMessage,
	addHeader:       addHTTPHeader,
}

// httpCodec decodes with net/http's parsers, and forwards the original bytes.
type httpCodec struct {
	connection *connection
	recorder   wireRecorder
}

func newHTTPCodec(c *connection) protocolCodec {
	codec := &httpCodec{connection: c}
	codec.recorder.attachParser(c.requestReader, &c.senderReader)
	return codec
}

func (c *httpCodec) readRequest() (*message, error) {
	if err := c.recorder.waitForMessage(); err != nil {
		return nil, err
	}
	if err := c.connection.waitForResponses(); err != nil {
		return nil, err
	}
	request, err := http.ReadRequest(c.connection.requestReader)
	if err = c.recorder.finishHead(err); err != nil {
		return nil, c.rejectMalformedRequest(err, http.StatusRequestHeaderFieldsTooLarge)
	}
	if strings.EqualFold(request.Header.Get("Expect"), "100-continue") && request.ContentLength <= MaxHTTPBodyBytes {
		c.connection.responseWriter.resumeOutput([]byte("HTTP/1.1 100 Continue\r\n\r\n"))
	}
	wire, body, err := c.recorder.readBody(request.Body, request.ContentLength)
	if err != nil {
		return nil, c.rejectMalformedRequest(err, http.StatusRequestEntityTooLarge)
	}
	request.Body, request.RemoteAddr = io.NopCloser(bytes.NewReader(body)), c.connection.senderAddress
	path, _, _ := strings.Cut(request.RequestURI, "?")
	if c.connection.link.config.HasUnknownRoutes {
		path = inferRoute(request.URL.EscapedPath())
	}
	return &message{wire: wire, request: &Request{Name: request.Method + " " + path, HTTP: request, Body: body}}, nil
}

// rejectMalformedRequest responds to a request that can't be parsed or is too large, and returns cause.
func (c *httpCodec) rejectMalformedRequest(cause error, statusIfTooLarge int) error {
	if isClosed(c.connection.senderClosed) {
		return cause
	}
	response := ErrorResponse{Status: http.StatusBadRequest, Body: []byte("paytwice link: this is not HTTP/1.1\n")}
	if errors.Is(cause, ErrTooLarge) {
		response = ErrorResponse{Status: statusIfTooLarge, Body: fmt.Appendf(nil, "paytwice link: %v\n", cause)}
	}
	c.connection.responseWriter.resumeOutput(encodeHTTPResponse(response, nil, true))
	// Closing with unread bytes sends RST, which could discard the response. The grace timer bounds this read.
	c.connection.markSenderClosed()
	_, _ = io.Copy(io.Discard, c.connection.senderSocket)
	return cause
}

func (c *httpCodec) relayResponses(r *receiver) error {
	var recorder wireRecorder
	recorder.attachParser(r.responseReader, r)
	for !r.isExhausted.Load() {
		if err := recorder.waitForMessage(); err != nil {
			return err
		}
		m := r.getOldestPendingMessage()
		if m == nil {
			return errors.New("received a response while no request was pending")
		}
		httpResponse, err := http.ReadResponse(r.responseReader, m.request.HTTP) //nolint:bodyclose // Close would read an unbounded body to its end
		if err = recorder.finishHead(err); err != nil {
			return err
		}
		length := httpResponse.ContentLength
		if httpResponse.Body == http.NoBody {
			length = 0
		}
		wire, body, err := recorder.readBody(httpResponse.Body, length)
		if err != nil {
			return err
		}
		isUpgrade := httpResponse.StatusCode == http.StatusSwitchingProtocols
		if httpResponse.StatusCode < http.StatusOK && !isUpgrade {
			continue
		}
		r.isExhausted.Store(httpResponse.Close || m.request.HTTP.Close || isUpgrade)
		response := &Response{Summary: strconv.Itoa(httpResponse.StatusCode), Status: httpResponse.StatusCode, Header: httpResponse.Header, Body: body}
		response.IsReadOnly = c.connection.link.config.HasUnknownRoutes && isSafeMethod(m.request.HTTP.Method)
		if err := r.completeMessage(response, wire); err != nil {
			return err
		}
	}
	return nil
}

func (c *httpCodec) rejectRequest(m *message, response ErrorResponse) ([]byte, error) {
	c.connection.responseWriter.takeBuffer()
	r := c.connection.receiver.Load()
	if m.request.HTTP.Close {
		r.isExhausted.Store(true)
	}
	return encodeHTTPResponse(response, m.request.HTTP, r.isExhausted.Load()), nil
}

func encodeHTTPResponse(content ErrorResponse, request *http.Request, closesConnection bool) []byte {
	response := http.Response{
		StatusCode: cmp.Or(content.Status, http.StatusServiceUnavailable), ProtoMajor: 1, ProtoMinor: 1, Request: request, Close: closesConnection,
		Header: content.Header, ContentLength: int64(len(content.Body)), Body: io.NopCloser(bytes.NewReader(content.Body)),
	}
	var wire bytes.Buffer
	_ = response.Write(&wire)
	return wire.Bytes()
}

// addHTTPHeader inserts the header first, so that it takes precedence over an existing header of the same name.
func addHTTPHeader(wire []byte, name, value string) []byte {
	var line bytes.Buffer
	_ = http.Header{name: {value}}.Write(&line)
	offset := bytes.IndexByte(wire, '\n') + 1
	return slices.Concat(wire[:offset], line.Bytes(), wire[offset:])
}

// truncateHTTPMessage truncates in the middle of the body. It truncates the head if there is no body,
// or if the body is delimited by the connection's close, where a prefix would parse as a complete message.
func truncateHTTPMessage(wire []byte) []byte {
	head, body, _ := bytes.Cut(wire, []byte("\r\n\r\n"))
	lowerHead := bytes.ToLower(head)
	if len(body) > 0 && (bytes.Contains(lowerHead, []byte("\ncontent-length:")) || bytes.Contains(lowerHead, []byte("\ntransfer-encoding:"))) {
		return wire[:len(wire)-(len(body)+1)/2]
	}
	return head[:len(head)/2]
}

// wireRecorder records the bytes that a parser reads, one HTTP message at a time, and enforces the size limits.
type wireRecorder struct {
	parser        *bufio.Reader
	source        io.Reader
	recordedBytes []byte
	headBytes     int
	limitBytes    int
}

func (w *wireRecorder) attachParser(parser *bufio.Reader, source io.Reader) {
	w.parser, w.source = parser, source
	parser.Reset(w)
}

func (w *wireRecorder) Read(buffer []byte) (int, error) {
	if len(w.recordedBytes) > w.limitBytes {
		return 0, ErrTooLarge
	}
	n, err := w.source.Read(buffer)
	w.recordedBytes = append(w.recordedBytes, buffer[:n]...)
	return n, err
}

func (w *wireRecorder) countParsedBytes() int { return len(w.recordedBytes) - w.parser.Buffered() }

// waitForMessage waits for the first byte. It skips empty lines, which RFC 9112 allows between messages.
func (w *wireRecorder) waitForMessage() error {
	w.limitBytes = MaxHTTPHeadBytes
	for {
		firstByte, err := w.parser.Peek(1)
		if err != nil || firstByte[0] != '\r' && firstByte[0] != '\n' {
			return err
		}
		_, _ = w.parser.Discard(1)
		w.recordedBytes = w.recordedBytes[1:]
	}
}

// finishHead returns ErrTooLarge if the parsed head exceeds its limit, and otherwise parseErr.
func (w *wireRecorder) finishHead(parseErr error) error {
	w.headBytes = w.countParsedBytes()
	w.limitBytes = w.headBytes + MaxHTTPBodyBytes
	if w.headBytes > MaxHTTPHeadBytes {
		return fmt.Errorf("the head is %w of %d KiB", ErrTooLarge, MaxHTTPHeadBytes>>10)
	}
	return parseErr
}

// readBody reads a body of length bytes, or of unknown size if length is -1. wire is the complete message.
func (w *wireRecorder) readBody(reader io.Reader, length int64) (wire, body []byte, err error) {
	if length < 0 {
		body, err = io.ReadAll(reader)
	} else if length <= MaxHTTPBodyBytes {
		_, err = io.Copy(io.Discard, reader)
	}
	endOffset := w.countParsedBytes()
	if length > MaxHTTPBodyBytes || endOffset > w.limitBytes || errors.Is(err, ErrTooLarge) {
		return nil, nil, fmt.Errorf("the body is %w of %d MiB", ErrTooLarge, MaxHTTPBodyBytes>>20)
	}
	wire, w.recordedBytes = w.recordedBytes[:endOffset:endOffset], bytes.Clone(w.recordedBytes[endOffset:])
	if length >= 0 {
		body = wire[w.headBytes:]
	}
	return wire, body, err
}
