package link

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/wiremessage"

	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/mongowire"
	"github.com/paytwice/paytwice/internal/testenv"
)

const (
	mongoInsertName = "db.payments.insert()"
	mongoFindName   = "db.payments.find({_id})"
	mongoCommitName = "COMMIT after " + mongoInsertName
)

// mongoFixture is a link to an empty collection, with a driver that connects through it and one that doesn't.
type mongoFixture struct {
	*testLink
	ctx                      context.Context
	payments, directPayments *mongo.Collection
	// isDialUnauthorized makes the link's new connections fail as an abort does at a server with authentication.
	isDialUnauthorized atomic.Bool
}

func connectMongoDriver(t *testing.T, url string) *mongo.Client {
	client, err := mongo.Connect(options.Client().ApplyURI(url))
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Disconnect(t.Context()) }) // The context is canceled by then, so this doesn't wait for the server.
	return client
}

func TestMongoDB(t *testing.T) {
	testenv.RequireProgram(t, "mongod")
	server, err := localdb.StartMongoDB(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	directClient := connectMongoDriver(t, "mongodb://"+server.Addr())
	for name, runTest := range map[string]func(*testing.T, *mongoFixture){
		"commands":               testMongoCommands,
		"transactions":           testMongoTransactions,
		"retries":                testMongoRetries,
		"errors":                 testMongoErrors,
		"errors in transactions": testMongoTransactionErrors,
		"unknown commit result":  testMongoUnknownCommitResult,
		"unacknowledged write":   testMongoUnacknowledgedWrite,
		"change stream":          testMongoChangeStream,
		"exhaust cursor":         testMongoExhaustCursor,
		"orphaned transaction":   testMongoOrphanedTransaction,
		"killed sender":          testMongoKilledSender,
		"unauthorized abort":     testMongoUnauthorizedAbort,
		"advertised host":        testMongoAdvertisedHost,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The timeout is shorter than the 60 s after which the server aborts a transaction by itself.
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(testTimeout*3/4, cancel).Stop()
			f, databaseName := &mongoFixture{ctx: ctx}, rand.Text()
			f.testLink = newTestLink(t, MongoDB, func(ctx context.Context) (net.Conn, error) {
				if f.isDialUnauthorized.Load() {
					return nil, mongowire.ErrUnauthorized
				}
				return server.DialContext(ctx)
			})
			// With this URL, the driver discovers the members of the replica set, and requests compression.
			url := fmt.Sprintf("mongodb://%s/?replicaSet=rs0&compressors=snappy", f.Addr())
			f.payments = connectMongoDriver(t, url).Database(databaseName).Collection("payments")
			f.directPayments = directClient.Database(databaseName).Collection("payments")
			require.NoError(t, f.directPayments.Database().CreateCollection(ctx, "payments"))
			runTest(t, f)
		})
	}
}

func (f *mongoFixture) insertPayment(ctx context.Context, id int) error {
	_, err := f.payments.InsertOne(ctx, bson.M{"_id": id})
	return err
}

func (f *mongoFixture) findPayment(ctx context.Context, id int) error {
	return f.payments.FindOne(ctx, bson.M{"_id": id}).Err()
}

func (f *mongoFixture) countPayments() int {
	count, err := f.directPayments.CountDocuments(f.ctx, bson.M{})
	require.NoError(f.t, err)
	return int(count)
}

// startTransaction returns the context of a new transaction.
func (f *mongoFixture) startTransaction() context.Context {
	session, err := f.payments.Database().Client().StartSession()
	require.NoError(f.t, err)
	require.NoError(f.t, session.StartTransaction())
	return mongo.NewSessionContext(f.ctx, session)
}

func commitTransaction(ctx context.Context) error {
	return mongo.SessionFromContext(ctx).CommitTransaction(ctx)
}

// expectUnlockedPayment inserts the payment id in a transaction that bypasses the link, which fails at once if another one holds its lock.
func (f *mongoFixture) expectUnlockedPayment(id int) {
	require.NoError(f.t, f.directPayments.Database().Client().UseSession(f.ctx, func(ctx context.Context) error {
		require.NoError(f.t, mongo.SessionFromContext(ctx).StartTransaction())
		_, err := f.directPayments.InsertOne(ctx, bson.M{"_id": id})
		return err
	}))
}

func requireServerError(t *testing.T, err error, expectedName string, expectedLabels ...string) {
	t.Helper()
	var commandError mongo.CommandError
	require.ErrorAs(t, err, &commandError)
	require.Equal(t, expectedName, commandError.Name)
	require.ElementsMatch(t, expectedLabels, commandError.Labels)
}

func testMongoCommands(t *testing.T, f *mongoFixture) {
	require.NoError(t, f.payments.Database().Client().Ping(f.ctx, nil))
	_, err := f.payments.InsertMany(f.ctx, []bson.M{{"_id": 1, "note": strings.Repeat("x", 100_000)}, {"_id": 2}})
	require.NoError(t, err)
	require.True(t, mongo.IsDuplicateKeyError(f.insertPayment(f.ctx, 1)))
	require.NoError(t, f.findPayment(f.ctx, 1))
	require.ErrorIs(t, f.findPayment(f.ctx, 3), mongo.ErrNoDocuments)
	_, err = f.payments.UpdateOne(f.ctx, bson.M{"_id": 3}, bson.M{"$set": bson.M{"status": "paid"}}, options.UpdateOne().SetUpsert(true))
	require.NoError(t, err)
	for _, status := range []string{"new", "paid"} {
		f.payments.FindOneAndUpdate(f.ctx, bson.M{"status": status}, bson.M{"$inc": bson.M{"attempts": 1}})
	}
	_, err = f.payments.DeleteMany(f.ctx, bson.M{"_id": bson.M{"$in": bson.A{7, 8}}})
	require.NoError(t, err)
	cursor, err := f.payments.Find(f.ctx, bson.M{}, options.Find().SetBatchSize(2))
	require.NoError(t, err)
	require.NoError(t, cursor.All(f.ctx, new([]bson.M)))
	f.expectMessages(
		mongoInsertName+" => 2 documents",
		mongoInsertName+" => ERROR 11000",
		mongoFindName+" => 1 document",
		mongoFindName+" => 0 documents (empty)",
		"db.payments.update({_id}, {$set: {status}}, upsert) => 1 document",
		"db.payments.findAndModify({status}, {$inc: {attempts}}) => 0 documents (empty)",
		"db.payments.findAndModify({status}, {$inc: {attempts}}) => 1 document",
		"db.payments.delete({_id: {$in}}) => 0 documents (empty)",
		"db.payments.find({}) => 2 documents",
		"db.payments.getMore() => 1 document",
	)
}

func testMongoTransactions(t *testing.T, f *mongoFixture) {
	// The driver sends the commands of both sessions on one connection.
	writeCtx, readCtx := f.startTransaction(), f.startTransaction()
	require.NoError(t, f.insertPayment(writeCtx, 1))
	require.ErrorIs(t, f.findPayment(readCtx, 1), mongo.ErrNoDocuments)
	require.NoError(t, f.insertPayment(f.ctx, 2))
	require.NoError(t, commitTransaction(writeCtx))
	require.NoError(t, commitTransaction(readCtx))
	for _, expected := range []struct {
		line                        string
		isReadOnly, isInTransaction bool
	}{
		{mongoInsertName + " => 1 document", false, true},
		{mongoFindName + " => 0 documents (empty)", true, true},
		{mongoInsertName + " => 1 document", false, false},
		{mongoCommitName + " => ok", false, false},
		{"COMMIT after " + mongoFindName + " => ok (empty)", true, false},
	} {
		actual := f.waitForMessage()
		require.Equal(t, expected.line, actual.String())
		assert.Equal(t, expected.isReadOnly, actual.response.IsReadOnly, expected.line)
		assert.Equal(t, expected.isReadOnly, actual.response.Shape == ResultShape{}, expected.line)
		assert.Equal(t, expected.isInTransaction, actual.response.IsInTransaction, expected.line)
		assert.Equal(t, expected.isInTransaction, actual.RetryKey == "", expected.line)
	}
}

func testMongoRetries(t *testing.T, f *mongoFixture) {
	f.queueScripts(mongoInsertName, loseResponse)
	f.queueScripts(mongoFindName, dropRequest)
	for id := range 2 {
		require.NoError(t, f.insertPayment(f.ctx, id))
	}
	for id := range 2 {
		require.NoError(t, f.findPayment(f.ctx, id))
	}
	keyCounts := map[string]int{}
	for range 6 {
		m := f.waitForMessage()
		keyCounts[m.Name+m.RetryKey]++
	}
	assert.Len(t, keyCounts, 4, "only a retry repeats a key: %v", keyCounts)
	assert.Equal(t, 2, f.countPayments())
}

func testMongoErrors(t *testing.T, f *mongoFixture) {
	f.queueScripts(mongoInsertName, rejectRequest, rejectRequest, func(exchange Exchange) {
		assert.Equal(t, "NotWritablePrimary", exchange.GetRetryableError())
		rejectRequest(exchange)
	})
	requireServerError(t, f.insertPayment(f.ctx, 1), "NotWritablePrimary", "RetryableWriteError")
	assert.Zero(t, f.countPayments())
	require.NoError(t, f.insertPayment(f.ctx, 1), "the driver retries once")

	f.queueScripts(mongoFindName, rejectRequest, rejectRequest, rejectRequest)
	err := f.findPayment(f.ctx, 1)
	requireServerError(t, err, "InterruptedDueToReplStateChange")
	assert.Contains(t, err.(mongo.CommandError).Raw.String(), "topologyVersion") //nolint:errorlint // The driver doesn't wrap it.
	require.NoError(t, f.findPayment(f.ctx, 1))
}

func testMongoTransactionErrors(t *testing.T, f *mongoFixture) {
	const label = "TransientTransactionError"
	for name, testCase := range map[string]struct {
		expectedError string
		sendCommand   func(context.Context) error
	}{
		mongoInsertName: {"WriteConflict", func(ctx context.Context) error { return f.insertPayment(ctx, 2) }},
		mongoFindName:   {"LockTimeout", func(ctx context.Context) error { return f.findPayment(ctx, 1) }},
		mongoCommitName: {"NoSuchTransaction", commitTransaction},
	} {
		ctx := f.startTransaction()
		require.NoError(t, f.insertPayment(ctx, 1))
		f.queueScripts(name, rejectRequest)
		requireServerError(t, testCase.sendCommand(ctx), testCase.expectedError, label)
		requireServerError(t, commitTransaction(ctx), "NoSuchTransaction", label)
	}
	assert.Zero(t, f.countPayments())
}

func testMongoUnknownCommitResult(t *testing.T, f *mongoFixture) {
	ctx := f.startTransaction()
	require.NoError(t, f.insertPayment(ctx, 1))
	f.queueScripts(mongoCommitName, loseResponse, loseResponse, rejectRequest)
	var labeledError mongo.LabeledError
	require.ErrorAs(t, commitTransaction(ctx), &labeledError)
	assert.True(t, labeledError.HasErrorLabel("UnknownTransactionCommitResult"))
	assert.Equal(t, 1, f.countPayments())
	assert.NoError(t, commitTransaction(ctx), "no error may claim that a committed transaction was aborted")
}

func testMongoUnacknowledgedWrite(t *testing.T, f *mongoFixture) {
	f.payments = f.payments.Clone(options.Collection().SetWriteConcern(writeconcern.Unacknowledged()))
	f.queueScripts(mongoInsertName, nil, forwardMessage)
	require.NoError(t, f.insertPayment(f.ctx, 1))
	require.NoError(t, f.insertPayment(f.ctx, 2))
	require.NoError(t, f.findPayment(f.ctx, 2))
	for _, expectedName := range []string{mongoInsertName, mongoInsertName, mongoFindName} {
		m := f.waitForMessage()
		require.Equal(t, expectedName, m.Name)
		assert.False(t, m.response.IsEmpty, m)
	}
}

func testMongoChangeStream(t *testing.T, f *mongoFixture) {
	stream, err := f.payments.Watch(f.ctx, mongo.Pipeline{})
	require.NoError(t, err)
	defer stream.Close(f.ctx)
	f.queueScripts("db.payments.getMore()", rejectRequest)
	require.NoError(t, f.insertPayment(f.ctx, 1))
	require.True(t, stream.Next(f.ctx), stream.Err())
}

// The Go driver has no exhaust cursors, so this test writes its own requests.
func testMongoExhaustCursor(t *testing.T, f *mongoFixture) {
	_, err := f.directPayments.InsertMany(f.ctx, []bson.M{{}, {}, {}, {}, {}})
	require.NoError(t, err)
	socket := f.openSocket()
	reader := bufio.NewReader(socket)
	sendCommand := func(command *bsoncore.DocumentBuilder, flags wiremessage.MsgFlag) {
		_, request := wiremessage.AppendHeaderStart(nil, 1, 0, wiremessage.OpMsg)
		request = wiremessage.AppendMsgSectionType(wiremessage.AppendMsgFlags(request, flags), wiremessage.SingleDocument)
		request = append(request, command.AppendInt32("batchSize", 2).AppendString("$db", f.payments.Database().Name()).Build()...)
		writeString(t, socket, string(bsoncore.UpdateLength(request, 0, int32(len(request)))))
	}
	readCursorID := func() int64 {
		var wire []byte
		_, err := readMongoMessage(&wire, reader)
		require.NoError(t, err)
		const bodyOffset = mongowire.HeaderBytes + 5
		return bsoncore.Document(wire[bodyOffset:]).Lookup("cursor", "id").Int64()
	}
	sendCommand(bsoncore.NewDocumentBuilder().AppendString("find", "payments"), 0)
	cursorID := readCursorID()
	sendCommand(bsoncore.NewDocumentBuilder().AppendInt64("getMore", cursorID).AppendString("collection", "payments"), wiremessage.ExhaustAllowed)
	require.Equal(t, cursorID, readCursorID())
	require.Zero(t, readCursorID(), "the last batch follows without a request")
	sendCommand(bsoncore.NewDocumentBuilder().AppendString("find", "refunds"), 0)
	require.Zero(t, readCursorID())
	f.expectMessages("db.payments.find({}) => 2 documents", "db.payments.getMore() => 2 documents", "db.refunds.find({}) => 0 documents (empty)")
}

func testMongoOrphanedTransaction(t *testing.T, f *mongoFixture) {
	ctx := f.startTransaction()
	require.NoError(t, f.insertPayment(ctx, 1))
	f.queueScripts(mongoCommitName, dropRequest, dropRequest)
	require.Error(t, commitTransaction(ctx))
	_, err := f.directPayments.InsertOne(f.ctx, bson.M{"_id": 1})
	require.NoError(t, err, "this insert waits for the transaction's lock")
}

func testMongoKilledSender(t *testing.T, f *mongoFixture) {
	require.NoError(t, f.insertPayment(f.startTransaction(), 1))
	f.SetOutage(true)
	require.NoError(t, f.WaitUntilClosed(f.ctx))
	f.expectUnlockedPayment(1)
}

func testMongoUnauthorizedAbort(t *testing.T, f *mongoFixture) {
	require.NoError(t, f.insertPayment(f.startTransaction(), 1))
	f.isDialUnauthorized.Store(true)
	f.abortMongoTransactions(nil)
	f.isDialUnauthorized.Store(false)
	require.ErrorIs(t, f.findPayment(f.ctx, 1), mongo.ErrNoDocuments)
	f.expectUnlockedPayment(1)
}

func testMongoAdvertisedHost(t *testing.T, f *mongoFixture) {
	proxy, err := Listen(Config{Protocol: MongoDB, Dial: f.config.Dial, AdvertisedHost: "localhost"})
	require.NoError(t, err)
	defer proxy.Close()
	hello := mongowire.EncodeAdminCommand(bsoncore.NewDocumentBuilder().AppendInt32("hello", 1))
	response, err := mongowire.RunCommand(f.ctx, newDialer(proxy.Addr().String()), hello)
	require.NoError(t, err)
	for _, path := range [][]string{{"me"}, {"primary"}, {"hosts", "0"}} {
		assert.Equal(t, fmt.Sprint("localhost:", proxy.Addr().Port), response.Lookup(path...).StringValue())
	}
}

func TestMongoNamesHaveASelectorAndACollection(t *testing.T) {
	for name, expected := range map[string]ParsedName{
		"db.Payments.find({key})":                    {"db.Payments.find", TableAccess{Tables: []string{"payments"}}},
		"COMMIT after db.fs.files.insert":            {"COMMIT after db.fs.files.insert", TableAccess{Tables: []string{"fs.files"}}},
		"ROLLBACK after db.bulkWrite(jobs | keys)":   {Selector: "ROLLBACK after db.bulkWrite"},
		"db.payments.aggregate([{$lookup: {from}}])": {Selector: "db.payments.aggregate"},
		"COMMIT after update db.payments set a = ?":  {},
		"COMMIT": {},
	} {
		actual, ok := ParseName(name)
		assert.Equal(t, expected, actual, name)
		assert.Equal(t, expected.Selector != "", ok, name)
	}
}
