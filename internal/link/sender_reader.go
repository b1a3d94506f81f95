package link

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"time"
)

// senderReader reads the sender's socket, and can read ahead to detect a disconnect.
type senderReader struct {
	connection *connection

	// mu is needed only during runWithReadAhead.
	mu          sync.Mutex
	readAhead   bytes.Buffer
	passthrough *socketWriter
	// watchSignal, unless it is nil, is closed when a chunk of the read-ahead bytes contains watchedBytes.
	watchedBytes []byte
	watchSignal  chan struct{}
}

func (r *senderReader) Read(buffer []byte) (int, error) {
	if r.readAhead.Len() > 0 {
		return r.readAhead.Read(buffer)
	}
	// Flushing only before a read that may block sends pipelined requests in one write.
	r.connection.receiver.Load().requestWriter.flushBuffer()
	n, err := r.connection.senderSocket.Read(buffer)
	if err != nil {
		r.connection.markSenderClosed()
	}
	return n, err
}

// runWithReadAhead reads the socket while wait runs, because EOF is visible only after all earlier bytes have been read.
func (r *senderReader) runWithReadAhead(wait func()) {
	socket := r.connection.senderSocket
	var readerGroup sync.WaitGroup
	readerGroup.Go(func() {
		if _, err := copyChunks(r, socket); errors.Is(err, ErrTooLarge) {
			r.connection.resetSockets()
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			r.connection.markSenderClosed()
		}
	})
	wait()
	_ = socket.SetReadDeadline(time.Unix(1, 0))
	readerGroup.Wait()
	_ = socket.SetReadDeadline(time.Time{})
}

// Write receives the bytes that runWithReadAhead reads.
func (r *senderReader) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if bytes.Equal(data, r.connection.link.protocol.terminateMessage) {
		r.connection.markSenderClosed()
	}
	if r.watchSignal != nil && bytes.Contains(data, r.watchedBytes) {
		closeChannelOnce(r.watchSignal)
	}
	if r.passthrough != nil {
		r.passthrough.resumeOutput(data)
		return len(data), nil
	}
	if r.readAhead.Len()+len(data) > MaxStoreBytes {
		return 0, ErrTooLarge
	}
	return r.readAhead.Write(data)
}

// watchBytes returns a channel that is closed when the sender writes wire during runWithReadAhead.
func (r *senderReader) watchBytes(wire []byte) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watchedBytes, r.watchSignal = bytes.Clone(wire), make(chan struct{})
	return r.watchSignal
}

// setPassthrough forwards all buffered and later read-ahead bytes to writer without decoding them. A nil writer stops the forwarding.
func (r *senderReader) setPassthrough(writer *socketWriter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.passthrough = writer; writer != nil {
		writer.resumeOutput(r.readAhead.Next(r.readAhead.Len()))
	}
}
