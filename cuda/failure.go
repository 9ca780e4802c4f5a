package cuda

import (
	"sync"
	"sync/atomic"
)

// failure keeps the first error of a host function until somebody receives it.
type failure struct {
	used atomic.Bool // spares a wait the lock while nothing has ever failed

	mu  sync.Mutex
	err error
	// lent is the channel that err was sent on. A select statement may have
	// dropped it, so the error counts as reported only once the channel is empty.
	lent chan error
}

func (f *failure) put(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unreported() == nil {
		f.err = err
		f.used.Store(true)
	}
}

// unreported is called with f.mu held.
func (f *failure) unreported() error {
	if f.lent != nil && len(f.lent) == 0 {
		f.err, f.lent = nil, nil
	}
	return f.err
}

func (f *failure) take() error {
	if !f.used.Load() {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.unreported()
	f.err, f.lent = nil, nil
	return err
}

// send puts the error, or nil, into a channel that has room for it.
func (f *failure) send(c chan error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.unreported()
	if c <- err; err != nil {
		f.lent = c
	}
}
