package cuda

import (
	"errors"
	"fmt"
	"strings"

	"github.com/purecuda/purecuda/driver"
)

// Match these with errors.Is. An error from the driver also matches its code,
// such as [driver.CUDA_ERROR_INVALID_VALUE], and what the driver or device lacks
// matches [errors.ErrUnsupported].
var (
	// ErrNoDriver is a machine without a usable NVIDIA driver.
	ErrNoDriver = driver.ErrNoDriver
	// ErrNoDevice is a machine with a driver but no visible GPU.
	ErrNoDevice error = driver.CUDA_ERROR_NO_DEVICE
	// ErrOutOfMemory is an allocation that failed even after all that was closed
	// or cached had been reclaimed.
	ErrOutOfMemory error = driver.CUDA_ERROR_OUT_OF_MEMORY
	// ErrInvalid is a mistake that was caught before any work was queued.
	ErrInvalid = errors.New("invalid use")
	// ErrClosed is the use of something after its Close.
	ErrClosed = errors.New("closed")
	// ErrDeviceLost is a fault, such as a kernel's bad access, that the context
	// does not survive. Every later call reports that first error.
	ErrDeviceLost = errors.New("device lost")
)

// Error is a failed operation of this package.
type Error struct {
	Op  string // what failed, such as "launch saxpy"
	Err error  // why
	Log string // the driver's own explanation, or the JIT compiler's whole log; may be empty
}

// logLines is how much of a log the error's text shows.
const logLines = 5

func (e *Error) Error() string {
	text := fmt.Sprintf("%s: %v", e.Op, e.Err)
	if e.Log == "" {
		return text
	}
	lines := strings.Split(e.Log, "\n")
	if len(lines) > logLines {
		lines = append(lines[:logLines], fmt.Sprintf("and %d more lines", len(lines)-logLines))
	}
	return text + " (" + strings.Join(lines, "; ") + ")"
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// reason is an error that matches a sentinel without repeating its text.
type reason struct {
	error
	kind error
}

func (r reason) Unwrap() []error { return []error{r.kind, r.error} }

func invalid(format string, args ...any) error {
	return reason{fmt.Errorf(format, args...), ErrInvalid}
}

func unsupported(format string, args ...any) error {
	return reason{fmt.Errorf(format, args...), errors.ErrUnsupported}
}

// codeOf is the driver's code in err, or CUDA_SUCCESS if it has none.
func codeOf(err error) driver.CUresult {
	if err == nil {
		return driver.CUDA_SUCCESS
	}
	if e, ok := err.(*driver.Error); ok { //nolint:errorlint // the polling loop's case, without reflection
		return e.Code
	}
	code, _ := errors.AsType[driver.CUresult](err)
	return code
}

// fail names the operation in err, which may be nil, and notices a fatal one.
// The GPU may be nil.
func (g *GPU) fail(op string, err error) error {
	if err == nil {
		return nil
	}
	if g != nil {
		err = g.notice(err)
	} else {
		err = lostIfFatal(err)
	}
	if errors.Is(err, ErrDeviceLost) {
		return &Error{Op: op, Err: err}
	}
	return &Error{Op: op, Err: err, Log: driverLog(err)}
}
