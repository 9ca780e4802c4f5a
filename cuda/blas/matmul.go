package blas

import (
	"runtime"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/cuda/internal/libcall"
	"github.com/purecuda/purecuda/internal/engine/errs"
)

// MatMul sets dst to the product of a and b. With all options, it computes
//
//	dst = activation(alpha*a*b + beta*dst + bias)
//
// If dst is a batch, each of a and b is a batch as long, or one matrix that serves every
// product. If a has no columns, a*b is zero. dst must not overlap what is read.
//
//	a and b                  dst
//	float64                  float64
//	float32                  float32
//	half.Float16             the same, or float32
//	half.BFloat16            the same, or float32
//	8-bit floats, not both   half.Float16, half.BFloat16, float32, half.Float8E4M3,
//	  half.Float8E5M2          or half.Float8E5M2 if a factor is
//	int8                     int32 or float32, with no bias or activation
//
// Factors of 8 bits must be multiplied as x times w.T(). The rows of all three matrices
// must then be aligned, in start and length, to 16 bytes for floats and to 4 elements
// for integers.
//
// The first product of each shape chooses an algorithm. Queuing it again allocates nothing.
func MatMul[D, A, B Element](on cuda.Target, dst Matrix[D], a Matrix[A], b Matrix[B], options ...Option) error {
	if len(options) == 0 {
		var r repetition
		if beginRepeat(&r, on, &dst, &a, &b) { // the call is here, since each return from it is slow
			err := r.planner.matmul.Call(&r.args.words)
			runtime.KeepAlive(r.plan)
			return r.End(on, opMatMul, err)
		}
	}
	return libcall.Do(on, opMatMul, func(c *libcall.Call) error {
		var p product
		if err := dst.bind(c, "dst", &p.dst); err != nil {
			return err
		}
		if err := a.bind(c, "a", &p.a); err != nil {
			return err
		}
		if err := b.bind(c, "b", &p.b); err != nil {
			return err
		}
		return p.run(c, options)
	})
}

const opMatMul = "multiply matrices"

// MatVec sets dst to the product of a and x. dst has an element for each row of a, and x
// for each column. It is the [MatMul] of x, as one row, and a.T(), and has its types and
// options. So a bias is as long as dst, and x's scale comes first.
func MatVec[D, A, X Element](on cuda.Target, dst cuda.Memory[D], a Matrix[A], x cuda.Memory[X], options ...Option) error {
	return libcall.Do(on, "multiply matrix and vector", func(c *libcall.Call) error {
		var p product
		out, in, transposed := rowOf(dst), rowOf(x), a.T()
		if err := out.bind(c, "dst", &p.dst); err != nil {
			return err
		}
		if err := transposed.bind(c, "a", &p.b); err != nil {
			return err
		}
		if err := in.bind(c, "x", &p.a); err != nil {
			return err
		}
		if rows, cols := a.shape.size(); rows != p.dst.cols || cols != p.a.cols {
			return errs.Invalid("a is %v, so dst must have %d elements and x %d, but they have %d and %d", a.shape, rows, cols, p.dst.cols, p.a.cols)
		}
		return p.run(c, options)
	})
}

func rowOf[E Element](v cuda.Memory[E]) Matrix[E] {
	if v == nil {
		return Matrix[E]{}
	}
	return Mat(v, 1, v.Len())
}

// A product is one call's arguments.
type product struct {
	dst, a, b   operand
	alpha, beta float64
	activation  setting // or 0
	tf32        bool
	biasKind    kind
	has         [extraCount]bool
	extras      [extraCount]libcall.Span
}

func (p *product) run(c *libcall.Call, options []Option) error {
	p.alpha = 1
	for i := range options {
		if err := options[i].apply(c, p); err != nil {
			return err
		}
	}
	if err := p.checkShapes(); err != nil {
		return err
	}
	if err := p.checkTypes(); err != nil || p.dst.empty() {
		return err
	}
	if p.dst.transposed {
		p.transpose()
	}
	if p.alpha == 0 || p.a.empty() {
		p.multiplyZeros()
	}
	if err := p.checkLayout(); err != nil {
		return err
	}
	if err := p.checkOverlap(); err != nil {
		return err
	}
	return p.queue(c)
}

func (p *product) checkShapes() error {
	m, k := p.a.size()
	inner, n := p.b.size()
	if k != inner {
		return errs.Invalid("a is %v and b is %v; a must have as many columns as b has rows", p.a.shape, p.b.shape)
	}
	if rows, cols := p.dst.size(); rows != m || cols != n {
		return errs.Invalid("dst is %v, but the product of %v and %v is %d×%d", p.dst.shape, p.a.shape, p.b.shape, m, n)
	}
	for _, o := range [...]*operand{&p.a, &p.b} {
		if o.count != 1 && o.count != p.dst.count {
			return errs.Invalid("%s is a batch of %d, and dst of %d; a factor must be as many matrices as dst, or one", o.name, o.count, p.dst.count)
		}
	}
	if p.has[bias] {
		if length := p.extras[bias].Bytes / p.biasKind.size(); length != n {
			return errs.Invalid("the bias has %d elements, and must have %d, one for each column of the result", length, n)
		}
	}
	return nil
}

func (p *product) checkOverlap() error {
	if p.dst.overlapsItself() {
		return errs.Invalid("the matrices of dst overlap each other, since they start only %d elements apart; give the batch a larger stride", p.dst.step)
	}
	for _, o := range [...]*operand{&p.a, &p.b} {
		if mayOverlap(&p.dst, o) {
			return errs.Invalid("dst overlaps %s; give the result memory of its own", o.name)
		}
	}
	for e := range extraCount {
		if p.has[e] && p.dst.span.Overlaps(p.extras[e]) {
			return errs.Invalid("dst overlaps %v; give the result memory of its own", e)
		}
	}
	return nil
}

// transpose turns dst = a*b into the equal dstᵀ = bᵀ*aᵀ.
func (p *product) transpose() {
	p.a, p.b = p.b, p.a
	p.extras[scaleA], p.extras[scaleB] = p.extras[scaleB], p.extras[scaleA]
	p.dst.transposed, p.a.transposed, p.b.transposed = !p.dst.transposed, !p.a.transposed, !p.b.transposed
}

// zerosInner is the least inner size that every type accepts.
const zerosInner = 16

// multiplyZeros replaces factors that add nothing by matrices of zeros, which have no
// address yet. Beta, the bias and the activation still apply, and the library does not
// promise that for an empty product.
func (p *product) multiplyZeros() {
	p.a.shape = shape{rows: p.dst.rows, cols: zerosInner, stride: zerosInner, count: 1}
	p.b.shape = shape{rows: p.dst.cols, cols: zerosInner, stride: zerosInner, count: 1, transposed: true}
	p.a.span, p.b.span = libcall.Span{}, libcall.Span{}
	p.alpha, p.has[scaleA], p.has[scaleB] = 1, false, false
}
