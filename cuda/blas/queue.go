package blas

import (
	"math"
	"runtime"
	"unsafe"

	"github.com/purecuda/purecuda/cuda/internal/libcall"
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/engine/errs"
	"github.com/purecuda/purecuda/internal/native/ffi"
)

// minWorkspace is the least that is asked for. It is ample for an operation on vectors.
const minWorkspace = 1 << 20

// queue gives the library a product that has passed its checks.
func (p *product) queue(c *libcall.Call) error {
	pl, err := planners.Get(c, struct{}{})
	if err != nil {
		return err
	}
	pn, err := pl.planFor(c, p)
	if err != nil {
		return err
	}
	if p.a.span.Bytes == 0 {
		return p.queueZeros(c, pl, pn)
	}
	workspace, err := c.Workspace(pn.workspace)
	if err != nil {
		return err
	}
	return c.RunBare(pn.launches, func(stream driver.CUstream) error { return p.call(pl, pn, workspace, stream) })
}

// queueZeros is queue after multiplyZeros. Both factors lie behind the plan's workspace.
func (p *product) queueZeros(c *libcall.Call, pl *planner, pn *plan) error {
	size := max(p.a.extent(), p.b.extent()) * uint64(p.a.kind.size())
	if size > math.MaxInt-maxWorkspace {
		return errs.Unsupported("dst is too large for this system; split the product")
	}
	workspace, err := c.Workspace(pn.workspace + int(size))
	if err != nil {
		return err
	}
	zeros := workspace + driver.CUdeviceptr(pn.workspace)
	p.a.span.Ptr, p.b.span.Ptr = zeros, zeros
	return c.Run(1+pn.launches, func(stream driver.CUstream) error {
		if err := driver.MemsetD8Async(zeros, 0, size, stream); err != nil {
			return err
		}
		return p.call(pl, pn, workspace, stream)
	})
}

func (p *product) call(pl *planner, pn *plan, workspace driver.CUdeviceptr, stream driver.CUstream) (err error) {
	descriptor := &pn.product
	if pn.hasExtras() {
		if descriptor, err = pn.borrow(); err != nil {
			return err
		}
		defer pn.giveBack(descriptor)
		if err = descriptor.point(p); err != nil {
			return err
		}
	}
	f := &pn.usual
	if p.alpha != 1 || p.beta != 0 {
		f = factorPool.Get().(*factors)
		defer factorPool.Put(f)
		f.alpha.set(p.dst.kind.scalar(), p.alpha)
		f.beta.set(p.dst.kind.scalar(), p.beta)
	}
	var args arguments
	args.set(pl, pn, descriptor, f, p.dst.span.Ptr, p.a.span.Ptr, p.b.span.Ptr, workspace, stream)
	err = pl.matmul.Call(&args.words)
	runtime.KeepAlive(pn)
	return err
}

// arguments are those of cublaslt.Matmul, for the crossing that also makes the context current.
type arguments struct{ words [ffi.MaxArgs]uintptr }

// set takes the addresses of the descriptor, f and pn. They are on the heap, and the caller
// keeps them alive.
func (args *arguments) set(pl *planner, pn *plan, descriptor *productDescriptor, f *factors, dst, a, b, workspace driver.CUdeviceptr, stream driver.CUstream) {
	added := dst
	if pn.problem.d.kind.isFloat8() {
		added = 0
	}
	args.words = [...]uintptr{
		uintptr(pl.handle), uintptr(descriptor.handle()), uintptr(unsafe.Pointer(&f.alpha)),
		uintptr(b), uintptr(pn.a.handle()), uintptr(a), uintptr(pn.b.handle()),
		uintptr(unsafe.Pointer(&f.beta)), uintptr(added), uintptr(pn.added()), uintptr(dst), uintptr(pn.d.handle()),
		uintptr(unsafe.Pointer(&pn.choice.Algo)), uintptr(workspace), uintptr(pn.workspace), uintptr(stream),
	}
}
