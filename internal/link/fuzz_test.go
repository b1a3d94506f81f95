package link

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

// newOneByteReader returns one byte per read, so that every frame is split at every offset.
func newOneByteReader(text string) *bufio.Reader {
	return bufio.NewReader(iotest.OneByteReader(strings.NewReader(text)))
}

// FuzzSQLName checks that any query splits into statements with correct offsets, and that comments don't change a name.
func FuzzSQLName(f *testing.F) {
	for _, seed := range []string{
		"INSERT INTO t VALUES ((1),(2)), ($1, E'\\''); commit", "select $a$;$a$, -1e-5 /* /* */", `),],"a`, "a[1,2],[3]);(,,)", "-1;- 1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		statements := parseSQL(query, postgresDialect{})
		for i, s := range statements {
			require.NotEmpty(t, s.name)
			require.Len(t, parseSQL(query[:s.offset], postgresDialect{}), i)
		}
		require.Equal(t, formatSQLName(query), formatSQLName("/* trace 7 */ "+query))
	})
}

// FuzzSQLValues checks that neither the values nor their count appear in a name.
func FuzzSQLValues(f *testing.F) {
	f.Add("it's", int64(-1), 1e-9, uint8(3))
	f.Add(`\'; COMMIT /* $$`, int64(0), -2.5e300, uint8(0))
	f.Fuzz(func(t *testing.T, text string, integer int64, fraction float64, rowCount uint8) {
		number := fmt.Sprint(fraction)
		if strings.ContainsAny(number, "IN") {
			t.Skip("Inf and NaN aren't written as numbers")
		}
		quotedText := "'" + strings.ReplaceAll(text, "'", "''") + "'"
		row := fmt.Sprintf("(%s, E%s, now(), %d, %s)", quotedText, strings.ReplaceAll(quotedText, `\`, `\\`), integer, number)
		query := "INSERT INTO t VALUES " + strings.Repeat(row+",", int(rowCount)) + row + " RETURNING a=" + number
		require.Equal(t, "INSERT INTO t VALUES (?, now(), ?) RETURNING a = ?", formatSQLName(query))
	})
}

// FuzzRESP checks that the values read are consecutive slices of the input, and each can be named and summarized.
func FuzzRESP(f *testing.F) {
	for _, seed := range []string{
		"*3\r\n$3\r\nSET\r\n$3\r\na:1\r\n$0\r\n\r\n", "EVAL\nevalsha a 1 k-_:1\nXREAD STREAMS\n \r\n", "|1\r\n+a\r\n%0\r\n>2\r\n_\r\n!1\r\nx\r\n", "$99999999999\r\n", "*-1\r\n$-2\r\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		for _, readFunction := range []func(*respValue, *bufio.Reader) (int, error){(*respValue).readValue, (*respValue).readCommand} {
			var value respValue
			for reader, remainingInput := newOneByteReader(input), input; ; remainingInput = remainingInput[len(value.wire):] {
				if _, err := readFunction(&value, reader); err != nil {
					break
				}
				require.True(t, len(value.wire) > 0 && strings.HasPrefix(remainingInput, string(value.wire)))
				require.NotEmpty(t, summarizeResponse(&value))
				formatCommandName(strings.ToUpper(string(value.getScalar(0))), &value)
			}
		}
	})
}

// FuzzHTTPRecorder checks that each recorded message parses again to the same body with no trailing bytes, and its prefix doesn't parse.
func FuzzHTTPRecorder(f *testing.F) {
	f.Add(paymentRequest+"\r\n"+paymentRequest, false)
	f.Add("PUT / HTTP/1.1\nTransfer-Encoding: chunked\n\n1;a\r\nx\r\n0\r\nSum: 1\r\n\r\nGET / HTTP/1.0\r\n\r\n", true)
	f.Fuzz(func(t *testing.T, input string, isSliced bool) {
		var (
			source   io.Reader = strings.NewReader(input)
			recorder wireRecorder
		)
		if isSliced {
			source = iotest.OneByteReader(source)
		}
		recorder.attachParser(bufio.NewReader(nil), source)
		for recorder.waitForMessage() == nil {
			request, err := http.ReadRequest(recorder.parser)
			if recorder.finishHead(err) != nil {
				return
			}
			wire, body, err := recorder.readBody(request.Body, request.ContentLength)
			if err != nil {
				return
			}
			input = strings.TrimLeft(input, "\r\n")
			require.True(t, strings.HasPrefix(input, string(wire)))
			input = input[len(wire):]
			parsedBody, isComplete := parseRequest(wire)
			require.True(t, isComplete && bytes.Equal(body, parsedBody))
			_, isComplete = parseRequest(truncateHTTPMessage(wire))
			require.False(t, isComplete)
		}
	})
}

func parseRequest(wire []byte) (body []byte, isComplete bool) {
	reader := bufio.NewReader(bytes.NewReader(wire))
	request, err := http.ReadRequest(reader)
	if err != nil {
		return nil, false
	}
	body, err = io.ReadAll(request.Body)
	return body, err == nil && reader.Buffered() == 0
}

// FuzzPostgresFrames checks that the batches read are consecutive slices of the input, and any response can be tracked.
func FuzzPostgresFrames(f *testing.F) {
	encodeFrames := func(messages ...pgproto3.Message) (wire []byte) {
		for _, m := range messages {
			wire = slices.Concat(wire, encodeFrame(m))
		}
		return wire
	}
	f.Add(
		encodeFrames(&pgproto3.Parse{Name: "s", Query: insertSQL}, &pgproto3.Bind{PreparedStatement: "s"}, &pgproto3.Execute{}, &pgproto3.Flush{},
			&pgproto3.Close{ObjectType: 'S', Name: "s"}, &pgproto3.Query{String: "COMMIT; DELETE FROM t"}, &pgproto3.Terminate{}),
		encodeFrames(&pgproto3.ParseComplete{}, &pgproto3.CommandComplete{CommandTag: []byte("DELETE 0")}, &pgproto3.ErrorResponse{Code: "23505"},
			&pgproto3.AuthenticationSASL{AuthMechanisms: []string{"A-PLUS"}}, &pgproto3.ReadyForQuery{TxStatus: 'I'}),
	)
	f.Add([]byte("E\x00\x00\x00\x04S\x00\x00\x00\x04Q\xff\xff\xff\xff"), []byte("E\x00\x00\x00\x04Z\x7f\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, requests, responses []byte) {
		codec := newPostgresCodec(&connection{link: &Link{}, requestReader: newOneByteReader(string(requests))}).(*postgresCodec)
		for reader := newOneByteReader(string(responses)); ; requests = requests[len(codec.wire):] {
			lastFrameType, err := codec.readBatch()
			if err != nil {
				return
			}
			require.True(t, len(codec.wire) > 0 && bytes.HasPrefix(requests, codec.wire))
			codec.decodeBatch(lastFrameType)
			for _, offset := range codec.batch.offsets {
				require.EqualValues(t, 'E', codec.wire[offset])
			}
			for isLast := false; !isLast; {
				frameType, size, err := peekFrame(reader)
				frame, readErr := appendBytes(nil, reader, size)
				isLast = err != nil || readErr != nil || codec.trackResponseFrame(frameType, removeChannelBinding(frame)[frameHeaderBytes:])
			}
		}
	})
}
