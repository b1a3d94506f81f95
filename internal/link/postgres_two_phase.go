package link

import (
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// prepareTransactionTag is both the start of the statement and its command tag.
	prepareTransactionTag = "PREPARE TRANSACTION"
	adminShutdownCode     = "57P01"
)

// adminShutdown is the error of a rejected COMMIT PREPARED or ROLLBACK PREPARED. A server never fails those with 40001,
// after which a correct service would run the whole transaction again.
var adminShutdown = pgproto3.ErrorResponse{
	Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: adminShutdownCode, Message: "terminating connection due to administrator command",
}

func preparesTransaction(s statement) bool { return hasKeywordPrefix(s.name, prepareTransactionTag) }

func finishesPreparedTransaction(s statement) bool {
	return hasKeywordPrefix(s.name, "COMMIT PREPARED") || hasKeywordPrefix(s.name, "ROLLBACK PREPARED")
}

func hasKeywordPrefix(name, keywords string) bool {
	return strings.EqualFold(name[:min(len(name), len(keywords))], keywords)
}
