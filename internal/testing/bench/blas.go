//go:build cbench

package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"unsafe"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/cuda/blas"
	"github.com/purecuda/purecuda/cuda/half"
	"github.com/purecuda/purecuda/driver"
	"github.com/purecuda/purecuda/internal/testing/bench/native"
	"github.com/purecuda/purecuda/lib/cublas"
	"github.com/purecuda/purecuda/lib/cublaslt"
)

// A linear is y = x*wᵀ for square matrices of bfloat16. They are normally distributed, as
// PyTorch's are, because the power that a GPU draws, and so its clock, depends on the data.
type linear struct {
	size    int
	xs, ws  []half.BFloat16
	x, w, y *cuda.Buffer[half.BFloat16]
}

func (r *rig) linear(size int) *linear {
	random := rand.New(rand.NewPCG(1, 2))
	normal := func() half.BFloat16 { return half.NewBFloat16(float32(random.NormFloat64())) }
	l := &linear{size: size, xs: several(size*size, normal), ws: several(size*size, normal)}
	l.x, l.w, l.y = must(cuda.Upload(r.GPU, l.xs)), must(cuda.Upload(r.GPU, l.ws)), must(cuda.Alloc[half.BFloat16](r.GPU, size*size))
	return l
}

func (l *linear) queue(stream *cuda.Stream, times int) {
	for n := l.size; times > 0; times-- {
		check(blas.MatMul(stream, blas.Mat(l.y, n, n), blas.Mat(l.x, n, n), blas.Mat(l.w, n, n).T()))
	}
}

// verify compares one element of each row with the CPU's.
func (l *linear) verify() {
	n, ys := l.size, must(l.y.Download())
	for i := range n {
		j, want := (7*i+3)%n, 0.0
		for k := range n {
			want += l.xs[i*n+k].Float64() * l.ws[j*n+k].Float64()
		}
		if got := ys[i*n+j].Float64(); !(math.Abs(got-want) <= math.Abs(want)/128+0.05) {
			check(fmt.Errorf("wrong result: row %d, column %d is %v, want %v", i, j, got, want))
		}
	}
}

func largeProduct(s *session) {
	r, p := s.open(), plan{ops: pick(s, 20, 1), rounds: 31}
	l, stream := r.linear(pick(s, 8192, 32)), r.stream()
	sides := []side{timed(func() {
		l.queue(stream, p.ops)
		wait(stream)
	})}
	other := "no PyTorch on the simulator"
	if !s.Sim {
		if torch, err := startPyTorch(l.size); err != nil {
			other = fmt.Sprint("no PyTorch to compare with: ", err)
		} else {
			defer torch.stop()
			other, sides = "PyTorch "+torch.version, append(sides, func(w *stopwatch) { w.set(torch.multiply(p.ops)) })
		}
	}
	t := s.compare(p, sides...)
	rate := func(t sample) string {
		return fmt.Sprintf("%.0fTFLOP/s%s", 2*math.Pow(float64(l.size), 3)/t.median()/1000, t.spread())
	}
	if len(t) > 1 {
		other = fmt.Sprintf("%s %s  %s", other, rate(t[1]), s.atLeast(t[1].over(t[0]), 0.98))
	}
	s.print("blas/large", rate(t[0]), other)
	l.verify()
}

func smallProduct(s *session) {
	r, p := s.open(), plan{ops: s.batch() / 2, rounds: 151} // a product may be several launches
	ours, theirs, stream, raw := r.linear(64), r.linear(64), r.stream(), r.rawStream()
	c := new(rawProduct)
	var pinner runtime.Pinner // which also keeps c on the heap
	pinner.Pin(c)
	defer pinner.Unpin()
	check(r.Do(func() error { return cublaslt.Create(&c.handle) }))
	defer func() { check(r.Do(func() error { return cublaslt.Destroy(c.handle) })) }()
	workspace := must(cuda.Alloc[byte](r.GPU, 32<<20))
	defer workspace.Close()
	args := c.prepare(r, theirs, workspace, raw)
	inC := func(w *stopwatch) {
		w.set(native.Matmul(r.ctx, args, p.ops))
		r.sync(raw)
	}
	s.against("blas/queue", p, 1.10, s.noAllocations, func(w *stopwatch) {
		w.start()
		ours.queue(stream, p.ops)
		w.stop()
		wait(stream)
	}, inC)
	// An option, even one that changes nothing, takes every check.
	n, one := ours.size, blas.WithAlpha(1)
	t := s.compare(p, func(w *stopwatch) {
		w.start()
		for range p.ops {
			check(blas.MatMul(stream, blas.Mat(ours.y, n, n), blas.Mat(ours.x, n, n), blas.Mat(ours.w, n, n).T(), one))
		}
		w.stop()
		wait(stream)
	}, inC)
	s.print("blas/queue/option", t[0].String(), "C "+t[1].String(), fmt.Sprintf("x%.3f", t[0].over(t[1])))
	ours.verify()
	theirs.verify()
}

// A rawProduct is what a C program would prepare, once, to make a linear's product.
type rawProduct struct {
	handle      cublaslt.CublasLtHandle_t
	operation   cublaslt.CublasLtMatmulDescOpaque_t
	layout      cublaslt.CublasLtMatrixLayoutOpaque_t
	preference  cublaslt.CublasLtMatmulPreferenceOpaque_t
	choice      cublaslt.CublasLtMatmulHeuristicResult_t
	alpha, beta float32
}

// prepare chooses the algorithm as package blas does, and returns cublasLtMatmul's
// arguments. c is pinned, so its addresses stay good.
func (c *rawProduct) prepare(r *rig, l *linear, workspace *cuda.Buffer[byte], stream driver.CUstream) *[16]uintptr {
	operation := cublaslt.CublasLtMatmulDesc_t(unsafe.Pointer(&c.operation))
	layout := cublaslt.CublasLtMatrixLayout_t(unsafe.Pointer(&c.layout))
	preference := cublaslt.CublasLtMatmulPreference_t(unsafe.Pointer(&c.preference))
	transpose, limit, reduction := cublas.CUBLAS_OP_T, uint64(workspace.Len()), uint32(cublaslt.CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE)
	check(cublaslt.MatmulDescInit_internal(operation, uint64(unsafe.Sizeof(c.operation)), cublas.CUBLAS_COMPUTE_32F, cublas.CUDA_R_32F))
	check(cublaslt.MatmulDescSetAttribute(operation, cublaslt.CUBLASLT_MATMUL_DESC_TRANSA, unsafe.Pointer(&transpose), 4))
	check(cublaslt.MatrixLayoutInit_internal(layout, uint64(unsafe.Sizeof(c.layout)), cublas.CUDA_R_16BF, uint64(l.size), uint64(l.size), int64(l.size)))
	check(cublaslt.MatmulPreferenceInit_internal(preference, uint64(unsafe.Sizeof(c.preference))))
	check(cublaslt.MatmulPreferenceSetAttribute(preference, cublaslt.CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, unsafe.Pointer(&limit), 8))
	check(cublaslt.MatmulPreferenceSetAttribute(preference, cublaslt.CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, unsafe.Pointer(&reduction), 4))
	var found int32
	check(r.Do(func() error {
		return cublaslt.MatmulAlgoGetHeuristic(c.handle, operation, layout, layout, layout, layout, preference, 1, &c.choice, &found)
	}))
	expect("the number of algorithms", found, 1)
	c.alpha = 1
	return &[...]uintptr{
		uintptr(c.handle), uintptr(operation), uintptr(unsafe.Pointer(&c.alpha)),
		uintptr(l.w.Ptr()), uintptr(layout), uintptr(l.x.Ptr()), uintptr(layout),
		uintptr(unsafe.Pointer(&c.beta)), uintptr(l.y.Ptr()), uintptr(layout), uintptr(l.y.Ptr()), uintptr(layout),
		uintptr(unsafe.Pointer(&c.choice.Algo)), uintptr(workspace.Ptr()), uintptr(limit), uintptr(stream),
	}
}
