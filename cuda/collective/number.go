package collective

import (
	"github.com/purecuda/purecuda/cuda/half"
	"github.com/purecuda/purecuda/internal/engine/errs"
	"github.com/purecuda/purecuda/lib/nccl"
)

// Number is the types that can be reduced. The 8-bit floats need compute capability 9.0.
type Number interface {
	int8 | uint8 | int32 | uint32 | int64 | uint64 | float32 | float64 |
		half.Float16 | half.BFloat16 | half.Float8E4M3 | half.Float8E5M2
}

// A Reduction says how the ranks' elements are combined. Integers wrap. Floats are
// rounded to their type at each step, in an order that NCCL picks.
type Reduction int

// The reductions. The zero value is Sum.
const (
	Sum Reduction = iota
	Product
	Max
	Min
	Mean // of integers, the sum divided by the number of ranks, rounded towards zero
)

var reductions = [...]nccl.NcclRedOp_t{Sum: nccl.NcclSum, Product: nccl.NcclProd, Max: nccl.NcclMax, Min: nccl.NcclMin, Mean: nccl.NcclAvg}

// arithmetic is a reduction of one type, in NCCL's terms.
type arithmetic struct {
	dataType nccl.NcclDataType_t
	op       nccl.NcclRedOp_t
	count    uint64
}

// arithmeticFor describes the reduction of n elements on c's GPU.
func arithmeticFor[T Number](c *Comm, r Reduction, n int) (arithmetic, error) {
	if r < 0 || int(r) >= len(reductions) {
		return arithmetic{}, errs.Invalid("there is no reduction %d; use Sum, Product, Max, Min or Mean", r)
	}
	t := dataType[T]()
	if d := c.device; d.Major < 9 && (t == nccl.NcclFloat8e4m3 || t == nccl.NcclFloat8e5m2) {
		return arithmetic{}, errs.Unsupported("reducing 8-bit floats needs compute capability 9.0, and the GPU has %d.%d", d.Major, d.Minor)
	}
	if r == Mean && c.size == 1 { // the same, and NCCL has no mean of 8-bit floats for one rank
		r = Sum
	}
	return arithmetic{t, reductions[r], uint64(n)}, nil
}

func dataType[T Number]() nccl.NcclDataType_t {
	switch any((*T)(nil)).(type) {
	case *int8:
		return nccl.NcclInt8
	case *uint8:
		return nccl.NcclUint8
	case *int32:
		return nccl.NcclInt32
	case *uint32:
		return nccl.NcclUint32
	case *int64:
		return nccl.NcclInt64
	case *uint64:
		return nccl.NcclUint64
	case *float32:
		return nccl.NcclFloat32
	case *float64:
		return nccl.NcclFloat64
	case *half.Float16:
		return nccl.NcclFloat16
	case *half.BFloat16:
		return nccl.NcclBfloat16
	case *half.Float8E4M3:
		return nccl.NcclFloat8e4m3
	default:
		return nccl.NcclFloat8e5m2
	}
}
