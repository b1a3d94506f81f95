package template

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseXMLDocumentListsEveryRecord(t *testing.T) {
	document := ParseXMLDocument([]byte(`<?xml version="1.0" encoding="ISO-8859-1"?>
		<result next="2"><total type="integer"> 1 </total><payment id="p1"><status>paid</status></payment><link href="a"/><link href="b"/></result>`))
	assert.JSONEq(t, `{"next": "2", "total": "1", "payment": [{"id": "p1", "status": "paid"}], "link": [{"href": "a"}, {"href": "b"}]}`, string(document.MarshalCanonical()))
	assert.True(t, ParseXMLDocument([]byte("<a><b></a>")).IsZero())
}
