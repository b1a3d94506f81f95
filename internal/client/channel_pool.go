package client

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/paytwice/paytwice/internal/stack"
)

const (
	// idleTimeout is how long a connection may be idle before it is reused.
	idleTimeout = time.Second
	// keepAliveProbeDuration exceeds idleTimeout, so that a request never races with the server's own idle timeout.
	keepAliveProbeDuration = idleTimeout * 3 / 2
)

// channelPool holds idle connections. A server may close one at any time without `Connection: close`, and a request that
// is lost in this way can't be resent. The pool therefore reuses none until the server has kept an idle connection open.
type channelPool struct {
	mu           sync.Mutex
	idleChannels map[*stack.Instance][]*httpChannel
	// probeChannel is the idle connection under observation, or nil.
	probeChannel *httpChannel
	isKeptAlive  bool
}

// isReuseAllowed reports whether the server is known to keep idle connections open for idleTimeout.
func (p *channelPool) isReuseAllowed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isKeptAlive
}

func (p *channelPool) addChannel(idleChannel *httpChannel) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if probe := p.probeChannel; probe != nil && time.Since(probe.idleSince) > keepAliveProbeDuration {
		p.isKeptAlive, p.probeChannel = isConnectionOpen(probe.conn), nil
		probe.conn.Close()
	}
	switch {
	case p.isKeptAlive:
		if p.idleChannels == nil {
			p.idleChannels = map[*stack.Instance][]*httpChannel{}
		}
		p.idleChannels[idleChannel.instance] = append(p.idleChannels[idleChannel.instance], idleChannel)
	case p.probeChannel == nil:
		p.probeChannel = idleChannel
	default:
		idleChannel.conn.Close()
	}
}

// takeChannel returns an open connection to this generation of instance, or nil.
func (p *channelPool) takeChannel(instance *stack.Instance, generation int) *httpChannel {
	p.mu.Lock()
	defer p.mu.Unlock()
	for channels := p.idleChannels[instance]; len(channels) > 0; channels = p.idleChannels[instance] {
		newestChannel := channels[len(channels)-1]
		p.idleChannels[instance] = channels[:len(channels)-1]
		if newestChannel.generation == generation && time.Since(newestChannel.idleSince) < idleTimeout && isConnectionOpen(newestChannel.conn) {
			return newestChannel
		}
		newestChannel.conn.Close()
	}
	return nil
}

func (p *channelPool) closeChannels() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, channels := range p.idleChannels {
		for _, idleChannel := range channels {
			idleChannel.conn.Close()
		}
	}
	if p.probeChannel != nil {
		p.probeChannel.conn.Close()
	}
	p.idleChannels, p.probeChannel = nil, nil
}

// isConnectionOpen reports, without blocking, whether conn has received neither a close nor any data.
func isConnectionOpen(conn net.Conn) (isOpen bool) {
	if socket, isSocket := conn.(syscall.Conn); isSocket {
		if rawConn, err := socket.SyscallConn(); err == nil {
			_ = rawConn.Control(func(descriptor uintptr) { // An error leaves isOpen false.
				_, _, err := syscall.Recvfrom(int(descriptor), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
				isOpen = errors.Is(err, syscall.EAGAIN)
			})
		}
	}
	return isOpen
}
