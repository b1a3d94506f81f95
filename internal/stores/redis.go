package stores

import (
	"context"
	"net"
	"strconv"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
)

// Redis runs one server process per stack, because numbered databases share channels and FLUSHALL.
var Redis = Store{
	Name:              "redis",
	Protocol:          link.Redis,
	Placeholders:      []string{"url", "host", "port"},
	SupportsFakeClock: true,
	startServer: func(context.Context, Options) (server, error) {
		return server{createDatabase: createRedisDatabase}, nil
	},
}

func createRedisDatabase(ctx context.Context) (Database, error) {
	redis, err := localdb.StartRedis(ctx)
	if err != nil {
		return Database{}, err
	}
	return Database{Dial: redis.DialContext, Close: redis.Close, AdvanceClock: redis.ShortenLifetimes, BuildPlaceholders: func(host string, port int) map[string]string {
		return map[string]string{"url": "redis://" + net.JoinHostPort(host, strconv.Itoa(port))}
	}}, nil
}
