package link

// ParsedName holds what the name of a store's message says about it.
type ParsedName struct {
	// Selector is the part of the name that survives an ordinary change to the service.
	Selector string
	Access   TableAccess
}

// ParseName parses a name that has the syntax of one protocol. It returns false for SQL, which several protocols share,
// and for a name that has no structure.
func ParseName(name string) (ParsedName, bool) {
	for _, spec := range protocols {
		if spec.parseName != nil {
			if parsedName, ok := spec.parseName(name); ok {
				return parsedName, true
			}
		}
	}
	return ParsedName{}, false
}
