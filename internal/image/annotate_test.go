package image_test

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/purecuda/purecuda/internal/image"
)

// stored spells the format out. Users keep such images, so it must stay readable.
func stored(cubin []byte, ptx string, length uint64) []byte {
	return slices.Concat(cubin, []byte(ptx), le.AppendUint64(nil, length), []byte("\x00purecuda-ptx-1\x00"))
}

func TestStoredAnnotationStaysReadable(t *testing.T) {
	data := stored(sampleCubin(), samplePTX, uint64(len(samplePTX)))
	assert.Equal(t, data, image.Annotate(sampleCubin(), []byte(samplePTX)))

	img := parse(t, data)
	assert.Equal(t, image.Cubin, img.Format)
	assert.Equal(t, sampleKernels[:1], img.Kernels, "the cubin's kernels, with the PTX's kinds")
	assert.Equal(t, append(sampleCubin(), 0), img.Data, "the driver gets the cubin alone")
}

func TestUnusableAnnotationLeavesThePlainCubin(t *testing.T) {
	cubin := sampleCubin()
	whole := image.Annotate(cubin, []byte(samplePTX))
	for name, data := range map[string][]byte{
		"no PTX":            image.Annotate(cubin, nil),
		"not PTX":           image.Annotate(cubin, []byte("nonsense")),
		"another signature": image.Annotate(cubin, []byte(strings.Replace(samplePTX, ".f32 a", ".f64 a", 1))),
		"a later version":   bytes.Replace(whole, []byte("ptx-1"), []byte("ptx-2"), 1),
		"too long":          stored(cubin, samplePTX, math.MaxUint64),
		"cut in the PTX":    whole[:len(cubin)+len(samplePTX)/2],
		"cut in the mark":   whole[:len(whole)-1],
	} {
		assert.Equal(t, parse(t, cubin).Kernels, parse(t, data).Kernels, name)
	}
}

func TestAnnotationHidesNoTruncatedCubin(t *testing.T) {
	cubin := sampleCubin()
	for n := 4; n < len(cubin); n++ {
		_, err := image.Parse(image.Annotate(cubin[:n], []byte(samplePTX)))
		assert.ErrorContains(t, err, "truncated", n)
	}
}
