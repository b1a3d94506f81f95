package mongowire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// ErrUnauthorized reports that the server requires authentication, which RunCommand doesn't support.
var ErrUnauthorized = errors.New("the MongoDB server requires authentication")

const unauthorizedCode = 13

// EncodeAdminCommand returns the request that runs command in the database admin.
func EncodeAdminCommand(command *bsoncore.DocumentBuilder) []byte {
	return encodeMessage(command.AppendString("$db", "admin").Build(), 0)
}

// RunCommand sends request on a new connection, and returns the body of the response unless that is an error.
func RunCommand(ctx context.Context, dial func(context.Context) (net.Conn, error), request []byte) (bsoncore.Document, error) {
	socket, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	if _, err := socket.Write(request); err != nil {
		return nil, err
	}
	response, err := readMessage(socket)
	if err != nil {
		return nil, err
	}
	failure := response.findError()
	if failure == nil {
		return response.body, nil
	}
	if code, _ := failure.Lookup("code").AsInt64OK(); code == unauthorizedCode {
		return nil, ErrUnauthorized
	}
	text, _ := failure.Lookup("errmsg").StringValueOK()
	return nil, fmt.Errorf("%s: %s", response.ParseResult(Command{}).Summary, text)
}

func readMessage(reader io.Reader) (Message, error) {
	header := make([]byte, HeaderBytes)
	if _, err := io.ReadFull(reader, header); err != nil {
		return Message{}, err
	}
	size, err := GetMessageSize(header)
	if err != nil {
		return Message{}, err
	}
	remainder, err := io.ReadAll(io.LimitReader(reader, int64(size-HeaderBytes)))
	if err != nil {
		return Message{}, err
	}
	return ParseMessage(append(header, remainder...))
}
