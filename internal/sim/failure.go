package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/purecuda/purecuda/driver"
)

const (
	invalidValue   = driver.CUDA_ERROR_INVALID_VALUE
	invalidHandle  = driver.CUDA_ERROR_INVALID_HANDLE
	invalidContext = driver.CUDA_ERROR_INVALID_CONTEXT
	outOfMemory    = driver.CUDA_ERROR_OUT_OF_MEMORY
	notSupported   = driver.CUDA_ERROR_NOT_SUPPORTED
	illegalAddress = driver.CUDA_ERROR_ILLEGAL_ADDRESS
)

// audience says who hears of a failure besides the driver's log.
type audience int

const (
	callerOnly audience = iota
	testLog             // the cause lies in the simulator or its set-up
	testResult          // a real driver might have crashed or corrupted memory
)

// failure is a result code and its reason.
type failure struct {
	code   driver.CUresult
	reason string
	heard  audience
}

func (f *failure) Error() string { return f.reason }

// errNotReady is an answer and not a failure, so it is never logged.
var errNotReady = &failure{code: driver.CUDA_ERROR_NOT_READY}

func failf(code driver.CUresult, format string, args ...any) *failure {
	return &failure{code, fmt.Sprintf(format, args...), callerOnly}
}

func tellf(code driver.CUresult, format string, args ...any) *failure {
	return &failure{code, fmt.Sprintf(format, args...), testLog}
}

func misusef(code driver.CUresult, format string, args ...any) *failure {
	return &failure{code, fmt.Sprintf(format, args...), testResult}
}

func unmodelled(what string) *failure {
	return tellf(notSupported, "the simulated driver does not model %s", what)
}

// report logs f, and returns its code.
func (c *call) report(f *failure) driver.CUresult {
	if f == errNotReady {
		return f.code
	}
	c.log.add(c.thread.id, f.reason)
	c.log.add(c.thread.id, fmt.Sprintf("Returning %d (%s) from %s", f.code, f.code.String(), c.entry.name))
	switch f.heard {
	case testLog:
		c.tell(c.entry.name + ": " + f.reason)
	case testResult:
		c.reportMisuse(c.entry.name + ": " + f.reason)
	case callerOnly:
	}
	return f.code
}

// logLines is how many lines the driver's log keeps.
const logLines = 100

// driverLog is what cuLogsDumpToMemory reads.
type driverLog struct {
	lines [logLines]string
	next  uint32
}

func (l *driverLog) add(thread uint64, reason string) {
	l.lines[l.next%logLines] = fmt.Sprintf("[%s][%d][CUDA][E] %s\n", time.Now().Format("15:04:05.000"), thread, reason)
	l.next++
}

func (c *call) logsCurrent(iterator out[uint32], flags uint32) error {
	if flags != 0 {
		return badFlags(flags)
	}
	iterator.set(c.log.next)
	return nil
}

func (c *call) logsDumpToMemory(iterator ref[uint32], buffer out[byte], size out[uint64], flags uint32) error {
	if flags != 0 {
		return badFlags(flags)
	}
	l := &c.log
	from := l.next - min(l.next, logLines)
	if iterator != 0 {
		from = min(max(from, iterator.get()), l.next)
	}
	// The newest lines win where not all fit.
	first, room := l.next, size.get()
	for used := uint64(1); first > from; first-- {
		if used += uint64(len(l.lines[(first-1)%logLines])); used > room {
			break
		}
	}
	if first == l.next && from < l.next {
		size.set(0)
		return failf(invalidValue, "a buffer of %d bytes holds no message", room)
	}
	var text strings.Builder
	for i := first; i < l.next; i++ {
		text.WriteString(l.lines[i%logLines])
	}
	size.set(putString(uint64(buffer), room, text.String()))
	iterator.set(l.next)
	return nil
}

func badFlags(flags uint32) error { return failf(invalidValue, "flags %#x are not valid", flags) }
