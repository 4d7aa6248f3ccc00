package worker

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
)

var errDisconnected = errors.New("the connection between a worker and its parent broke")

// Conn carries values between a worker and its parent, encoded with gob.
type Conn struct {
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func newConn(from io.Reader, to io.Writer) *Conn {
	return &Conn{encoder: gob.NewEncoder(to), decoder: gob.NewDecoder(from)}
}

// Send sends one value.
func Send[Message any](conn *Conn, message Message) error {
	if err := conn.encoder.Encode(message); err != nil {
		return fmt.Errorf("%w: %w", errDisconnected, err)
	}
	return nil
}

// Receive waits for the next value.
func Receive[Message any](conn *Conn) (message Message, err error) {
	if err := conn.decoder.Decode(&message); err != nil {
		return message, fmt.Errorf("%w: %w", errDisconnected, err)
	}
	return message, nil
}
