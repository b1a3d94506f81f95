package client

import (
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

var graphQLTransport = OperationTransport{
	supportsOperation: func(operation *target.Operation) bool { return operation.Request.Route.GraphQLName != "" },
	openChannel:       openHTTPChannel,
	decodeResponse:    decodeGraphQLResponse,
}

// GraphQL has no standard error codes. These words occur in those of the common servers and of payment APIs.
var (
	transientErrorWords = strings.Fields(`
		internal server unavailable timeout timedout deadline unknown unexpected gateway network database
		retry again temporar progress flight processing pending concurren conflict lock busy throttl ratelimit toomany`)
	refusalWords = []string{"baduserinput", "badrequest", "validation", "parsefailed", "forbidden", "declined", "insufficient"}
)

// decodeGraphQLResponse finds the errors in a 2xx response. An error has an EquivalentStatus only if it is certainly
// a refusal: a server reports an exception in the same way, also after the mutation has been applied.
func decodeGraphQLResponse(response *Response) {
	if decodeHTTPResponse(response); response.IsError {
		return
	}
	errorList := response.Doc.GetMember("errors")
	results, hasErrors := response.Doc.GetMember("data").ListMembers(), len(errorList.ListScalars()) > 0
	if hasErrors && (len(results) == 0 || slices.ContainsFunc(results, template.Document.IsZero)) {
		response.IsError, response.EquivalentStatus = true, getEquivalentStatus(errorList)
		return
	}
	response.IsPartial = hasErrors
	for _, result := range results {
		if description := describeTypedError(result); description != "" {
			if response.IsError = true; !template.ContainsAnyWord(description, transientErrorWords...) {
				response.EquivalentStatus = http.StatusBadRequest
			}
			return
		}
	}
}

// getEquivalentStatus returns the 4xx that the first of a response's top-level errors stands for, or 0.
func getEquivalentStatus(errorList template.Document) int {
	code, _ := errorList.InferPath("code", "classification", "errorType").SelectString(errorList)
	switch {
	case template.ContainsAnyWord(code, transientErrorWords...):
		return 0
	case template.ContainsAnyWord(code, "unauthenticated"):
		return http.StatusUnauthorized
	case template.ContainsAnyWord(code, "notfound") && !template.ContainsAnyWord(code, "persistedquery"):
		return http.StatusNotFound
	case template.ContainsAnyWord(code, refusalWords...):
		return http.StatusBadRequest
	}
	return 0
}

// describeTypedError returns the values of an error that the schema defines, or "" if result is none. Such an error is
// a member of a union, or a list in the mutation's payload.
func describeTypedError(result template.Document) string {
	getText := func(name string) string { return strings.Join(result.GetMember(name).ListScalars(), " ") }
	isErrorType := slices.ContainsFunc([]string{"Error", "Errors", "ErrorResult"}, func(suffix string) bool { return strings.HasSuffix(getText("__typename"), suffix) })
	// A result with an id is a resource, even if it has the error code of a failed payment.
	if isErrorType || getText("errorCode") != "" && result.InferPath("id").IsZero() {
		return strings.Join(result.ListScalars(), " ")
	}
	return getText("userErrors") + getText("errors")
}
