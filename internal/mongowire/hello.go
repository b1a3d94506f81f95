package mongowire

import (
	"bytes"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// EncodeProxiedHello returns a copy of the response to a Hello in which the replica set's only member is at address,
// and no compressor is accepted. A driver connects to the members that this response lists, and drops its seed.
func (m Message) EncodeProxiedHello(address string) []byte {
	body := bsoncore.NewDocumentBuilder()
	for name, value := range iterateFields(m.body) {
		switch field := string(name); field {
		case "compression", "passives", "arbiters":
		case "hosts":
			body.AppendArray(field, bsoncore.NewArrayBuilder().AppendString(address).Build())
		case "me":
			body.AppendString(field, address)
		case "primary":
			if value.Equal(m.body.Lookup("me")) {
				body.AppendString(field, address)
			}
		default:
			body.AppendValue(field, value)
		}
	}
	return m.encodeWithBody(body.Build(), m.flags)
}

// TopologyVersion holds the bytes of the document that counts a server's state changes.
type TopologyVersion []byte

// CopyTopologyVersion returns the version in the response to a Hello, or nil.
func (m Message) CopyTopologyVersion() TopologyVersion {
	return bytes.Clone(getDocument(m.body, "topologyVersion"))
}
