package localdb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"time"

	"github.com/paytwice/paytwice/internal/process"
)

// Redis is a temporary Redis server on loopback that keeps its data in memory only.
type Redis struct{ serverResources }

// StartRedis starts the redis-server on the PATH.
func StartRedis(ctx context.Context) (_ *Redis, err error) {
	program, err := exec.LookPath("redis-server")
	if err != nil {
		return nil, fmt.Errorf("found no redis-server on the PATH: install it with `%s`", formatInstallCommand(redisPackages))
	}
	r := &Redis{}
	defer func() {
		if err != nil {
			r.releaseResources()
		}
	}()
	// In an empty working directory, the server can't load an existing dump.rdb.
	if err := r.reserveDirectoryAndPort("", "paytwice-redis-"); err != nil {
		return nil, err
	}
	commandLine := "exec " + process.QuoteWords(program, "--bind", loopback, "--port", strconv.Itoa(r.port), "--save", "", "--appendonly", "no")
	// With no data to load, the server is ready as soon as it listens.
	server, err := startServer(ctx, "Redis", process.Spec{Command: commandLine, Dir: r.directory}, func(ctx context.Context) error {
		conn, err := r.DialContext(ctx)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, server.KillGroup)
	return r, nil
}

// Addr returns the server's host:port.
func (r *Redis) Addr() string { return net.JoinHostPort(loopback, strconv.Itoa(r.port)) }

// DialContext opens a connection to the server.
func (r *Redis) DialContext(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", r.Addr())
}

// shortenLifetimesScript subtracts ARGV[1] milliseconds from the lifetime of each key in each of the 16 databases.
const shortenLifetimesScript = `for db = 0, 15 do redis.call('SELECT', db) for _, key in ipairs(redis.call('KEYS', '*')) do ` +
	`local ttl = redis.call('PTTL', key) if ttl >= 0 then redis.call('PEXPIRE', key, ttl - ARGV[1]) end end end return 1`

// ShortenLifetimes expires keys as if duration had passed. The server can't follow a fake clock, since it doesn't start under libfaketime.
func (r *Redis) ShortenLifetimes(ctx context.Context, duration time.Duration) error {
	conn, err := r.DialContext(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	fmt.Fprintf(conn, "EVAL %q 0 %d\r\n", shortenLifetimesScript, duration.Milliseconds())
	if response, err := bufio.NewReader(conn).ReadString('\n'); response != ":1\r\n" {
		return errors.Join(fmt.Errorf("shortening the lifetimes of Redis keys: got %q", response), err)
	}
	return nil
}

// Close stops the server and discards its data.
func (r *Redis) Close() error {
	r.releaseResources()
	return nil
}
