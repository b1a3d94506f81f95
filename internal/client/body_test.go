package client

import (
	"bytes"
	"compress/zlib"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDecompressBodyRejectsOversizedAndUnsupportedContent(t *testing.T) {
	var compressedBody bytes.Buffer
	compressor, err := zlib.NewWriterLevel(&compressedBody, zlib.BestSpeed)
	require.NoError(t, err)
	_, err = compressor.Write(make([]byte, maxResponseBytes+1))
	require.NoError(t, err)
	require.NoError(t, compressor.Close())

	_, err = decompressBody("deflate", compressedBody.Bytes())
	require.ErrorIs(t, err, ErrResponseTooLarge)
	_, err = decompressBody("br", []byte("x"))
	require.ErrorIs(t, err, ErrUnsupportedEncoding)
	_, err = decompressBody("gzip", []byte("plain text"))
	assert.ErrorContains(t, err, "not valid gzip")
}
