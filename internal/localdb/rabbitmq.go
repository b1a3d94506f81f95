package localdb

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"github.com/paytwice/paytwice/internal/process"
)

var (
	//go:embed rabbitmq.config
	rabbitMQConfigFormat string
	//go:embed rabbitmq_vhosts.erl
	virtualHostServerSource string

	rabbitMQPackages = packageNames{apt: "rabbitmq-server", dnf: "rabbitmq-server", apk: "rabbitmq-server", homebrew: "rabbitmq"}
)

const (
	// packagedRabbitMQScript is the start script of the Debian and RPM packages. Their /usr/sbin/rabbitmq-server is a wrapper
	// that switches to the user rabbitmq, and isn't on an unprivileged user's PATH.
	packagedRabbitMQScript = "/usr/lib/rabbitmq/bin/rabbitmq-server"
	// erlangFlags disable the distribution listener, epmd and busy waiting, and leave the cores to the service under test.
	erlangFlags = "-dist_listen false -start_epmd false +S 2:2 +SDcpu 1:1 +SDio 4 +sbwt none +sbwtdcpu none +sbwtdio none"
)

// RabbitMQ is a temporary RabbitMQ server on loopback, with one user and no plugins.
type RabbitMQ struct {
	serverResources
	User, Password   string
	virtualHostCount atomic.Int64
}

// findRabbitMQ returns the start script, and the directory that may contain the matching erl.
func findRabbitMQ(packagedScript string) (script, programDirectory string, err error) {
	script, err = exec.LookPath("rabbitmq-server")
	if programDirectory = filepath.Dir(script); err == nil && programDirectory != "/usr/sbin" && programDirectory != "/sbin" {
		return script, programDirectory, nil
	}
	if isOnPath(packagedScript) {
		return packagedScript, filepath.Dir(packagedScript), nil
	} else if err != nil {
		return "", "", fmt.Errorf("found no rabbitmq-server on the PATH: install it with `%s`", formatInstallCommand(rabbitMQPackages))
	}
	return script, programDirectory, nil
}

// StartRabbitMQ starts the rabbitmq-server on the PATH.
func StartRabbitMQ(ctx context.Context) (_ *RabbitMQ, err error) {
	script, programDirectory, err := findRabbitMQ(packagedRabbitMQScript)
	if err != nil {
		return nil, err
	}
	r := &RabbitMQ{User: "paytwice", Password: rand.Text()}
	defer func() {
		if err != nil {
			r.releaseResources()
		}
	}()
	if err := r.reserveDirectoryAndPort(serverUser{}.getTempParent(), "paytwice-rabbitmq-"); err != nil {
		return nil, err
	}
	// The server doesn't boot unless it can look up its distribution port, which -erl_epmd_port supplies without epmd.
	// Nothing listens on that port. It is also ERL_EPMD_PORT, so that the epmd of another Erlang program is never contacted.
	epmdPort, releasePort, err := process.ReservePort()
	if err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, releasePort)
	joinPath := func(name string) string { return filepath.Join(r.directory, name) }
	if err := os.WriteFile(joinPath("rabbitmq.config"), fmt.Appendf(nil, rabbitMQConfigFormat, r.port, r.User, r.Password), 0o600); err != nil {
		return nil, err
	}
	// The environment is cleared, and each file has a path in the directory, so that no setting of an installed server applies.
	const nodeName = "rabbit@localhost"
	commandLine := "exec " + process.QuoteWords("env", "-i", "PATH="+programDirectory+":"+os.Getenv("PATH"), "HOME="+r.directory, "LANG=C.UTF-8",
		"ERL_FLAGS="+erlangFlags, "ERL_EPMD_PORT="+strconv.Itoa(epmdPort), "RABBITMQ_SERVER_ERL_ARGS=+P 262144", "RABBITMQ_NODENAME="+nodeName,
		"RABBITMQ_CONFIG_FILE="+joinPath("rabbitmq.config"), "RABBITMQ_CONFIG_FILES="+joinPath("conf.d"), "RABBITMQ_ADVANCED_CONFIG_FILE="+joinPath("advanced.config"),
		"RABBITMQ_CONF_ENV_FILE="+joinPath("rabbitmq-env.conf"), "RABBITMQ_ENABLED_PLUGINS_FILE="+joinPath("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+joinPath("data"), "RABBITMQ_LOG_BASE="+joinPath("log"),
		script, "-sname", nodeName, "-erl_epmd_port", strconv.Itoa(epmdPort), "-eval", virtualHostServerSource)
	server, err := startServer(ctx, "RabbitMQ", process.Spec{Command: commandLine, Dir: r.directory}, func(ctx context.Context) error {
		conn, err := r.dialVirtualHostServer(ctx)
		if err == nil {
			conn.Close()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, server.KillGroup)
	return r, nil
}

func (r *RabbitMQ) dialVirtualHostServer(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(r.directory, "vhosts.sock"))
}

// CreateVirtualHost creates an empty virtual host, in which the user has every permission.
func (r *RabbitMQ) CreateVirtualHost(ctx context.Context) (name string, err error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	name = fmt.Sprintf("paytwice%d", r.virtualHostCount.Add(1))
	var result []byte
	conn, err := r.dialVirtualHostServer(ctx)
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
		if _, err = fmt.Fprintln(conn, name); err == nil {
			result, err = io.ReadAll(conn)
		}
	}
	if err != nil {
		return "", fmt.Errorf("create the RabbitMQ virtual host %s: %w", name, err)
	} else if string(result) != "ok" {
		return "", fmt.Errorf("create the RabbitMQ virtual host %s: the server returned %q", name, result)
	}
	return name, nil
}

// FormatURL returns the URL of virtualHost, for a client that connects to address.
func (r *RabbitMQ) FormatURL(address, virtualHost string) string {
	return (&url.URL{Scheme: "amqp", User: url.UserPassword(r.User, r.Password), Host: address, Path: "/" + virtualHost}).String()
}

// GetAddress returns the server's host:port.
func (r *RabbitMQ) GetAddress() string { return net.JoinHostPort(loopback, strconv.Itoa(r.port)) }

// DialContext opens a connection to the server.
func (r *RabbitMQ) DialContext(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", r.GetAddress())
}

// Close stops the server and discards its data.
func (r *RabbitMQ) Close() error {
	r.releaseResources()
	return nil
}
