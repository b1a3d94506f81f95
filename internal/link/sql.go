package link

import (
	"slices"
	"strings"
	"sync"
)

// statement is one SQL statement without its values.
type statement struct {
	name string
	role statementRole
	// verb is the statement's keyword in upper case, for a protocol whose responses don't include it.
	verb string
	// isReadOnly means that the statement can't change any data.
	isReadOnly bool
	// isProcedural means that any number of result sets can precede the statement's own result.
	isProcedural bool
	// offset is the statement's byte offset in its query.
	offset int
}

// sqlDialect defines the lexical rules and the statements of one server. Its values are comparable.
type sqlDialect interface {
	// scanToken returns the length of the first token and its normalized text, which is "" for whitespace or a comment.
	// It accepts any input: an unterminated quote or comment extends to the end of source.
	scanToken(source string) (length int, text string)
	// hasCompoundBody reports whether the statement that starts with tokens contains semicolons, and so extends to the end of its query.
	hasCompoundBody(tokens []token) bool
	// classifyStatement describes the statement that n holds. The offsets of its tokens refer to query.
	classifyStatement(n normalizer, query string) statement
}

// statementRole determines how a statement contributes to a message.
type statementRole int

const (
	roleIgnored        statementRole = iota // session setup, pings and BEGIN, which aren't fault points
	roleMessage                             // any other statement
	roleTransactionEnd                      // COMMIT or ROLLBACK
	roleCopy                                // COPY or LOAD DATA LOCAL, whose whole batch bypasses the interceptor
)

// The cache is cleared when it is full, because a driver that interpolates values never repeats a query.
const (
	maxCachedQueries    = 1024
	maxCachedQueryBytes = 8 << 10
)

type statementCache struct {
	mu                sync.Mutex
	statementsByQuery map[string]parsedQuery
}

// parsedQuery includes the dialect, because that depends on the settings of a connection.
type parsedQuery struct {
	dialect    sqlDialect
	statements []statement
}

func (c *statementCache) parseQuery(query []byte, dialect sqlDialect) []statement {
	c.mu.Lock()
	cachedQuery := c.statementsByQuery[string(query)]
	c.mu.Unlock()
	if cachedQuery.dialect == dialect {
		return cachedQuery.statements
	}
	text := string(query)
	statements := parseSQL(text, dialect)
	if len(text) <= maxCachedQueryBytes {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.statementsByQuery == nil || len(c.statementsByQuery) >= maxCachedQueries {
			c.statementsByQuery = map[string]parsedQuery{}
		}
		c.statementsByQuery[text] = parsedQuery{dialect, statements}
	}
	return statements
}

// maxNameTokens is the length at which a name is truncated.
const maxNameTokens = 4096

// parseSQL splits a query into its statements, omitting empty statements as the server does.
func parseSQL(query string, dialect sqlDialect) []statement {
	var (
		statements  []statement
		normalizer  normalizer
		startOffset int
	)
	finishStatement := func() {
		if len(normalizer.tokens) > 0 {
			s := dialect.classifyStatement(normalizer, query)
			s.offset = startOffset
			statements = append(statements, s)
		}
		normalizer.tokens, normalizer.groups = normalizer.tokens[:0], nil
	}
	for t := range tokenizeSQL(query, dialect) {
		if len(normalizer.tokens) == 0 {
			startOffset = t.offset
		}
		if isFull := len(normalizer.tokens) >= maxNameTokens; t.text == ";" && (isFull || len(normalizer.groups) == 0) && !dialect.hasCompoundBody(normalizer.tokens) {
			finishStatement()
		} else if !isFull {
			normalizer.addToken(t)
		}
	}
	finishStatement()
	return statements
}

// normalizer collects a statement's tokens, and collapses each sequence of equal values or rows into a single item.
type normalizer struct {
	tokens []token
	groups []bracketGroup
}

// bracketGroup is an open bracket, with the token indexes of the bracket, its previous item and its current item.
type bracketGroup struct{ openIndex, previousItemIndex, itemIndex int }

func (n *normalizer) addToken(t token) {
	switch {
	case t.text == "(" || t.text == "[":
		index := len(n.tokens)
		n.groups = append(n.groups, bracketGroup{openIndex: index, previousItemIndex: index + 1, itemIndex: index + 1})
	case len(n.groups) > 0 && (t.text == "," || t.text == ")" || t.text == "]"):
		group := &n.groups[len(n.groups)-1]
		if !n.collapseRepeatedItem(group.previousItemIndex, group.itemIndex) {
			group.previousItemIndex = group.itemIndex
		}
		group.itemIndex = len(n.tokens) + 1
		if t.text != "," {
			openIndex := group.openIndex
			n.groups = n.groups[:len(n.groups)-1]
			n.tokens = append(n.tokens, t)
			n.collapseRow(openIndex)
			return
		}
	case t.text == placeholder:
		n.removeUnaryMinus()
	case isConstant(t.text) && !n.endsWithAnyToken("IS", "NOT"):
		t.text = placeholder
	}
	n.tokens = append(n.tokens, t)
}

// collapseRow removes the group that has just closed if it repeats the previous group, as the rows of VALUES do.
func (n *normalizer) collapseRow(openIndex int) {
	tokenCount := len(n.tokens) - openIndex
	if n.collapseRepeatedItem(openIndex-1-tokenCount, openIndex) && len(n.groups) > 0 {
		group := &n.groups[len(n.groups)-1]
		group.itemIndex = group.previousItemIndex
	}
}

// collapseRepeatedItem removes the tokens from itemIndex, if they contain a placeholder and equal the tokens from previousIndex to the comma.
func (n *normalizer) collapseRepeatedItem(previousIndex, itemIndex int) bool {
	if previousIndex < 0 || previousIndex >= itemIndex || n.tokens[itemIndex-1].text != "," {
		return false
	}
	itemTokens := n.tokens[itemIndex:]
	if !slices.EqualFunc(n.tokens[previousIndex:itemIndex-1], itemTokens, func(a, b token) bool { return a.text == b.text }) ||
		!slices.ContainsFunc(itemTokens, func(t token) bool { return t.text == placeholder }) {
		return false
	}
	n.tokens = n.tokens[:itemIndex-1]
	return true
}

// removeUnaryMinus removes a trailing minus that is the sign of the next number and not a subtraction.
func (n *normalizer) removeUnaryMinus() {
	if len(n.tokens) < 2 || !n.endsWithAnyToken("-") {
		return
	}
	prefix := normalizer{tokens: n.tokens[:len(n.tokens)-1]}
	if lastToken := prefix.tokens[len(prefix.tokens)-1].text; lastToken != placeholder && strings.ContainsAny(lastToken[len(lastToken)-1:], operatorCharacters+"([,") ||
		prefix.endsWithAnyToken("SELECT", "WHEN", "THEN", "ELSE", "BETWEEN", "AND", "OR") {
		n.tokens = prefix.tokens
	}
}

func (n *normalizer) endsWithAnyToken(words ...string) bool {
	return len(n.tokens) > 0 && isOneOf(n.tokens[len(n.tokens)-1].text, words...)
}

// hasModifier reports whether word is one of the two tokens after the statement's verb.
func (n *normalizer) hasModifier(word string) bool {
	return containsWord(n.tokens[1:min(3, len(n.tokens))], word)
}

func containsWord(tokens []token, words ...string) bool {
	return slices.ContainsFunc(tokens, func(t token) bool { return isOneOf(t.text, words...) })
}

func isConstant(word string) bool { return isOneOf(word, "NULL", "TRUE", "FALSE") }

func isOneOf(word string, words ...string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return len(w) == len(word) && strings.EqualFold(w, word) })
}

// String joins the tokens with canonical spacing. Only an opening bracket keeps its original spacing.
func (n *normalizer) String() string {
	var name strings.Builder
	shouldOmitSpace := true
	for _, t := range n.tokens {
		switch t.text {
		case ",", ")", "]", ".", "::":
		case "(", "[":
			if !shouldOmitSpace && t.followsSpace {
				name.WriteByte(' ')
			}
		default:
			if !shouldOmitSpace {
				name.WriteByte(' ')
			}
		}
		name.WriteString(t.text)
		shouldOmitSpace = t.text == "(" || t.text == "[" || t.text == "." || t.text == "::"
	}
	return name.String()
}
