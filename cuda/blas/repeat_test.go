package blas_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/cuda/blas"
	"github.com/purecuda/purecuda/internal/testing/suite"
)

func TestRepeats(t *testing.T)    { repeatCases.Simulated(t) }
func TestGPURepeats(t *testing.T) { repeatCases.Real(t) }

// A repeated product with no options skips most checks. An option that changes nothing
// makes it take them all, and the outcome must be the same.
var repeatCases = suite.Cases{
	"near misses of a known product": func(e *suite.Env) {
		type three = [3]blas.Matrix[float32]
		const n = 256
		s, mat := e.Stream(), blas.Mat[float32]
		out, x := zeros[float32](e, n), upload[float32](e, small(1, n)...)
		closed, short := zeros[float32](e, n), zeros[float32](e, 5)
		e.OK(closed.Close())
		outcome := func(m three, options ...blas.Option) string {
			e.OK(out.CopyFrom(convert[float32](small(2, n))))
			err := blas.MatMul(s, m[0], m[1], m[2], options...)
			return fmt.Sprint(err, download(e, out))
		}
		known, sizes := three{mat(out, 2, 4), mat(x, 2, 3), mat(x, 3, 4).Offset(64)}, [3][2]int{{2, 4}, {2, 3}, {3, 4}}
		for i, m := range known {
			rows, cols := sizes[i][0], sizes[i][1]
			for j, changed := range []blas.Matrix[float32]{
				m, m.T(), m.Offset(128), m.Offset(1), m.Offset(n), m.Offset(n - rows*cols), m.Offset(-64), m.Offset(math.MaxInt),
				m.Stride(cols - 1), m.Stride(cols + 1), m.Stride(cols + math.MaxInt/2 + 1), m.Batch(0, 0), m.Batch(2, 64), m.Batch(1, -1),
				mat(out, rows, cols), mat(closed, rows, cols), mat(short, rows, cols), mat(nil, rows, cols), mat(x, 0, cols), mat(x, rows+1, cols), {},
			} {
				try := known
				try[i] = changed
				want := outcome(try, blas.WithAlpha(1))
				for _, m := range []three{try, known} { // which of them was last must not matter
					outcome(m)
					assert.Equal(e, want, outcome(try), "matrix %d, change %d", i, j)
				}
			}
		}
		e.OK(s.Close())
		assert.ErrorIs(e, blas.MatMul(s, known[0], known[1], known[2]), cuda.ErrClosed)
	},
}
