package client

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// maxResponseBytes limits a body, both before and after it is decompressed.
const maxResponseBytes = 8 << 20

func readResponseBody(response *http.Response) (Response, error) {
	defer response.Body.Close()
	body, err := readLimitedBody(response.Body)
	if err == nil && len(body) > 0 {
		body, err = decompressBody(strings.ToLower(response.Header.Get("Content-Encoding")), body)
	}
	if err != nil {
		return Response{}, err
	}
	return Response{StatusCode: response.StatusCode, Header: response.Header, Body: body}, nil
}

func readLimitedBody(reader io.ReadCloser) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, reader, maxResponseBytes))
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, fmt.Errorf("%w: the body is larger than the limit of %d MiB", ErrResponseTooLarge, maxResponseBytes>>20)
	}
	return body, err
}

func decompressBody(encoding string, body []byte) (_ []byte, err error) {
	var reader io.ReadCloser
	switch encoding {
	case "gzip", "x-gzip":
		reader, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		reader, err = zlib.NewReader(bytes.NewReader(body))
	case "br", "zstd", "compress":
		return nil, fmt.Errorf("%w, %s; set `Accept-Encoding: gzip` in `headers`", ErrUnsupportedEncoding, encoding)
	default:
		// Like a browser, ignore a value that is no compression, such as UTF-8.
		return body, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the body is not valid %s: %w", encoding, err)
	}
	return readLimitedBody(reader)
}
