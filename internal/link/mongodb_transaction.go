package link

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/mongowire"
)

// A transaction belongs to a session and survives its connections, so the server keeps the locks of an abandoned one for 60 s.
// No settle timeout is that long. The link aborts it earlier, as an election may at any time.

const (
	// orphanTimeout is how long a transaction may have no connection. A driver reconnects within its minHeartbeatFrequencyMS, 500 ms.
	orphanTimeout = time.Second
	// maxMongoSessions is the count at which the ended transactions are evicted, for a driver that never reuses a session.
	maxMongoSessions = 1 << 14
)

// mongoTransactions holds the latest transaction of each session of a link.
type mongoTransactions struct {
	mu        sync.Mutex
	bySession map[string]*mongoTransaction
	// unauthorizedAborts must be sent on a connection that a driver has authenticated.
	unauthorizedAborts []mongowire.Transaction
}

// mongoTransaction is kept after its end, so that a repeated commit has the same name and result.
type mongoTransaction struct {
	transaction
	id mongowire.Transaction
	// lastConnection carried the last command. It is nil once the transaction has ended.
	lastConnection *connection
}

// getTransaction returns the state of id, which replaces an earlier transaction of its session. The caller holds the lock.
func (t *mongoTransactions) getTransaction(id mongowire.Transaction) *mongoTransaction {
	state := t.bySession[id.Session]
	switch {
	case state != nil && state.id.Number == id.Number:
		return state
	case state != nil && state.id.Number > id.Number:
		return &mongoTransaction{id: id} // The server rejects a delayed command.
	case t.bySession == nil:
		t.bySession = map[string]*mongoTransaction{}
	case len(t.bySession) >= maxMongoSessions:
		maps.DeleteFunc(t.bySession, func(_ string, other *mongoTransaction) bool { return other.lastConnection == nil })
	}
	state = &mongoTransaction{id: id}
	t.bySession[id.Session] = state
	return state
}

// trackCommand records a command of a transaction, and returns the name of its message.
func (t *mongoTransactions) trackCommand(command mongowire.Command, c *connection) (name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	state := t.getTransaction(command.Transaction)
	state.lastConnection = c
	switch command.Kind {
	case mongowire.Commit:
		name = commitVerb
	case mongowire.Abort:
		name = rollbackVerb
	default:
		state.lastStatement = command.Name
		return command.Name
	}
	if state.lastStatement == "" {
		return name
	}
	return name + lastCommandMarker + state.lastStatement
}

// trackResponse records the response to a command of a transaction, and sets its fields that depend on the transaction.
func (t *mongoTransactions) trackResponse(command mongowire.Command, c *connection, response *Response, isError bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	state := t.getTransaction(command.Transaction)
	if command.Kind == mongowire.Commit || command.Kind == mongowire.Abort {
		if state.lastConnection = nil; !isError {
			response.IsEmpty, response.IsReadOnly, response.Shape = !state.hasEffect, state.shape == ResultShape{}, state.shape
		}
		return
	}
	// A held command may start its transaction after the link has tried to abort that.
	state.lastConnection, state.hasEffect, response.IsInTransaction = c, state.hasEffect || !response.IsEmpty, !isError
	if response.Shape != (ResultShape{}) {
		state.shape.addShape(response.Shape)
	}
}

// takeOpenTransactions marks as ended, and returns, the open transactions whose last connection is c. A nil c selects all.
func (t *mongoTransactions) takeOpenTransactions(c *connection) (ids []mongowire.Transaction) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, state := range t.bySession {
		if state.lastConnection != nil && (c == nil || state.lastConnection == c) {
			ids, state.lastConnection = append(ids, state.id), nil
		}
	}
	return ids
}

func (t *mongoTransactions) addUnauthorizedAbort(id mongowire.Transaction) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unauthorizedAborts = append(t.unauthorizedAborts, id)
}

func (t *mongoTransactions) takeUnauthorizedAborts() (ids []mongowire.Transaction) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ids, t.unauthorizedAborts = t.unauthorizedAborts, nil
	return ids
}

// scheduleMongoAborts aborts the transactions that haven't moved from closedConnection to another one after orphanTimeout, or when the link closes.
func (l *Link) scheduleMongoAborts(closedConnection *connection) {
	l.goroutines.Go(func() {
		concurrency.SleepContext(l.ctx, orphanTimeout)
		l.abortMongoTransactions(closedConnection)
	})
}

// abortMongoTransactions aborts the open transactions whose last connection is c, also during an outage. A nil c selects all.
func (l *Link) abortMongoTransactions(c *connection) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout/2)
	defer cancel()
	for _, id := range l.mongoTransactions.takeOpenTransactions(c) {
		// After any other error, the transaction has already ended or the server is unreachable.
		if _, err := mongowire.RunCommand(ctx, l.config.Dial, id.EncodeAbort()); errors.Is(err, mongowire.ErrUnauthorized) {
			l.mongoTransactions.addUnauthorizedAbort(id)
		}
	}
}
