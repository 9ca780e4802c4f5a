package cuda

import (
	"github.com/purecuda/purecuda/driver"
)

// Memory is a [Buffer] or a [HostBuffer] of T.
type Memory[T any] interface {
	Resource
	// Len returns the number of elements.
	Len() int
	// Ptr returns the address at which kernels reach the first element.
	Ptr() driver.CUdeviceptr

	memory() *span
	holds(T)
}

// span is a range of one allocation. It is the first field of every type that
// a launch takes as memory, which is how a launch finds it.
type span struct {
	res    *resource
	ptr    driver.CUdeviceptr
	size   int // in bytes
	origin origin
	view   bool // it does not own res
}

// origin is how memory was allocated, where that decides what it can do.
type origin uint8

const (
	ordinary origin = iota
	managed
	exportable
)

// noSpan stands for a nil buffer. Nothing writes to it.
var noSpan span

func spanOf[T any](m Memory[T]) *span {
	if m == nil {
		return &noSpan
	}
	return m.memory()
}

// slice returns elements i to j.
func (m *span) slice(i, j, elemSize int) (span, error) {
	err := m.res.check()
	if err == nil && (i < 0 || j < i || j > m.size/elemSize) {
		err = invalid("[%d:%d] is out of range for length %d", i, j, m.size/elemSize)
	}
	if err != nil {
		return span{}, m.res.owner().fail("slice buffer", err)
	}
	part := *m
	part.ptr, part.size, part.view = m.ptr+driver.CUdeviceptr(i*elemSize), (j-i)*elemSize, true
	return part, nil
}

func (m *span) close() error {
	if m.view {
		return noGPU.fail("close buffer", invalid("it is a view and owns no memory; close the %s it came from", m.res.kind))
	}
	m.res.close()
	return nil
}

// do queues w on a stream or, if blocking, runs it to completion. It checks that
// the stream's device can reach the memory.
func (m *span) do(stream *Stream, blocking bool, w work) error {
	if err := m.res.check(); err != nil {
		return err
	}
	uses := []*resource{m.res}
	if blocking {
		return m.res.gpu.run(uses, uses, w)
	}
	if err := stream.resource().check(); err != nil {
		return err
	}
	if err := stream.res.gpu.reaches(m.res); err != nil {
		return err
	}
	return stream.submit(uses, w)
}
