package blas

import (
	"math"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/cuda/internal/libcall"
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/lib/cublaslt"
)

// The library's call pushes our code out of the processor's caches, so that the usual
// checks cost a tenth of queuing a small product. A problem that has a plan has passed all
// but those of its buffers. So a product with no options and no batch, whose plan is at
// hand, takes this short way.

// A repetition is such a product, which has its stream.
type repetition struct {
	libcall.Repeat
	planner *planner
	plan    *plan
	args    arguments
}

// beginRepeat reports whether the caller is to make r's call, and End. If not, it has done nothing.
func beginRepeat[D, A, B Element](r *repetition, on cuda.Target, dst *Matrix[D], a *Matrix[A], b *Matrix[B]) bool {
	if !r.On(on) {
		return false
	}
	q := problem{count: 1, epilogue: uint16(cublaslt.CUBLASLT_EPILOGUE_DEFAULT)}
	toDst, okDst := dst.shape.locate(&r.Repeat, dst.data, kindOf[D](), &q.d)
	toA, okA := a.shape.locate(&r.Repeat, a.data, kindOf[A](), &q.b)
	toB, okB := b.shape.locate(&r.Repeat, b.data, kindOf[B](), &q.a)
	pl, ok := planners.Latest(&r.Repeat, struct{}{})
	if !ok || !okDst || !okA || !okB || toDst.Overlaps(toA) || toDst.Overlaps(toB) {
		return false
	}
	pn := pl.recentFor(&q).Load()
	if pn == nil || pn.problem != q {
		return false
	}
	workspace, ok := r.Workspace(pn.workspace)
	if !ok {
		return false
	}
	stream, ok := r.Begin(pn.launches)
	r.planner, r.plan = pl, pn
	r.args.set(pl, pn, &pn.product, &pn.usual, toDst.Ptr, toA.Ptr, toB.Ptr, workspace, stream)
	return ok
}

// locate is bind and describe, for one matrix that is not empty. As an any, its
// cuda.Memory needs no conversion, which would be a search in a table.
func (s *shape) locate(r *libcall.Repeat, data any, k kind, l *layout) (libcall.Span, bool) {
	buffer, ok := r.Use(data)
	// Within these bounds nothing below overflows, and l holds the sizes exactly.
	if !ok || s.count != 1 || uint(s.offset|s.rows|s.cols|s.stride|s.step) > math.MaxInt32 || s.rows == 0 || s.cols == 0 {
		return buffer, false
	}
	size, extent := int64(k.size()), int64(s.rows-1)*int64(s.stride)+int64(s.cols)
	if extent > math.MaxInt64/16 || (int64(s.offset)+extent)*size > int64(buffer.Bytes) {
		return buffer, false
	}
	span := libcall.Span{Ptr: buffer.Ptr + driver.CUdeviceptr(int64(s.offset)*size), Bytes: int(extent * size)}
	*l = layout{rows: int32(s.cols), cols: int32(s.rows), ld: int32(s.stride), alignment: alignment(span.Ptr), kind: k, transposed: s.transposed}
	return span, true
}
