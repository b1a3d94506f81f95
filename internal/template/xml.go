package template

import (
	"bytes"
	"encoding/xml"
	"io"
	"strings"
)

// xmlElement is any XML element.
type xmlElement struct {
	XMLName    xml.Name
	Attributes []xml.Attr   `xml:",any,attr"`
	Children   []xmlElement `xml:",any"`
	Text       string       `xml:",chardata"`
}

// ParseXMLDocument decodes the content of an XML body's root element, and returns the zero value if the body is malformed.
func ParseXMLDocument(body []byte) Document {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	// Ids, statuses and amounts are ASCII, which the common encodings share.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	var root xmlElement
	if decoder.Decode(&root) != nil {
		return Document{}
	}
	return Document{root.buildObject()}
}

// buildObject returns the element's attributes and children by local name. A child with children or only attributes
// is always in a list, so that a path selects one record in the same way as several.
func (e xmlElement) buildObject() map[string]any {
	object := map[string]any{}
	for _, attribute := range e.Attributes {
		object[attribute.Name.Local] = attribute.Value
	}
	for _, child := range e.Children {
		name, text := child.XMLName.Local, strings.TrimSpace(child.Text)
		if len(child.Children) == 0 && (text != "" || len(child.Attributes) == 0) {
			object[name] = text
		} else {
			siblings, _ := object[name].([]any)
			object[name] = append(siblings, child.buildObject())
		}
	}
	return object
}
