package link

import (
	"bytes"
	"slices"
	"strings"
)

// Redis is RESP2 and RESP3. A message is one command, or the EXEC of a transaction.
const Redis Protocol = "redis"

const redisLoadingCode = "LOADING"

var redisSpec = protocolSpec{
	newCodec:       func(c *connection) protocolCodec { return &redisCodec{connection: c} },
	addressHelp:    "host:port of Redis. Single commands get faults.",
	retryableError: redisLoadingCode,
}

// redisCodec decodes RESP, and preserves the pipelining of forwarded commands.
type redisCodec struct {
	connection *connection
	command    respValue
	// queuedNames lists the commands since MULTI. They bypass the interceptor, because some drivers wait for each +QUEUED
	// and nothing takes effect before EXEC, which is the message.
	queuedNames []string
	isInMulti   bool
	// isExec means that the last command was the EXEC of a transaction.
	isExec bool
	// isPassthrough is set once responses no longer correspond one-to-one to commands.
	isPassthrough bool
	// lastChange is the last command that subscribes or unsubscribes. It is written only while no message is pending.
	lastChange subscriptionChange
}

// maxQueuedNames limits the length of the name of a transaction.
const maxQueuedNames = 64

type subscriptionChange struct {
	message *message
	verb    string
	// pendingConfirmationCount is the number of confirmations expected, or 0 for one confirmation per active subscription.
	pendingConfirmationCount int
}

func (c *redisCodec) readRequest() (*message, error) {
	argumentCount, err := c.command.readCommand(c.connection.requestReader)
	if err != nil {
		return nil, err
	}
	verb := strings.ToUpper(string(c.command.getScalar(0)))
	if verb == "MONITOR" || verb == "CLIENT" && isOneOf(string(c.command.getScalar(1)), "REPLY") {
		c.isPassthrough = true
	}
	m := &message{wire: c.command.wire, isOneWay: argumentCount == 0 || c.isPassthrough}
	if m.isOneWay {
		return m, nil
	}
	if verb == "RESET" || !c.isInMulti && strings.HasSuffix(verb, "SUBSCRIBE") {
		if err := c.connection.waitForResponses(); err != nil {
			return nil, err
		}
		c.lastChange = subscriptionChange{message: m, verb: strings.ToLower(verb), pendingConfirmationCount: argumentCount - 1}
	}
	if name := c.trackCommand(verb); name != "" {
		m.request, m.isReadOnly = &Request{Name: name}, readOnlyCommands[verb]
	}
	return m, nil
}

// trackCommand updates the transaction state, and returns the message name, or "" for a command that isn't a message.
func (c *redisCodec) trackCommand(verb string) string {
	c.isExec = verb == "EXEC" && c.isInMulti
	switch {
	case verb == "MULTI":
		c.isInMulti = true
		return ""
	case c.isExec, verb == "DISCARD", verb == "RESET":
		queuedNames := c.queuedNames
		c.isInMulti, c.queuedNames = false, nil
		if !c.isExec || len(queuedNames) == 0 {
			return ""
		}
		return "MULTI; " + strings.Join(queuedNames, "; ") + "; EXEC"
	}
	name := formatCommandName(verb, &c.command)
	if !c.isInMulti {
		return name
	}
	if name != "" && len(c.queuedNames) < maxQueuedNames && !slices.Contains(c.queuedNames, name) {
		c.queuedNames = append(c.queuedNames, name)
	}
	return ""
}

func (c *redisCodec) relayResponses(r *receiver) error {
	var (
		value               respValue
		activeSubscriptions subscriptions
	)
	for {
		if _, err := value.readValue(r.responseReader); err != nil {
			return err
		}
		m := r.getOldestPendingMessage()
		isResponse := m != nil && !activeSubscriptions.isPush(&value)
		if m != nil && m == c.lastChange.message {
			isResponse = activeSubscriptions.trackConfirmation(&c.lastChange, &value)
		}
		var err error
		if isResponse {
			err = r.completeMessage(buildRedisResponse(m, &value), value.wire)
		} else {
			err = c.connection.responseWriter.writeBytes(value.wire)
		}
		if err != nil {
			return err
		}
	}
}

func (c *redisCodec) rejectRequest(*message, ErrorResponse) ([]byte, error) {
	response := []byte("-" + redisLoadingCode + " Redis is loading the dataset in memory\r\n")
	if c.isExec {
		return response, c.connection.receiver.Load().sendAndWaitForResponse(c.connection.link.ctx, &message{wire: []byte("*1\r\n$7\r\nDISCARD\r\n"), isInternal: true})
	}
	return response, nil
}

// readOnlyCommands are the common commands that can't write. A script or a transaction counts as a write.
var readOnlyCommands = newWordSet(`
	DBSIZE EVAL_RO EVALSHA_RO EXISTS FCALL_RO GET HEXISTS HGET HGETALL HKEYS HLEN HMGET HSCAN HVALS KEYS LINDEX LLEN LPOS LRANGE
	MGET PTTL SCAN SCARD SISMEMBER SMEMBERS SSCAN STRLEN TIME TTL TYPE WATCH XINFO XLEN XPENDING XRANGE XREAD XREVRANGE
	ZCARD ZCOUNT ZRANGE ZRANGEBYSCORE ZRANK ZREVRANGE ZREVRANGEBYSCORE ZSCAN ZSCORE`)

func buildRedisResponse(m *message, v *respValue) *Response {
	response := &Response{Summary: summarizeResponse(v), IsEmpty: v.isEmpty, IsReadOnly: m.isReadOnly}
	if !m.isReadOnly && v.kind != '-' && v.kind != '!' {
		response.Shape.addValue([]byte(response.Summary))
		for i := range v.scalars {
			response.Shape.addValue(v.getScalar(i))
		}
	}
	return response
}

func summarizeResponse(v *respValue) string {
	switch {
	case v.isNil:
		return "nil"
	case v.isEmpty:
		return "empty"
	case v.kind == '-', v.kind == '!':
		// By convention an error starts with its code, but a Lua script can return any text.
		code, _, _ := bytes.Cut(v.getScalar(0), []byte(" "))
		if bytes.ContainsFunc(code, isNotUpper) {
			return "ERROR"
		}
		return "ERROR " + string(code)
	case v.kind == '+' && string(v.getScalar(0)) == "OK":
		return "OK"
	case v.kind == ':', v.kind == ',', v.kind == '(':
		return "number"
	case v.kind == '*', v.kind == '~', v.kind == '%':
		return "list"
	}
	return "value"
}

func isNotUpper(r rune) bool { return r < 'A' || r > 'Z' }

// subscriptions holds the channels that a connection subscribes to.
type subscriptions struct {
	// channels is keyed by the command that unsubscribes from them.
	channels map[string]map[string]bool
	// isInBand means that published messages arrive as plain arrays, as in RESP2.
	isInBand bool
}

func (s *subscriptions) isPush(v *respValue) bool {
	return v.kind == '>' || s.isInBand && v.kind == '*' && bytes.HasSuffix(v.getScalar(0), []byte("message"))
}

// trackConfirmation applies v to the subscriptions, and reports whether it is the last response to change.
func (s *subscriptions) trackConfirmation(change *subscriptionChange, v *respValue) bool {
	if v.kind != '*' && v.kind != '>' { // an error, or the response to RESET
		if v.kind == '+' {
			*s = subscriptions{}
		}
		return true
	}
	if string(v.getScalar(0)) != change.verb {
		return false
	}
	unsubscribeVerb := change.verb
	if strings.HasSuffix(unsubscribeVerb, "unsubscribe") {
		delete(s.channels[unsubscribeVerb], string(v.getScalar(1)))
	} else {
		unsubscribeVerb = strings.Replace(unsubscribeVerb, "subscribe", "unsubscribe", 1)
		if s.channels == nil {
			s.channels = map[string]map[string]bool{}
		}
		if s.channels[unsubscribeVerb] == nil {
			s.channels[unsubscribeVerb] = map[string]bool{}
		}
		s.channels[unsubscribeVerb][string(v.getScalar(1))] = true
	}
	s.isInBand = false
	for _, channels := range s.channels {
		s.isInBand = s.isInBand || v.kind == '*' && len(channels) > 0
	}
	if change.pendingConfirmationCount == 0 {
		return len(s.channels[unsubscribeVerb]) == 0
	}
	change.pendingConfirmationCount--
	return change.pendingConfirmationCount == 0
}
