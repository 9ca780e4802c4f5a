package cuda

import (
	"context"
	"errors"

	"github.com/purecuda/purecuda/driver"
)

// Do runs f on a locked thread with the GPU's context current, for calls to
// package driver or to a library such as cuBLAS. It comes after queued work that
// names the resources in uses, keeps those alive, and returns once the default
// stream, in per-thread mode the thread's own, is idle. It occupies a thread
// throughout. A panic in f passes through.
func (g *GPU) Do(f func() error, uses ...Resource) error {
	return g.call("run foreign calls", func() error {
		held, err := holdNamed(f == nil, uses)
		if err != nil {
			return err
		}
		defer dropAll(held)
		if err := settleAll(context.Background(), held); err != nil {
			return err
		}
		return g.withContext(func() (err error) {
			defer func() { err = errors.Join(err, g.synchronize(0)) }()
			return f()
		})
	})
}

// Do runs f on a locked thread with the GPU's context current, to queue foreign
// work on the stream that f is given. The resources in uses stay alive until that
// work is complete, and blocking calls on them come after it. Do does not wait,
// and works in a capture. A panic in f passes through.
func (s *Stream) Do(f func(driver.CUstream) error, uses ...Resource) error {
	const op = "queue foreign work"
	if err := s.resource().check(); err != nil {
		return s.fail(op, err)
	}
	held, err := holdNamed(f == nil, append(uses[:len(uses):len(uses)], s))
	if err != nil {
		return s.fail(op, err)
	}
	defer dropAll(held)
	if s.capture == nil {
		defer s.queue.noteForeign(held)
	} else if err := s.submit(held[:len(uses)], noWork); err != nil {
		return s.fail(op, err)
	}
	return s.fail(op, s.res.gpu.withContext(func() error { return f(s.handle) }))
}

func holdNamed(noFunc bool, named []Resource) ([]*resource, error) {
	if noFunc {
		return nil, invalid("the function is nil")
	}
	list, err := resourcesOf(named)
	if err != nil {
		return nil, err
	}
	return list, holdAll(list)
}

// withContext runs f with g's context current, and puts the thread's own back.
func (g *GPU) withContext(f func() error) (err error) {
	defer enterScope(doScope)()
	var previous driver.CUcontext
	if err := driver.CtxGetCurrent(&previous); err != nil {
		return err
	}
	if previous == g.ctx {
		return f()
	}
	if err := driver.CtxSetCurrent(g.ctx); err != nil {
		return err
	}
	defer func() {
		if restoreErr := driver.CtxSetCurrent(previous); err == nil {
			err = restoreErr
		}
	}()
	return f()
}
