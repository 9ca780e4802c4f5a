package blas

import (
	"sync"
	"unsafe"
)

// A scalar is room for a number that the library reads from the host during a call.
type scalar uint64

// set stores x as a number of kind k, at the start of s, and returns that address.
func (s *scalar) set(k kind, x float64) unsafe.Pointer {
	p := unsafe.Pointer(s)
	switch k {
	case f64:
		*(*float64)(p) = x
	case i32:
		*(*int32)(p) = int32(x)
	default:
		*(*float32)(p) = float32(x)
	}
	return p
}

// What C reads must be on the heap, so alpha and beta are reused to allocate nothing.
type factors struct{ alpha, beta scalar }

var factorPool = sync.Pool{New: func() any { return new(factors) }}
