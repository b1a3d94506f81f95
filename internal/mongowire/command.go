package mongowire

import (
	"hash/crc32"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/wiremessage"
)

// Kind is what a command does.
type Kind int

// The kinds of command.
const (
	// Write is any command that may change data, including an unknown one.
	Write Kind = iota
	Read
	Commit
	Abort
	// Hello is a handshake or a heartbeat.
	Hello
	// Housekeeping is authentication, a ping, or the upkeep of a session or a cursor.
	Housekeeping
)

// Transaction identifies a transaction. The zero value means that there is none.
type Transaction struct {
	// Session holds the bytes of the lsid document.
	Session string
	Number  int64
}

// Command describes a request. It doesn't refer to the request's bytes.
type Command struct {
	Kind Kind
	// Name has no values, such as "db.payments.find({key})". It is set for a Read and a Write.
	Name        string
	Transaction Transaction
	// RetryKey is set if a driver retries the command by itself, and is equal for those retries.
	RetryKey string
	// IsOneWay means that the sender expects no response.
	IsOneWay bool

	requestID int32
	isGetMore bool
	// isUnacknowledged marks a write with w: 0, whose response counts no document.
	isUnacknowledged bool
}

// ParseCommand describes a request.
func (m Message) ParseCommand() Command {
	verb, argument := getFirstField(m.body)
	if verb == "$query" {
		verb, _ = getFirstField(toDocument(argument))
	}
	kind, isRetryableRead := classifyVerb(verb)
	c := Command{Kind: kind, IsOneWay: m.flags&wiremessage.MoreToCome != 0, requestID: m.requestID, isGetMore: verb == "getMore"}
	switch {
	case kind == Hello, kind == Housekeeping:
		return c
	case m.opcode != wiremessage.OpMsg:
		return Command{Kind: Housekeeping}
	case verb == "aggregate" && hasOutputStage(getDocument(m.body, "pipeline")):
		c.Kind, isRetryableRead = Write, false
	}
	if c.Kind == Read || c.Kind == Write {
		c.Name = m.formatName(verb, argument)
	}
	if nodeCount, isNumber := getDocument(m.body, "writeConcern").Lookup("w").AsInt64OK(); isNumber {
		c.isUnacknowledged = nodeCount == 0
	}
	session := getDocument(m.body, "lsid")
	number, hasNumber := m.body.Lookup("txnNumber").AsInt64OK()
	if _, isInTransaction := m.body.Lookup("autocommit").BooleanOK(); isInTransaction && hasNumber && session != nil {
		if c.Transaction = (Transaction{string(session), number}); c.Name != "" {
			return c // Within a transaction, a driver retries only the commit and the abort.
		}
	}
	if hasNumber {
		c.RetryKey = formatChecksum(session) + "/" + strconv.FormatInt(number, 10)
	} else if isRetryableRead && session != nil {
		// A read has no txnNumber, and a pooled session serves many reads.
		c.RetryKey = formatChecksum(session, getDocument(m.body, "filter"), getDocument(m.body, "query"), getDocument(m.body, "pipeline"))
	}
	return c
}

func classifyVerb(verb string) (kind Kind, isRetryableRead bool) {
	switch verb {
	case "find", "aggregate", "count", "distinct", "listCollections", "listDatabases", "listIndexes":
		return Read, true
	case "getMore", "explain", "collStats", "dbStats", "serverStatus":
		return Read, false
	case "commitTransaction":
		return Commit, false
	case "abortTransaction":
		return Abort, false
	case "hello", "isMaster", "ismaster":
		return Hello, false
	case "ping", "buildInfo", "buildinfo", "getParameter", "connectionStatus", "whatsmyuri", "replSetGetStatus",
		"saslStart", "saslContinue", "authenticate", "getnonce", "logout",
		"startSession", "refreshSessions", "endSessions", "killSessions", "killCursors":
		return Housekeeping, false
	}
	return Write, false
}

func hasOutputStage(pipeline bsoncore.Document) bool {
	for _, stage := range iterateFields(pipeline) {
		if name, _ := getFirstField(toDocument(stage)); name == "$out" || name == "$merge" {
			return true
		}
	}
	return false
}

func formatChecksum(documents ...bsoncore.Document) string {
	var checksum uint32
	for _, document := range documents {
		checksum = crc32.Update(checksum, crc32.IEEETable, document)
	}
	return strconv.FormatUint(uint64(checksum), 16)
}

// EncodeAbort returns the request that aborts the transaction.
func (t Transaction) EncodeAbort() []byte {
	return EncodeAdminCommand(bsoncore.NewDocumentBuilder().AppendInt32("abortTransaction", 1).
		AppendDocument("lsid", []byte(t.Session)).AppendInt64("txnNumber", t.Number).AppendBoolean("autocommit", false))
}
