package stack

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"runtime/debug"
	"sync"
)

// startHandler serves an instance from this process.
func (in *Instance) startHandler() error {
	var handler http.Handler
	constructorErr := errors.New("the service's constructor returned no handler")
	// With a separate goroutine, a t.Fatal or a panic in Options.Handler doesn't prevent the check's cleanup.
	var constructorGroup sync.WaitGroup
	constructorGroup.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				constructorErr = fmt.Errorf("the service's constructor panicked: %v\n%s", cause, debug.Stack())
			}
		}()
		handler = in.stack.options.Handler(maps.Clone(in.env))
	})
	if constructorGroup.Wait(); handler == nil {
		return constructorErr
	}
	if closer, ok := handler.(io.Closer); ok {
		in.stack.addCleanup(func() { closer.Close() })
	}
	_, err := in.stack.serveHandler(in.stack.failOnPanic(handler), in.getPort())
	return err
}

// failOnPanic records a panic of handler as the stack's failure. net/http would only close the connection, which
// a check treats as a lost response.
func (s *Stack) failOnPanic(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			cause := recover()
			if cause == nil {
				return
			}
			if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
				s.recordFailure(fmt.Errorf("the handler panicked in %s %s: %v\n%s", r.Method, r.URL.Path, cause, debug.Stack()))
			}
			panic(http.ErrAbortHandler)
		}()
		handler.ServeHTTP(w, r)
	})
}
