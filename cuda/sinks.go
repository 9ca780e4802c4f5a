package cuda

import (
	"slices"
	"sync"
)

// sinks says where the errors of a capture's host functions go. Its replays run
// one at a time, in the order of their launches, and each calls every function
// once. So counting the calls tells whose replay is running.
type sinks struct {
	mu      sync.Mutex
	pending []share // oldest first
	stray   failure // for launches of the raw handle
}

// share is a run of calls with one sink.
type share struct {
	sink  *failure
	calls int
}

func (s *sinks) expect(sink *failure, calls int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.pending) - 1; last >= 0 && s.pending[last].sink == sink {
		s.pending[last].calls += calls
	} else {
		s.pending = append(s.pending, share{sink, calls})
	}
}

// retract undoes the latest expect.
func (s *sinks) retract(calls int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.pending) - 1; last >= 0 {
		s.spend(last, calls)
	}
}

// next returns the sink of the host function that is about to run.
func (s *sinks) next() *failure {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) == 0 {
		return &s.stray
	}
	sink := s.pending[0].sink
	s.spend(0, 1)
	return sink
}

func (s *sinks) spend(i, calls int) {
	if s.pending[i].calls -= calls; s.pending[i].calls <= 0 {
		s.pending = slices.Delete(s.pending, i, i+1)
	}
}
