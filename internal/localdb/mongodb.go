package localdb

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/paytwice/paytwice/internal/mongowire"
	"github.com/paytwice/paytwice/internal/process"
)

// replicaSetName is the name in MongoDB's tutorials, and so the likeliest in a service's own options.
const replicaSetName = "rs0"

// MongoDB is a temporary replica set on loopback. It has one member, and no authentication.
type MongoDB struct {
	serverResources
	isInitiated bool
}

// StartMongoDB starts the mongod on the PATH, and waits until it is the primary. Transactions and retryable writes require a replica set.
func StartMongoDB(ctx context.Context) (_ *MongoDB, err error) {
	program, err := exec.LookPath("mongod")
	if err != nil {
		return nil, fmt.Errorf("found no mongod on the PATH: install it with `%s`", getMongoInstallCommand())
	}
	m := &MongoDB{}
	defer func() {
		if err != nil {
			m.releaseResources()
		}
	}()
	if err := m.reserveDirectoryAndPort("", "paytwice-mongodb-"); err != nil {
		return nil, err
	}
	// Each collection and index of each stack is an open file.
	commandLine := `ulimit -Sn "$(ulimit -Hn)" 2>/dev/null; exec ` + process.QuoteWords(program,
		"--dbpath", ".", "--bind_ip", loopback, "--port", strconv.Itoa(m.port), "--nounixsocket", "--quiet",
		"--replSet", replicaSetName, "--oplogSize", "64", "--wiredTigerCacheSizeGB", "0.25",
		// By default the journal preallocates 200 MB.
		"--wiredTigerEngineConfigString", "log=(file_max=4MB,prealloc=false)",
		"--setParameter", "diagnosticDataCollectionEnabled=false",
		// A lease that relies on a TTL index would otherwise last up to 60 s longer.
		"--setParameter", "ttlMonitorSleepSecs=1")
	server, err := startServer(ctx, "MongoDB", process.Spec{Command: commandLine, Dir: m.directory}, m.checkPrimary)
	if err != nil {
		return nil, err
	}
	m.cleanups = append(m.cleanups, server.KillGroup)
	return m, nil
}

// getMongoInstallCommand doesn't use the system's package manager, because Debian, Fedora and Alpine have no mongod.
func getMongoInstallCommand() string {
	if runtime.GOOS == "darwin" {
		return "brew install mongodb/brew/mongodb-community"
	}
	return `micromamba create -p ~/mongodb -c conda-forge mongodb && export PATH="$PATH:$HOME/mongodb/bin"`
}

// checkPrimary initiates the replica set once the server listens, and returns nil once it accepts writes.
func (m *MongoDB) checkPrimary(ctx context.Context) error {
	if !m.isInitiated {
		member := bsoncore.NewDocumentBuilder().AppendInt32("_id", 0).AppendString("host", m.Addr()).Build()
		config := bsoncore.NewDocumentBuilder().AppendString("_id", replicaSetName).
			AppendArray("members", bsoncore.NewArrayBuilder().AppendDocument(member).Build()).
			// The default write concern, majority, then waits for no fsync.
			AppendBoolean("writeConcernMajorityJournalDefault", false).Build()
		if _, err := m.runCommand(ctx, bsoncore.NewDocumentBuilder().AppendDocument("replSetInitiate", config)); err != nil {
			return err
		}
		m.isInitiated = true
	}
	response, err := m.runCommand(ctx, bsoncore.NewDocumentBuilder().AppendInt32("hello", 1))
	if isPrimary, _ := response.Lookup("isWritablePrimary").BooleanOK(); err == nil && !isPrimary {
		return errors.New("the server isn't the primary")
	}
	return err
}

func (m *MongoDB) runCommand(ctx context.Context, command *bsoncore.DocumentBuilder) (bsoncore.Document, error) {
	return mongowire.RunCommand(ctx, m.DialContext, mongowire.EncodeAdminCommand(command))
}

// ListDatabases returns the names of the databases that have a collection, except the server's own.
func (m *MongoDB) ListDatabases(ctx context.Context) (names []string, err error) {
	response, err := m.runCommand(ctx, bsoncore.NewDocumentBuilder().AppendInt32("listDatabases", 1).AppendBoolean("nameOnly", true))
	if err != nil {
		return nil, fmt.Errorf("list the databases of MongoDB: %w", err)
	}
	databases, err := response.Lookup("databases").Array().Values()
	for _, database := range databases {
		if name := database.Document().Lookup("name").StringValue(); name != "admin" && name != "config" && name != "local" {
			names = append(names, name)
		}
	}
	return names, err
}

// Addr returns the server's host:port.
func (m *MongoDB) Addr() string { return net.JoinHostPort(loopback, strconv.Itoa(m.port)) }

// DialContext opens a connection to the server.
func (m *MongoDB) DialContext(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", m.Addr())
}

// Close stops the server and discards its data.
func (m *MongoDB) Close() error {
	m.releaseResources()
	return nil
}
