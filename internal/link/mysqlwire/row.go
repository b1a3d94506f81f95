package mysqlwire

import "iter"

// nullMarker is NULL in a row of the text format.
const nullMarker = 0xfb

// binarySizeByType holds the column types that have a fixed size in the binary format. All others are prefixed by their length.
var binarySizeByType = [256]uint8{
	0x01: 1, // TINY
	0x02: 2, // SHORT
	0x03: 4, // LONG
	0x04: 4, // FLOAT
	0x05: 8, // DOUBLE
	0x08: 8, // LONGLONG
	0x09: 4, // INT24
	0x0d: 2, // YEAR
}

// IterateValues yields one value for each column of a RowPacket, in the row's format. NULL is nil.
// The values beyond a truncated payload are empty.
func (p *ResponseParser) IterateValues(payload []byte) iter.Seq[[]byte] {
	// The binary format starts with a marker byte, and a bitmap of NULLs whose first two bits are unused.
	const firstNullBit = 8 + 2
	return func(yield func([]byte) bool) {
		fields := fieldReader(payload)
		var nullBitmap []byte
		if p.isBinary {
			nullBitmap = fields.readBytes(uint64(firstNullBit+len(p.columnTypes)+7) / 8)
		}
		for i, columnType := range p.columnTypes {
			var value []byte
			switch bit := firstNullBit + i; {
			case bit/8 < len(nullBitmap) && nullBitmap[bit/8]&(1<<(bit%8)) != 0:
			case !p.isBinary && len(fields) > 0 && fields[0] == nullMarker:
				fields.readBytes(1)
			case p.isBinary && binarySizeByType[columnType] > 0:
				value = fields.readBytes(uint64(binarySizeByType[columnType]))
			default:
				value = fields.readBytes(fields.readLengthEncodedInteger())
			}
			if !yield(value) {
				return
			}
		}
	}
}
