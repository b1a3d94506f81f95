package mysqlwire

// Status holds the server's status flags.
type Status uint16

// The status flags that a proxy reads.
const (
	InTransaction      Status = 1 << 0
	Autocommit         Status = 1 << 1
	MoreResults        Status = 1 << 3
	CursorExists       Status = 1 << 6
	NoBackslashEscapes Status = 1 << 9
	outputParameters   Status = 1 << 12
	ANSIQuotes         Status = 1 << 15 // MariaDB only
)

// HasFlag reports whether flag is set.
func (s Status) HasFlag(flag Status) bool { return s&flag != 0 }

// PacketKind is the function of a packet in a response.
type PacketKind int

const (
	// OtherPacket is metadata, a step of authentication or a replication event.
	OtherPacket PacketKind = iota
	// RowPacket is one row of a result set.
	RowPacket
	// FileRequestPacket makes the client send the file of LOAD DATA LOCAL, followed by an empty packet.
	FileRequestPacket
	// ResultPacket is the last packet of a Result.
	ResultPacket
)

// Result is an OK packet, an error or a result set. A response to several statements or to CALL has several results.
type Result struct {
	// RowCount is the number of rows that were returned or affected.
	RowCount    uint64
	IsResultSet bool
	// ErrorCode is 0 for a success. An error has no Status.
	ErrorCode ErrorCode
	Status    Status
}

// parserState is the packet that a ResponseParser expects.
type parserState int

const (
	expectsResult parserState = iota
	expectsColumn
	expectsRow
	expectsAuthentication
	expectsPreparedStatement
	expectsListItem
	expectsText
	expectsNothing
)

// maxColumnCount is the number of columns whose types are stored. The servers limit a table to the same number.
const maxColumnCount = 4096

// ResponseParser finds the results and the end of the response to one command.
type ResponseParser struct {
	// Result is complete after a ResultPacket.
	Result Result
	// StatementID is set by a successful response to Prepare.
	StatementID uint32

	state       parserState
	isBinary    bool
	columnTypes []byte
	// pendingListCount is the number of lists, each terminated by an EOF packet, that remain in the state expectsListItem.
	pendingListCount int
}

// StartResponse resets the parser for the response to command. The response to a handshake is that of ChangeUser.
func (p *ResponseParser) StartResponse(command Command) {
	*p = ResponseParser{columnTypes: p.columnTypes[:0]}
	switch command {
	case Execute, BulkExecute:
		p.isBinary = true
	case ChangeUser:
		p.state = expectsAuthentication
	case Prepare:
		p.state = expectsPreparedStatement
	case FieldList, Fetch, BinlogDump, BinlogDumpGTID:
		p.state, p.pendingListCount = expectsListItem, 1
	case Statistics:
		p.state = expectsText
	}
}

// IsComplete reports whether the response's last packet has been parsed.
func (p *ResponseParser) IsComplete() bool { return p.state == expectsNothing }

// ParsePacket advances the parser by one payload. Of a long payload, a prefix of at least 32 bytes suffices.
func (p *ResponseParser) ParsePacket(payload []byte) PacketKind {
	if len(payload) == 0 {
		return OtherPacket
	}
	marker, fields := payload[0], fieldReader(payload[1:])
	// A row starts with the same byte if its first value has a 64-bit length.
	isEOF := marker == eofMarker && len(fields) < 8
	switch {
	case marker == errorMarker:
		p.Result, p.state = Result{ErrorCode: ErrorCode(fields.readInteger(2))}, expectsNothing
		return ResultPacket
	case p.state == expectsText:
		p.state = expectsNothing
	case p.state == expectsPreparedStatement:
		p.parsePreparedStatement(fields)
	case marker == okMarker && (p.state == expectsResult || p.state == expectsAuthentication):
		p.Result = Result{RowCount: fields.readLengthEncodedInteger()}
		fields.readLengthEncodedInteger() // the last insert id
		return p.finishResult(Status(fields.readInteger(2)))
	case p.state == expectsAuthentication:
	case isEOF:
		fields.readInteger(2) // the warning count
		return p.parseEOF(Status(fields.readInteger(2)))
	case p.state == expectsResult && marker == fileRequestMarker:
		return FileRequestPacket
	case p.state == expectsResult:
		p.Result, p.columnTypes, p.state = Result{IsResultSet: true}, p.columnTypes[:0], expectsColumn
	case p.state == expectsColumn && len(p.columnTypes) < maxColumnCount:
		const typeOffsetFromEnd = 6
		p.columnTypes = append(p.columnTypes, payload[max(0, len(payload)-typeOffsetFromEnd)])
	case p.state == expectsRow:
		p.Result.RowCount++
		return RowPacket
	}
	return OtherPacket
}

func (p *ResponseParser) parsePreparedStatement(fields fieldReader) {
	p.StatementID, p.state = uint32(fields.readInteger(4)), expectsNothing
	for range 2 { // the column count and the parameter count
		if fields.readInteger(2) > 0 {
			p.state = expectsListItem
			p.pendingListCount++
		}
	}
}

func (p *ResponseParser) parseEOF(status Status) PacketKind {
	switch {
	case p.state == expectsListItem:
		if p.pendingListCount--; p.pendingListCount == 0 {
			p.state = expectsNothing
		}
		return OtherPacket
	case p.state == expectsColumn && (!p.isBinary || !status.HasFlag(CursorExists)):
		p.Result.Status, p.state = status, expectsRow
		return OtherPacket
	case p.state == expectsRow && p.Result.Status.HasFlag(outputParameters):
		// The OK packet of CALL follows its output parameters, but some servers omit the flag.
		status |= MoreResults
	}
	return p.finishResult(status)
}

func (p *ResponseParser) finishResult(status Status) PacketKind {
	if p.Result.Status, p.state = status, expectsNothing; status.HasFlag(MoreResults) {
		p.state = expectsResult
	}
	return ResultPacket
}
