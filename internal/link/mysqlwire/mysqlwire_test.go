package mysqlwire

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	okPayload    = "\x00\x03\xfc\x00\x01\x03\x00\x00\x00" // 3 rows, insert id 256, in a transaction
	eofPayload   = "\xfe\x00\x00\x02\x00"
	errorPayload = "\xff\x26\x04#23000Duplicate entry"
	// The definitions of a BIGINT column and a VARCHAR column.
	integerColumn = "\x03def\x00\x00\x00\x01a\x00\x0c\x3f\x00\x14\x00\x00\x00\x08\x00\x00\x00\x00\x00"
	stringColumn  = "\x03def\x00\x00\x00\x01b\x00\x0c\x2d\x00\x14\x00\x00\x00\xfd\x00\x00\x00\x00\x00"
)

func TestResponseEndsAtItsLastPacket(t *testing.T) {
	okResult := Result{RowCount: 3, Status: InTransaction | Autocommit}
	for name, test := range map[string]struct {
		command  Command
		payloads []string
		expected []Result
	}{
		"OK":                    {Query, []string{okPayload}, []Result{okResult}},
		"rows with markers":     {Query, []string{"\x01", stringColumn, eofPayload, "\x00", "\xfb", "\xfe12345678", eofPayload}, []Result{{RowCount: 3, IsResultSet: true, Status: Autocommit}}},
		"error after a row":     {Query, []string{"\x01", stringColumn, eofPayload, "\x01a", errorPayload}, []Result{{ErrorCode: 1062}}},
		"more results":          {Query, []string{"\x00\x00\x00\x08\x00\x00\x00", okPayload}, []Result{{Status: MoreResults}, okResult}},
		"file request":          {Query, []string{"\xfbrows.csv", okPayload}, []Result{okResult}},
		"cursor":                {Execute, []string{"\x01", stringColumn, "\xfe\x00\x00\x40\x00"}, []Result{{IsResultSet: true, Status: CursorExists}}},
		"fetch":                 {Fetch, []string{"\x00\x00\x01a", eofPayload}, nil},
		"output parameters":     {Execute, []string{"\x01", stringColumn, "\xfe\x00\x00\x08\x10", "\x00\x00\x01a", eofPayload, okPayload}, []Result{{RowCount: 1, IsResultSet: true, Status: Autocommit | MoreResults}, okResult}},
		"prepare":               {Prepare, []string{"\x00\x07\x00\x00\x00\x01\x00\x01\x00\x00\x00\x00", stringColumn, eofPayload, stringColumn, eofPayload}, nil},
		"prepare with no lists": {Prepare, []string{"\x00\x07\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"}, nil},
		"authentication":        {ChangeUser, []string{"\xfe", "\x01\x04", okPayload}, []Result{okResult}},
		"statistics":            {Statistics, []string{"Uptime: 1"}, nil},
	} {
		var (
			parser  ResponseParser
			results []Result
		)
		parser.StartResponse(test.command)
		for i, payload := range test.payloads {
			if parser.ParsePacket([]byte(payload)) == ResultPacket {
				results = append(results, parser.Result)
			}
			assert.Equal(t, i == len(test.payloads)-1, parser.IsComplete(), "%s: packet %d", name, i)
		}
		assert.Equal(t, test.expected, results, name)
	}
}

func TestIterateValuesDecodesBothFormats(t *testing.T) {
	for command, test := range map[Command]struct {
		row      string
		expected [][]byte
	}{
		Query:   {"\xfb\x017\x00", [][]byte{nil, []byte("7"), {}}},
		Execute: {"\x00\x04\x07\x00\x00\x00\x00\x00\x00\x00\x01a", [][]byte{nil, {7, 0, 0, 0, 0, 0, 0, 0}, []byte("a")}},
	} {
		var parser ResponseParser
		parser.StartResponse(command)
		for _, payload := range []string{"\x03", integerColumn, integerColumn, stringColumn, eofPayload} {
			parser.ParsePacket([]byte(payload))
		}
		assert.Equal(t, test.expected, slices.Collect(parser.IterateValues([]byte(test.row))))
	}
}

func TestHandshakeLosesOnlyUnsupportedCapabilities(t *testing.T) {
	buildGreeting := func(lowFlags, highFlags, mariaDBFlags string) []byte {
		return []byte("\x0a9.6\x00" + strings.Repeat("a", 13) + lowFlags + "bbb" + highFlags + "ccccccc" + mariaDBFlags + "salt")
	}
	greeting := buildGreeting("\xff\xff", "\xff\xff", "\xff\xff\xff\xff")
	require.NoError(t, RestrictGreeting(greeting))
	assert.Equal(t, buildGreeting("\xdf\xf7", "\xff\xd0", "\x0c\x00\x00\x00"), greeting)
	assert.NoError(t, RestrictGreeting([]byte(errorPayload)))
	assert.ErrorIs(t, RestrictGreeting([]byte("SSH-2.0")), errInvalidGreeting)

	response := bytes.Repeat([]byte{0xff}, 33)
	assert.ErrorIs(t, RestrictHandshakeResponse(response[:32]), errInvalidHandshakeResponse)
	require.NoError(t, RestrictHandshakeResponse(response))
	assert.Equal(t, "\xdf\xf7\xff\xd0"+strings.Repeat("\xff", 24)+"\x0c\x00\x00\x00\xff", string(response))
}

// FuzzPayloads checks that any sequence of payloads can be parsed, and that a row's values are parts of its payload.
func FuzzPayloads(f *testing.F) {
	for _, command := range []Command{Query, Execute, Prepare, ChangeUser} {
		f.Add(byte(command), strings.Join([]string{"\x02", integerColumn, stringColumn, eofPayload, "\x00\x00\xfe\xff", "\xfe\xff\xff\xff\xff\xff\xff\xff\xff", "", okPayload}, "|"))
	}
	f.Fuzz(func(t *testing.T, command byte, payloads string) {
		var parser ResponseParser
		parser.StartResponse(Command(command))
		for payload := range bytes.SplitSeq([]byte(payloads), []byte("|")) {
			if parser.ParsePacket(payload) == RowPacket {
				values := slices.Collect(parser.IterateValues(payload))
				require.Len(t, values, len(parser.columnTypes))
				require.LessOrEqual(t, len(slices.Concat(values...)), len(payload))
			}
			joinedPayload, sequenceID := JoinPayloads(encodePacket(command, payload))
			require.True(t, bytes.Equal(payload, joinedPayload) && sequenceID == command)
			ParseStatementID(payload)
			_, _ = RestrictGreeting(payload), RestrictHandshakeResponse(payload)
		}
	})
}
