package selector

import (
	"regexp"
	"strings"
)

const (
	maxContextBytes = 40
	// maxOccurrenceCount bounds the search for a value such as "1" in a large page.
	maxOccurrenceCount = 200
)

// contextPattern matches the end of a text: its last word and the punctuation around it, such as `data-order="` or `/orders/`.
var contextPattern = regexp.MustCompile(`[/?&"']?[A-Za-z_][A-Za-z_-]*[^\w\n]{1,4}$`)

// InferPattern returns a pattern whose first match in text has value as its group, or nil.
// isValidContext receives the literal text that precedes the group.
func InferPattern(text, value string, isValidContext func(context string) bool) *regexp.Regexp {
	offset := 0
	for range maxOccurrenceCount {
		index := strings.Index(text[offset:], value)
		if index < 0 || value == "" {
			break
		}
		start := offset + index
		offset = start + len(value)
		context := strings.ToValidUTF8(contextPattern.FindString(text[max(0, start-maxContextBytes):start]), "")
		if context == "" || !isValidContext(context) {
			continue
		}
		for _, group := range []string{`([\w-]+)`, `(\d+)`, `([^\s"'<>&]+)`} {
			pattern := regexp.MustCompile(regexp.QuoteMeta(context) + group)
			// A shorter group must end where the value does, and not inside a word.
			if groups := pattern.FindStringSubmatch(text); groups != nil && groups[1] == value && !startsWithWord(text[offset:]) {
				return pattern
			}
		}
	}
	return nil
}

func startsWithWord(text string) bool {
	return text != "" && strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789_-", []rune(strings.ToLower(text[:1]))[0])
}
