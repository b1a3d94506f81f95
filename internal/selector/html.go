package selector

import (
	"bytes"

	"golang.org/x/net/html"
)

// element is a named input or meta element.
type element struct {
	kind                    Kind
	name, value, formAction string
}

func listElements(body []byte) (elements []element) {
	tokenizer, formAction := html.NewTokenizer(bytes.NewReader(body)), ""
	for tokenizer.Next() != html.ErrorToken {
		token, attributes := tokenizer.Token(), map[string]string{}
		for _, attribute := range token.Attr {
			attributes[attribute.Key] = attribute.Val
		}
		switch name := attributes["name"]; {
		case token.Data == "form" && token.Type != html.TextToken:
			formAction = attributes["action"]
		case token.Data == "input" && name != "":
			elements = append(elements, element{Input, name, attributes["value"], formAction})
		case token.Data == "meta" && name != "":
			elements = append(elements, element{Meta, name, attributes["content"], ""})
		}
	}
	return elements
}
