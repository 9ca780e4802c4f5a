//go:build !race && !nocuda && (linux || windows) && (amd64 || arm64)

package blas_test

import (
	"cmp"
	_ "embed"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purecuda/purecuda/cuda"
	"github.com/purecuda/purecuda/cuda/blas"
	"github.com/purecuda/purecuda/internal/native/table"
	"github.com/purecuda/purecuda/internal/testing/suite"
	"github.com/purecuda/purecuda/internal/testing/testenv"
	"github.com/purecuda/purecuda/lib/cublas"
	"github.com/purecuda/purecuda/loader"
)

//go:embed testdata/instant.c
var instantSource string

// openInstant opens a stream on a C fixture, since the simulator allocates.
func openInstant(t testing.TB) (*cuda.GPU, *cuda.Stream) {
	lib := suite.Must(loader.Open(loader.Spec{Name: "fixture", Override: testenv.SharedLibrary(t, "instant.dll", instantSource)}))(t)
	creates := regexp.MustCompile(`Create|Retain|AllocFromPool`)
	source := table.Source{Simulated: true, Lookup: func(export string) uintptr {
		if addr, err := lib.Lookup(export); err == nil {
			return addr
		}
		if creates.MatchString(export) {
			return suite.Must(lib.Lookup("create"))(t)
		}
		return suite.Must(lib.Lookup("succeed"))(t)
	}}
	driver := source
	driver.Libraries = func(*table.API) table.Source { return source }
	t.Cleanup(suite.Must(table.Swap(driver))(t))
	gpu := suite.Must(cuda.Open(0))(t)
	t.Cleanup(func() { assert.NoError(t, gpu.Close()) })
	return gpu, suite.Must(gpu.NewStream())(t)
}

func buffer[E any](t testing.TB, gpu *cuda.GPU, n int) *cuda.Buffer[E] {
	return suite.Must(cuda.Alloc[E](gpu, n))(t)
}

// repeatedCalls are what a program queues in its loop.
func repeatedCalls(t testing.TB, gpu *cuda.GPU, s *cuda.Stream) map[string]func() error {
	x, w, y := buffer[bf16](t, gpu, 256), buffer[bf16](t, gpu, 256), buffer[bf16](t, gpu, 256)
	biases := []*cuda.Buffer[bf16]{buffer[bf16](t, gpu, 16), buffer[bf16](t, gpu, 16)}
	q, v, one, index := buffer[e4m3](t, gpu, 256), buffer[float32](t, gpu, 16), buffer[float32](t, gpu, 1), buffer[int64](t, gpu, 1)
	turn, two := 0, blas.WithAlpha(2)
	return map[string]func() error{
		"plain product": func() error {
			return blas.MatMul(s, blas.Mat(y, 16, 16), blas.Mat(x, 16, 16), blas.Mat(w, 16, 16).T())
		},
		"product": func() error {
			return blas.MatMul(s, blas.Mat(y, 16, 16), blas.Mat(x, 16, 16), blas.Mat(w, 16, 16).T(), two)
		},
		"changing bias": func() error {
			turn++
			return blas.MatMul(s, blas.Mat(y, 16, 16), blas.Mat(x, 16, 16), blas.Mat(w, 16, 16), two, blas.WithBias(biases[turn%2]), blas.WithGELU())
		},
		"scales": func() error {
			return blas.MatMul(s, blas.Mat(y, 16, 16), blas.Mat(q, 16, 16), blas.Mat(q, 16, 16).T(), two, blas.WithScales(one, one))
		},
		"MatVec":      func() error { return blas.MatVec(s, v, blas.Mat(w, 16, 16), biases[0], two) },
		"Axpy":        func() error { return blas.Axpy(s, y, 2, x) },
		"Scale":       func() error { return blas.Scale(s, y, 2) },
		"Dot":         func() error { return blas.Dot(s, one, v, v) },
		"Norm":        func() error { return blas.Norm(s, one, v) },
		"SumAbs":      func() error { return blas.SumAbs(s, one, v) },
		"IndexMaxAbs": func() error { return blas.IndexMaxAbs(s, index, v) },
	}
}

func TestRepeatedCallsDoNotAllocate(t *testing.T) {
	gpu, s := openInstant(t)
	for name, f := range repeatedCalls(t, gpu, s) {
		err := f()
		require.NoError(t, err, name)
		hundred := func() { // AllocsPerRun rounds down
			for range 100 {
				err = cmp.Or(err, f())
			}
		}
		for range 20 { // until the queue's lists have grown
			hundred()
		}
		assert.Zero(t, testing.AllocsPerRun(10, hundred), name)
		require.NoError(t, cmp.Or(err, s.Wait(t.Context())), name)
	}

	x := blas.Mat(buffer[float32](t, gpu, 2), 1, 1)
	for range 2 { // the second is a repeat
		err := blas.MatMul(s, x.Offset(1), x, x)
		require.ErrorIs(t, err, cublas.CUBLAS_STATUS_EXECUTION_FAILED, "the fixture's failure comes back from C")
		assert.ErrorContains(t, err, "multiply matrices: cublasLtMatmul")
	}
}

// BenchmarkOverhead is what a call costs when the library costs nothing.
func BenchmarkOverhead(b *testing.B) {
	gpu, s := openInstant(b)
	for name, f := range repeatedCalls(b, gpu, s) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := f(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
