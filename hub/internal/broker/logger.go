package broker

import (
	"fmt"
	"sync/atomic"

	"github.com/go-logr/logr"
)

// serverLogger logs the NATS server's errors and warnings at verbosity 1, because anyone who can reach the port can cause them.
type serverLogger struct {
	logr.Logger
	failure atomic.Pointer[error]
}

// fatal returns what stopped the server, if anything has.
func (l *serverLogger) fatal() error {
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (l *serverLogger) Fatalf(format string, args ...any) {
	l.failure.Store(new(fmt.Errorf(format, args...)))
}

func (l *serverLogger) Errorf(format string, args ...any) {
	if detail := l.V(1); detail.Enabled() {
		detail.Info(fmt.Sprintf(format, args...))
	}
}

func (l *serverLogger) Warnf(format string, args ...any) { l.Errorf(format, args...) }
func (*serverLogger) Noticef(string, ...any)             {}
func (*serverLogger) Debugf(string, ...any)              {}
func (*serverLogger) Tracef(string, ...any)              {}
