package main

import (
	"context"
	"math/rand/v2"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
)

func startMongoDBWorkloads(ctx context.Context) ([]workload, func(), error) {
	server, err := localdb.StartMongoDB(ctx)
	if err != nil {
		return nil, func() {}, err
	}
	return []workload{{"MongoDB", link.MongoDB, server.Addr(), connectMongoDB}}, func() { server.Close() }, nil
}

// connectMongoDB uses a direct connection, because the driver would discover the server's own address through toxiproxy.
func connectMongoDB(ctx context.Context, proxyAddress string) (func() error, func(), error) {
	client, err := mongo.Connect(options.Client().SetHosts([]string{proxyAddress}).SetDirect(true).SetMaxPoolSize(1))
	if err != nil {
		return nil, nil, err
	}
	payments := client.Database("shop").Collection("payments")
	return func() error {
		_, err := payments.Find(ctx, bson.D{{Key: "_id", Value: rand.IntN(10000)}, {Key: "status", Value: "pending"}})
		return err
	}, func() { _ = client.Disconnect(ctx) }, nil
}
