package blas

import (
	"cmp"
	"errors"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/purecuda/purecuda/cuda/internal/libcall"
	"github.com/purecuda/purecuda/internal/engine/errs"
	"github.com/purecuda/purecuda/internal/engine/track"
	"github.com/purecuda/purecuda/internal/native/ctxcall"
	"github.com/purecuda/purecuda/internal/native/table"
	"github.com/purecuda/purecuda/lib/cublas"
	"github.com/purecuda/purecuda/lib/cublaslt"
)

// maxPlans bounds a GPU's plans, each of which is about 1 KiB of Go's heap.
const maxPlans = 1024

// A planner is a GPU's cuBLASLt handle, which any number of calls may use at once, and
// the plans that were made with it.
type planner struct {
	handle cublaslt.CublasLtHandle_t
	matmul ctxcall.Function

	mu    sync.Mutex
	plans map[problem]*plan
	// recent spares a loop over a few shapes the lock and the map. It may keep plans that the map has dropped.
	recent [61]atomic.Pointer[plan]
}

var planners = libcall.Cache[struct{}, *planner]{
	Limit:   1,
	Lasting: true, // as handles are
	Flags:   track.StallingFree,
	Make: func(c *libcall.Call, _ struct{}) (*planner, error) {
		pl := &planner{plans: map[problem]*plan{}, matmul: ctxcall.Bind(c.GPU().Handle(), table.CuBLASLt, "cublasLtMatmul")}
		return pl, c.Make(shortage, func() error { return cublaslt.Create(&pl.handle) })
	},
	Free: func(pl *planner) error { return cublaslt.Destroy(pl.handle) },
}

// A plan is a problem's descriptors and algorithm. The library is done with them when
// its call returns, so a plan is ordinary garbage once it has left the planner.
type plan struct {
	problem    problem
	a, b, c, d matrixDescriptor
	product    productDescriptor
	preference preferenceDescriptor
	choice     cublaslt.CublasLtMatmulHeuristicResult_t
	found      int32
	workspace  int     // bytes
	launches   int     // at most
	usual      factors // alpha 1 and beta 0

	// With extras, each call changes the product's descriptor, and so borrows one.
	mu    sync.Mutex
	spare []*productDescriptor
}

func (pl *planner) recentFor(q *problem) *atomic.Pointer[plan] {
	return &pl.recent[uint32(q.d.rows+3*q.d.cols+7*q.a.rows+11*q.a.cols)%uint32(len(pl.recent))]
}

// planFor returns the plan for a product. Calls that meet a new problem at the same time
// may each make one.
func (pl *planner) planFor(c *libcall.Call, p *product) (*plan, error) {
	var q problem
	p.describe(&q)
	recent := pl.recentFor(&q)
	if known := recent.Load(); known != nil && known.problem == q {
		return known, nil
	}
	pl.mu.Lock()
	known := pl.plans[q]
	pl.mu.Unlock()
	if known != nil {
		recent.Store(known)
		return known, nil
	}
	if device := c.GPU().Device(); p.a.kind.isFloat8() && 10*device.Major+device.Minor < 89 {
		return nil, errs.Unsupported("8-bit floats need compute capability 8.9, and %s has %d.%d; use a 16-bit type", device.Name, device.Major, device.Minor)
	}
	fresh := &plan{problem: q}
	fresh.usual.alpha.set(p.dst.kind.scalar(), 1)
	if err := c.Make(shortage, func() error { return fresh.init(pl.handle, p) }); err != nil {
		return nil, err
	}
	pl.mu.Lock()
	defer pl.mu.Unlock()
	// Dropping one at random costs a hit nothing, and still keeps most of a loop that is
	// a little too long.
	for old := range pl.plans {
		if len(pl.plans) < maxPlans {
			break
		}
		delete(pl.plans, old)
	}
	pl.plans[q] = fresh
	recent.Store(fresh)
	return fresh, nil
}

func (pn *plan) init(handle cublaslt.CublasLtHandle_t, p *product) error {
	defer runtime.KeepAlive(pn)
	q := &pn.problem
	// The library adds to a matrix C, and stores in D. For us they are one, except that
	// C cannot have 8 bits: then it is only described, with the type of the bias.
	added := q.d
	if added.kind.isFloat8() {
		if added.kind = bf16; p.has[bias] {
			added.kind = q.bias
		}
	}
	pn.product = productDescriptor{}
	err := cmp.Or(pn.a.init(q.a, q.count), pn.b.init(q.b, q.count), pn.c.init(added, q.count), pn.d.init(q.d, q.count),
		pn.preference.init(q), pn.product.init(q))
	if err == nil {
		err = pn.product.point(p) // the choice depends on their alignment
	}
	if err != nil {
		return err
	}
	err = cublaslt.MatmulAlgoGetHeuristic(handle, pn.product.handle(), pn.a.handle(), pn.b.handle(), pn.added(), pn.d.handle(),
		pn.preference.handle(), 1, &pn.choice, &pn.found)
	if err == nil && (pn.found == 0 || pn.choice.State != cublas.CUBLAS_STATUS_SUCCESS) {
		err = cublas.CUBLAS_STATUS_NOT_SUPPORTED
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return errs.Unsupported("this cuBLASLt has no algorithm on this GPU for %v of %v times %v of %v into %v (%w); "+
			"try buffers and rows that are aligned to 16 bytes, no bias or activation, or a wider type",
			p.a.shape, p.a.kind, p.b.shape, p.b.kind, p.dst.kind, err)
	}
	pn.launches = 1
	if q.epilogue != uint16(cublaslt.CUBLASLT_EPILOGUE_DEFAULT) {
		pn.launches++ // not every algorithm has it built in
	}
	if need := pn.choice.WorkspaceSize; need > 0 {
		pn.launches += 2 // to clear the workspace, and to add up partial sums
		// Few sizes mean that a stream's workspace seldom has to grow.
		pn.workspace = max(minWorkspace, 1<<bits.Len64(need-1))
	}
	pn.spare = []*productDescriptor{&pn.product}
	return err
}

// added returns the descriptor of C. Where that is D, the library wants to be told so.
func (pn *plan) added() cublaslt.CublasLtMatrixLayout_t {
	if pn.problem.d.kind.isFloat8() {
		return pn.c.handle()
	}
	return pn.d.handle()
}

func (pn *plan) hasExtras() bool { return pn.problem.extras != [extraCount]uint16{} }

// borrow returns a descriptor that no other call has. There are never more of them than
// calls that were in the library at once.
func (pn *plan) borrow() (d *productDescriptor, err error) {
	pn.mu.Lock()
	defer pn.mu.Unlock()
	last := len(pn.spare) - 1
	if last < 0 {
		pn.spare, last = append(pn.spare, new(productDescriptor)), 0
		err = pn.spare[0].init(&pn.problem)
	}
	d, pn.spare = pn.spare[last], pn.spare[:last]
	return d, err
}

func (pn *plan) giveBack(d *productDescriptor) {
	pn.mu.Lock()
	defer pn.mu.Unlock()
	pn.spare = append(pn.spare, d)
}
