// Package service is one small, correct payment service, and its variants.
//
// A variant is a type that embeds *service and overrides some of its methods, in one file named flaw_NAME.go or
// design_NAME.go. An override never calls the original method, so that an ejected copy can use it in place of the original.
package service

import (
	"context"
	"net/http"
)

// overridable lists the methods that a variant can override, in the order of request processing. The service calls them
// through s.variant.
type overridable interface {
	readClientKey(header http.Header, body []byte) string
	newRequestContext(r *http.Request) context.Context
	submitRequest(ctx context.Context, req request) (operation, error)

	buildStoredKey(req request) string
	computeFingerprint(req request) string
	executeOperationOnce(ctx context.Context, op operation) (operation, error)
	claimKey(ctx context.Context, op operation) (operation, error)
	handleUnfinishedOperation(ctx context.Context, existingOp operation) (operation, error)

	startOperation(ctx context.Context, op operation) (operation, error)
	admitCapture(ctx context.Context, op operation) (operation, error)
	admitRefund(ctx context.Context, op operation) (operation, error)
	performOperation(ctx context.Context, op operation) (operation, error)

	callProvider(ctx context.Context, op operation) (outcome, error)
	getProviderKey(op operation) string
	classifyResponse(r providerResponse) (outcome, error)
	buildSuccess(r providerResponse) outcome

	saveOutcome(ctx context.Context, op operation, result outcome) error
	getFailureUpdate(op operation) paymentUpdate
	hasValidSignature(header http.Header, body []byte) bool
	isOwnEffect(ctx context.Context, op operation, providerID string) (bool, error)
	applyEvent(ctx context.Context, op operation, result outcome) error
	applyLateOutcome(ctx context.Context, op operation, status state) error

	buildResponse(ctx context.Context, op operation) response
	buildErrorResponse(err error) response
	logFailure(req request, err error)

	runWorker(ctx context.Context)
	resumeOperation(ctx context.Context, op operation) (operation, error)

	getKeyIndexSQL() string
	getOrderIndexSQL() string
}
