package nvrtc_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/purecuda/purecuda/cuda/nvrtc"
)

func TestImageHasTheDocumentedFormat(t *testing.T) {
	p := &nvrtc.Program{PTX: []byte("ptx")}
	assert.Equal(t, "ptx", string(p.Image()))
	p.Cubin = []byte("cubin")
	assert.Equal(t, "cubinptx\x03\x00\x00\x00\x00\x00\x00\x00\x00purecuda-ptx-1\x00", string(p.Image()))
}
