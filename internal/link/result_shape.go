package link

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"unicode/utf8"
)

// maxShapeValueBytes is the length of the prefix of a value that contributes to a ResultShape.
const maxShapeValueBytes = 256

// ResultShape identifies a store's result without its identifiers, times and nonzero numbers. It distinguishes the result
// of a job claim that found work from its idle result, such as a row of NULLs, {0,0,0,0}, false or 'none'.
// The zero value means that the shape is unknown.
type ResultShape struct {
	Checksum uint32
	// VariableCount is the number of identifiers, times and nonzero numbers that Checksum omits.
	VariableCount int
}

func (s *ResultShape) addBytes(data []byte) {
	s.Checksum = crc32.Update(s.Checksum, crc32.IEEETable, data)
}

func (s *ResultShape) addNumber(number uint32) {
	s.addBytes(binary.BigEndian.AppendUint32(nil, number))
}

func (s *ResultShape) addShape(other ResultShape) {
	s.addNumber(other.Checksum)
	s.VariableCount += other.VariableCount
}

// addValue adds one scalar, in text or binary format. A nil value is NULL.
func (s *ResultShape) addValue(value []byte) {
	prefix := value[:min(len(value), maxShapeValueBytes)]
	switch {
	case value == nil:
		s.addBytes([]byte("\x00null"))
	case bytes.IndexByte(prefix, 0) < 0 && utf8.Valid(value):
		s.addBytes([]byte("\x00text"))
		s.addText(prefix)
	case len(bytes.Trim(prefix, "\x00")) == 0, len(bytes.Trim(prefix, "\xff")) == 0: // 0 or -1
		s.addBytes([]byte("\x00constant"))
		s.addBytes(prefix)
	default:
		s.addBytes([]byte("\x00binary"))
		s.addNumber(uint32(len(value)))
		s.VariableCount++
	}
}

// addText adds text, except for each word that contains a nonzero digit.
func (s *ResultShape) addText(text []byte) {
	for len(text) > 0 {
		length := 1
		// A word doesn't start with a sign, so -1 differs from 1.
		for (isLetter(text[0]) || isDigit(text[0])) && length < len(text) && isWordContinuation(text[length]) {
			length++
		}
		if word := text[:length]; bytes.ContainsAny(word, "123456789") {
			s.addBytes([]byte(placeholder))
			s.VariableCount++
		} else {
			s.addBytes(word)
		}
		text = text[length:]
	}
}

// isWordContinuation accepts the punctuation of UUIDs, decimals and timestamps.
func isWordContinuation(c byte) bool {
	return isLetter(c) || isDigit(c) || c == '-' || c == '.' || c == ':' || c == '+'
}
