package stores

import (
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
)

// MongoDB runs one server per check, with one database per stack. A service that names its database in its code would share it
// among the stacks, so it gets one server per stack.
var MongoDB = Store{
	Name:         "mongodb",
	Protocol:     link.MongoDB,
	Placeholders: []string{"url", "host", "port", "database"},
	startServer: func(ctx context.Context, _ Options) (server, error) {
		sharedServer, err := localdb.StartMongoDB(ctx)
		if err != nil {
			return server{}, err
		}
		return server{createDatabase: (&mongoDatabases{sharedServer: sharedServer}).createDatabase, close: sharedServer.Close}, nil
	},
}

// mongoDatabases assigns the databases of the stacks. The Pool serializes the calls of its methods.
type mongoDatabases struct {
	sharedServer  *localdb.MongoDB
	assignedNames []string
}

// canShareServer reports whether the shared server is unused, or shows that the service writes only to the databases assigned to it.
func (m *mongoDatabases) canShareServer(ctx context.Context) (bool, error) {
	if len(m.assignedNames) == 0 {
		return true, nil
	}
	names, err := m.sharedServer.ListDatabases(ctx)
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(m.assignedNames, name) }), err
}

func (m *mongoDatabases) createDatabase(ctx context.Context) (Database, error) {
	canShare, err := m.canShareServer(ctx)
	if err != nil {
		return Database{}, err
	}
	name := "paytwice_" + strconv.Itoa(len(m.assignedNames)+1)
	m.assignedNames = append(m.assignedNames, name)
	database := Database{Dial: m.sharedServer.DialContext, BuildPlaceholders: func(host string, port int) map[string]string {
		return map[string]string{"url": "mongodb://" + net.JoinHostPort(host, strconv.Itoa(port)) + "/" + name, "database": name}
	}}
	if !canShare {
		ownServer, err := localdb.StartMongoDB(ctx)
		if err != nil {
			return Database{}, err
		}
		database.Dial, database.Close = ownServer.DialContext, ownServer.Close
	}
	return database, nil
}
