package money

import (
	"regexp"
	"strings"
)

var (
	camelCaseBoundaryPattern = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	nonLetterPattern         = regexp.MustCompile(`[^a-z]+`)
	// attributePattern matches the names in which a money term only qualifies another noun.
	attributePattern = regexp.MustCompile(` (payment|payout|credit|debit) (method|card|account|detail|setting|source|token)s? `)
	movementPattern  = regexp.MustCompile(` (pay|payment|payout|payin|transfer|withdraw|withdrawal|deposit|top ?up|cash ?out|charge|capture|refund|` +
		`reverse|reversal|disburse|disbursement|remit|remittance|debit|credit|purchase|sale|transaction)s? `)
	amountFieldPattern = regexp.MustCompile(` (amount|amt|currency|total|sum|price|cents)s? `)
)

// normalizeWords returns the lower-case words of name, each between spaces.
func normalizeWords(name string) string {
	return nonLetterPattern.ReplaceAllString(" "+strings.ToLower(camelCaseBoundaryPattern.ReplaceAllString(name, "$1 $2"))+" ", " ")
}

// IsMovementName reports whether name, an operation's name or a path segment, has a term for a movement of money, such as "payouts".
func IsMovementName(name string) bool {
	return movementPattern.MatchString(attributePattern.ReplaceAllString(normalizeWords(name), " "))
}

// IsMovementPath reports whether the last segment of path that isn't a placeholder satisfies IsMovementName. It ignores the query.
func IsMovementPath(path string) bool {
	path, _, _ = strings.Cut(path, "?")
	var lastSegment string
	for segment := range strings.SplitSeq(path, "/") {
		if segment != "" && !strings.Contains(segment, "{") {
			lastSegment = segment
		}
	}
	return IsMovementName(lastSegment)
}

// IsAmountField reports whether name is that of a field with an amount or a currency.
func IsAmountField(name string) bool { return amountFieldPattern.MatchString(normalizeWords(name)) }
