package mongowire

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/wiremessage"
)

// encodeDocument converts JSON in which single quotes stand for double quotes.
func encodeDocument(t testing.TB, text string) bsoncore.Document {
	var document bson.Raw
	require.NoError(t, bson.UnmarshalExtJSON([]byte(strings.ReplaceAll(text, "'", `"`)), false, &document))
	return bsoncore.Document(document)
}

func frameMessage(opcode wiremessage.OpCode, flags wiremessage.MsgFlag, parts ...[]byte) []byte {
	_, wire := wiremessage.AppendHeaderStart(nil, 7, 0, opcode)
	wire = append(wiremessage.AppendMsgFlags(wire, flags), slices.Concat(parts...)...)
	return bsoncore.UpdateLength(wire, 0, int32(len(wire)))
}

func encodeSequence(field string, documents ...[]byte) []byte {
	payload := append([]byte(field+"\x00"), slices.Concat(documents...)...)
	return append(binary.LittleEndian.AppendUint32([]byte{1}, uint32(4+len(payload))), payload...)
}

func parseWire(t *testing.T, wire []byte) Message {
	m, err := ParseMessage(wire)
	require.NoError(t, err)
	return m
}

func parseJSON(t *testing.T, text string) Message {
	return parseWire(t, encodeMessage(encodeDocument(t, text), 0))
}

var namesByCommand = map[string]string{
	`{'find': 'payments', 'filter': {'orderId': 'secret', '_id': {'$in': [1, 2]}}}`:                      "db.payments.find({_id: {$in}, orderId})",
	`{'find': 'payments', 'filter': {'_id': {'$in': []}, 'orderId': {'nested': 'secret'}}}`:              "db.payments.find({_id: {$in}, orderId})",
	`{'count': 'events_2027', 'query': {'$or': [{'a': 1}, {'a': 2}, {'last4': {'$lt': 3}}]}}`:            "db.events_?.count({$or: [{a}, {last4: {$lt}}]})",
	`{'insert': 'payments', 'documents': [{'card': 'secret'}]}`:                                          "db.payments.insert()",
	`{'update': 'a', 'updates': [{'q': {}, 'u': {'$inc': {'to.acct_7.n': 1, 'lines.0': 1, 'x@y': 1}}}]}`: "db.a.update({}, {$inc: {?, lines.?, to.acct_?.n}})",
	`{'delete': 'a', 'deletes': [{'q': {'y': 1}}, {'q': {'x': 1}}, {'q': {'y': 2}}]}`:                    "db.a.delete({x} | {y})",
	`{'findAndModify': 'jobs', 'query': {'at': 1}, 'remove': true}`:                                      "db.jobs.findAndModify({at}, remove)",
	`{'aggregate': 'a', 'pipeline': [{'$facet': {'all': [{'$lookup': {'from': 'b'}}]}}, {'$out': 'c'}]}`: "db.a.aggregate([{$facet: {all: [{$lookup: {from}}]}}, {$out}])",
	`{'getMore': 81, 'collection': 'payments'}`:                                                          "db.payments.getMore()",
	`{'bulkWrite': 1, 'nsInfo': [{'ns': 'shop_1.keys'}, {'ns': 'shop_1.jobs'}]}`:                         "db.bulkWrite(jobs | keys)",
	`{'hello': 1}`:                          "",
	`{'saslStart': 1, 'payload': 'secret'}`: "",
	`{'endSessions': []}`:                   "",
}

func TestNamesHaveNoValues(t *testing.T) {
	for command, expectedName := range namesByCommand {
		assert.Equal(t, expectedName, parseJSON(t, command).ParseCommand().Name)
	}
}

func TestNamesAreBounded(t *testing.T) {
	deepFilter := strings.Repeat(`{'$not': `, 50) + "1" + strings.Repeat("}", 50)
	assert.Equal(t, maxNameDepth, strings.Count(parseJSON(t, `{'find': 'a', 'filter': `+deepFilter+`}`).ParseCommand().Name, "$not"))
	assert.Len(t, parseJSON(t, `{'find': '`+strings.Repeat("a", 2*maxNameBytes)+`'}`).ParseCommand().Name, maxNameBytes)
}

func TestCommandsAreClassified(t *testing.T) {
	const session, transaction = `, 'lsid': {'id': 1}}`, `, 'txnNumber': 4, 'autocommit': false, 'lsid': {'id': 1}}`
	for command, expected := range map[string]struct {
		kind                       Kind
		isRetried, isInTransaction bool
	}{
		`{'find': 'a'` + session:                                     {Read, true, false},
		`{'find': 'a'` + transaction:                                 {Read, false, true},
		`{'getMore': 1` + session:                                    {Read, false, false},
		`{'aggregate': 'a', 'pipeline': [{'$merge': 'b'}]` + session: {Write, false, false},
		`{'update': 'a'` + session:                                   {Write, false, false},
		`{'update': 'a', 'txnNumber': 4` + session:                   {Write, true, false},
		`{'commitTransaction': 1` + transaction:                      {Commit, true, true},
	} {
		actual := parseJSON(t, command).ParseCommand()
		assert.Equal(t, expected.kind, actual.Kind, command)
		assert.Equal(t, expected.isRetried, actual.RetryKey != "", command)
		assert.Equal(t, expected.isInTransaction, actual.Transaction != Transaction{}, command)
	}
}

func TestResultsAreSummarized(t *testing.T) {
	for response, expected := range map[string]Result{
		`{'ok': 1.0}`:               {Summary: "ok"},
		`{'ok': 1.0, 'values': []}`: {Summary: "0 documents", IsEmpty: true},
		`{'ok': 1.0, 'cursor': {'firstBatch': []}, 'nInserted': 1, 'nMatched': 1}`:                 {Summary: "2 documents"},
		`{'ok': 1.0, 'cursor': {'firstBatch': [{'ok': 1}, {'ok': 0, 'code': 2}]}, 'nErrors': 1}`:   {Summary: "ERROR 2", IsError: true},
		`{'ok': 1.0, 'n': 0, 'writeErrors': [{'code': 11000, 'errmsg': 'secret'}]}`:                {Summary: "ERROR 11000", IsError: true},
		`{'ok': 1.0, 'n': 1, 'writeConcernError': {'code': 64, 'codeName': 'WriteConcernFailed'}}`: {Summary: "ERROR WriteConcernFailed", IsError: true},
	} {
		assert.Equal(t, expected, parseJSON(t, response).ParseResult(Command{}), response)
	}
}

func TestSequenceMayPrecedeTheBodyAndAChecksumMayFollow(t *testing.T) {
	statement := encodeDocument(t, `{'q': {'key': 1}}`)
	sections := slices.Concat(encodeSequence("deletes", statement, statement), []byte{0}, encodeDocument(t, `{'delete': 'keys'}`))
	request := parseWire(t, frameMessage(wiremessage.OpMsg, wiremessage.MoreToCome|wiremessage.ChecksumPresent, sections, []byte("crc!")))
	assert.Equal(t, "db.keys.delete({key})", request.ParseCommand().Name)
	assert.True(t, request.ParseCommand().IsOneWay)
	assert.Equal(t, frameMessage(wiremessage.OpMsg, 0, sections), request.EncodeWithoutMoreToCome())
}

func TestProxiedHelloListsOnlyTheProxy(t *testing.T) {
	hello := encodeDocument(t, `{'hosts': ['a:1', 'b:1'], 'arbiters': ['c:1'], 'primary': 'b:1', 'me': 'a:1', 'compression': ['zlib'], 'ok': 1}`)
	expected := encodeDocument(t, `{'hosts': ['proxy:2'], 'me': 'proxy:2', 'ok': 1}`)
	for opcode, prefix := range map[wiremessage.OpCode][]byte{wiremessage.OpMsg: {0}, wiremessage.OpReply: make([]byte, replyFieldBytes)} {
		actual := parseWire(t, frameMessage(opcode, wiremessage.MoreToCome, prefix, hello)).EncodeProxiedHello("proxy:2")
		assert.Equal(t, frameMessage(opcode, wiremessage.MoreToCome, prefix, expected), actual)
	}
}

func TestUnsupportedMessagesAreRejected(t *testing.T) {
	body := append([]byte{0}, encodeDocument(t, `{'ping': 1}`)...)
	for name, wire := range map[string][]byte{
		"compressed":      frameMessage(wiremessage.OpCompressed, 0, body),
		"no body":         frameMessage(wiremessage.OpMsg, 0, encodeSequence("documents")),
		"two bodies":      frameMessage(wiremessage.OpMsg, 0, body, body),
		"truncated body":  frameMessage(wiremessage.OpMsg, 0, body[:len(body)-1]),
		"only a checksum": frameMessage(wiremessage.OpMsg, wiremessage.ChecksumPresent),
		"HTTP":            []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
	} {
		_, err := ParseMessage(wire)
		assert.ErrorIs(t, err, ErrMalformed, name)
	}
	_, err := GetMessageSize(bsoncore.UpdateLength(frameMessage(wiremessage.OpMsg, 0), 0, MaxMessageBytes+1))
	assert.ErrorContains(t, err, "the limit is 48000000")
}

// FuzzMessage checks that any message that parses can be named and summarized, and that each message derived from it parses too.
func FuzzMessage(f *testing.F) {
	for command := range namesByCommand {
		f.Add(encodeMessage(encodeDocument(f, command), 0))
	}
	hello := encodeDocument(f, `{'$query': {'hello': 1}, 'me': 'a', 'primary': 'a', 'ok': 1, 'value': {'a': null}, 'cursor': {'firstBatch': [{}]}}`)
	f.Add(frameMessage(opQuery, 0, []byte("admin.$cmd\x00"), make([]byte, queryFieldBytes), hello))
	f.Add(frameMessage(wiremessage.OpMsg, wiremessage.ChecksumPresent, []byte{0}, hello, encodeSequence("updates", hello), []byte("crc!")))
	f.Fuzz(func(t *testing.T, wire []byte) {
		if len(wire) >= HeaderBytes {
			wire = bsoncore.UpdateLength(slices.Clone(wire), 0, int32(len(wire)))
		}
		m, err := ParseMessage(wire)
		if err != nil {
			return
		}
		command := m.ParseCommand()
		_, _, isName := ParseName(command.Name)
		require.Equal(t, command.Kind == Read || command.Kind == Write, isName)
		require.NotEmpty(t, m.ParseResult(command).Summary)
		for scalar := range m.IterateScalars() {
			require.Less(t, len(scalar), len(wire))
		}
		require.Equal(t, command.Name, parseWire(t, m.EncodeWithoutMoreToCome()).ParseCommand().Name)
		parseWire(t, m.EncodeProxiedHello("proxy:2"))
		require.True(t, parseWire(t, command.EncodeTransientError(m.CopyTopologyVersion())).ParseResult(command).IsError)
	})
}
