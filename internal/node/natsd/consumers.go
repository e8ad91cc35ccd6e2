package natsd

import (
	"errors"
	"net/http"
	"strings"
	"time"

	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// A push consumer sends its messages to any subject in the stream's account, and is made
// on the same subject as a pull consumer. So an observer's request passes through a node.
const (
	createConsumer       = "$JS.API.CONSUMER.CREATE."
	guarded              = "_GUARD."
	createGuarded        = guarded + "CREATE."
	createGuardedDurable = guarded + "DURABLE.CREATE."

	createTimeout = 4 * time.Second
)

// guardConsumers passes on the requests for pull consumers, and refuses the rest.
func guardConsumers(conn *nats.Conn) error {
	_, err := conn.QueueSubscribe(guarded+">", "nodes", func(msg *nats.Msg) {
		reply, err := forward(conn, msg)
		if err != nil {
			reply, _ = jsonv1.Marshal(server.ApiResponse{
				Type:  server.JSApiConsumerCreateResponseType,
				Error: &server.ApiError{Code: http.StatusBadRequest, ErrCode: uint16(server.JSConsumerCreateErrF), Description: err.Error()},
			})
		}
		_ = msg.Respond(reply) // the client may not have asked for one
	})
	if err != nil {
		return err
	}
	return conn.Flush()
}

func forward(conn *nats.Conn, msg *nats.Msg) ([]byte, error) {
	request, err := pullOnly(msg.Data)
	if err != nil {
		return nil, err
	}
	reply, err := conn.Request("$JS.API.CONSUMER."+strings.TrimPrefix(msg.Subject, guarded), request, createTimeout)
	if err != nil {
		return nil, err
	}
	return reply.Data, nil
}

// pullOnly encodes the request anew, so that the server reads exactly what was checked.
// The server's types need the rules of encoding/json.
func pullOnly(data []byte) ([]byte, error) {
	var request server.CreateConsumerRequest
	if err := jsonv1.Unmarshal(data, &request); err != nil {
		return nil, err
	}
	if c := request.Config; c.DeliverSubject != "" || c.Direct || c.Sourcing {
		return nil, errors.New("an observer may create pull consumers only")
	}
	return jsonv1.Marshal(request)
}
