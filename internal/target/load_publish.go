package target

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/stores"
	"github.com/paytwice/paytwice/internal/template"
)

const (
	// publishMethod is the method of the route of an operation with `publish-to`. The route's path is the queue.
	publishMethod     = "PUBLISH"
	maxQueueNameBytes = 255
)

// IsPublished reports whether the operation arrives as a message in the queue that GetQueue returns.
func (o *Operation) IsPublished() bool { return o.Request.Route.Method == publishMethod }

// GetQueue returns the value of `publish-to`.
func (o *Operation) GetQueue() string {
	queue, _ := url.PathUnescape(o.Request.Route.Path.String()) // loadOperationRequest escaped the name
	return queue
}

// Validate implements yamlfile.Validator.
func (s operationSpec) Validate() error {
	if s.Queue.isSet() || strings.TrimSpace(s.Request.String()) != "" {
		return nil
	}
	return fmt.Errorf("%s: missing required key `request`. A method and a path, such as POST /payments; or `publish-to` and a queue", s.path)
}

func (l *loader) loadOperationRequest(spec operationSpec, fieldScope scope) template.Request {
	if spec.requestSpec.Request = spec.Request; !spec.Queue.isSet() {
		return l.loadRequest(spec.requestSpec, fieldScope)
	}
	queue := l.loadPlainText(spec.Queue)
	switch {
	case spec.Request.isSet() || spec.GraphQL.isSet():
		l.recordFieldError(spec.Queue, "expected only one of `publish-to`, `request` and `graphql`")
	case queue == "" || len(queue) > maxQueueNameBytes:
		l.recordFieldError(spec.Queue, "expected a queue name of 1 to %d bytes, got %d bytes", maxQueueNameBytes, len(queue))
	case spec.ID.isSet() || spec.Success != nil || spec.Failure != nil || spec.Status != nil:
		l.recordFieldError(spec.Queue, "a message has no response, so `id`, `status`, `success` and `failure` don't apply; use `lookup`")
	case !l.target.HasPlaceholder(stores.AMQP.Name):
		l.recordFieldError(spec.Queue, "requires the temporary RabbitMQ server; pass ${amqp.url} to the service in `service.env`")
	}
	route, _ := template.ParseRoute(publishMethod + " " + url.PathEscape(queue)) // only an empty name is invalid
	request := l.loadRequestContent(route, spec.requestSpec, fieldScope)
	request.Route.GraphQLName = "" // A body may have a field named query.
	return request
}

// sendsOnlyMessages reports whether the file has no HTTP request to the service.
func (f *fileSpec) sendsOnlyMessages() bool {
	return len(f.Setup)+len(f.Order) == 0 && f.Service.ReadinessRequest == nil && (f.Lookup == nil || !f.Lookup.Request.isSet()) &&
		!slices.ContainsFunc(f.Operations, func(operation entry[operationSpec]) bool { return !operation.Value.Queue.isSet() })
}
